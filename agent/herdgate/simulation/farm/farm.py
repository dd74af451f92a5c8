"""The whole farm: its cows' stories, its people's records and its collars' frames."""

from collections import defaultdict
from collections.abc import Iterator
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.simulation.farm.budgets import Budgets
from herdgate.simulation.farm.collars import Collars
from herdgate.simulation.farm.land import Places, Rotation
from herdgate.simulation.farm.life import COLLAR_FAULTS, Life
from herdgate.simulation.farm.season import DRY, MILKERS, MILKINGS_H, Happening, Season
from herdgate.simulation.traffic import START
from herdgate_bridge.readings import Array

COWS, DAYS, INTERVAL_MIN, ZONE = 120, 120, 30, "Europe/Zurich"
FIRST_NAME, FIRST_SPARE = 401, 50_001  # cows go by the numbers on their ear tags
WALK_H, AWAY_H = 0.3, (1.3, 2.6)  # from paddock to yard; and in all, for the first cow milked and the last
HOT_SPELLS_A_DAY = 1 / 60
LABOR_S, RECOVERY_S = 14 * HOUR_S, 7 * DAY_S


class Farm:
    """The same arguments give the same season."""

    def __init__(
        self,
        cows: int = COWS,
        days: int = DAYS,
        *,
        start: int = START,
        seed: int = 0,
        interval_min: int = INTERVAL_MIN,
        zone: str = ZONE,
    ) -> None:
        self._interval_s, self._seed = 60 * interval_min, seed
        self.season = season = Season(start - start % self._interval_s, days, ZoneInfo(zone))
        rng = np.random.default_rng([seed, 0])
        self.lives = [Life(str(FIRST_NAME + cow), FIRST_SPARE + cow, season, rng) for cow in range(cows)]
        self.rotation = Rotation(season, rng)
        happenings = [each for life in self.lives for each in life.happenings] + _hot_spells(season, rng)
        self.happenings = sorted(happenings, key=lambda each: each.start)
        written = [each for life in self.lives for each in life.written] + self.rotation.written
        self.written = sorted(written, key=lambda each: each.at)
        self._cow_of = {life.name: cow for cow, life in enumerate(self.lives)}

    def reports(self) -> Iterator[tuple[float, bytes]]:
        """The end of each interval, and the frames that are received then."""
        rng, season, cows = np.random.default_rng([self._seed, 1]), self.season, len(self.lives)
        budgets, collars = Budgets(cows, self._interval_s, rng), Collars(cows, self._interval_s, rng)
        places, turn = Places(cows, rng), rng.random(cows)  # cows keep their order at the parlor
        dry, gone, nobody = np.zeros(cows, bool), np.zeros(cows, bool), np.zeros(cows)
        records = sorted((each.record for each in self.written), key=lambda each: each.time, reverse=True)
        for end, strengths in self._strengths():
            while records and records[-1].time < end:
                record = records.pop()
                if record.event == "moved":
                    dry[self._cow_of[record.animal]] = record.value == DRY
                elif record.event == "left":
                    gone[self._cow_of[record.animal]] = True
                elif record.event == "collar":
                    collars.swap(self._cow_of[record.animal], int(record.value))
            hour, hours = season.hour_of(end - self._interval_s / 2), self._interval_s / HOUR_S
            away_h = np.interp(turn + rng.normal(0, 0.05, cows), (0, 1), AWAY_H) * ~dry
            since_h = min((hour + hours / 2 - fetched) % 24 for fetched in MILKINGS_H)
            milking = (np.minimum(since_h, away_h) - max(since_h - hours, 0)).clip(0) / hours
            in_yard = (since_h > WALK_H) & (since_h < away_h - WALK_H)
            paddocks = np.where(dry, self.rotation.paddock(DRY, end), self.rotation.paddock(MILKERS, end))
            on_lane, escaped = (since_h > 0) & (since_h < away_h), strengths.get("escape", nobody) > 0
            fixes = places.step(paddocks, on_lane=on_lane, in_yard=in_yard, escaped=escaped)
            states = {fault: strengths.get(fault, nobody) > 0 for fault in COLLAR_FAULTS}
            states |= {"silent": states["silent"] | gone, "out_of_range": in_yard}
            yield end, collars.frames(end, budgets.step(hour, milking, strengths), fixes, states)

    def _strengths(self) -> Iterator[tuple[float, dict[str, Array]]]:
        """The end of each interval, and how strongly each effect then acts on each cow."""
        coming = [part for each in self.happenings for part in _effects(each)]
        coming.sort(key=lambda each: each.start, reverse=True)
        going: list[Happening] = []
        for start in range(int(self.season.start), int(self.season.end), self._interval_s):
            end = start + self._interval_s
            while coming and coming[-1].start < end:
                going.append(coming.pop())
            going = [each for each in going if each.end >= end]
            strengths: dict[str, Array] = defaultdict(lambda: np.zeros(len(self.lives)))
            for each in going:
                cows = self._cow_of[each.animal] if each.animal else slice(None)
                strengths[each.event][cows] = each.strength * _course(each, end - self._interval_s / 2)
            yield end, dict(strengths)


def _hot_spells(season: Season, rng: np.random.Generator) -> list[Happening]:
    days = np.flatnonzero(rng.random(season.days) < HOT_SPELLS_A_DAY).tolist()
    starts = [season.at_hour(season.start, 9, day) for day in days]
    return [
        Happening("hot_weather", start, start + 2.5 * DAY_S, "", rng.uniform(0.6, 1.1)) for start in starts
    ]


def _effects(happening: Happening) -> list[Happening]:
    if happening.event != "calving":
        return [happening]
    calved = happening.start
    return [
        happening._replace(event="labor", start=calved - LABOR_S, end=calved),
        happening._replace(event="after_calving", start=calved, end=calved + RECOVERY_S),
    ]


def _course(happening: Happening, time: float) -> float:
    """How much of its strength it has at this time."""
    gone = min(max((time - happening.start) / (happening.end - happening.start), 0), 1)
    if happening.event in ("heat", "silent_heat", "illness", "hot_weather"):
        return min(5 * gone, 1, 3 * (1 - gone))
    return (1 - gone) ** 2 if happening.event == "after_calving" else 1
