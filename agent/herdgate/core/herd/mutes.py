"""Snoozes, pauses and acknowledgements, as records and as what those add up to."""

from collections.abc import Iterable
from typing import NamedTuple

from herdgate.alert_kinds import ANIMAL_KINDS
from herdgate.core.herd.records import Record
from herdgate.messages import iso_time, unix_time


class Mute(NamedTuple):
    """Which of an animal's alerts people have turned off."""

    paused: bool
    snoozed_until: dict[str, float]  # by kind

    def as_records(self, animal: str, now: float) -> list[Record]:
        records = [snooze(animal, kind, now, end) for kind, end in self.snoozed_until.items() if end > now]
        return [*records, Record(time=now, event="paused", animal=animal)] if self.paused else records


class Acknowledgement(NamedTuple):
    """Somebody has seen an alert, and may have said whether it was true."""

    time: float
    verdict: bool | None

    @classmethod
    def of(cls, record: Record) -> "Acknowledgement":
        return cls(record.time, {"true": True, "false": False}.get(record.value))


def snooze(animal: str, kind: str | None, now: float, end: float) -> Record:
    return Record(time=now, event="snoozed", animal=animal, value=iso_time(end), alert=kind or "")


def mutes_of(records: Iterable[Record]) -> dict[str, Mute]:
    """By animal. The records are in the order in which they were made, which no clock can upset."""
    mutes: dict[str, Mute] = {}
    for record in records:
        if record.event not in ("snoozed", "paused", "resumed"):
            continue
        paused, ends = mutes.get(record.animal, Mute(paused=False, snoozed_until={}))
        if record.event == "snoozed":
            kinds = [record.alert] if record.alert else ANIMAL_KINDS
            ends = ends | dict.fromkeys(kinds, unix_time(record.value))
        elif record.event == "paused":
            paused = True
        else:
            paused, ends = False, {}
        mutes[record.animal] = Mute(paused, ends)
    return mutes
