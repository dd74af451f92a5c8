"""From a register file to the register, so that a mistake spoils no more than it must.

What the last good reading said of an animal stands in for a cell of hers that cannot be read. Without such a
reading the cell counts as empty, which leaves her named and watched. Where two rows contradict each other,
the one that agrees with the last good reading holds, or else the upper one.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

from herdgate.core.herd.collars import Wearing
from herdgate.core.herd.register import Register
from herdgate.files.contents import FileContents, RegisterRow, summary
from herdgate.files.register_statements import animal_of

log = logging.getLogger(__name__)


def read_register(path: Path | None, zone: ZoneInfo, encoding: str | None = None) -> Register:
    """For commands. A bad row is told on standard error, and an unreadable file raises InputError."""
    if path is None:
        return Register()
    contents = read_rows(path, zone, encoding=encoding)
    if contents.problem:
        log.warning("Warning: %s", contents.problem)
    return register_of(contents.rows)


def read_rows(
    path: Path, zone: ZoneInfo, last_good: Sequence[RegisterRow] = (), encoding: str | None = None
) -> FileContents:
    """The file's rows, mended so that they agree with each other."""
    from herdgate.files.register_cells import read_cells  # loads the table library

    rows, columns, bad_cells = read_cells(path, zone, encoding)
    if not any(row.animal for row in rows):
        return _unchanged(
            last_good, f"{path} lists no animal; fill it in, or take `register` out of the settings"
        )
    if "collar" not in columns and any(row.collar for row in last_good):
        return _unchanged(last_good, _lost_column(path, "collar"))
    mending, problems = _Mending(rows, last_good), []
    if "group" not in columns and any(row.group for row in last_good):
        problems.append(_lost_column(path, "group"))
        for row in rows:
            mending.fall_back(row, "group")
    mending.fill_bad_cells(bad_cells)
    mending.spell_names_one_way()
    mending.give_each_collar_one_wearer()
    problems += [f"{path}, line {line}: {mistake}" for line, mistake in sorted(mending.mistakes.items())]
    return FileContents(rows=mending.rows, problem=summary(problems))


def register_of(rows: Sequence[RegisterRow], regrouped_at: dict[str, float] | None = None) -> Register:
    groups = {row.group.casefold(): row.group for row in reversed(rows)}  # each as it is first spelled
    rows_of = defaultdict(list)
    for row in sorted(rows, key=_start):
        if row.animal:
            rows_of[row.animal].append(row)
    animals = {name: animal_of(own, groups) for name, own in rows_of.items()}
    wearings = []
    for collar, own in _by_collar(rows).items():
        worn = [
            Wearing(_start(row), _end(row), collar, row.animal, row.edited_at.get("collar", row.added_at))
            for row in own
            if row.animal
        ]
        # A collar that goes on another animal has come off the one before, whatever her row says.
        wearings += [early._replace(end=min(early.end, late.start)) for early, late in pairwise(worn)]
        spare = Wearing(-math.inf, -math.inf, collar, "")  # it is listed, and worn at no time
        wearings.append(worn[-1] if worn else spare)
    return Register(animals, wearings, regrouped_at)


class _Mending:
    """A register's rows while their mistakes are worked around. `mistakes` has the first of each line."""

    def __init__(self, rows: list[RegisterRow], last_good: Sequence[RegisterRow]) -> None:
        self.rows = rows
        self.mistakes: dict[int, str] = {}
        in_order = sorted(last_good, key=_start)
        self._last_of_animal = {row.animal: row for row in in_order if row.animal}
        self._last_of_collar = {row.collar: row for row in in_order if row.collar}
        self._last_of_pair = {(row.animal, row.collar): row for row in in_order}

    def fall_back(self, row: RegisterRow, field: str) -> None:
        """Give a field the value that it had in the last good reading, if the row was in that."""
        last = self._last_of_pair.get((row.animal, row.collar))
        if field == "animal":
            last = self._last_of_collar.get(row.collar)
        elif last is None and field not in ("start", "end"):  # the dates of another collar say nothing
            last = self._last_of_animal.get(row.animal)
        if last:
            setattr(row, field, getattr(last, field))

    def fill_bad_cells(self, bad_cells: dict[int, dict[str, str]]) -> None:
        for row in self.rows:
            for field, mistake in bad_cells.get(row.line, {}).items():
                self.mistakes.setdefault(row.line, mistake)
                self.fall_back(row, field)
            if _end(row) <= _start(row):
                mistake = "the collar comes off before it goes on; correct one of the dates"
                self.mistakes.setdefault(row.line, mistake)
                row.start = row.end = None
                self.fall_back(row, "start")
                self.fall_back(row, "end")
        # A row whose name could not be read must not pass for a spare collar, which raises nothing.
        self.rows = [row for row in self.rows if row.animal or "animal" not in bad_cells.get(row.line, {})]

    def spell_names_one_way(self) -> None:
        spellings: dict[str, str] = {}
        for row in sorted(self.rows, key=lambda row: row.animal not in self._last_of_animal):
            usual = spellings.setdefault(row.animal.casefold(), row.animal)
            if row.animal != usual:
                mistake = f"{row.animal!r} is also written {usual!r}; spell each animal one way"
                self.mistakes.setdefault(row.line, mistake)
                row.animal = usual

    def give_each_collar_one_wearer(self) -> None:
        without_collar = []
        for own in _by_collar(self.rows).values():
            by_start: dict[float, RegisterRow] = {}
            for row in sorted((row for row in own if row.animal), key=self._claim):
                holder = by_start.setdefault(_start(row), row)
                if holder.animal == row.animal:
                    continue
                if _end(holder) < _end(row) and _end(holder) not in by_start:
                    mistake = f"collar {row.collar} was on {holder.animal}; give `from` too"
                    row.start = holder.end
                    by_start[_start(row)] = row
                else:
                    both = f"collar {row.collar} is on both {holder.animal} and {row.animal}"
                    mistake = f"{both}; correct the number, or give the date of the swap under `from`"
                    without_collar.append(row)
                self.mistakes.setdefault(row.line, mistake)
        self._return_last_collars(without_collar)

    def _claim(self, row: RegisterRow) -> tuple[float, bool, bool, int]:
        """Of the rows that begin together on one collar, the one that sorts first has it."""
        is_new = (row.animal, row.collar) not in self._last_of_pair
        return _end(row), is_new, row.line in self.mistakes, row.line

    def _return_last_collars(self, rows: list[RegisterRow]) -> None:
        """Each of these animals keeps the collar that she had, unless another has it now."""
        taken = {row.collar for row in self.rows if row.animal}
        for row in rows:
            last = self._last_of_animal.get(row.animal)
            if last and last.collar not in taken:
                row.collar, row.start, row.end = last.collar, last.start, last.end
                taken.add(last.collar)
            else:
                row.collar = ""


def _unchanged(last_good: Sequence[RegisterRow], problem: str) -> FileContents:
    return FileContents(rows=list(last_good), problem=problem)


def _lost_column(path: Path, column: str) -> str:
    return f"{path} has lost its `{column}` column; put it back, with empty cells if none is wanted"


def _by_collar(rows: Sequence[RegisterRow]) -> dict[str, list[RegisterRow]]:
    """Each collar's rows, the earliest first."""
    by_collar = defaultdict(list)
    for row in sorted(rows, key=_start):
        if row.collar:
            by_collar[row.collar].append(row)
    return by_collar


def _start(row: RegisterRow) -> float:
    return -math.inf if row.start is None else row.start


def _end(row: RegisterRow) -> float:
    return math.inf if row.end is None else row.end
