"""Tables as text. Polars takes each regular piece; the csv module takes those that need a closer look."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.encoding import encoding_of
from herdgate_bridge.tables.grid import PIECE_CELLS, Grid, empty_table, opened
from herdgate_bridge.tables.header import TOP_LINES, NumberedLine, find_header

PIECE_BYTES = 1 << 23
MAX_LINE = 1 << 20
MAX_CELL_LINES = 1000
FEW_COLUMNS = 12
SEPARATORS = ",;\t|"
SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
UNDECODED = "\ufffd"
BOM = "\ufeff"
# Loggers pad cells with zeros, and one that lost power leaves its card's last block so.
PADDING = re.compile(rb"(?m)(?:^|(?<=[,;\t|]))\0+|(?<!\0)\0++(?=[ ,;\t|\r\n]|\Z)")
FENCE = re.compile(rb"(?m)^```\w*[ \t]*(?=\r?$)")  # left from a table that was copied out of Markdown
COMMENT = re.compile(rb"\n;[^\r\n]*")


@dataclass(kw_only=True)
class Delimited(Grid):
    """A table of text, with one separator between its cells."""

    plain: bool  # UTF-8 with line feeds, which polars takes as it is

    def frames(self, texts: Collection[int], numbers: Collection[int] = ()) -> Iterator[pl.DataFrame]:
        wanted = {*texts, *numbers}
        floats = set(numbers) - set(texts) if self.decimals.mark == "." else set()
        line = self.header.last_line + 1
        with opened(self.path) as file:
            if self.plain:
                pieces = self._pieces(file.read, file.readline)
            else:
                text = io.TextIOWrapper(file, self.encoding)
                pieces = self._pieces(lambda n: text.read(n).encode(), lambda n: text.readline(n).encode())
            for piece in pieces:
                frame = self._parsed(piece, line, wanted, floats)
                if frame is None and floats:  # a word among the numbers, such as NA
                    frame = self._parsed(piece, line, wanted, ())
                if frame is None:
                    yield from self._framed(_split(piece.decode(), self.separator, self.path, line), wanted)
                else:
                    yield frame
                line += len(piece.splitlines() if frame is None else frame)

    def _pieces(self, read: Callable[[int], bytes], readline: Callable[[int], bytes]) -> Iterator[bytes]:
        """The text below the header, cut between rows."""
        for _ in range(self.header.last_line):
            readline(MAX_LINE)
        while piece := read(PIECE_BYTES):
            lines = [readline(MAX_LINE)]
            if len(lines[0]) >= MAX_LINE:
                raise InputError(f"{self.path} has a line of over a megabyte; export it again")
            quotes = (piece.count(b'"') if b'"' in piece else 0) + lines[0].count(b'"')
            while quotes % 2 and lines[-1] and len(lines) < MAX_CELL_LINES:
                lines.append(readline(MAX_LINE))
                quotes += lines[-1].count(b'"')
            yield self._without_comments(_unpadded(b"".join([piece, *lines]).removeprefix(BOM.encode())))

    def _without_comments(self, piece: bytes) -> bytes:
        """Lines that start with a semicolon become empty, unless that is the separator."""
        if self.separator == ";" or b";" not in piece:
            return piece
        return COMMENT.sub(b"\n", b"\n" + piece)[1:]

    def _parsed(
        self, piece: bytes, line: int, wanted: Collection[int], floats: Collection[int]
    ) -> pl.DataFrame | None:
        """The piece as a frame, if each of its lines is one row that fits the header."""
        quoted, surplus = b'"' in piece, len(self.header.names)
        if self.separator == " " or (quoted and b' "' in piece):
            return None
        # A whole row has a byte for each cell, but polars would also make a row of each empty line.
        if len(wanted) > FEW_COLUMNS and piece.count(b"\n") * len(wanted) > PIECE_CELLS:
            return None
        try:
            frame = pl.read_csv(
                piece,
                has_header=False,
                separator=self.separator,
                quote_char='"' if quoted else None,
                schema={str(at): pl.Float64 if at in floats else pl.String for at in range(surplus + 1)},
                columns=sorted({*wanted, surplus}),
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            return None
        texts = [] if floats else sorted(wanted)[:1]  # a second header fails as numbers
        irregular = (
            frame[str(surplus)].null_count() < len(frame)
            or (quoted and len(frame) != _line_count(piece))
            or (b"#" in piece and self._has_comment(piece))
            or any(self._has_header(frame[str(at)], at) for at in texts)
        )
        return None if irregular else frame.with_columns(line=pl.int_range(line, line + len(frame)))

    def _has_header(self, cells: pl.Series, index: int) -> bool:
        name = pl.escape_regex(self.header.written[index].strip())
        return cells.str.contains(f"(?i)^[{BOM} ]*{name} *$").any()

    def _has_comment(self, piece: bytes) -> bool:
        separator, count = self.separator.encode(), len(self.header.names) - 1
        return any(line.count(separator) != count for line in re.findall(rb"(?m)^#.*", piece))


def _unpadded(text: bytes) -> bytes:
    """Without what is no part of any cell. Every line stays, so that their numbers hold."""
    if b"\0" in text:
        text = PADDING.sub(b"", text)
    return FENCE.sub(b"", text) if b"`" in text else text


def _line_count(piece: bytes) -> int:
    ended = piece.count(b"\n")
    return ended if piece.endswith(b"\n") else ended + 1


def open_delimited(
    path: Path, expected: Collection[str], order: Sequence[str], encoding: str | None
) -> Delimited:
    """Find the separator: the one that gives the best header."""
    with opened(path) as file:
        start = file.read(1 << 18)
        encoding = codecs.lookup(encoding or encoding_of(start)).name
        file.seek(0)
        lines = io.TextIOWrapper(file, encoding, errors="replace")  # the rows are read again, strictly
        top = [line for _ in range(TOP_LINES) if (line := lines.readline(MAX_LINE))]
    too_long = any(len(line) == MAX_LINE for line in top)
    text = _unpadded("".join(top).removeprefix(BOM).encode(errors="replace")).decode()
    filled = [line for line in text.split("\n") if line.replace(BOM, "").strip()]
    if not filled:
        raise empty_table(path)
    if too_long or "\0" in filled[0] or 10 * (text.count("\0") + text.count(UNDECODED)) > len(text):
        raise InputError(f"{path} is no table; save it as CSV, xlsx, Parquet or GPX, or give its --format")
    separators = [separator for separator in SEPARATORS if separator in text] or [","]
    if re.fullmatch(rf"[^{SEPARATORS}]+ [-+\d.eE]+", filled[-1].strip()[-200:]) and " " in filled[0].strip():
        separators.append(" ")
    headers = {each: find_header(list(_split(text, each, None, 1)), expected, order) for each in separators}
    separator = max(headers, key=lambda separator: headers[separator].score)
    has_bare_returns = b"\r" in start.replace(b"\r\n", b"").removesuffix(b"\r")
    plain = encoding == "utf-8" and not has_bare_returns
    header = headers[separator]
    if separator != ";":
        header.sample = [cells for cells in header.sample if not cells[0].startswith(";")]
    return Delimited(
        path, header, f"text with {SEPARATOR_NAMES[separator]}", separator, encoding, plain=plain
    )


def _split(text: str, separator: str, path: Path | None, first: int) -> Iterator[NumberedLine]:
    """Lines of cells. Without a path to blame, a broken quote only ends them."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    number, unpaired = first, text.count('"') % 2
    try:
        for cells in reader:
            if unpaired and any("\n" in cell and separator in cell for cell in cells):
                raise csv.Error  # the quote has swallowed the rows below it
            yield number, cells
            number = first + reader.line_num
    except csv.Error:
        if path:
            message = f'{path}, line {number}: a quote (") opens and does not close; close or remove it'
            raise InputError(message) from None
