"""Any table file as a header and frames of cells, a bounded piece at a time.

A frame has the column "line", and the file's columns under their indexes: "0", "1", ... A cell is text or
null, except that a column asked for as numbers may come as floats where the file is clean.
"""

import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.cells import Decimals
from herdgate_bridge.tables.header import TOP_LINES, Header, NumberedLine, is_rule
from herdgate_bridge.unpacking import open_unpacked

MAX_COLUMNS = 4096
PIECE_ROWS = 1 << 15
PIECE_CELLS = 1 << 24


@dataclass
class Grid:
    """A table file's header, and a way to read the cells below it."""

    path: Path
    header: Header
    format: str
    separator: str = ""
    encoding: str = ""  # of text
    overlong_rows: dict[int, str] | None = None  # if given, such rows are noted here by line, and not refused

    def __post_init__(self) -> None:
        if not self.header.names:
            raise empty_table(self.path)
        if len(self.header.names) > MAX_COLUMNS:
            raise InputError(
                f"{self.path} has over {MAX_COLUMNS} columns; a table has one row for each reading"
            )
        self.decimals = Decimals((cell for row in self.header.sample for cell in row), self.separator)

    def frames(self, texts: Collection[int], numbers: Collection[int] = ()) -> Iterator[pl.DataFrame]:
        raise NotImplementedError

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {message}")

    def _framed(self, lines: Iterable[NumberedLine], wanted: Collection[int]) -> Iterator[pl.DataFrame]:
        rows = ((number, cells) for number, cells in lines if self._is_row(number, cells))
        schema = {"line": pl.Int64} | {str(index): pl.String for index in wanted}
        piece_rows = min(PIECE_ROWS, PIECE_CELLS // max(len(wanted), 1))
        while piece := list(islice(rows, piece_rows)):
            columns = [[row[at] or None if at < len(row) else None for _, row in piece] for at in wanted]
            yield pl.DataFrame([[number for number, _ in piece], *columns], schema, orient="col")

    def _is_row(self, number: int, cells: list[str]) -> bool:
        names = self.header.written
        if (
            not any(cells)
            or ("--" in cells[-1] and is_rule(cells))
            or (cells[0].startswith("#") and len(cells) != len(names))
        ):
            return False
        is_alike = _plain(cells[0]) == _plain(names[0])  # the quick test first
        if is_alike and [*map(_plain, cells[: len(names)])] == [*map(_plain, names)]:  # files were joined
            return False
        if any(cell.strip() for cell in cells[len(self.header.names) :]):
            mistake = (
                f"there are {len(cells)} cells under {len(self.header.names)} column names; "
                "name each column, and put quotes around a cell that holds the separator"
            )
            if self.overlong_rows is None:
                raise self.error(number, mistake)
            self.overlong_rows[number] = mistake
        return True


@dataclass(kw_only=True)
class SplitLines(Grid):
    """Rows that another library has split into cells."""

    lines: Iterable[NumberedLine]

    def frames(self, texts: Collection[int], numbers: Collection[int] = ()) -> Iterator[pl.DataFrame]:
        below = (line for line in self.lines if line[0] > self.header.last_line)
        return self._framed(below, {*texts, *numbers})


def empty_table(path: Path) -> InputError:
    return InputError(f"{path} is empty, or its first {TOP_LINES} lines are; a table needs a header and rows")


def _plain(cell: str) -> str:
    return cell.strip("\ufeff ").lower()


def text_bytes(frame: pl.DataFrame) -> int:
    """The length of all its text, with a text that many cells share counted for each."""
    return sum(int(cells.str.len_bytes().cast(pl.Int64).sum()) for cells in frame if cells.dtype == pl.String)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A file's bytes, unpacked if need be. What goes wrong while they are read is the file's fault."""
    try:
        with open_unpacked(path) as file:
            yield file
    except UnicodeError:
        cure = "save it as CSV UTF-8, or name its encoding, as with --encoding windows-1252"
        raise InputError(f"{path} is not text in one encoding that herdgate can tell; {cure}") from None
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read ({cause}); check it, or copy it again") from None
