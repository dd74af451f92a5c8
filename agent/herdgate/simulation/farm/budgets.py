"""How each cow spends an interval: her habits, the hour, the weather, chance, and what befalls her."""

import math
from collections.abc import Mapping

import numpy as np

from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.simulation.routine import GRAZING, RESTING, RHYTHM, RUMINATING, SPEED_M_S, WALKING
from herdgate_bridge.readings import Array

# These have a value for each behavior of the routine: grazing, ruminating, resting and walking.
ACTIVITY_MG = np.array([170, 50, 20, 150])
AT_MILKING = np.array([0.03, 0.25, 0.45, 0.27])
LYING = np.array([0, 0.75, 0.65, 0])
# What is left of her grazing and her rumination, and the force of her movements, at a strength of 1.
EFFECTS = {
    "heat": (0.8, 0.6, 2.1),
    "silent_heat": (0.8, 0.6, 2.1),
    "illness": (0, 0.1, 0.8),
    "abortion": (0.85, 0.85, 1),
    "handled": (0.9, 0.8, 1.5),
    "labor": (0.7, 0.55, 1.45),
    "after_calving": (0.75, 0.6, 1),
    "hot_weather": (0.7, 0.75, 1),
}
HOT_C = 12
BOUTS_AN_HOUR = 12  # how finely chance divides her time; it leaves a day's rumination about 8% off
DAIRY_APPETITE = 1.15  # she makes up for the grazing that milking costs her
# Of her grazing, her rumination and her force: between cows, between her days, and between the herd's.
HABIT_SPREAD = (0.1, 0.12, 0.18)
MOOD_SPREAD = (0.05, 0.05, 0.08)
WEATHER_SPREAD = (0.05, 0.03, 0.06)


class Budgets:
    """The totals that a perfect collar would count."""

    def __init__(self, cows: int, interval_s: int, rng: np.random.Generator) -> None:
        self._cows, self._interval_s, self._rng = cows, interval_s, rng
        self._habits = rng.lognormal(0, HABIT_SPREAD, (cows, 3)) * (DAIRY_APPETITE, 1, 1)
        self._mood, self._weather = rng.normal(size=(cows, 3)), rng.normal(size=4)

    def step(self, hour: float, milking: Array, strengths: Mapping[str, Array]) -> dict[str, Array]:
        """`milking` is the share of the interval that each cow is away. `strengths` are by effect."""
        rng, hours = self._rng, self._interval_s / HOUR_S
        self._drift()
        factors = self._habits * np.exp(self._mood * MOOD_SPREAD + self._weather[:3] * WEATHER_SPREAD)
        for name in sorted(EFFECTS.keys() & strengths.keys()):
            factors *= np.maximum(1 + strengths[name][:, None] * (np.array(EFFECTS[name]) - 1), 0.1)
        shares = self._by_chance(self._expected(hour, milking, factors))
        force = factors[:, 2] * rng.lognormal(0, 0.12, self._cows)
        lying = shares @ LYING * (1 - milking) / np.maximum(force, 1)
        bouts = 0.9 * hours * lying * (1 + 2 * strengths.get("labor", 0))
        air_c = 16 - 6 * math.cos(2 * math.pi * (hour - 3) / 24) + 2.5 * self._weather[3]
        air_c += HOT_C * strengths.get("hot_weather", np.zeros(self._cows))
        return {
            "shares": np.column_stack([shares, lying]),
            "activity": shares @ ACTIVITY_MG * force,
            "lying_bouts": rng.poisson(bouts),
            "distance_m": shares @ SPEED_M_S[:4] * self._interval_s * np.sqrt(force),
            "air_c": air_c,
            "temperature": 20 + air_c / 2 + 2 * strengths.get("illness", 0) + rng.normal(0, 0.7, self._cows),
        }

    def _drift(self) -> None:
        """A mood lasts about a day, and is now and then far from her usual. Weather lasts for three."""
        kept = math.exp(-self._interval_s / DAY_S)
        jolts = self._rng.standard_t(3, self._mood.shape) / math.sqrt(3)
        self._mood = np.clip(kept * self._mood + math.sqrt(1 - kept**2) * jolts, -6, 6)
        kept = math.exp(-self._interval_s / (3 * DAY_S))
        self._weather = kept * self._weather + math.sqrt(1 - kept**2) * self._rng.normal(size=4)

    def _expected(self, hour: float, milking: Array, factors: Array) -> Array:
        usual = np.array([np.interp(hour, list(RHYTHM), each) for each in zip(*RHYTHM.values(), strict=True)])
        shares = usual + milking[:, None] * (AT_MILKING - usual)
        shares[:, [GRAZING, RUMINATING, WALKING]] *= factors
        shares[:, RESTING] = 0
        shares[:, RESTING] = np.maximum(1 - shares.sum(axis=1), 0.02)
        return shares

    def _by_chance(self, expected: Array) -> Array:
        drawn = self._rng.gamma(expected * BOUTS_AN_HOUR * self._interval_s / HOUR_S) + 1e-9
        return drawn / drawn.sum(axis=1, keepdims=True)
