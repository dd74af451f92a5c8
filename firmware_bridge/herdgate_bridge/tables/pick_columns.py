"""Which of a recording's columns to read. Where a usual name misleads, the first rows decide."""

import json
import math
import re
from collections.abc import Sequence
from itertools import pairwise

from herdgate_bridge.columns.mapping import Term, find
from herdgate_bridge.columns.names import heading, key
from herdgate_bridge.columns.words import is_missing
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import ACCELEROMETER, COLUMNS, GYROSCOPE, MAGNETOMETER, TOTALS
from herdgate_bridge.tables.layout import LABELS, TableLayout

MAIN = COLUMNS["imu"][0] + COLUMNS["fix"][0] + COLUMNS["totals"][0]
TOGETHER = (ACCELEROMETER, GYROSCOPE, MAGNETOMETER, ("lat", "lon"))
PARTS = {"date": ("year", "month", "day"), "time": ("hour", "minute", "second")}

# These often name the animal, but also waypoints, days and rows.
MAYBE_ANIMAL = ("name", "tag", "tagno", "tagnumber", "eid", "rfid", "serial", "serialno", "serialnumber")

NUMBER = re.compile(r"([-+]?[\d.,]+([eE][-+]?\d+)?)?")
DIGITS_OF_A_DATE = re.compile(r"(19|20)\d{12}|.*\..*\..*")
DATED = re.compile(r"\d{8}|\d[-/.]\w+[-/.]\d")
COORDINATE = re.compile(r"\s*-?\d{6}")
DURATION = re.compile(r"\s*\d+:\d\d:\d\d")


class ColumnPicker:
    """`terms` has the standard columns, and those that were `asked` for by name."""

    def __init__(self, layout: TableLayout, asked: Sequence[str]) -> None:
        self._layout, self._header, self._mapped = layout, layout.header, layout.mapping.columns
        self.terms = layout.terms()
        own = {name: self._asked_for(name) for name in asked}
        self.durations = {name for name in self.terms if layout.mapping.unit(name) == "s"}
        if "animal" not in self._mapped:
            self._choose_animal()
        self._choose_time()
        self._drop_coordinates()
        self._choose_totals()
        self._check(bool(asked))
        self.terms = own | self.terms

    def sample(self, index: int) -> list[str]:
        return [row[index] for row in self._layout.grid.header.sample if index < len(row)]

    def is_numeric(self, index: int) -> bool:
        cells = map(str.strip, self.sample(index))
        return all(NUMBER.fullmatch(cell) and not DIGITS_OF_A_DATE.fullmatch(cell) for cell in cells)

    def _called(self, name: str) -> list[int]:
        """The columns that go by a standard name, the likeliest first."""
        ranks = {at: said.rank for at, said in enumerate(map(heading, self._header)) if said.name == name}
        return sorted(ranks, key=ranks.__getitem__)

    def _choose_animal(self) -> None:
        """An Animal ID that nobody filled in gives way to the collar's, and an "id" may just count rows."""
        if "animal" not in self.terms:
            maybe = (find(self._header, name) for name in MAYBE_ANIMAL)
            if found := [at for at in maybe if at is not None and self._groups_rows(at)]:
                self.terms["animal"] = [Term(found[0])]
            return
        found = [at for at in self._called("animal") if not self._counts_rows(at)]
        filled = [at for at in found if any(not is_missing(cell) for cell in self.sample(at))]
        del self.terms["animal"]
        if found:
            self.terms["animal"] = [Term((filled or found)[0])]

    def _moments(self) -> list[tuple[str, ...]]:
        when = [self.sample(term.index) for name in PARTS for term in self.terms.get(name, ())]
        return list(zip(*when, strict=False))

    def _groups_rows(self, index: int) -> bool:
        """Whether a column's values recur, or else tell rows of one time apart."""
        cells, moments = self.sample(index), self._moments()
        named = all(cell.strip() and not re.search(r"\d[-/.]\d+[-/.]\d+$", cell) for cell in cells)
        return named and min(len(set(cells)), len(set(moments))) <= len(cells) / 2

    def has_unread_names(self) -> bool:
        """Whether words in an unread column are what tells IMU samples of one time apart."""
        moments = self._moments()
        return (
            "ax" in self.terms
            and 0 < len(set(moments)) <= len(moments) / 2
            and any(
                not any(map(NUMBER.fullmatch, map(str.strip, cells)))
                and not any(":" in cell for cell in cells)
                and len(set(zip(moments, cells, strict=False))) == len(moments)
                for cells in map(self.sample, self._unused())
            )
        )

    def several_animals(self) -> InputError:
        unread = [self._header[at] for at in self._unused()]
        mapping = f"columns.animal = {json.dumps(unread[0] if unread else 'COLUMN', ensure_ascii=False)}"
        return InputError(
            f"{self._layout.path} names no animal, yet has different readings at one time; the columns not "
            f"read are {', '.join(unread) or 'none'}. Call the animals' column animal or, in a mapping, set "
            f"{mapping}; if it is one animal's, give --animal"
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

    def _asked_for(self, name: str) -> list[Term]:
        if name in self.terms:
            return self.terms[name]
        if (index := find(self._header, name)) is None:
            raise self._layout.lacks(f"column {name!r}", "Name one of those.")
        return [Term(index)]

    def _check(self, asked: bool) -> None:
        found = self.terms.keys()
        for name, wanted in self._mapped.items():
            if wanted and name not in found:
                what = f"column {wanted!r}, the mapping's {name}"
                raise self._layout.lacks(what, "Correct the file or the mapping.")
        if found.isdisjoint(PARTS):
            raise self._unknown("time column", [])
        for names in TOGETHER:
            absent = [name for name in names if name not in found]
            if 0 < len(absent) < len(names):
                raise self._unknown(f"column {absent[0]} to go with the rest of {', '.join(names)}", absent)
        if not asked and found.isdisjoint(MAIN):
            # A temperature or a label beside unknown numbers is not what the file is about.
            minor = not found.isdisjoint([*COLUMNS["status"][0], *LABELS])
            if not minor or sum(map(self.is_numeric, self._unused())) > 1:
                raise self._unknown("readings under names that herdgate knows", [])

    def _unused(self) -> list[int]:
        used = {term.index for terms in self.terms.values() for term in terms}
        return [at for at, name in enumerate(self._header) if name and at not in used]

    def _unknown(self, what: str, wanted: Sequence[str]) -> InputError:
        """An error with a mapping to start from, on one line so that it can be pasted as it is."""
        header, free = self._header, self._unused()
        numeric = [header[at] for at in free if self.is_numeric(at)]
        guess = {name: header[terms[0].index] for name, terms in self.terms.items() if len(terms) == 1}
        if self.terms.keys().isdisjoint(PARTS):
            dated = (header[at] for at in free if any(map(DATED.search, self.sample(at))))
            guess["time"] = next(dated, "COLUMN")
        if self.terms.keys().isdisjoint(MAIN):
            wanted = ACCELEROMETER if len(numeric) > 2 else ["activity"]
        spare = (name for name in numeric if name not in guess.values())
        guess |= {name: next(spare, "COLUMN") for name in wanted}
        pairs = ", ".join(f"{name} = {json.dumps(own, ensure_ascii=False)}" for name, own in guess.items())
        cure = "Correct this mapping, save it as mine.toml and give --mapping mine.toml"
        return self._layout.lacks(what, f"{cure}: columns = {{ {pairs} }}")
