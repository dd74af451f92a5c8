"""A recording's cells as standard columns in standard units."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import ACCELEROMETER, COLUMNS, GYROSCOPE, MAGNETOMETER, Array
from herdgate_bridge.tables.cells import BadCell
from herdgate_bridge.tables.layout import LABELS, Layout
from herdgate_bridge.tables.mapping import Term, find
from herdgate_bridge.tables.names import key, standard_name
from herdgate_bridge.tables.ordering import Columns, take
from herdgate_bridge.tables.zones import second_pass

MEASURES = tuple(dict.fromkeys(name for own, _ in COLUMNS.values() for name in own))
MAIN = COLUMNS["imu"][0] + COLUMNS["fix"][0] + COLUMNS["totals"][0]
NUMBERS = tuple(dict.fromkeys(name for own, extra in COLUMNS.values() for name in own + extra))
WORDS = ("animal", *LABELS, "sequence", "sensor", "model")
TOGETHER = (ACCELEROMETER, GYROSCOPE, MAGNETOMETER, ("lat", "lon"))
SIDES = {"lat": ("north_south", "s"), "lon": ("east_west", "w")}
DATED = re.compile(r"\d{8}|\d[-/.]\w+[-/.]\d")
NUMBER = re.compile(r"([-+]?[\d.,]+([eE][-+]?\d+)?)?")


class Converter:
    """Text comes out as codes into `words`, so that every column is an array of numbers."""

    def __init__(self, layout: Layout, animal: str | None, extra: Sequence[str], text: Sequence[str]) -> None:
        self._layout = layout
        self._terms = terms = layout.terms()
        if "animal" in terms and self._numbers_the_rows(terms["animal"][0].index):
            del terms["animal"]
        self._date = next(iter(terms.get("date", ())), None)
        self._time = self._fullest_time()
        self._numbers = {name: terms[name] for name in NUMBERS if name in terms}
        self._numbers |= {name: self._asked_for(name) for name in extra}
        self._texts = {name: terms[name] for name in WORDS if name in terms}
        self._texts |= {name: self._asked_for(name) for name in text}
        self._extra = extra
        fixed = layout.from_file_name()
        own_name = re.sub(r"\.[^.]+(\.gz)?$", "", layout.path.name, flags=re.IGNORECASE)
        fixed["animal"] = animal or fixed.get("animal") or layout.title("animal") or own_name
        self._fixed = {name: word for name, word in fixed.items() if name in WORDS and name not in terms}
        unnamed = "animal" in terms and not "".join(self._sample(terms["animal"][0].index)).strip()
        self._nameless = fixed["animal"] if unnamed and layout.grid.header.sample else ""
        self.words: dict[str, dict[str, int]] = {name: {} for name in (*self._texts, *self._fixed)}
        self._check(asked=bool(extra or text))

    def pieces(self) -> Iterator[Columns]:
        """The file's rows, with `time` and `line`. Those of an hour that came twice come last."""
        layout, undecided, ends = self._layout, [], []
        numbers = {term.index for terms in self._numbers.values() for term in terms}
        texts = {term.index for terms in self._texts.values() for term in terms}
        texts |= {self._terms[side][0].index for side, _ in SIDES.values() if side in self._terms}
        texts |= {self._date.index} if self._date else set()
        if self._time:
            (texts if layout.mapping.time_format else numbers).add(self._time.index)
        texts |= {at for at in numbers if not all(map(self._is_plain, self._sample(at)))}
        layout.refuse_twins(texts | numbers)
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
                later = second_pass(
                    columns["animal"], columns["time"], newest_first=ends[-1] < ends[0] - 3600
                )
            except BadCell as bad:
                raise layout.grid.error(columns["line"][bad.row], str(bad)) from None
            columns["time"] = columns["time"] + later * columns.pop("again_s")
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
            with layout.blaming(frame, index):
                if name in SIDES:
                    values = self._degrees(frame, cells, name, scale)
                else:
                    values = layout.grid.decimals.numbers(cells, layout.mapping.unit(name) == "s")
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
            with self._layout.blaming(frame, index):
                which, words = self._layout.words(name, frame[str(index)])
            own = np.array([self._code(name, word) for word in words], np.int32)[which]
            result = own if result is None else np.where(own == self.words[name].get("", -1), result, own)
        assert result is not None
        return result

    def _code(self, name: str, word: str) -> int:
        word = word or (self._nameless if name == "animal" else "")
        return self.words[name].setdefault(word, len(self.words[name]))

    def _sample(self, index: int) -> list[str]:
        return [row[index] for row in self._layout.grid.header.sample if index < len(row)]

    @staticmethod
    def _is_plain(cell: str) -> bool:
        return bool(NUMBER.fullmatch(cell)) and not re.fullmatch(r"(19|20)\d{12}|.*\..*\..*", cell)

    def _fullest_time(self) -> Term | None:
        """Where "time" is only a clock or a count, and no date goes with it, a "timestamp" may say more."""
        layout = self._layout
        usual = next(iter(self._terms.get("time") or self._terms.get("start") or ()), None)
        if usual is None or self._date or "time" in layout.mapping.columns:
            return usual
        others = (
            Term(at, math.nan) for at, name in enumerate(layout.header) if standard_name(name) == "time"
        )
        return next(
            (term for term in (usual, *others) if DATED.search("".join(self._sample(term.index)[:1]))), usual
        )

    def _numbers_the_rows(self, index: int) -> bool:
        """Whether a column called "id" counts rows rather than names animals."""
        cells = self._sample(index)
        if len(cells) < 3 or key(self._layout.header[index]) != "id" or not all(map(str.isdecimal, cells)):
            return False
        when = [self._sample(term.index) for name in ("date", "time") for term in self._terms.get(name, ())]
        rising = all(int(before) < int(after) for before, after in pairwise(cells))
        return rising and len(set(zip(*when, strict=False))) > len(cells) / 2

    def _asked_for(self, name: str) -> list[Term]:
        if name in self._terms:
            return self._terms[name]
        if (index := find(self._layout.header, name)) is None:
            raise self._layout.lacks(f"column {name!r}", "Name one of those.")
        return [Term(index)]

    def _check(self, asked: bool) -> None:
        layout = self._layout
        for name in layout.mapping.columns.keys() - self._terms.keys():
            if wanted := layout.mapping.columns[name]:
                raise layout.lacks(
                    f"column {wanted!r}, the mapping's {name}", "Correct the file or the mapping."
                )
        if not (self._time or self._date):
            raise self._unknown("time column", ["time"])
        for names in TOGETHER:
            absent = [name for name in names if name not in self._terms]
            if 0 < len(absent) < len(names):
                raise self._unknown(f"column {absent[0]} to go with the rest of {', '.join(names)}", absent)
        if not asked and self._terms.keys().isdisjoint(MAIN):
            # A temperature or a label beside unknown numbers is not what the file is about.
            minor = not self._terms.keys().isdisjoint([*MEASURES, *LABELS])
            if not minor or sum(map(self._is_numeric, self._unused())) > 1:
                raise self._unknown("readings under names that herdgate knows", [])

    def _unused(self) -> list[int]:
        used = {term.index for terms in self._terms.values() for term in terms}
        return [at for at, name in enumerate(self._layout.header) if name and at not in used]

    def _is_numeric(self, index: int) -> bool:
        return all(self._is_plain(cell.strip()) for cell in self._sample(index))

    def _unknown(self, what: str, wanted: list[str]) -> InputError:
        """An error with a mapping to start from, on one line so that it can be pasted as it is."""
        header = self._layout.header
        free = self._unused()
        numeric = list(filter(self._is_numeric, free))
        stamped = [at for at in free if any(re.search(r"\d[:/-]\d", cell) for cell in self._sample(at))]
        guess = {name: header[terms[0].index] for name, terms in self._terms.items()}
        if "time" in wanted:
            guess["time"] = header[stamped[0]] if stamped else "COLUMN"
        if self._terms.keys().isdisjoint(MAIN):
            wanted = [*wanted, *(ACCELEROMETER if len(numeric) > 2 else ["activity"])]
        spare = iter(header[at] for at in numeric)
        guess |= {name: next(spare, "COLUMN") for name in wanted if name not in guess}
        pairs = ", ".join(f"{name} = {json.dumps(own, ensure_ascii=False)}" for name, own in guess.items())
        cure = "Correct this mapping, save it as mine.toml and give --mapping mine.toml"
        return self._layout.lacks(what, f"{cure}: columns = {{ {pairs} }}")
