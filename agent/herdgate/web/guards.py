"""What keeps other sites from using a signed-in browser."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from herdgate.core.durations import DAY_S

COOKIE = "herdgate"
COOKIE_S = 400 * DAY_S  # browsers keep none for longer; it is renewed with use


def content_policy(images: str = "") -> str:
    """Only the gateway's own scripts and styles run. `images` names another origin that may give some."""
    return (
        f"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: {images}".rstrip()
        + "; connect-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'"
        + "; frame-ancestors 'none'"
    )


SAFE_HEADERS = {
    "Content-Security-Policy": content_policy(),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SafeHeaders:
    """Gives every response those of `SAFE_HEADERS` that it has not set itself."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in SAFE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, send_safely)


def is_cross_site(request: Request) -> bool:
    """Every browser says where a POST comes from, and no page can forge that. A program says nothing."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    if origin := request.headers.get("Origin"):
        return origin.partition("://")[2] != request.headers.get("Host")
    return False


def secret_of(request: Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else request.cookies.get(COOKIE, "")


def keep_signed_in(response: Response, secret: str, origin: str) -> None:
    """With `lax`, a link in a notification opens the page signed in."""
    is_secure = urlsplit(origin).scheme == "https"
    response.set_cookie(
        COOKIE, secret, max_age=int(COOKIE_S), secure=is_secure, httponly=True, samesite="lax"
    )
