"""Tables for a terminal or a log."""

from collections.abc import Iterable, Sequence

UNLIMITED_WIDTH = 10_000  # a narrow terminal must not cut a figure short


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A column of names and columns of figures, aligned. No cell is read as markup."""
    from rich.console import Console  # `features` loads this module, and prints no table
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    table.add_column(Text(header[0]))
    for title in header[1:]:
        table.add_column(Text(title), justify="right")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=UNLIMITED_WIDTH, color_system=None, force_jupyter=False)
    with console.capture() as capture:
        console.print(table)
    return capture.get().removesuffix("\n")
