"""An invitation as a link and as a QR code."""

from markupsafe import Markup


def join_link(origin: str, secret: str) -> str:
    return f"{origin}/join/{secret}"


def qr_svg(link: str) -> Markup:
    """Dark on light in either color scheme, as cameras expect."""
    import segno  # it takes 2 MB, and is seldom needed

    code = segno.make_qr(link)
    return Markup(code.svg_inline(scale=6, light="#fff", svgclass="qr", title="The invitation's QR code"))
