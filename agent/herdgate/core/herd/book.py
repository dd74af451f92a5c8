"""The herd book: what is true of each animal at any time, by her records up to that time.

Her records and the register's statements are applied in one time order, so the later fact wins. A cell of the
register is stated from its row's date, or from the beginning, and once more from when it was last changed.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from herdgate.config import GESTATION_DAYS
from herdgate.core.durations import DAY_S
from herdgate.core.herd.records import DRAWN, Record
from herdgate.core.herd.register import Register, Statement

CALVING_DAYS = (-14, 21)  # around the due date, in which calving is looked for
SAME_HEAT_S = 2 * DAY_S  # a heat that begins this soon after an insemination is no return
SAME_CALVING_S = 100 * DAY_S  # a status that turns to `fresh` this soon after a calving tells of that one


class Facts(NamedTuple):
    """What is true of one animal. A time is that of the latest such event, or NaN."""

    group: str = ""
    male: bool = False
    synchronized: bool = False
    pregnant: bool = False
    left_at: float = math.inf
    uncollared_at: float = math.inf  # when her last collar came off
    paused_at: float = math.inf  # by the register
    due: float = math.nan
    calved_at: float = math.nan
    heat_at: float = math.nan
    inseminated_at: float = math.nan  # since she last calved or aborted
    checked_at: float = math.nan  # for pregnancy, with either result
    dried_off_at: float = math.nan
    treated_at: float = math.nan
    moved_at: float = math.nan

    @property
    def watched_until(self) -> float:
        return min(self.left_at, self.uncollared_at, self.paused_at)

    @property
    def awaits_result(self) -> bool:
        """Whether she has been inseminated, and no check has said what came of it."""
        checked = self.pregnant or math.isfinite(self.due) or self.checked_at > self.inseminated_at
        return math.isfinite(self.inseminated_at) and not checked


class Spell(NamedTuple):
    """Facts, and the time for which they hold."""

    facts: Facts
    start: float
    end: float


class HerdBook:
    """The register and the records together. It never changes: a new record makes a new book."""

    def __init__(
        self,
        register: Register,
        records: Iterable[Record],
        zone: ZoneInfo,
        gestation_days: int = GESTATION_DAYS,
    ) -> None:
        self._zone, self._gestation_s = zone, gestation_days * DAY_S
        self.records = sorted(records, key=lambda record: record.time)
        self.register = register.with_collar_records(
            [each for each in self.records if each.event == "collar"]
        )
        self._of_animal: defaultdict[str, list[Record]] = defaultdict(list)
        self._paddocks: defaultdict[str, list[Record]] = defaultdict(list)
        for record in self.records:
            if record.event == "paddock":
                self._paddocks[record.group.casefold()].append(record)
            elif record.event != DRAWN:
                self._of_animal[record.animal].append(record)
        self.animals = register.animals.keys() | self._of_animal.keys()

    def records_of(self, animal: str) -> list[Record]:
        """Oldest first."""
        return self._of_animal.get(animal, [])

    def differs_for(self, other: "HerdBook", names: Iterable[str]) -> set[str]:
        """Those of these animals of whom another book may say something else."""
        return {
            name
            for name in names
            if (name in self.animals) != (name in other.animals)
            or self.records_of(name) != other.records_of(name)
            or not self.register.says_the_same(other.register, name)
        }

    def groups(self) -> list[str]:
        """Every group that an animal has been in, or will be."""
        statements = (each for animal in self.register.animals.values() for each in animal.statements)
        listed = [str(each.value) for each in statements if each.about == "group"]
        listed += [each.group for each in self.records if each.event == "registered" and each.group]
        return list(dict.fromkeys(listed + [each.value for each in self.records if each.event == "moved"]))

    def spell(self, animal: str, moment: float) -> Spell:
        facts, start = Facts(), -math.inf
        # The sort is stable, so a record wins over what the register says from the same moment.
        entries: list[Statement | Record] = [
            *self.register.animal(animal).statements,
            *self.records_of(animal),
        ]
        for entry in sorted(entries, key=lambda entry: entry.time):
            if entry.time > moment:
                return Spell(facts, start, entry.time)
            facts = self._after(facts, entry) if isinstance(entry, Record) else _as_stated(facts, entry)
            start = entry.time
        return Spell(facts, start, math.inf)

    def expected_calving(self, facts: Facts) -> float:
        """Her due date or, since many farms make no checks, the one that she has if she held. Or NaN."""
        if not facts.awaits_result:
            return facts.due
        due = facts.inseminated_at + self._gestation_s
        # Close to that date, a cow who seems to be in heat may be calving.
        has_returned = facts.inseminated_at + SAME_HEAT_S < facts.heat_at < due + CALVING_DAYS[0] * DAY_S
        return math.nan if has_returned else due

    def paddock_of(self, group: str, moment: float) -> Record | None:
        """The record that says where this group is meant to be, unless the fences file has said so since."""
        earlier = [record for record in self._paddocks.get(group.casefold(), ()) if record.time <= moment]
        regrouped_at = self.register.regrouped_at.get(group.casefold(), math.inf)
        return earlier[-1] if earlier and not earlier[-1].time < regrouped_at <= moment else None

    def _after(self, facts: Facts, record: Record) -> Facts:
        moment, not_in_calf = record.time, facts._replace(pregnant=False, due=math.nan)
        match record.event:
            case "calved":
                return not_in_calf._replace(calved_at=moment, inseminated_at=math.nan, dried_off_at=math.nan)
            case "aborted":
                return not_in_calf._replace(inseminated_at=math.nan)
            case "open":
                return not_in_calf._replace(checked_at=moment)
            case "inseminated":
                return not_in_calf._replace(inseminated_at=moment)
            case "pregnant":
                return facts._replace(pregnant=True, checked_at=moment, due=self._due(facts, record))
            case "heat":
                return facts._replace(heat_at=moment)
            case "dried_off":
                return facts._replace(dried_off_at=moment)
            case "treated":
                return facts._replace(treated_at=moment)
            case "moved":
                return facts._replace(group=record.value, moved_at=moment)
            case "registered":
                return facts._replace(
                    group=record.group or facts.group, male=facts.male or record.value == "male"
                )
            case "left":
                return facts._replace(left_at=min(facts.left_at, moment))
            case "collar" if record.value:  # she is back, if she had left
                return facts._replace(left_at=math.inf)
        return facts

    def _due(self, facts: Facts, record: Record) -> float:
        if record.value:
            return datetime.combine(date.fromisoformat(record.value), time(), self._zone).timestamp()
        return facts.inseminated_at + self._gestation_s if math.isnan(facts.due) else facts.due


def _as_stated(facts: Facts, statement: Statement) -> Facts:
    moment, about, value, is_news = statement
    since = moment if value else math.inf
    match about:
        case "group":
            is_recorded = facts.group == value and not math.isnan(facts.moved_at)
            return facts._replace(
                group=str(value), moved_at=moment if is_news and not is_recorded else facts.moved_at
            )
        case "due":
            return facts._replace(due=float(value))
        case "male":
            return facts._replace(male=bool(value))
        case "synchronized":
            return facts._replace(synchronized=bool(value))
        case "pregnant":
            return facts._replace(pregnant=bool(value))
        case "open" if value:
            return facts._replace(pregnant=False, due=math.nan if is_news else facts.due)
        case "calved" if value:
            facts = facts._replace(pregnant=False, due=math.nan)
            if is_news and not facts.calved_at > moment - SAME_CALVING_S:
                return facts._replace(calved_at=moment, inseminated_at=math.nan, dried_off_at=math.nan)
        case "gone":
            return facts._replace(left_at=min(facts.left_at, since) if value else math.inf)
        case "paused":
            return facts._replace(paused_at=since)
        case "collared":
            return facts._replace(uncollared_at=math.inf if value else min(facts.uncollared_at, moment))
    return facts
