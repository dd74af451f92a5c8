"""A program that reads a workbook from standard input, and prints its sheets' rows of text as JSON.

The workbook library sets aside memory for the whole rectangle around a sheet's cells, and aborts its process
if there is not enough. So it runs here, under a cap, where a stray cell can take down nothing else. The
argument is how many bytes of text the cells may hold. A refusal is one line, with the status `REFUSED`.
"""

import io
import json
import resource
import sys
from contextlib import suppress
from datetime import timedelta
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

MAX_MEMORY_BYTES = 2 << 30
MAX_CELLS = 20_000_000  # in the rectangles from A1 to each sheet's last cell
REFUSED = 3
STRAY_CELL_CURE = "delete the rows and columns beyond the table, or save it as CSV"


class RefusedError(Exception):
    """What is wrong with the workbook, in words that follow its name."""


def sheets_of(data: bytes, max_text_bytes: int) -> dict[str, list[tuple[int, list[str]]]]:
    """By sheet: the number and the cells of each row that is not empty."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets: dict[str, list[tuple[int, list[str]]]] = {}
    cells = text_bytes = 0
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        sheets[name] = []
        if sheet.end is None:
            continue
        height, width = sheet.end[0] + 1, sheet.end[1] + 1
        cells += height * width
        if cells > MAX_CELLS:
            extent = f"its sheet {name!r} reaches to row {height:,} and column {width:,}"
            raise RefusedError(f"is too large: {extent}; {STRAY_CELL_CURE}")
        for number, row in enumerate(sheet.iter_rows(), 1):
            if row.count("") == len(row):
                continue
            # The library leaves out empty first columns.
            texts = [""] * (width - len(row)) + [_text(cell) for cell in row]
            text_bytes += width + sum(map(len, texts))
            if text_bytes > max_text_bytes:
                raise RefusedError("holds far more cells than a real table of its size; save it as CSV")
            sheets[name].append((number, texts))
    return sheets


def _text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def main() -> int:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    cap, _ = resource.getrlimit(resource.RLIMIT_AS)
    if cap == resource.RLIM_INFINITY or cap > MAX_MEMORY_BYTES:
        with suppress(ValueError):  # macOS may not allow it
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    try:
        print(json.dumps(sheets_of(sys.stdin.buffer.read(), int(sys.argv[1]))))
    except RefusedError as error:
        print(json.dumps(str(error)))
        return REFUSED
    except CalamineError as error:
        if "Cell limit" in str(error):
            print(json.dumps(f"has a stray cell far from the rest; {STRAY_CELL_CURE}"))
        else:
            print(json.dumps(f"cannot be read as a workbook ({error}); save it again as xlsx"))
        return REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(main())
