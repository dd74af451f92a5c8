"""A report, built block by block. Every string given to it is shown as text, never read as markup."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from herdgate_models.reports.plots import WIDTH_IN, data_url, styled_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNKNOWN = "–"


def shown(value: object, spec: str = "") -> str:
    """A value as a reader wants it: unknown as a dash, and a number by `spec` or to about three digits."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return UNKNOWN
    if not isinstance(value, Real):
        return str(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if spec:
        return format(value, spec)
    if isinstance(value, Integral):
        return format(value, ",")
    return format(value, ",.0f" if abs(float(value)) >= 100 else ".3g")


class Page:
    """One self-contained HTML report, to which headings, prose, tables and plots are added in order."""

    def __init__(self, title: str, summary: str = "") -> None:
        self.title = title
        self.summary = summary
        self.blocks: list[dict[str, Any]] = []

    def _add(self, kind: str, **content: Any) -> None:
        self.blocks.append({"kind": kind, **content})

    def section(self, title: str) -> None:
        """A heading that is also listed at the top of the page."""
        self._add("section", text=title, anchor=f"section-{len(self.blocks)}")

    def heading(self, title: str) -> None:
        self._add("heading", text=title)

    def text(self, paragraph: str) -> None:
        self._add("text", text=paragraph)

    def note(self, paragraph: str) -> None:
        """A paragraph that the reader must not miss."""
        self._add("note", text=paragraph)

    def bullets(self, lines: Iterable[str]) -> None:
        self._add("bullets", lines=list(lines))

    def facts(self, values: Mapping[str, object]) -> None:
        """A row of headline figures, each with its label."""
        self._add("facts", pairs=[(label, shown(value)) for label, value in values.items()])

    def table(
        self,
        header: Sequence[str],
        rows: Iterable[Sequence[object]],
        caption: str = "",
        *,
        formats: Mapping[str, str] | None = None,
        highlight: Iterable[int] = (),
    ) -> None:
        """`formats` gives a column's format spec, such as ".1%"; `highlight` numbers the rows to stress."""
        rows = list(rows)
        specs = [(formats or {}).get(name, "") for name in header]
        self._add(
            "table",
            header=header,
            rows=[[shown(*cell) for cell in zip(row, specs, strict=True)] for row in rows],
            numeric=[any(isinstance(row[column], Real) for row in rows) for column in range(len(header))],
            caption=caption,
            highlight=set(highlight),
        )

    @contextmanager
    def figure(
        self, caption: str, *, height_in: float = 3.4, width_in: float = WIDTH_IN
    ) -> Iterator["Figure"]:
        """An empty matplotlib figure, which joins the page when the block ends."""
        with styled_figure(width_in, height_in) as figure:
            yield figure
            self._add("figure", source=data_url(figure), caption=caption, percent=100 * width_in / WIDTH_IN)

    @contextmanager
    def plot(
        self,
        caption: str,
        rows: int = 1,
        columns: int = 1,
        *,
        height_in: float = 3.4,
        width_in: float = WIDTH_IN,
        **subplots: Any,
    ) -> Iterator[Any]:
        """A figure's axes, as `Figure.subplots` gives them."""
        with self.figure(caption, height_in=height_in, width_in=width_in) as figure:
            yield figure.subplots(rows, columns, **subplots)

    def html(self) -> str:
        from jinja2 import Environment, PackageLoader

        loader = PackageLoader("herdgate_models.reports", ".")
        environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        return environment.get_template("page.html").render(page=self)

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.html(), encoding="utf-8")
