"""A recording's cells as standard columns in standard units."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import polars as pl

from herdgate_bridge.columns.fix_marks import FAILED, fix_marks, mark
from herdgate_bridge.columns.hemispheres import SIDES, is_negative
from herdgate_bridge.columns.mapping import SIDE_COLUMNS, Term
from herdgate_bridge.columns.names import key
from herdgate_bridge.columns.words import is_nameless
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import (
    AXES,
    VALUE_COLUMNS,
    Array,
    is_position,
)
from herdgate_bridge.summary import MARKED, NO_FIX, Summary
from herdgate_bridge.tables.bursts import BurstReader
from herdgate_bridge.tables.cells import BadCell, distinct
from herdgate_bridge.tables.external_sort import Columns, take
from herdgate_bridge.tables.hidden_herd import HiddenHerd
from herdgate_bridge.tables.layout import LABELS, TableLayout
from herdgate_bridge.tables.pick_columns import MAIN, ColumnPicker
from herdgate_bridge.tables.repeated_hour import second_pass
from herdgate_bridge.tables.timezones import Times

WORDS = ("animal", *LABELS, "sequence", "sensor", "model")
WHEN = ("time", "date", "day_zero")
MAX_DEGREES_AND_MINUTES = 18_000  # as NMEA writes them, which no unit converts
# In place of a coordinate: a sign that is no number, or words such as "No Fix".
NO_COORDINATE = r"(?i)^\W*(" + "|".join(word.replace("no", "no.?") for word in FAILED) + r")?\W*$"


class Converter:
    """Text comes out as codes into `words`, so that every column is an array of numbers."""

    def __init__(
        self,
        layout: TableLayout,
        animal: str | None,
        rate_hz: float | None,
        extra: Sequence[str],
        text: Sequence[str],
    ) -> None:
        self._layout, self._rate_hz = layout, rate_hz
        self.left_out: Counter[str] = Counter()
        self.picker = picker = ColumnPicker(
            layout, [*extra, *text], has_animal=bool(animal), has_rate=bool(rate_hz)
        )
        self._terms = terms = picker.terms
        self._time, self._date, self._day_zero = (terms.get(name, []) for name in WHEN)
        self.has_times = bool(self._time or self._date)
        self._numbers = {name: terms[name] for name in (*VALUE_COLUMNS, *extra) if name in terms}
        self._texts = {name: terms[name] for name in (*WORDS, *text) if name in terms}
        self._extra = extra
        self._marks = fix_marks(layout.header, layout.mapping) if "lat" in terms else {}
        bursts = layout.mapping.bursts
        self._bursts = BurstReader(layout, bursts, self.left_out) if bursts else None
        # What the file is about. In one that has nothing else, that is its temperature or its battery.
        self._main = [name for name in self._numbers if name in MAIN or name in extra] or list(self._numbers)
        self._samples_so_far: Counter[int] = Counter()  # by animal, where the rows have no times

        fixed = layout.from_file_name()
        own_name = re.sub(r"\.[^.]+(\.gz)?$", "", layout.path.name, flags=re.IGNORECASE)
        fixed["animal"] = animal or fixed.get("animal") or layout.title("animal") or own_name
        self.names: Literal["collars", "either"] = "either"
        if "animal" in terms:
            self.names = layout.mapping.whose_names(layout.header[terms["animal"][-1].index])
        elif not animal and fixed["animal"] == layout.title("animal"):
            self.names = layout.mapping.whose_names(layout.mapping.titles["animal"])
        self._fixed = {name: word for name, word in fixed.items() if name in WORDS and name not in terms}
        blank = "animal" in terms and all(picker.is_blank(term.index) for term in terms["animal"])
        self._nameless = fixed["animal"] if blank else ""
        if self._nameless:
            self.names = "either"
        self.hidden_herd = None
        if (blank or "animal" not in terms) and not animal:
            unread = [index for index in picker.unread() if index not in self._marks]
            self.hidden_herd = HiddenHerd(layout, unread)
        self.words: dict[str, dict[str, int]] = {name: {} for name in (*self._texts, *self._fixed)}

    def describe(self, summary: Summary) -> None:
        summary.note_columns(self._layout.header, self._read(), self._layout.mapping, self._marks)

    def pieces(self) -> Iterator[Columns]:
        """The file's rows, with `time` and `line`. Those of an hour that came twice come last."""
        layout, undecided, ends = self._layout, [], []
        numbers = {term.index for terms in self._numbers.values() for term in terms}
        spelled = layout.mapping.time_format or len(self._time) > 1
        read = self._read()
        as_text = read.keys() - self._numbers.keys() - (set() if spelled else {"time"})
        texts = {term.index for name in as_text for term in read[name]}
        numbers |= {term.index for term in self._time}
        texts |= {at for at in numbers - texts if not self.picker.is_numeric(at)}
        layout.refuse_repeated_names(texts | numbers)
        texts.update(self._marks)
        if self.hidden_herd:
            texts |= self.hidden_herd.texts
            numbers |= self.hidden_herd.numbers
        for frame in layout.grid.frames(texts, numbers):
            columns = self._converted(frame)
            twice = columns.pop("again_s")
            ends += columns["time"][:1].tolist() + columns["time"][-1:].tolist()
            if twice.any():
                undecided.append(take(columns | {"again_s": twice}, twice > 0))
                columns = take(columns, twice == 0)
            yield columns
        layout.settle_dates()
        if undecided:
            columns = {name: np.concatenate([part[name] for part in undecided]) for name in undecided[0]}
            try:
                later = second_pass(columns["animal"], columns["time"], ends[-1] - ends[0])
            except BadCell as bad:
                raise layout.grid.error(columns["line"][bad.row], str(bad)) from None
            columns["time"] = columns["time"] + np.where(later, columns.pop("again_s"), 0)
            yield columns

    def _read(self) -> dict[str, list[Term]]:
        """The columns that are read, of those that the picker knows."""
        others = (*WHEN, *(side for side, _ in SIDES.values()))
        terms = (
            self._numbers | self._texts | {name: self._terms[name] for name in others if name in self._terms}
        )
        return terms | (self._bursts.terms if self._bursts else {})

    def _converted(self, frame: pl.DataFrame) -> Columns:
        layout = self._layout
        columns = {name: self._number(frame, name, terms) for name, terms in self._numbers.items()}
        marked = self._unmark(frame, columns)
        measured = self._has_reading(frame, columns, zero_counts=True)
        time, again_s = self._times(frame, measured)
        columns |= {"time": time, "again_s": again_s, "line": frame["line"].to_numpy()}
        timeless = np.isnan(time)
        if self._main and not measured.all():
            self._count_empty(frame, ~measured & ~marked, timeless)
        if timeless.any():
            if (lost := timeless & self._has_reading(frame, columns, zero_counts=False)).any():
                raise layout.grid.error(
                    columns["line"][lost][0], "the row has no time; fill it in or remove it"
                )
            self.left_out["rows without a time"] += int(
                (timeless & (measured | (not self._main)) & _is_filled(frame)).sum()
            )
            frame, columns = frame.filter(~timeless), take(columns, ~timeless)
        for name, terms in self._texts.items():
            columns[name] = self._codes(frame, name, terms)
        for name, word in self._fixed.items():
            columns[name] = np.full(len(frame), self._code(name, layout.word(name, word)), np.int32)
        if "" in self.words["animal"]:
            line = columns["line"][columns["animal"] == self.words["animal"][""]][0]
            raise layout.grid.error(line, "the row names no animal; fill it in or remove the row")
        if self.hidden_herd:
            columns |= self.hidden_herd.codes(frame)
        if self._rate_hz and not self.has_times:
            self._pace(columns, self._rate_hz)
        return self._bursts.expanded(frame, columns) if self._bursts else columns

    def _unmark(self, frame: pl.DataFrame, columns: Columns) -> Array:
        """Take out the positions that the file marks as bad. Returns the rows that had them."""
        marked = np.zeros(len(frame), bool)
        for index, words in self._marks.items():
            which, cells = distinct(frame[str(index)])
            marked |= np.array([mark(cell) in words for cell in cells], bool)[which]
        if marked.any():
            marked &= is_position(columns["lat"], columns["lon"])
            columns |= {name: np.where(marked, np.nan, columns[name]) for name in SIDES}
            self.left_out[MARKED] += int(marked.sum())
        return marked

    def _has_reading(self, frame: pl.DataFrame, columns: Columns, *, zero_counts: bool) -> Array:
        found = self._bursts.has_samples(frame).copy() if self._bursts else np.zeros(len(frame), bool)
        if "lat" in columns:
            found |= is_position(columns["lat"], columns["lon"])
        for name in self._main:
            if name not in SIDES and not found.all():
                found |= np.isfinite(columns[name]) & (zero_counts or columns[name] != 0)
        return found

    def _count_empty(self, frame: pl.DataFrame, rows: Array, timeless: Array) -> None:
        what = NO_FIX if "lat" in self._terms else "rows without a reading"
        self.left_out[what] += int((rows & ~timeless).sum())
        if (rows & timeless).any():  # a blank line is no row
            self.left_out[what] += int(_is_filled(frame.filter(rows & timeless)).sum())

    def _times(self, frame: pl.DataFrame, measured: Array) -> Times:
        layout = self._layout
        if not self.has_times:
            if math.isnan(layout.start()):
                raise InputError(f"{layout.path} has no times; give --start, the time of its first sample")
            return Times(np.where(_is_filled(frame), layout.start(), np.nan), np.zeros(len(frame)))
        dates = [key(layout.header[term.index]) for term in self._date]
        in_days = self._day_zero or layout.mapping.unit("time") == "days"
        may_count_days = in_days or dates == ["day"] or "date" in layout.mapping.columns
        day_zero = layout.day_zero(frame, self._day_zero) if may_count_days else None
        # Only a receiver without a fix has an excuse for not knowing the time.
        needless = ~measured if "lat" in self._terms else None
        return layout.times(frame, self._time, self._date, day_zero, needless)

    def _pace(self, columns: Columns, rate_hz: float) -> None:
        """Space each animal's samples evenly from the start."""
        for animal in np.unique(columns["animal"]).tolist():
            rows = np.flatnonzero(columns["animal"] == animal)
            columns["time"][rows] += (self._samples_so_far[animal] + np.arange(len(rows))) / rate_hz
            self._samples_so_far[animal] += len(rows)

    def _number(self, frame: pl.DataFrame, name: str, terms: list[Term]) -> Array:
        layout, parts = self._layout, []
        for index, scale, offset in terms:
            cells = frame[str(index)]
            with layout.locating_errors(frame, index):
                if name in SIDES:
                    values = self._degrees(frame, cells, name, scale)
                elif name in SIDE_COLUMNS and name not in self._main:
                    values, unreadable = layout.grid.decimals.readable_numbers(cells)
                    self.left_out[f"unreadable cells of {layout.header[index]}"] += unreadable
                else:
                    values = layout.grid.decimals.numbers(cells, name in self.picker.durations)
            parts.append(values if (scale, offset) == (1, 0) else values * scale + offset)
        total = sum(parts[1:], parts[0])
        if name in AXES and name not in self._extra:
            with np.errstate(over="ignore"):
                return total.astype(np.float32)
        return total

    def _degrees(self, frame: pl.DataFrame, cells: pl.Series, name: str, scale: float) -> Array:
        """Some loggers write the hemisphere as a letter, beside the number or in a column of its own."""
        column, negative = SIDES[name]
        flipped = np.zeros(len(cells), bool)
        if cells.dtype == pl.String:
            letter = rf"(?i)^\s*{negative[0]}|{negative[0]}\s*$"
            flipped |= cells.str.contains(letter).fill_null(False).to_numpy()
            cells = cells.str.replace(NO_COORDINATE, "").str.replace(r"(?i)^\s*[nsew]\s*(\d)", "$1")
            cells = cells.str.replace(r"(?i)(\d)\s*°?\s*[nsew]?\s*$", "$1")
        if column in self._terms:
            which, sides = distinct(frame[str(self._terms[column][0].index)])
            flipped |= np.array([is_negative(name, side) for side in sides], bool)[which]
        values = self._layout.grid.decimals.numbers(cells)
        values = np.where(flipped, -abs(values), values)
        beyond = abs(values * scale) > (90 if name == "lat" else 180)
        is_placeholder = beyond.any() and not beyond.all() and np.ptp(values[beyond]) == 0  # such as 999
        if 2 * beyond.sum() > (abs(values) > 0).sum() > 2 and not is_placeholder:
            cure = "write decimal degrees"
            if abs(values[beyond][0]) > MAX_DEGREES_AND_MINUTES:
                cure += ', or if it counts parts of a degree, set units.position in a mapping, such as "e7"'
            raise BadCell(beyond, f"{values[beyond][0]:.12g} is beyond the globe; {cure}")
        return values

    def _codes(self, frame: pl.DataFrame, name: str, terms: list[Term]) -> Array:
        """Of several columns, a row takes the first that is not empty."""
        codes = self._codes_of(frame, name, terms[0].index, is_last=len(terms) == 1)
        if name == "animal" and len(terms) > 1 and (codes >= 0).any():
            self.names = "either"  # and not only the collars of the last column
        for nth, term in enumerate(terms[1:], 2):
            if (empty := codes < 0).any():
                codes[empty] = self._codes_of(
                    frame.filter(empty), name, term.index, is_last=nth == len(terms)
                )
        return codes

    def _codes_of(self, frame: pl.DataFrame, name: str, index: int, *, is_last: bool) -> Array:
        """An empty cell is -1, unless there is no further column to fill it from."""
        with self._layout.locating_errors(frame, index):
            which, words = self._layout.words(name, frame[str(index)])
        if name == "animal" and not is_last:
            words = ["" if is_nameless(word) else word for word in words]
        codes = [self._code(name, word) if word or is_last else -1 for word in words]
        return np.array(codes, np.int32)[which]

    def _code(self, name: str, word: str) -> int:
        word = word or (self._nameless if name == "animal" else "")
        return self.words[name].setdefault(word, len(self.words[name]))


def _is_filled(frame: pl.DataFrame) -> Array:
    """Which rows have anything in a cell that is read."""
    texts = pl.col(pl.String).str.strip_chars() != ""
    return (
        frame.select(pl.any_horizontal(False, texts, pl.col(pl.Float64).is_not_null()))
        .to_series()
        .fill_null(False)
        .to_numpy()
    )
