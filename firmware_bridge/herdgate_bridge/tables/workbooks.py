"""Excel and OpenDocument workbooks as lines of text cells."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from pathlib import Path
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.header import TOP_LINES, Header, NumberedLine, find_header


def best_sheet(
    path: Path, file: IO[bytes], expected: Collection[str], order: Sequence[str]
) -> tuple[Header, list[NumberedLine]]:
    """The sheet whose header has the most known names."""
    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}); save it again as xlsx") from None
    headers = {name: find_header(_lines(rows[:TOP_LINES]), expected, order) for name, rows in sheets.items()}
    best = max(headers, key=lambda name: (headers[name].score[0], bool(headers[name].sample)))
    alike = [name for name, other in headers.items() if other.sample and other.names == headers[best].names]
    if len(alike) > 1:
        raise InputError(f"{path}: the sheets {', '.join(alike)} have the same columns; save each as a file")
    return headers[best], _lines(sheets[best])


def _lines(rows: Sequence[Sequence[object]]) -> list[NumberedLine]:
    return [(number, [_text(cell) for cell in row]) for number, row in enumerate(rows, 1)]


def _text(cell: object) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
