"""Cells as numbers and as text."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from herdgate_bridge.columns.numbers import SPACED_THOUSANDS, TYPOGRAPHIC_MINUS, WITH_DECIMALS, WITH_THOUSANDS
from herdgate_bridge.columns.words import MISSING
from herdgate_bridge.readings import Array

COMMON_MISSING = ["", "NA", "N/A", "n/a", "-"]  # as they are mostly written, for the quick way


class BadCell(Exception):
    """What is wrong with one cell of a column. Whoever holds the frame adds the file and the line."""

    def __init__(self, rows: Array | int, message: str) -> None:
        super().__init__(message)
        self.row = rows if isinstance(rows, int) else int(np.argmax(rows))
        self.rows = rows  # all that have this fault, where they are known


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
                    raise BadCell(np.asarray(bad.rows)[which], str(bad)) from None
        values = cells.to_numpy()
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    def readable_numbers(self, cells: pl.Series) -> tuple[Array, int]:
        """Like `numbers`, but what is no number is NaN too. Also gives how many such cells there are."""
        unreadable = np.zeros(len(cells), bool)
        while True:
            try:
                return self.numbers(cells), int(unreadable.sum())
            except BadCell as bad:
                unreadable[bad.rows] = True
                cells = cells.clone().scatter(np.flatnonzero(unreadable), None)

    def _plain(self, cells: pl.Series) -> pl.Series | None:
        """The numbers, quickly, if all of them are written in the file's own way."""
        text = pl.first().str.strip_chars()
        value = text
        if self.mark == ",":
            value = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        value = value.cast(pl.Float64, strict=False)
        values, valid = cells.to_frame().select(
            value=value, valid=value.is_not_null() | text.is_in(COMMON_MISSING)
        )
        return values if valid.all() else None

    def _spelled(self, cells: pl.Series, durations: bool) -> pl.Series:
        text = (
            cells.str.normalize("NFKC")
            .str.to_lowercase()
            .str.strip_chars()
            .str.replace(TYPOGRAPHIC_MINUS, "-")
        )
        text = text.str.replace_all(SPACED_THOUSANDS, "$1$2")
        missing = text.is_in(MISSING).to_numpy()
        self._learn(text.head(10_000))
        comma = text.str.contains(WITH_DECIMALS[","])
        either = text.str.contains(WITH_THOUSANDS[","]).fill_null(False)
        if self._shown == {"."}:
            comma &= ~either
        elif not self._shown and self._separator != ";" and (ambiguity := (either & comma).to_numpy()).any():
            bad = cells[int(np.argmax(ambiguity))]
            raise BadCell(
                ambiguity, f"the comma in {bad!r} may mark decimals or thousands; write 1.5 or 1500"
            )
        if self.mark == ",":
            comma |= text.str.contains(WITH_THOUSANDS["."])
        grouped = either | text.str.contains(WITH_DECIMALS["."])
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
            numbers = re.finditer(WITH_DECIMALS[mark], lines, re.MULTILINE) if mark in lines else ()
            if any(not re.match(WITH_THOUSANDS[mark], number[0]) for number in numbers):
                self._shown.add(mark)


def distinct(cells: pl.Series) -> tuple[Array, pl.Series]:
    """The different cells of a text column, and which of them each row has."""
    cells = cells.fill_null("") if cells.has_nulls() else cells
    values = cells.unique(maintain_order=True)
    return cells.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.int32), values
