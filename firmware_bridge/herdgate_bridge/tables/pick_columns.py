"""Which of a recording's columns to read.

A column is read because its name, a preset or a mapping says so. The first rows can show that a name
misleads, and then the column is left out or the user is asked. They never make an unknown column a reading.
"""

import json
import math
import re
from collections.abc import Sequence
from itertools import pairwise

from herdgate_bridge.columns.mapping import Term, find
from herdgate_bridge.columns.names import heading, key, whose_names
from herdgate_bridge.columns.numbers import is_number, parse_number
from herdgate_bridge.columns.times import UNIX_S
from herdgate_bridge.columns.words import is_missing, is_nameless
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import ACCELEROMETER, COLUMNS, SENSORS, TOTALS
from herdgate_bridge.tables.layout import LABELS, TableLayout
from herdgate_bridge.tables.stamps import UNIT_QUESTION

MAIN = COLUMNS["imu"][0] + COLUMNS["fix"][0] + COLUMNS["totals"][0]
TOGETHER = (*SENSORS, ("lat", "lon"))
PARTS = {"date": ("year", "month", "day"), "time": ("hour", "minute", "second")}

# These often name the animal, but also waypoints, days and rows.
MAYBE_ANIMAL = ("name", "tag", "tagno", "tagnumber", "eid", "rfid", "serial", "serialno", "serialnumber")

MIN_DOUBTFUL_STEP = 4
MIN_SLOW_STEP = 0.9

NUMBER = re.compile(r"([-+]?[\d.,]+([eE][-+]?\d+)?)?")
DIGITS_OF_A_DATE = re.compile(r"(19|20)\d{12}|.*\..*\..*")
DATED = re.compile(r"\d{8}|\d[-/.]\w+[-/.]\d")
PADDED_CLOCK = re.compile(r"0\d{3}(\d\d)?([.,]\d+)?")
COORDINATE = re.compile(r"\s*-?\d{6}")
DURATION = re.compile(r"\s*\d+:\d\d:\d\d")


class ColumnPicker:
    """`terms` has the standard columns, and those that were `asked` for by name."""

    def __init__(
        self, layout: TableLayout, asked: Sequence[str], *, has_animal: bool, has_rate: bool
    ) -> None:
        """The user may have given the file's animal, and the rate of samples that have no times."""
        self._layout, self._header, self._has_rate = layout, layout.header, has_rate
        self.sample, self.terms = layout.sample, layout.terms()
        optional = layout.mapping.optional_columns.keys() & self.terms.keys()
        self._mapped = optional | layout.mapping.columns.keys()
        self._ignored = layout.mapping.ignored(self._header)
        own = {name: self._asked_for(name) for name in asked}
        self.durations = {name for name in self.terms if layout.mapping.unit(name) == "s"}
        if "animal" not in self._mapped:
            self._choose_animal(has_animal)
        self._choose_time()
        self._drop_coordinates()
        self._drop_false_times()
        self._choose_totals()
        self._refuse_rivals()
        self._check(bool(asked))
        self._refuse_shifted_names()
        self._refuse_unstated_ticks()
        self.terms = own | self.terms

    def is_blank(self, index: int) -> bool:
        """Whether a column of names has none in the first rows."""
        cells = self.sample(index)
        return bool(self._layout.grid.header.sample) and all(
            cell.strip().lower() in ("", "n/a") for cell in cells
        )

    def unread(self) -> list[int]:
        used = {term.index for terms in self.terms.values() for term in terms}
        return [at for at, name in enumerate(self._header) if name and at not in used]

    def is_numeric(self, index: int) -> bool:
        cells = [*map(str.strip, self.sample(index))]
        return all(map(NUMBER.fullmatch, cells)) and not any(map(DIGITS_OF_A_DATE.fullmatch, cells))

    def _called(self, name: str) -> list[int]:
        """The columns that go by a standard name, the likeliest first."""
        ranks = {at: said.rank for at, said in enumerate(map(heading, self._header)) if said.name == name}
        return sorted(ranks.keys() - self._ignored, key=lambda at: (ranks[at], at))

    def _choose_animal(self, has_animal: bool) -> None:
        """An Animal ID that nobody filled in gives way to the collar's, and an "id" may just count rows."""
        if "animal" not in self.terms:
            maybe = (find(self._header, name) for name in MAYBE_ANIMAL)
            found = [
                at for at in maybe if at is not None and at not in self._ignored and self._groups_rows(at)
            ]
            if found and not has_animal:
                self._refuse_kinds_of_row(found[0])
                self.terms["animal"] = [Term(found[0])]
            return
        found = [at for at in self._called("animal") if not self._counts_rows(at)]
        filled = [
            at for at in found if any(not (is_missing(cell) or is_nameless(cell)) for cell in self.sample(at))
        ]
        del self.terms["animal"]
        if found:
            first, *others = filled or found
            collars = [at for at in others if whose_names(self._header[at]) == "collars"]
            has_gaps = any(map(is_nameless, self.sample(first)))
            self.terms["animal"] = [Term(at) for at in [first, *(collars[:1] if has_gaps else [])]]

    def _moments(self) -> list[tuple[str, ...]]:
        when = [self.sample(term.index) for name in PARTS for term in self.terms.get(name, ())]
        return list(zip(*when, strict=False))

    def _groups_rows(self, index: int) -> bool:
        """Whether a column's values recur, or else tell rows of one time apart."""
        cells, moments = self.sample(index), self._moments()
        named = all(cell.strip() and not re.search(r"\d[-/.]\d+[-/.]\d+$", cell) for cell in cells)
        return named and min(len(set(cells)), len(set(moments))) <= len(cells) / 2

    def _refuse_kinds_of_row(self, index: int) -> None:
        """An ear tag has a number. Loggers use a "tag" in letters for the kind of row."""
        name, cells = self._header[index], sorted(set(self.sample(index)))
        if key(name) == "tag" and cells and not re.search(r"\d", "".join(cells)):
            raise InputError(
                f"{self._layout.path}: the column {name!r} ({', '.join(cells[:5])}) may name animals or "
                "kinds of row; if the file is one animal's, give --animal, or else call that column animal"
            )

    def _counts_rows(self, index: int) -> bool:
        cells = self.sample(index)
        if len(cells) < 3 or key(self._header[index]) != "id" or not all(map(str.isdecimal, cells)):
            return False
        rising = all(float(before) < float(after) for before, after in pairwise(cells))
        return rising and len(set(self._moments())) > len(cells) / 2

    def _choose_time(self) -> None:
        terms = self.terms
        for name, parts in PARTS.items():
            places = [find(self._header, part) for part in parts]
            alone = name not in self._mapped and name in terms and terms[name][0].index in places
            if alone and None not in places[:2]:
                terms[name] = [Term(at, math.nan) for at in places if at is not None]
            elif alone and name == "date" and places[1] is not None:
                raise self._layout.lacks("year to go with its month and day", "Add a column year.")
        if "time" not in terms and "start" in terms:
            terms["time"] = terms["start"]
        if "time" in terms and "date" not in terms and "time" not in self._mapped:
            # "time" may be only a clock or a count, beside a "timestamp" that says more.
            dated = [at for at in self._called("time") if DATED.search("".join(self.sample(at)[:1]))]
            if dated and terms["time"][0].index not in dated:
                terms["time"] = [Term(dated[0], math.nan)]

    def _drop_coordinates(self) -> None:
        """Plain x, y and z are an accelerometer's, unless they are as large as a map's."""
        if (
            "ax" in self.terms
            and "ax" not in self._mapped
            and key(self._header[self.terms["ax"][0].index]) == "x"
        ):
            indexes = [self.terms[name][0].index for name in ACCELEROMETER if name in self.terms]
            if any(COORDINATE.match(cell) for index in indexes for cell in self.sample(index)):
                self.terms = {name: own for name, own in self.terms.items() if name not in ACCELEROMETER}

    def _drop_false_times(self) -> None:
        """A date alone cannot time samples. Nor can a count of them, where the user has given their rate."""
        if "ax" not in self.terms or not self._mapped.isdisjoint(PARTS):
            return
        counts = _numbers(self._unitless_times())
        if self._has_rate and counts and counts[0] < UNIX_S[0] and set(_steps(counts)) == {1}:
            del self.terms["time"]
        if "time" not in self.terms and len(date := self.terms.get("date", [])) == 1:
            days = self.sample(date[0].index)
            if len(days) > 1 and len(set(days)) == 1 and ":" not in days[0]:
                self._ignored.add(self.terms.pop("date")[0].index)

    def _unitless_times(self) -> list[str]:
        """The time column's first cells, if they are numbers whose unit nobody has stated."""
        time, mapping = self.terms.get("time", []), self._layout.mapping
        if len(time) != 1 or not math.isnan(time[0].scale) or mapping.unit("time") or mapping.time_format:
            return []
        cells = [cell.strip() for cell in self.sample(time[0].index)]
        return cells if all(map(is_number, cells)) else []

    def _choose_totals(self) -> None:
        terms = self.terms
        for name in [name for name in TOTALS if name in terms and name not in self._mapped]:
            index = terms[name][0].index
            cells = [cell for cell in self.sample(index) if not is_missing(cell)]
            if name == "activity" and cells and not any(re.search(r"\d", cell) for cell in cells):
                terms.setdefault("behavior", terms.pop(name))  # an "activity" in words is a label
            elif "ax" in terms and "interval_s" not in terms:
                del terms[name]  # beside raw samples, "lying" is a flag
            elif name.endswith("_min") and cells and DURATION.match(cells[0]):
                terms[name] = [Term(index, 1 / 60)]
                self.durations.add(name)

    def _refuse_rivals(self) -> None:
        """Two columns may go by usual names of one reading. Only the standard name itself settles that."""
        used = {term.index for terms in self.terms.values() for term in terms}
        for name in (name for name in MAIN if name in self.terms and name not in self._mapped):
            called = self._called(name)
            rivals = [at for at in called[1:] if at not in used and not all(map(is_missing, self.sample(at)))]
            if rivals and key(self._header[called[0]]) != key(name):
                self._layout.refuse_repeated_names(called)
                columns = " and ".join(repr(self._header[at]) for at in [called[0], *rivals])
                raise InputError(
                    f"{self._layout.path}: the columns {columns} may each be {name}; "
                    f"call the right one {name}, or name it as columns.{name} in a mapping"
                )

    def _refuse_shifted_names(self) -> None:
        """A word in front of the header puts each name over the next column, and a reading under `time`."""
        rows, counts = self._layout.grid.header.sample, _numbers(self._unitless_times())
        is_short = all(len(row) < len(self._header) for row in rows) and 0 in self.unread()
        if is_short and counts not in (sorted(counts), sorted(counts, reverse=True)):
            raise InputError(
                f"{self._layout.path}: the header has more names than the rows have cells; "
                f"if {self._header[0]!r} names no column, remove it, or else give each row all its cells"
            )

    def _refuse_unstated_ticks(self) -> None:
        """Numbers that begin near zero are taken for seconds, unless they look like something else."""
        cells = self._unitless_times()
        ticks = sorted(set(_numbers(cells)))
        if len(ticks) < 2 or ticks[-1] >= UNIX_S[0]:
            return
        steps = _steps(ticks)
        if "ax" in self.terms:  # samples at 0, 40, 80 are likelier milliseconds apart
            is_doubtful = all(map(str.isdecimal, cells)) and min(steps) >= MIN_DOUBTFUL_STEP
        else:  # fixes or totals at 0.25, 0.26 are likelier days or hours apart
            is_doubtful = max(steps) < MIN_SLOW_STEP and not self.terms.keys().isdisjoint(MAIN)
        if is_doubtful or all(map(PADDED_CLOCK.fullmatch, cells[:2])):
            name = self._header[self.terms["time"][0].index]
            raise InputError(f"{self._layout.path}: the column {name!r} {UNIT_QUESTION}")

    def _asked_for(self, name: str) -> list[Term]:
        if name in self.terms:
            return self.terms[name]
        if (index := find(self._header, name)) is None:
            raise self._layout.lacks(f"column {name!r}", "Name one of those.")
        return [Term(index)]

    def _check(self, asked: bool) -> None:
        found = self.terms.keys()
        if self._layout.grid.header.is_absent:
            raise InputError(
                f"{self._layout.path} has no header. If its rows are a time and then 3, 6 or 9 axes, give "
                '--format csv; or else name its columns in a mapping, as order = ["time", "-", "lat", "lon"]'
            )
        for name, wanted in self._layout.mapping.columns.items():
            if wanted and name not in found:
                what = f"column {wanted!r}, the mapping's {name}"
                raise self._layout.lacks(what, "Correct the file or the mapping.")
        if found.isdisjoint(PARTS) and not (self._has_rate and "ax" in found):
            if "ax" in found and not self._dated():
                raise self._layout.lacks(
                    "time column", "If its samples are evenly spaced, give --start and --rate."
                )
            raise self._unknown("time column", [])
        for names in TOGETHER:
            absent = [name for name in names if name not in found]
            if 0 < len(absent) < len(names):
                raise self._unknown(f"column {absent[0]} to go with the rest of {', '.join(names)}", absent)
        if not asked and found.isdisjoint(MAIN) and not self._layout.mapping.bursts:
            # A temperature or a label beside unknown numbers is not what the file is about.
            minor = not found.isdisjoint([*COLUMNS["status"][0], *LABELS])
            if not minor or sum(map(self.is_numeric, self.unread())) > 1:
                raise self._unknown("readings under names that herdgate knows", [])

    def _dated(self) -> list[str]:
        """The unread columns that have dates or clock times."""
        cells = {
            self._header[at]: "\n".join(self.sample(at)) for at in self.unread() if at not in self._ignored
        }
        return [name for name, text in cells.items() if DATED.search(text) or ":" in text]

    def _unknown(self, what: str, wanted: Sequence[str]) -> InputError:
        """An error with a mapping to fill in. Only the user knows what an unknown column of numbers is."""
        header, blanks = self._header, dict.fromkeys(wanted, "?")
        if self.terms.keys().isdisjoint(PARTS):
            dated = self._dated()
            blanks["time"] = dated[0] if len(dated) == 1 else "?"
        known = {name: header[terms[0].index] for name, terms in self.terms.items() if len(terms) == 1}
        cure = "Write a mapping, save it as mine.toml and give --mapping mine.toml"
        if self.terms.keys().isdisjoint(MAIN):
            cure += ". Readings are ax, ay and az; lat and lon; or totals such as activity and ruminating_min"
            blanks["READING"] = "?"
        pairs = (f"{name} = {json.dumps(own, ensure_ascii=False)}" for name, own in (known | blanks).items())
        return self._layout.lacks(what, f"{cure}. Start from: columns = {{ {', '.join(pairs)} }}")


def _steps(numbers: Sequence[float]) -> list[float]:
    return [after - before for before, after in pairwise(numbers)]


def _numbers(cells: Sequence[str]) -> list[float]:
    return [parse_number(cell) or 0 for cell in cells]
