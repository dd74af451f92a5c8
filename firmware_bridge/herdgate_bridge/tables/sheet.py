"""Small tables that people keep by hand: labels, events, the register, scores."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from herdgate_bridge.columns.dates import EPOCH, ReadAgain
from herdgate_bridge.columns.mapping import Term, find
from herdgate_bridge.columns.names import heading
from herdgate_bridge.columns.times import DAY_S
from herdgate_bridge.columns.units import conversion
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_bridge.tables.grid import text_bytes
from herdgate_bridge.tables.layout import TableLayout
from herdgate_bridge.tables.repeated_hour import second_pass

MAX_BYTES = 256 << 20
MAX_CELLS = 50_000_000
T = TypeVar("T")


class Sheet:
    """A whole table in memory. A column is named by a standard name, by an alias's key or by its header."""

    def __init__(self, layout: TableLayout, aliases: Mapping[str, Sequence[str]]) -> None:
        self._layout = layout
        self.path, self.header = layout.path, layout.header
        self.titles = [" ".join(filter(None, cells)) for cells in layout.grid.header.titles]
        self._places = self._placed(aliases)
        self._frame = _whole(layout)
        self.lines = self._frame["line"].to_numpy()
        self._fixed = layout.from_file_name()
        self._is_parted = False

    def __len__(self) -> int:
        return len(self._frame)

    def __contains__(self, name: str) -> bool:
        return self._place(name) is not None or name in self._fixed

    def name(self, header: str) -> str:
        return next((name for name, at in self._places.items() if self.header[at] == header), header)

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self:
                raise self._layout.lacks(f"column {name!r}", f"It needs {', '.join(names)}.")

    def error(self, row: int, message: str) -> InputError:
        return self._layout.grid.error(self.lines[row], message)

    def spellings(self, name: str) -> list[str]:
        """A column's cells as they are written."""
        if self._place(name) is None:
            return self.text(name)
        return self._frame[str(self._index(name))].fill_null("").to_list()

    def part(self, rows: Sequence[int], name: str) -> "Sheet":
        """These rows of one column, to be read apart from the bad cells of the others.

        The order of day and month is still the one that the whole table shows.
        """
        if not self._is_parted:
            self._learn_date_order()
            self._is_parted = True
        self._layout.calendar.forget_open_dates()
        part, needed = copy.copy(self), {str(self._place(name)), str(self._places.get("date")), "line"}
        others = [each for each in self._frame.columns if each not in needed]
        part._frame = self._frame[list(rows)].with_columns(
            pl.lit(None, pl.String).alias(each) for each in others
        )
        part.lines = self.lines[list(rows)]
        return part

    def filled(self, name: str, cell: str) -> "Sheet":
        """The sheet with one cell all down a column, so that a title's value can be read as a cell is."""
        filled = copy.copy(self)
        filled._frame = self._frame.with_columns(pl.lit(cell).alias(str(self._index(name))))
        return filled

    def clock_times(self, name: str) -> Array:
        """The seconds since midnight as they are written, or NaN for a bare date."""
        index = self._index(name)
        with self._layout.locating_errors(self._frame, index):
            return self._settled(lambda: self._layout.stamps.dates(self._frame[str(index)]).clock)

    def text(self, name: str) -> list[str]:
        return self._words(name, "animal" if name in ("animal", "collar") else "")

    def labels(self, name: str) -> list[str]:
        return self._words(name, "posture" if name == "posture" else "behavior")

    def numbers(self, name: str) -> Array:
        index = self._index(name)
        with self._layout.locating_errors(self._frame, index):
            return self._layout.grid.decimals.numbers(self._frame[str(index)])

    def is_numeric(self, name: str) -> bool:
        try:
            return bool(np.isfinite(self.numbers(name)).any())
        except InputError:
            return False

    def dates(self, name: str) -> list[date | None]:
        """The days as they are written, whatever time or zone follows."""
        index = self._index(name)
        with self._layout.locating_errors(self._frame, index):
            days = self._settled(lambda: self._layout.stamps.dates(self._frame[str(index)]).day)
        return [None if math.isnan(day) else EPOCH + timedelta(day // DAY_S) for day in days.tolist()]

    def times(self, name: str) -> Array:
        layout, index = self._layout, self._index(name)
        unit = layout.mapping.unit("time") or heading(self.header[index]).unit
        own = Term(index, *conversion("time", unit) or [math.nan])
        day = [Term(self._places["date"])] if "date" in self._places else []
        terms = ([] if Term(index) in day else [own], day)
        time, again_s = self._settled(lambda: layout.times(self._frame, *terms))
        if len(twice := np.flatnonzero(again_s)):
            animals = self.text("animal") if "animal" in self else [""] * len(self)
            who = np.unique(animals, return_inverse=True)[1][twice]
            with layout.locating_errors(self._frame[twice], index):
                later = twice[second_pass(who, time[twice], time[-1] - time[0])]
            time[later] += again_s[later]
        return time

    def _settled(self, read: Callable[[], T]) -> T:
        """Read dates once those of every column have had their say on the order."""
        self._learn_date_order()
        while True:
            with suppress(ReadAgain):
                result = read()
                self._layout.settle_dates()
                return result

    def _learn_date_order(self) -> None:
        for cells in self._frame.drop("line"):
            for text in (
                cells.str.extract(r"^\s*(\d\d?[-/.]\d\d?[-/.]\d{4})\b")
                .drop_nulls()
                .unique(maintain_order=True)
            ):
                with suppress(ValueError, ReadAgain):
                    self._layout.calendar.day(text)

    def _words(self, name: str, kind: str) -> list[str]:
        if self._place(name) is None and name in self._fixed:
            return [self._layout.word(kind, self._fixed[name])] * len(self)
        index = self._index(name)
        with self._layout.locating_errors(self._frame, index):
            which, words = self._layout.words(kind, self._frame[str(index)])
        return np.array(words, object)[which].tolist()

    def _placed(self, aliases: Mapping[str, Sequence[str]]) -> dict[str, int]:
        """The mapping's columns come first, then the caller's aliases, then the usual names."""
        mapped = {
            name: [own] if isinstance(own, str) else own for name, own in self._layout.mapping.columns.items()
        }
        places: dict[str, int] = {}
        for name, spellings in [
            *mapped.items(),
            *((name, [name, *others]) for name, others in aliases.items()),
        ]:
            found = (find(self.header, spelling) for spelling in spellings)
            if (at := next((at for at in found if at is not None), None)) is not None:
                places.setdefault(name, at)
        taken = set(places.values())
        for at, said in sorted(enumerate(map(heading, self.header)), key=lambda pair: pair[1].rank):
            if said.name and at not in taken:
                places.setdefault(said.name, at)
        return places

    def _place(self, name: str) -> int | None:
        return self._places.get(name, find(self.header, name))

    def _index(self, name: str) -> int:
        if (index := self._place(name)) is None:
            raise self._layout.lacks(f"column {name!r}", "Add it, or rename one of those.")
        self._layout.refuse_repeated_names([index])
        return index


def read_sheet(
    path: Path,
    expect: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    *,
    mapping: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    overlong_rows: dict[int, str] | None = None,
) -> Sheet:
    """`expect` helps find the header. `aliases` gives, for names of the caller's, their other spellings.

    A row with more cells than the header is refused, unless there is `overlong_rows` to note it in, by line.
    """
    aliases = aliases or {}
    expected = [*expect, *aliases, *(spelling for others in aliases.values() for spelling in others)]
    layout = TableLayout(path, mapping, timezone, date_order, expected=expected, encoding=encoding)
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    layout.grid.overlong_rows = overlong_rows
    return Sheet(layout, aliases)


def _whole(layout: TableLayout) -> pl.DataFrame:
    """Every cell as text, without the empty rows."""
    names = [str(at) for at in range(len(layout.header))]
    frames = [pl.DataFrame(schema=dict.fromkeys(names, pl.String) | {"line": pl.Int64})]
    cells = size_bytes = 0
    for frame in layout.grid.frames(range(len(names))):
        cells += len(frame) * len(names)
        size_bytes += text_bytes(frame)
        if cells > MAX_CELLS or size_bytes > MAX_BYTES:
            raise _too_large(layout.path)
        frames.append(frame.select(*names, "line"))
    return pl.concat(frames).filter(pl.any_horizontal(False, pl.col(names).str.strip_chars() != ""))


def _too_large(path: Path) -> InputError:
    limits = f"{MAX_BYTES >> 20} MB or {MAX_CELLS:,} cells"
    return InputError(f"{path} has over {limits}, too much for this kind of table; split it")
