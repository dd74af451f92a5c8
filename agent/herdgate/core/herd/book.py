"""The herd book: what is true of each animal at any time, by her records up to that time.

She starts as the register has her. Her records are then applied in time order, so the later fact wins.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from herdgate.core.durations import DAY_S
from herdgate.core.herd.records import Record
from herdgate.core.herd.register import Register

GESTATION_S = 283 * DAY_S


class Facts(NamedTuple):
    """What is true of one animal. A time is that of the latest such event, or NaN."""

    group: str = ""
    male: bool = False
    synchronized: bool = False
    pregnant: bool = False
    watched_until: float = math.inf  # when she left, or her last collar came off
    due: float = math.nan
    calved_at: float = math.nan
    heat_at: float = math.nan
    inseminated_at: float = math.nan  # since she last calved or aborted
    checked_at: float = math.nan  # for pregnancy, with either result
    dried_off_at: float = math.nan
    treated_at: float = math.nan
    moved_at: float = math.nan


class Spell(NamedTuple):
    """Facts, and the time for which they hold."""

    facts: Facts
    start: float
    end: float


class HerdBook:
    """The register and the records together. It never changes: a new record makes a new book."""

    def __init__(self, register: Register, records: Iterable[Record], zone: ZoneInfo) -> None:
        self.register, self._zone = register, zone
        self.records = sorted(records, key=lambda record: record.time)
        self._times = [record.time for record in self.records]
        self._of_animal: defaultdict[str, list[Record]] = defaultdict(list)
        self._paddocks: defaultdict[str, list[Record]] = defaultdict(list)
        for record in self.records:
            if record.event == "paddock":
                self._paddocks[record.group.casefold()].append(record)
            else:
                self._of_animal[record.animal].append(record)
        self.animals = register.animals.keys() | self._of_animal.keys()

    def records_of(self, animal: str) -> list[Record]:
        """Oldest first."""
        return self._of_animal.get(animal, [])

    def between(self, after: float, until: float) -> list[Record]:
        """The records that came into force in this time."""
        return self.records[bisect_right(self._times, after) : bisect_right(self._times, until)]

    def spell(self, animal: str, moment: float) -> Spell:
        listed = self.register.animal(animal)
        facts = Facts(
            group=listed.group,
            male="male" in listed.marks,
            synchronized="synchronized" in listed.marks,
            pregnant="pregnant" in listed.marks,
            watched_until=-math.inf if listed.marks & {"gone", "paused"} else listed.collared_until,
            due=listed.due,
        )
        start = -math.inf
        for record in self.records_of(animal):
            if record.time > moment:
                return Spell(facts, start, record.time)
            facts, start = self._after(facts, record), record.time
        return Spell(facts, start, math.inf)

    def paddock_of(self, group: str, moment: float) -> Record | None:
        """The record that says where this group is meant to be, if one does."""
        earlier = [record for record in self._paddocks.get(group.casefold(), ()) if record.time <= moment]
        return earlier[-1] if earlier else None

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
            case "left":
                return facts._replace(watched_until=min(facts.watched_until, moment))
        return facts

    def _due(self, facts: Facts, record: Record) -> float:
        if record.value:
            return datetime.combine(date.fromisoformat(record.value), time(), self._zone).timestamp()
        return facts.inseminated_at + GESTATION_S if math.isnan(facts.due) else facts.due
