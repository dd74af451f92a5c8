"""The records that a table or a register would add to the herd book."""

import math
from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

from herdgate.core.herd.book import Facts, HerdBook
from herdgate.core.herd.names import Names, UnknownName
from herdgate.core.herd.records import Record
from herdgate.core.herd.roll import Roll
from herdgate.core.herd.wording import make_record, refuse_future, write_date
from herdgate.files.contents import RecordsTable, RegisterRow
from herdgate.files.register_file import register_of

MARKS_WITHOUT_RECORD = frozenset({"synchronized"})


def checked_records(table: RecordsTable, roll: Roll, now: float, *, new: bool, new_cure: str) -> list[Record]:
    """Those that pass, spelled as the farm does. The table notes the lines that do not."""
    checked = []
    for line, record in table.records:
        try:
            refuse_future(record, now)
            checked.append((line, roll.check(record, new=new)))
        except UnknownName as error:
            table.left_out.setdefault(line, f"{error}; {new_cure}")
        except ValueError as error:
            table.left_out.setdefault(line, str(error))
    return [record for line, record in checked if line not in table.left_out]


class RegisterImport:
    """What must be recorded for the book to say of today what a register says. Nobody else is touched."""

    def __init__(self, rows: Sequence[RegisterRow], book: HerdBook, zone: ZoneInfo, now: float) -> None:
        self._book, self._listed = book, HerdBook(register_of(rows), (), zone)
        self._zone, self._now = zone, now
        self._groups = Names("group", book.groups())
        self.records: list[Record] = []
        self.problems: list[str] = []
        animals = Names("animal", book.animals)
        for listed in self._listed.register.animals:
            animal = animals.find(listed) or listed
            try:
                self.records += list(self._records_of(listed, animal))
            except ValueError as error:
                self.problems.append(f"{listed} is left out: {error}")
        if any(each.marks & MARKS_WITHOUT_RECORD for each in self._listed.register.animals.values()):
            self.problems.append(
                "`synchronized` is not taken; name those groups under `[alerts] synchronized`"
            )

    def _records_of(self, listed: str, animal: str) -> Iterator[Record]:
        said, known = self._listed.spell(listed, self._now).facts, self._book.spell(animal, self._now).facts
        has_left = said.left_at <= self._now
        yield from self._identity(animal, said, known)
        if not has_left:
            yield from self._collars(listed, animal)
            yield from self._breeding(listed, animal, said, known)
        if said.left_at < math.inf and known.left_at == math.inf:
            yield Record(time=max(said.left_at, self._now), event="left", animal=animal)
        if said.paused_at <= self._now and animal not in self._book.animals:
            yield Record(time=self._now, event="paused", animal=animal)

    def _identity(self, animal: str, said: Facts, known: Facts) -> Iterator[Record]:
        """Writing her first group down is no move, which would keep her alerts back for two days."""
        group = self._groups.find(said.group) or said.group
        is_moved = bool(group and known.group and group != known.group)
        if animal not in self._book.animals or (group and not known.group) or (said.male and not known.male):
            sex = "male" if said.male else ""
            yield make_record(
                self._now, "registered", animal=animal, value=sex, group="" if is_moved else group
            )
        if is_moved:
            yield make_record(self._now, "moved", animal=animal, value=group)

    def _collars(self, listed: str, animal: str) -> Iterator[Record]:
        wearings = self._listed.register.wearings_of(listed)
        worn = self._book.register.collars_of(animal, self._now)
        wanted = self._listed.register.collars_of(listed, self._now)
        if not set(wanted) <= set(worn):
            if len(wanted) > 1:
                raise ValueError("she wears several collars, which only a register file can say")
            yield make_record(self._now, "collar", animal=animal, value=wanted[0])
        elif not wanted and any(each.collar in worn and each.end <= self._now for each in wearings):
            yield make_record(self._now, "collar", animal=animal)
        for each in wearings:
            if each.start > self._now and each.collar not in self._book.register.collars_of(
                animal, each.start
            ):
                yield make_record(each.start, "collar", animal=animal, value=each.collar)

    def _breeding(self, listed: str, animal: str, said: Facts, known: Facts) -> Iterator[Record]:
        marks = self._listed.register.animal(listed).marks
        was_in_calf = known.pregnant or math.isfinite(known.due)
        if math.isfinite(said.due) and "open" in marks:
            raise ValueError("she is open, but has a due date; remove the one that is wrong")
        if math.isfinite(said.due):
            if (due := write_date(said.due, self._zone)) != write_date(known.due, self._zone):
                yield make_record(self._now, "pregnant", animal=animal, value=due)
        elif said.pregnant and not was_in_calf:
            yield make_record(self._now, "pregnant", animal=animal)
        elif was_in_calf and not said.pregnant and marks & {"calved", "open"}:
            yield make_record(self._now, "calved" if "calved" in marks else "open", animal=animal)
