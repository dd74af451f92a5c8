"""Cells as numbers and as text."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import polars as pl

from herdgate_bridge.readings import Array

MISSING = ["", "-", "--", ".", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "\\n"]
MISSING += ["#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!"]
EMPTY = ["", "NA", "N/A", "n/a", "-"]
# Spreadsheets run text that starts so. It is written behind an apostrophe, which reading takes off.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
REMEMBERED_NAMES = 20_000  # each piece of a herd's table names every animal again

# Numbers that show which mark is the decimal one, and those that could have it between thousands.
_DECIMAL = {
    ".": r"^[-+]?(\d*|\d{1,3}(,\d{3})+)\.\d+(e[-+]?\d+)?$",
    ",": r"^[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?$",
}
_THOUSANDS = {".": r"^[-+]?[1-9]\d{0,2}(\.\d{3})+$", ",": r"^[-+]?[1-9]\d{0,2}(,\d{3})+$"}


class BadCell(Exception):
    """What is wrong with one cell of a column. Whoever holds the frame adds the file and the line."""

    def __init__(self, rows: Array | int, message: str) -> None:
        super().__init__(message)
        self.row = rows if isinstance(rows, int) else int(np.argmax(rows))


class Decimals:
    """A file's numbers. 1,234 and 1.234 are read by what its other numbers show."""

    def __init__(self, sample: Iterable[str], separator: str) -> None:
        self._shown: set[str] = set()
        self._separator = separator
        self._learn(sample)

    @property
    def mark(self) -> str:
        return "," if self._shown == {","} else "."

    def numbers(self, cells: pl.Series, durations: bool = False) -> Array:
        """Floats, NaN where a cell is empty. With `durations`, m:ss and h:mm:ss are seconds."""
        if cells.dtype == pl.String:
            if (plain := self._plain(cells)) is not None:
                cells = plain
            else:
                which, spellings = distinct(cells)
                try:
                    cells = self._spelled(spellings, durations).gather(which)
                except BadCell as bad:
                    raise BadCell(which == bad.row, str(bad)) from None
        values = cells.to_numpy()
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    def _plain(self, cells: pl.Series) -> pl.Series | None:
        """The numbers, quickly, if all of them are written in the file's own way."""
        text = pl.first().str.strip_chars()
        value = text
        if self.mark == ",":
            value = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        value = value.cast(pl.Float64, strict=False)
        values, sound = cells.to_frame().select(value=value, sound=value.is_not_null() | text.is_in(EMPTY))
        return values if sound.all() else None

    def _spelled(self, cells: pl.Series, durations: bool) -> pl.Series:
        text = cells.str.normalize("NFKC").str.to_lowercase().str.strip_chars().str.replace("−", "-")
        text = text.str.replace_all(r"(\d)[ '’](\d{3})\b", "$1$2")
        missing = text.is_in(MISSING).to_numpy()
        self._learn(text.head(10_000))
        comma = text.str.contains(_DECIMAL[","])
        either = text.str.contains(_THOUSANDS[","]).fill_null(False)
        if self._shown == {"."}:
            comma &= ~either
        elif not self._shown and self._separator != ";" and (doubt := (either & comma).to_numpy()).any():
            bad = cells[int(np.argmax(doubt))]
            raise BadCell(doubt, f"the comma in {bad!r} may mark decimals or thousands; write 1.5 or 1500")
        if self.mark == ",":
            comma |= text.str.contains(_THOUSANDS["."])
        grouped = either | text.str.contains(_DECIMAL["."])
        pointed = text.str.replace_all(",", "").zip_with(grouped, text)
        pointed = text.str.replace_all(".", "", literal=True).str.replace(",", ".").zip_with(comma, pointed)
        values = pointed.cast(pl.Float64, strict=False)
        if durations:
            parts = text.str.replace(",", ".").str.extract_groups(r"^(?:(\d+):)?(\d+):(\d\d(?:\.\d*)?)$")
            hours, minutes, seconds = parts.struct.unnest().cast(pl.Float64)
            values = values.fill_null(3600 * hours.fill_null(0) + 60 * minutes + seconds)
        if (wrong := values.is_null().to_numpy() & ~missing).any():
            bad = cells[int(np.argmax(wrong))]
            raise BadCell(wrong, f"{bad[:60]!r} is not a number; correct it, or leave the cell empty")
        return values

    def _learn(self, cells: Iterable[str]) -> None:
        lines = "\n".join(cells).lower().replace(" ", "")
        for mark in {".", ","} - self._shown:
            numbers = re.finditer(_DECIMAL[mark], lines, re.MULTILINE) if mark in lines else ()
            if any(not re.match(_THOUSANDS[mark], number[0]) for number in numbers):
                self._shown.add(mark)


def tidy(cell: str) -> str:
    """A text cell as it was meant, however it was typed."""
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()


@lru_cache(REMEMBERED_NAMES)
def unguarded(text: str) -> str:
    """Text without what kept a spreadsheet from running it, or from dropping its leading zeros."""
    if text.startswith("'") and FORMULA.match(text):
        return text[1:]
    return re.sub(r'^="(.*)"$', r"\1", text)


@lru_cache(REMEMBERED_NAMES)
def identifier(name: str) -> str:
    """A name that is a number, after a program has taken it for a quantity."""
    if match := re.fullmatch(r"(\d)[.,](\d+)E\+(\d\d)", name):
        if len(match[2]) == int(match[3]):
            return match[1] + match[2]
        raise ValueError(f"a spreadsheet has rounded the animal's number to {name}; save that column as text")
    return re.sub(r"^(\d+)\.0$", r"\1", name)


def distinct(cells: pl.Series) -> tuple[Array, pl.Series]:
    """The different cells of a text column, and which of them each row has."""
    cells = cells.fill_null("") if cells.has_nulls() else cells
    values = cells.unique(maintain_order=True)
    return cells.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.int32), values
