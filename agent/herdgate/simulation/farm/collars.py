"""The collars and their radio: totals frames, some lost, some repeated and some held out of range."""

from collections.abc import Mapping

import numpy as np

from herdgate.simulation.traffic import FARM
from herdgate_bridge.readings import Array
from herdgate_bridge.wire.frames import TOTALS, encode_frame
from herdgate_bridge.wire.totals import MARK, PAYLOAD, START_WRAP_MIN, WHOLE

LOST, REPEATED, NO_FIX = (0.005, 0.08), 0.01, 0.03  # some collars have a worse link than others
FULL_MV, LOW_MV = 3950, 3250
LYING_STILL_MG = 2


class Collars:
    """Each cow's collar. They are numbered from 1, until one is swapped."""

    def __init__(self, cows: int, interval_s: int, rng: np.random.Generator) -> None:
        self._cows, self._interval_s, self._rng = cows, interval_s, rng
        self._numbers, self._sequences = list(range(1, cows + 1)), [0] * cows
        self._gain, self._lost = np.ones(cows), rng.uniform(*LOST, cows)
        self._battery_mv = FULL_MV - rng.uniform(0, 300, cows)
        self._places = np.zeros(cows, complex)
        self._held: list[list[bytes]] = [[] for _ in range(cows)]

    def swap(self, cow: int, number: int) -> None:
        """No two collars sit quite alike, so her activity changes a little."""
        self._numbers[cow], self._sequences[cow], self._held[cow] = number, 0, []
        self._gain[cow], self._battery_mv[cow] = self._rng.lognormal(0, 0.08), FULL_MV

    def frames(
        self, end: float, totals: dict[str, Array], places: Array, states: Mapping[str, Array]
    ) -> bytes:
        """What is received when an interval ends. `states` marks the collars with each fault."""
        rng, frames = self._rng, []
        payloads = self._payloads(end, totals, places, states)
        chance = rng.random(self._cows)
        copies = ((chance >= self._lost).astype(int) + (chance > 1 - REPEATED)).tolist()
        out_of_range = (states["out_of_range"] & ~states["fallen_off"]).tolist()
        for cow in np.flatnonzero(~states["silent"]).tolist():
            self._held[cow] += [payloads[cow]] * copies[cow]
            if not out_of_range[cow]:
                frames += [self._frame(cow, end, payload) for payload in self._held[cow]]
                self._held[cow] = []
        return b"".join(frames)

    def _frame(self, cow: int, time: float, payload: bytes) -> bytes:
        self._sequences[cow] += 1
        return encode_frame(TOTALS, self._numbers[cow], round(1000 * time), payload, self._sequences[cow])

    def _payloads(
        self, end: float, totals: dict[str, Array], places: Array, states: Mapping[str, Array]
    ) -> list[bytes]:
        off, payloads = states["fallen_off"], np.zeros(self._cows, PAYLOAD)
        payloads["mark"], payloads["coverage"] = MARK, WHOLE
        payloads["interval_min"] = self._interval_s // 60
        payloads["start_min"] = (end - self._interval_s) // 60 % START_WRAP_MIN
        payloads["activity"] = 10 * np.where(off, LYING_STILL_MG, totals["activity"] * self._gain).clip(
            0, 6000
        )
        payloads["shares"] = np.rint(WHOLE * np.where(off[:, None], (0, 0, 1, 0, 1), totals["shares"]))
        payloads["lying_bouts"], payloads["distance_m"] = (
            totals["lying_bouts"] * ~off,
            totals["distance_m"] * ~off,
        )
        payloads["temperature"] = np.rint(2 * (np.where(off, totals["air_c"], totals["temperature"]) + 40))
        payloads["battery"] = np.where(states["low_battery"], LOW_MV, self._battery_mv) // 20
        self._places = np.where(off, self._places, places)
        lat, lon = FARM.to_degrees(self._places.real, self._places.imag)
        fixed = self._rng.random(self._cows) >= NO_FIX
        payloads["lat"], payloads["lon"] = _three_bytes(fixed * lat / 90), _three_bytes(fixed * lon / 180)
        data, size = payloads.tobytes(), PAYLOAD.itemsize
        return [data[start : start + size] for start in range(0, len(data), size)]


def _three_bytes(share: Array) -> Array:
    return np.rint(share * 2**23).astype("<i4").view(np.uint8).reshape(-1, 4)[:, :3]
