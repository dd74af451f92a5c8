"""What is known to have happened: a farm's records, and verdicts on the gateway's alerts."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from herdgate.core.durations import DAY_S
from herdgate_bridge.tables.sheet import read_sheet

# The days around an event in which an alert counts. A heat dated by milk progesterone shows days later.
WINDOWS = {"heat": (-1, 3), "health": (-3, 2), "calving": (-1, 0)}
VERDICT_S = DAY_S  # an alert this near one that was given a verdict is taken to be the same
WORDS = {
    "heat": ("heat", "in heat", "estrus", "oestrus", "bulling"),
    "health": (
        *("health", "sick", "ill", "illness", "disease", "fever", "milk fever", "mastitis", "metritis"),
        *("ketosis", "acidosis", "pneumonia", "lame", "lameness"),
    ),
    "calving": ("calving", "calved", "birth"),
}
KIND_OF = {word: kind for kind, words in WORDS.items() for word in words}
VERDICTS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": None}


class Event(NamedTuple):
    """One heat, illness or calving, with the span of time in which an alert counts for it."""

    animal: str
    kind: str
    time: float  # noon, where only the date is known
    start: float
    end: float
    happened: bool = True  # false for an alert that was acknowledged as false


@dataclass
class Events:
    """The events that were read, and a count of the rows that could not be used."""

    known: list[Event] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # by the reason


def read_events(
    paths: Sequence[Path],
    windows: dict[str, tuple[int, int]],
    zone: ZoneInfo,
    date_order: str | None,
    encoding: str | None = None,
) -> Events:
    events, with_verdicts = Events(), []
    for path in paths:
        aliases = {"event": ["kind", "type", "event type"], "verdict": []}
        expect = ["animal", "date", "event"]
        sheet = read_sheet(
            path, expect=expect, aliases=aliases, timezone=zone.key, date_order=date_order, encoding=encoding
        )
        when = "time" if "time" in sheet else "date"
        sheet.require("animal", when, "event")
        verdicts = sheet.text("verdict") if "verdict" in sheet else None
        rows = zip(sheet.text("animal"), sheet.times(when).tolist(), sheet.text("event"), strict=True)
        for row, (animal, moment, word) in enumerate(rows):
            if verdicts and verdicts[row].casefold() not in VERDICTS:
                raise sheet.error(row, f"the verdict is {verdicts[row]!r}; use true, false or nothing")
            if verdicts and (happened := VERDICTS[verdicts[row].casefold()]) is None:
                continue
            if not animal or not word or math.isnan(moment):
                raise sheet.error(row, "an event needs an animal, a date and a name; fill them in")
            if (kind := KIND_OF.get(" ".join(word.casefold().split()))) is None:
                events.left_out[f"{word!r} is not heat, health or calving"] += 1
            elif verdicts:
                span = (moment - VERDICT_S, moment + VERDICT_S)
                with_verdicts.append(Event(animal, kind, moment, *span, bool(happened)))
            else:
                events.known.append(_dated(animal, kind, datetime.fromtimestamp(moment, zone), windows[kind]))
    # A confirmed alert for an event that is in the records too is not a second event.
    recorded = defaultdict(list)
    for event in events.known:
        recorded[event.animal, event.kind].append(event)
    with_verdicts = [new for new in with_verdicts if not _is_among(new, recorded[new.animal, new.kind])]
    events.known = list(dict.fromkeys(events.known + with_verdicts))
    return events


def _is_among(alert: Event, recorded: list[Event]) -> bool:
    return alert.happened and any(each.start <= alert.time < each.end for each in recorded)


def _dated(animal: str, kind: str, local: datetime, window: tuple[int, int]) -> Event:
    midnight = datetime.combine(local.date(), time(), local.tzinfo)
    start, end = (midnight + timedelta(days) for days in (window[0], window[1] + 1))
    moment = midnight + timedelta(hours=12) if local == midnight else local
    return Event(animal, kind, moment.timestamp(), start.timestamp(), end.timestamp())
