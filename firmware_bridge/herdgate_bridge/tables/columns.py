"""A recording's cells as standard columns in standard units."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import polars as pl

from herdgate_bridge.columns.mapping import Term
from herdgate_bridge.readings import ACCELEROMETER, COLUMNS, GYROSCOPE, MAGNETOMETER, Array
from herdgate_bridge.tables.cells import BadCell
from herdgate_bridge.tables.external_sort import Columns, take
from herdgate_bridge.tables.layout import LABELS, TableLayout
from herdgate_bridge.tables.pick_columns import ColumnPicker
from herdgate_bridge.tables.repeated_hour import second_pass

NUMBERS = tuple(dict.fromkeys(name for own, extra in COLUMNS.values() for name in own + extra))
WORDS = ("animal", *LABELS, "sequence", "sensor", "model")
SIDES = {"lat": ("north_south", "s"), "lon": ("east_west", "w")}


class Converter:
    """Text comes out as codes into `words`, so that every column is an array of numbers."""

    def __init__(
        self, layout: TableLayout, animal: str | None, extra: Sequence[str], text: Sequence[str]
    ) -> None:
        self._layout = layout
        self.picker = picker = ColumnPicker(layout, [*extra, *text])
        self._terms = terms = picker.terms
        self._time, self._date = terms.get("time", []), terms.get("date", [])
        self._numbers = {name: terms[name] for name in (*NUMBERS, *extra) if name in terms}
        self._texts = {name: terms[name] for name in (*WORDS, *text) if name in terms}
        self._extra = extra
        fixed = layout.from_file_name()
        own_name = re.sub(r"\.[^.]+(\.gz)?$", "", layout.path.name, flags=re.IGNORECASE)
        fixed["animal"] = animal or fixed.get("animal") or layout.title("animal") or own_name
        self.names: Literal["collars", "either"] = "either"
        if "animal" in terms:
            self.names = layout.mapping.whose_names(layout.header[terms["animal"][0].index])
        elif not animal and fixed["animal"] == layout.title("animal"):
            self.names = layout.mapping.whose_names(layout.mapping.titles["animal"])
        self._fixed = {name: word for name, word in fixed.items() if name in WORDS and name not in terms}
        blank = "animal" in terms and not "".join(picker.sample(terms["animal"][0].index)).strip()
        self._nameless = fixed["animal"] if blank and layout.grid.header.sample else ""
        if self._nameless:
            self.names = "either"
        self.unnamed = "animal" not in terms and not animal  # nothing says that it is one animal's
        if self.unnamed and picker.has_unread_names():
            raise picker.several_animals()
        self.words: dict[str, dict[str, int]] = {name: {} for name in (*self._texts, *self._fixed)}

    def pieces(self) -> Iterator[Columns]:
        """The file's rows, with `time` and `line`. Those of an hour that came twice come last."""
        layout, undecided, ends = self._layout, [], []
        numbers = {term.index for terms in self._numbers.values() for term in terms}
        texts = {term.index for terms in self._texts.values() for term in terms}
        texts |= {self._terms[side][0].index for side, _ in SIDES.values() if side in self._terms}
        texts |= {term.index for term in self._date}
        spelled = layout.mapping.time_format or len(self._time) > 1
        (texts if spelled else numbers).update(term.index for term in self._time)
        texts |= {at for at in numbers if not self.picker.is_numeric(at)}
        layout.refuse_repeated_names(texts | numbers)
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

    def _converted(self, frame: pl.DataFrame) -> Columns:
        layout = self._layout
        columns = {name: self._number(frame, name, terms) for name, terms in self._numbers.items()}
        time, again_s = layout.times(frame, self._time, self._date)
        columns |= {"time": time, "again_s": again_s, "line": frame["line"].to_numpy()}
        if (timeless := np.isnan(time)).any():
            measured = [np.nan_to_num(columns[name]) != 0 for name in self._numbers]
            if (lost := timeless & np.any(measured, axis=0)).any():
                raise layout.grid.error(
                    columns["line"][lost][0], "the row has no time; fill it in or remove it"
                )
            frame, columns = frame.filter(~timeless), take(columns, ~timeless)
        for name, terms in self._texts.items():
            columns[name] = self._codes(frame, name, terms)
        for name, word in self._fixed.items():
            columns[name] = np.full(len(frame), self._code(name, layout.word(name, word)), np.int32)
        if "" in self.words["animal"]:
            line = columns["line"][columns["animal"] == self.words["animal"][""]][0]
            raise layout.grid.error(line, "the row names no animal; fill it in or remove the row")
        return columns

    def _number(self, frame: pl.DataFrame, name: str, terms: list[Term]) -> Array:
        layout, parts = self._layout, []
        for index, scale, offset in terms:
            cells = frame[str(index)]
            with layout.locating_errors(frame, index):
                if name in SIDES:
                    values = self._degrees(frame, cells, name, scale)
                else:
                    values = layout.grid.decimals.numbers(cells, name in self.picker.durations)
            parts.append(values if (scale, offset) == (1, 0) else values * scale + offset)
        total = sum(parts[1:], parts[0])
        if name in (*ACCELEROMETER, *GYROSCOPE, *MAGNETOMETER) and name not in self._extra:
            with np.errstate(over="ignore"):
                return total.astype(np.float32)
        return total

    def _degrees(self, frame: pl.DataFrame, cells: pl.Series, name: str, scale: float) -> Array:
        """Some loggers write the hemisphere as a letter, after the number or in a column of its own."""
        column, negative = SIDES[name]
        side = frame[str(self._terms[column][0].index)] if column in self._terms else None
        if cells.dtype == pl.String:
            side = cells if side is None else side
            cells = cells.str.replace(r"(?i)(\d)\s*°?\s*[nsew]?\s*$", "$1")
        values = self._layout.grid.decimals.numbers(cells)
        if side is not None:
            flipped = side.str.contains(rf"(?i){negative}\s*$").fill_null(False).to_numpy()
            values = np.where(flipped, -abs(values), values)
        beyond = abs(values * scale) > (90 if name == "lat" else 180)
        if 2 * beyond.sum() > (abs(values) > 0).sum() > 2:
            cure = 'write decimal degrees, or in a mapping set units.position, such as "e7"'
            raise BadCell(beyond, f"{values[beyond][0]:.12g} is beyond the globe; {cure}")
        return values

    def _codes(self, frame: pl.DataFrame, name: str, terms: list[Term]) -> Array:
        """Of several columns, a row takes the first that is not empty."""
        result = None
        for index, *_ in reversed(terms):
            with self._layout.locating_errors(frame, index):
                which, words = self._layout.words(name, frame[str(index)])
            own = np.array([self._code(name, word) for word in words], np.int32)[which]
            result = own if result is None else np.where(own == self.words[name].get("", -1), result, own)
        assert result is not None
        return result

    def _code(self, name: str, word: str) -> int:
        word = word or (self._nameless if name == "animal" else "")
        return self.words[name].setdefault(word, len(self.words[name]))
