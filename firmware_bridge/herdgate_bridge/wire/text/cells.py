"""A block of text as columns of cells, read without a Python object for each.

NumPy's own readers refuse a whole block for one bad line, and cost more than the rest of the pipeline.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from herdgate_bridge.columns.numbers import parse_number
from herdgate_bridge.columns.times import Stamp, parse_day, parse_iso, parse_stamp
from herdgate_bridge.readings import Array
from herdgate_bridge.wire.spans import spans

NEWLINE, SPACE = b"\n "
MAX_CELL = 64
MAX_PLAIN = 18  # longer numbers, and those with an exponent, are read one by one
JUNK = np.inf  # the value of a cell that holds something else; an empty or unknown one is NaN
CLOCK = re.compile(rb"(\d\d?):([0-5]\d):([0-5]\d(?:\.\d+)?)")
ISO_MINUTE = len("2026-06-01T00:00:")
POWERS = 10.0 ** np.arange(MAX_PLAIN + 1)


@dataclass
class Cells:
    """One column: where each of its cells starts and ends in `text`, which is padded at both ends."""

    text: Array
    start: Array
    end: Array

    def numbers(self) -> Array:
        """The cells as floats. This is the hot loop of text lines, so plain decimals are read all at once.

        The cells are aligned at their ends and transposed: row k holds every cell's character at one place.
        Going down the rows, `whole = whole * 10 + digit` builds each number without its decimal mark, whose
        place gives the power of ten to divide by. Any cell that is not plain goes to `number` by itself.
        Everything stays in bytes, and masks are multiplied in, since `np.where` takes several times as long.
        """
        length = self.end - self.start
        width = int(np.clip(length.max(initial=1), 1, MAX_PLAIN))
        chars = np.ascontiguousarray(spans(self.text, self.end - width, width).T)
        place = np.arange(width, 0, -1, dtype=np.uint8)[:, None]  # 1 is a cell's last character
        negative = self.text[self.start] == ord("-")
        unsigned_length = (length - negative).clip(0, 255).astype(np.uint8)
        inside = place <= unsigned_length  # what lies further left is the sign, or another cell's
        digits = chars - np.uint8(ord("0"))  # any other character wraps around to 10 or more
        is_digit = (digits < 10) & inside
        is_mark = ((chars == ord(".")) | (chars == ord(","))) & inside
        digits *= is_digit
        factors = np.uint8(10) - np.uint8(9) * is_mark.view(np.uint8)  # 1 at the mark, which takes no place
        whole: Array = np.zeros(len(length), np.uint32 if width < 10 else np.int64)
        for digit, factor in zip(digits, factors, strict=True):
            whole *= factor
            whole += digit
        marks = is_mark.sum(axis=0, dtype=np.uint8)
        decimals = (is_mark * (place - np.uint8(1))).max(axis=0)
        values = whole / POWERS.take(decimals)
        values *= 1 - 2 * negative.view(np.int8)
        plain = (is_digit.sum(axis=0, dtype=np.uint8) + marks == unsigned_length) & (marks < 2) & is_digit[-1]
        if not plain.all():
            values[~plain] = np.nan
            unusual = np.flatnonzero(~plain & (length > 0))
            values[unusual] = [number(cell) for cell in self.take(unusual).words().tolist()]
        return values

    def distinct(self) -> tuple[list[bytes], Array]:
        """The different cells, and which of them each one is."""
        words = self.words()
        keys = words.astype("S8").view(np.uint64) if words.itemsize <= 8 else words
        changes = np.ones(len(keys), bool)  # runs of one cell are usual, and are sorted as one
        changes[1:] = keys[1:] != keys[:-1]
        found, which = np.unique(keys[changes], return_inverse=True)
        return found.view(f"S{found.itemsize}").tolist(), which[np.cumsum(changes) - 1]

    def words(self) -> Array:
        """The cells as byte strings. One that they cannot hold gets a byte that nothing accepts."""
        length = self.end - self.start
        width = int(np.clip(length.max(initial=1), 1, MAX_CELL))
        chars = spans(self.text, self.start, width) * (np.arange(width) < length[:, None])
        chars[(length > width) | (self.text[self.end - 1] == 0), 0] = 0xFF
        return chars.view(f"S{width}")[:, 0]

    def written_times(self, date_order: str | None) -> Array:
        """Seconds, as `written_time` gives them. Few devices write so, and each cell is read by itself."""
        cells, which = self.distinct()
        return np.array([written_time(cell, date_order) for cell in cells])[which]

    def clock_times(self) -> Array:
        """Seconds since midnight, from hh:mm:ss.ss or h:mm:ss.ss."""
        has_one_digit_hour = self.text[self.start + 1] == ord(":")
        split = self.start + np.where(has_one_digit_hour, len("h:mm:"), len("hh:mm:"))
        return self._by_minute(split, self.end, lambda minute: written_time(minute, None))

    def iso_times(self) -> Array:
        """Unix seconds. Times without a zone are read as if they were UTC."""
        has_z = self.text[self.end - 1] == ord("Z")
        has_offset = (self.text[self.end - 3] == ord(":")) & np.isin(self.text[self.end - 6], list(b"+-"))
        zone_start = self.end - np.select([has_z, has_offset], [len("Z"), len("+02:00")], 0)
        times = self._by_minute(self.start + ISO_MINUTE, zone_start, iso_time)
        zones, which = Cells(self.text, zone_start, self.end).distinct()
        times += np.array([iso_time(b"1970-01-01T00:00:00" + zone) for zone in zones])[which]
        unusual = np.flatnonzero(~np.isfinite(times))
        times[unusual] = [iso_time(cell) for cell in self.take(unusual).words().tolist()]
        return times

    def take(self, index: Array) -> "Cells":
        return Cells(self.text, self.start[index], self.end[index])

    def _by_minute(self, split: Array, end: Array, read: Callable[[bytes], float]) -> Array:
        """Many lines share a minute, which is read once; the seconds, from `split` to `end`, are numbers."""
        split = np.minimum(split, self.end)
        minutes, which = Cells(self.text, self.start, split).distinct()
        seconds = Cells(self.text, split, np.maximum(split, end)).numbers()
        valid = (seconds >= 0) & (seconds < 60) & (self.text[split - 1] == ord(":"))
        return np.where(valid, np.array([read(each + b"00") for each in minutes])[which] + seconds, np.nan)


class Lines:
    """Whole lines, and the cells of those that have `count` of them, with or without a last separator."""

    def __init__(self, text: bytes, separator: bytes, count: int) -> None:
        pad = b"\n" * MAX_CELL
        self._bytes = pad + text + pad
        spaced = self._bytes if separator == b"\t" else self._bytes.replace(b"\t", b" ")
        self._padded = b" " in spaced
        self._text = chars = np.frombuffer(spaced, np.uint8)
        marked = chars == separator[0]
        if separator == b" ":  # of a run of spaces, only the first separates
            marked[1:] &= chars[:-1] > SPACE
        self._marks = marks = np.flatnonzero(marked | (chars == NEWLINE))[: 1 - len(pad)]
        breaks = np.flatnonzero(chars[marks] == NEWLINE)
        first, last = breaks[:-1], breaks[1:]
        filled = marks[last] - marks[first] > 1
        first, last = first[filled], last[filled]
        self._start, self._end = marks[first] + 1, marks[last]
        ends_empty = self._cells(last - 1).start >= self._end
        self.fitting = np.flatnonzero((last - first == count) | ((last - first == count + 1) & ends_empty))
        self._first = first[self.fitting]

    def __len__(self) -> int:
        return len(self._start)

    def __getitem__(self, line: int) -> bytes:
        return self._bytes[self._start[line] : self._end[line]]

    def end(self, line: int) -> int:
        """Where the line ends in the text."""
        return int(self._end[line]) - MAX_CELL

    def column(self, *indexes: int) -> Cells:
        """The cells of one column, or of several, one column after the other."""
        return self._cells(np.add.outer(indexes, self._first).ravel())

    def _cells(self, before: Array) -> Cells:
        start, end = self._marks[before] + 1, self._marks[before + 1]
        if self._padded:
            for _ in range(MAX_CELL):
                leading = (self._text[start] == SPACE) & (start < end)
                start += leading
                trailing = (self._text[end - 1] == SPACE) & (end > start)
                end -= trailing
                if not (leading.any() or trailing.any()):
                    break
        return Cells(self._text, start, end)


@lru_cache(maxsize=256)
def number(cell: bytes) -> float:
    value = parse_number(cell.decode(errors="replace"))
    return JUNK if value is None else value


def iso_time(cell: bytes) -> float:
    return parse_iso(cell.decode(errors="replace"))


def stamp(cell: bytes, date_order: str | None = None) -> Stamp | None:
    return parse_stamp(cell.decode(errors="replace"), date_order)


@lru_cache(maxsize=256)
def written_time(cell: bytes, date_order: str | None) -> float:
    """Seconds from a time in any spelling. Without a date that can be read, they count from midnight."""
    parts = stamp(cell, date_order)
    if parts is None:
        return np.nan
    return sum(part for part in (parts.day, parts.clock, -parts.offset) if not math.isnan(part))


@lru_cache(maxsize=256)
def midnight(cell: bytes, date_order: str | None) -> float:
    """A date whose order is open is left out, so that its clock is a counter which starts again daily."""
    if whole := stamp(cell, date_order):  # some loggers write a whole time as the date, with its offset
        return float(np.nan_to_num(whole.day) - np.nan_to_num(whole.offset))
    day = parse_day(cell.decode(errors="replace"), date_order)
    if day is None:
        return np.nan
    return 0 if math.isnan(day) else day
