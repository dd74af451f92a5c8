"""A season in which, at one moment, a cow is in heat, one is ill, one is in labor and one is out."""

from typing import NamedTuple

from msgspec.structs import replace

from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.herd.records import Record
from herdgate.simulation.demo import names
from herdgate.simulation.farm.farm import Farm
from herdgate.simulation.farm.season import DRY, MILKERS, Happening, Written

DAYS_AHEAD = 30  # after which the collars fall silent
SETTLED_WEATHER_S = 7 * DAY_S  # a hot spell would hide the story


class Part(NamedTuple):
    """What one cow of the cast has been through."""

    records: list[tuple[float, str, str]]  # days ago, the event and its value
    happenings: list[tuple[str, float, float, float]]  # the event, hours ago, hours that it lasts, strength


IN_HEAT = Part(
    [(68, "calved", ""), (68, "moved", MILKERS)], [("heat", 21 * 24 + 6, 14, 1), ("heat", 17, 24, 2.3)]
)
ILL = Part(
    [(131, "calved", ""), (131, "moved", MILKERS), (64, "inseminated", "Atlas"), (26, "pregnant", "")],
    [("illness", 46, 6 * 24, 0.7)],
)
IN_LABOR = Part(
    [
        (371, "calved", ""),
        (282, "inseminated", "Comet"),
        (244, "pregnant", ""),
        (59, "dried_off", ""),
        (59, "moved", DRY),
        (-0.3, "calved", ""),
        (-0.5, "moved", MILKERS),
    ],
    [("calving", -2, 0, 2)],
)
OUT = Part(  # she is dry, so that no milking fetches her back
    [
        (345, "calved", ""),
        (258, "inseminated", "Borealis"),
        (221, "pregnant", ""),
        (35, "dried_off", ""),
        (35, "moved", DRY),
    ],
    [("escape", 2, 10, 1)],
)
CAST = (IN_HEAT, ILL, IN_LABOR, OUT)
BORNE_OUT_BY = {
    "heat": ("heat", "silent_heat"),
    "health": ("illness", "abortion"),
    "calving": ("calving",),
    "geofence": ("escape",),
    "device": ("silent", "fallen_off", "low_battery"),
}


class Story(Farm):
    """The season's cows go by numbers. `names` has what each is called in the herd book."""

    def __init__(self, cows: int, days: int, now: float, zone: str) -> None:
        super().__init__(cows, days + DAYS_AHEAD, start=int(now) - days * DAY_S, zone=zone)
        numbers = [life.name for life in self.lives]
        self.names = dict(zip(numbers, names.COWS.split() + numbers[len(names.COWS.split()) :], strict=False))
        cast = numbers[: len(CAST)]
        self.cast = [self.names[number] for number in cast]
        self.written = [each for each in self.written if each.record.animal not in cast]
        self.happenings = [
            each
            for each in self.happenings
            if each.animal not in cast and (each.animal or abs(each.start - now) > SETTLED_WEATHER_S)
        ]
        for number, (records, happenings) in zip(cast, CAST, strict=False):
            for days_ago, event, value in records:
                time = (now - days_ago * DAY_S) // 60 * 60
                self.written.append(Written(time, Record(animal=number, event=event, time=time, value=value)))
            for event, hours_ago, hours, strength in happenings:
                start = now - hours_ago * HOUR_S
                self.happenings.append(Happening(event, start, start + hours * HOUR_S, number, strength))
        self.written.sort(key=lambda each: each.at)
        self.happenings.sort(key=lambda each: each.start)

    def records(self) -> list[Record]:
        """In the order in which they are made, which `made_at` tells."""
        return [
            replace(record, animal=self.names.get(record.animal, ""), made_by="demo", made_at=at)
            for at, record in self.written
        ]

    def bears_out(self, animal: str, kind: str, raised: float) -> bool:
        """What somebody finds who goes to look at her."""
        return any(
            each.event in BORNE_OUT_BY.get(kind, ())
            and each.start - 2 * DAY_S <= raised <= each.end + DAY_S
            and self.names.get(each.animal) == animal
            for each in self.happenings
        )
