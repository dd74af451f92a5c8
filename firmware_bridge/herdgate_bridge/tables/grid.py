"""Any table file as a header and frames of cells, a bounded piece at a time.

A frame has the column "line", and the file's columns under their indexes: "0", "1", ... A cell is text or
null, except that a column asked for as numbers may come as floats where the file is clean.
"""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import polars as pl

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.cells import Decimals
from herdgate_bridge.tables.header import TOP_LINES, Header, Line, find_header

PIECE_CHARS = 1 << 22
PIECE_ROWS = 1 << 15
LONGEST_LINE = 1 << 20
SEPARATORS = ",;\t|"


@dataclass
class Grid:
    path: Path
    header: Header
    separator: str = ""

    def __post_init__(self) -> None:
        self.decimals = Decimals((cell for row in self.header.sample for cell in row), self.separator)

    def frames(self, texts: Collection[int], numbers: Collection[int] = ()) -> Iterator[pl.DataFrame]:
        raise NotImplementedError

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {message}")

    def _framed(self, lines: Iterable[Line], wanted: Collection[int]) -> Iterator[pl.DataFrame]:
        rows = ((number, cells) for number, cells in lines if self._is_row(number, cells))
        schema = {"line": pl.Int64} | {str(index): pl.String for index in wanted}
        while piece := list(islice(rows, PIECE_ROWS)):
            columns = [[row[at] or None if at < len(row) else None for _, row in piece] for at in wanted]
            yield pl.DataFrame([[number for number, _ in piece], *columns], schema, orient="col")

    def _is_row(self, number: int, cells: list[str]) -> bool:
        names = self.header.written
        if (
            not any(cells)
            or cells[: len(names)] == names
            or (cells[0][:1] == "#" and len(cells) != len(names))
        ):
            return False
        if any(cell.strip() for cell in cells[len(names) :]):
            raise self.error(
                number,
                f"there are {len(cells)} cells under {len(names)} column names; "
                "name each column, and put quotes around a cell that holds the separator",
            )
        return True


class Delimited(Grid):
    """Text. Polars takes each clean piece; the csv module takes those that need a closer look."""

    def frames(self, texts: Collection[int], numbers: Collection[int] = ()) -> Iterator[pl.DataFrame]:
        with _text(self.path) as file:
            for _ in range(self.header.last_line):
                file.readline()
            line = self.header.last_line + 1
            while piece := self._piece(file):
                frame = self._parsed(piece, line, texts, numbers)
                if frame is None:
                    yield from self._framed(
                        _split(piece, self.separator, self.path, line), {*texts, *numbers}
                    )
                else:
                    yield frame
                line += piece.count("\n") if frame is None else len(frame)

    def _piece(self, file: IO[str]) -> str:
        piece = file.read(PIECE_CHARS) + file.readline(LONGEST_LINE)
        if '"' in piece and piece.count('"') % 2:  # it ends inside a cell of several lines
            for line in islice(iter(lambda: file.readline(LONGEST_LINE), ""), 1000):
                piece += line
                if line.count('"') % 2:
                    break
        return piece

    def _parsed(
        self, piece: str, line: int, texts: Collection[int], numbers: Collection[int]
    ) -> pl.DataFrame | None:
        quoted, surplus = '"' in piece, len(self.header.names)
        if self.separator == " " or (quoted and ' "' in piece) or ("#" in piece and "\n#" in "\n" + piece):
            return None
        floats = set(numbers) - set(texts)
        try:
            frame = pl.read_csv(
                piece.encode(),
                has_header=False,
                separator=self.separator,
                quote_char='"' if quoted else None,
                schema={str(at): pl.Float64 if at in floats else pl.String for at in range(surplus + 1)},
                columns=sorted({*texts, *numbers, surplus}),
                decimal_comma=self.decimals.mark == ",",
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            return None
        if frame[str(surplus)].null_count() < len(frame):
            return None
        if quoted and len(frame) != piece.count("\n") + (piece[-1] != "\n"):
            return None
        if any((frame[str(at)] == self.header.written[at]).any() for at in texts):  # files joined end to end
            return None
        return frame.with_columns(line=pl.int_range(line, line + len(frame)))


@dataclass(kw_only=True)
class Listed(Grid):
    """Rows that another library has split into cells."""

    lines: Iterable[Line]

    def frames(self, texts: Collection[int], numbers: Collection[int] = ()) -> Iterator[pl.DataFrame]:
        below = (line for line in self.lines if line[0] > self.header.last_line)
        return self._framed(below, {*texts, *numbers})


class Parquet(Grid):
    def frames(self, texts: Collection[int], numbers: Collection[int] = ()) -> Iterator[pl.DataFrame]:
        with _reading(self.path):
            table = pl.scan_parquet(self.path, glob=False)
            columns = []
            for at, dtype in enumerate(table.collect_schema().dtypes()):
                column = pl.nth(at)
                if isinstance(dtype, pl.Datetime) and dtype.time_zone:
                    column = column.dt.epoch("us") / 1e6
                if at in texts or at in numbers:
                    as_float = dtype.is_numeric() and at not in texts
                    columns.append(column.cast(pl.Float64 if as_float else pl.String).alias(str(at)))
            for first in range(0, table.select(pl.len()).collect().item(), 8 * PIECE_ROWS):
                frame = table.slice(first, 8 * PIECE_ROWS).select(columns).collect()
                yield frame.with_columns(line=pl.int_range(first + 1, first + 1 + len(frame)))


def open_grid(path: Path, expected: Collection[str], order: Sequence[str] = ()) -> Grid:
    """Open a table, whatever its ending. `expected` helps find the header; `order` stands in for none."""
    with _reading(path), _binary(path) as file:
        start = file.read(512)
        if start.startswith(b"PAR1"):
            return Parquet(path, Header(list(pl.scan_parquet(path, glob=False).collect_schema())))
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from herdgate_bridge.tables.workbooks import best_sheet

            header, lines = best_sheet(path, file, expected, order)
            return Listed(path, header, lines=lines)
        if b"<gpx" in start or ".gpx" in path.name.lower():
            from herdgate_bridge.tables.gpx import COLUMNS, Points

            return Listed(path, Header(list(COLUMNS)), lines=Points(path, lambda: _binary(path)))
    with _text(path) as file:
        top = [line for _ in range(TOP_LINES) if (line := file.readline(LONGEST_LINE))]
    filled = [line for line in top if line.strip()]
    if not filled:
        raise InputError(f"{path} is empty; a table needs a header and rows")
    if "\0" in filled[0] or max(map(len, top)) == LONGEST_LINE:
        raise InputError(f"{path} is no table; save it as CSV, xlsx, Parquet or GPX, or give its --format")
    text = "".join(top)
    separators = [separator for separator in SEPARATORS if separator in text] or [","]
    if re.fullmatch(rf"[^{SEPARATORS}]+ [-+\d.eE]+\s*", filled[-1]) and " " in filled[0].strip():
        separators.append(" ")
    headers = {
        separator: find_header(list(_split(text, separator, path, 1, strict=False)), expected, order)
        for separator in separators
    }
    separator = max(headers, key=lambda separator: headers[separator].score)
    return Delimited(path, headers[separator], separator)


def _split(text: str, separator: str, path: Path, first: int, strict: bool = True) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    number, broken = first, False
    try:
        for cells in reader:
            # An unclosed quote swallows the rows below it.
            broken = first + reader.line_num - number > 1 and any(
                cell.count("\n") and cell.count(separator) >= len(cells) and text.count('"') % 2
                for cell in cells
            )
            if broken and strict:
                break
            yield number, cells
            number = first + reader.line_num
    except csv.Error:
        broken = True
    if broken and strict:
        raise InputError(f'{path}, line {number}: a quote (") opens and does not close; close or remove it')


def _binary(path: Path) -> IO[bytes]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rb")


@contextmanager
def _text(path: Path) -> Iterator[IO[str]]:
    with _reading(path), _binary(path) as file:
        start = file.read(1 << 16).rstrip(bytes(range(0x80, 0x100)))  # no half character at the end
        file.seek(0)
        match = charset_normalizer.from_bytes(start, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9)
        yield io.TextIOWrapper(file, getattr(match.best(), "encoding", "utf_8"))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{path} is not text in UTF-8; save it as CSV UTF-8, xlsx or Parquet") from None
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read ({cause}); check it, or copy it again") from None
