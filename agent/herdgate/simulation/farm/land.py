"""The paddocks, the groups' way round them, and where each cow is. A place is meters east + i north."""

from bisect import bisect_right
from typing import Any

import numpy as np

from herdgate.core.durations import HOUR_S
from herdgate.core.herd.records import Record
from herdgate.simulation.farm.season import DRY, MILKERS, MILKINGS_H, Season, Written
from herdgate.simulation.traffic import FARM
from herdgate_bridge.readings import Array

# Two rows of paddocks lie along a lane, which leads west to the yard. Neither lane nor yard is drawn.
NAMES = (
    *("Home", "Orchard", "Spring", "Oak", "Long Acre", "Brook", "Mill", "Willow", "Stony", "Beech"),
    *("Pond", "Ridge", "Far North", "Far South"),
)
ROUNDS = {DRY: (range(2), 14), MILKERS: (range(2, len(NAMES)), 2)}  # its paddocks, and the days in each
HALF_M = 70 + 110j
LANE_M = 8
MIDDLES = np.array(
    [(2 * (n // 2) + 1) * HALF_M.real + (-1) ** n * (HALF_M.imag + LANE_M) * 1j for n in range(len(NAMES))]
)
TROUGHS = MIDDLES + 0.6 * HALF_M
YARD, YARD_M = -150 + 0j, 12
MOVE_RECORDED = 0.8
AT_WATER = 0.03
GPS_ERROR_M, WILD_FIX, WILD_FIX_M = 3, 0.002, 60


def paddocks_geojson() -> dict[str, Any]:
    corners = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j])
    outline = corners.real * HALF_M.real + 1j * corners.imag * HALF_M.imag
    features = []
    for name, middle, trough in zip(NAMES, MIDDLES, TROUGHS, strict=True):
        features.append(_feature({"name": name}, "Polygon", [_lon_lat(middle + outline)]))
        features.append(_feature({"name": f"{name} trough", "kind": "water"}, "Point", _lon_lat(trough)[0]))
    return {"type": "FeatureCollection", "features": features}


def _feature(properties: dict[str, str], kind: str, coordinates: list[Any]) -> dict[str, Any]:
    return {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": kind, "coordinates": coordinates},
    }


def _lon_lat(places: Array) -> list[list[float]]:
    lat, lon = FARM.to_degrees(places.real, places.imag)
    return np.column_stack([lon, lat]).round(7).tolist()


class Rotation:
    """Each group goes on to its next paddock at a morning milking. Not every move is recorded."""

    def __init__(self, season: Season, rng: np.random.Generator) -> None:
        self.written: list[Written] = []
        self._moves: dict[str, list[float]] = {}
        for group, (_, stay_days) in ROUNDS.items():
            days = range(stay_days, season.days + 1, stay_days)
            moves = [season.at_hour(season.start, MILKINGS_H[0] + 1, day) for day in days]
            self._moves[group] = [time for time in moves if time < season.end]
            self._write(group, season.start, 0)
            for time in self._moves[group]:
                if rng.random() < MOVE_RECORDED:
                    self._write(group, time, rng.uniform(0, 3) * HOUR_S)

    def paddock(self, group: str, time: float) -> int:
        paddocks, _ = ROUNDS[group]
        return paddocks[bisect_right(self._moves[group], time) % len(paddocks)]

    def _write(self, group: str, time: float, delay_s: float) -> None:
        record = Record(event="paddock", group=group, value=NAMES[self.paddock(group, time)], time=time)
        self.written.append(Written(time + delay_s, record))


class Places:
    """A herd drifts about its paddock, and each cow about the herd."""

    def __init__(self, cows: int, rng: np.random.Generator) -> None:
        self._cows, self._rng = cows, rng
        self._herd, self._own = self._scatter(1), self._scatter(cows)

    def step(self, paddocks: Array, *, on_lane: Array, in_yard: Array, escaped: Array) -> Array:
        """Where each cow's next fix has her."""
        rng, cows = self._rng, self._cows
        self._herd = 0.8 * self._herd + 0.6 * self._scatter(1)
        self._own = 0.7 * self._own + 0.7 * self._scatter(cows)
        drift, middles = 0.5 * self._herd + 0.35 * self._own, MIDDLES[paddocks]
        places = middles + np.tanh(drift.real) * HALF_M.real + 1j * np.tanh(drift.imag) * HALF_M.imag
        places = np.where(rng.random(cows) < AT_WATER, TROUGHS[paddocks], places)
        places = np.where(escaped, places.real + 1j * (3 * middles.imag + 30 * self._own.imag), places)
        places = np.where(on_lane, YARD + rng.random(cows) * (middles.real - YARD), places)
        places = np.where(in_yard, YARD + YARD_M * self._scatter(cows), places)
        return places + self._scatter(cows) * np.where(rng.random(cows) < WILD_FIX, WILD_FIX_M, GPS_ERROR_M)

    def _scatter(self, count: int) -> Array:
        return self._rng.normal(size=count) + 1j * self._rng.normal(size=count)
