"""The one style of all plots. Importing matplotlib is slow, so it waits until a plot is drawn."""

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with color blindness can tell apart.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c6d31", "#5e4fa2")
GRAY = "#8a9199"
INK = "#22282e"
WIDTH_IN = 9.6  # the page's column

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # an animal may be called "$5 cow$"
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "herdgate",  # the same plot gives the same bytes
    "font.size": 9,
    "text.color": INK,
    "axes.prop_cycle": f"cycler(color={list(COLORS)})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GRAY,
    "axes.labelcolor": INK,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "xtick.color": GRAY,
    "ytick.color": GRAY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": "#e6e9ec",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "image.interpolation": "none",
    "date.converter": "concise",
    "savefig.dpi": 150,
}
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@contextmanager
def styled_figure(width_in: float, height_in: float) -> Iterator["Figure"]:
    """A figure that has our style as long as it is drawn and saved inside the block."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # missing from matplotlib's font only
        yield Figure(figsize=(width_in, height_in), layout="constrained")


def data_url(figure: "Figure") -> str:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return (
        "data:image/svg+xml;base64," + base64.b64encode(NOT_IN_XML.sub("", svg.getvalue()).encode()).decode()
    )
