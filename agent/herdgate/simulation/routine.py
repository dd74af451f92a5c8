"""What each simulated cow does and where she goes: bouts, a daily rhythm, and a herd that keeps together."""

from collections.abc import Sequence

import numpy as np

from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.simulation.events import USUAL_HOURS, Event
from herdgate_bridge.readings import Array

STEP_S = 20
GRAZING, RUMINATING, RESTING, WALKING, DROPPED = range(5)
BOUT_S = np.array([2100, 1800, 1200, 150])
SPEED_M_S = np.array([0.09, 0, 0, 0.9, 0])
PADDOCK_M = np.array([250, 180])  # from its middle to its fences, east and north
# The share of time in each behavior at some hours of the day: meals at dawn and dusk, rumination at night.
RHYTHM = {
    0: (0.08, 0.50, 0.41, 0.01),
    4: (0.15, 0.42, 0.41, 0.02),
    6: (0.75, 0.08, 0.10, 0.07),
    10: (0.35, 0.32, 0.29, 0.04),
    13: (0.35, 0.32, 0.29, 0.04),
    17: (0.78, 0.06, 0.09, 0.07),
    21: (0.12, 0.45, 0.41, 0.02),
    24: (0.08, 0.50, 0.41, 0.01),
}
# How events change those shares, and the force of her movements.
EFFECTS = {"heat": ((1, 0.35, 0.3, 14), 1.3), "sick": ((0.3, 0.4, 3, 0.3), 0.8)}


class Routine:
    """The behavior and the place of every cow of a simulated herd, step by step."""

    def __init__(self, cows: int, start: float, events: Sequence[Event], rng: np.random.Generator) -> None:
        self._start, self._events, self._rng = start, events, rng
        self._cows, self._elapsed_s = cows, 0
        self._habits = rng.lognormal(0, 0.08, (cows, 4))
        self._vigor = rng.lognormal(0, 0.08, cows)
        self._owed_s = np.zeros((cows, 4))  # a cow that has grazed too little is hungry
        self._doing = np.zeros(cows, np.intp)
        self._left_s = np.zeros(cows)
        self._heading = np.exp(2j * np.pi * rng.random(cows))
        self._place = rng.normal(0, 25, cows) + 1j * rng.normal(0, 25, cows)  # meters east + i north

    def step(self) -> dict[str, Array]:
        """The next step: `doing`, `vigor`, where it starts (`place`) and ends (`goal`), and the events."""
        on = {kind: np.zeros(self._cows, bool) for kind in USUAL_HOURS}
        for event in self._events:
            if event.is_on(self._elapsed_s / HOUR_S):
                on[event.kind][slice(None) if event.collar is None else event.collar - 1] = True
        hour = (self._start + self._elapsed_s) % DAY_S / HOUR_S
        shares = self._habits * [
            np.interp(hour, list(RHYTHM), column) for column in zip(*RHYTHM.values(), strict=True)
        ]
        vigor = self._vigor.copy()
        for kind, (factors, force) in EFFECTS.items():
            shares[on[kind]] *= factors
            vigor[on[kind]] *= force
        self._choose(shares / shares.sum(axis=1, keepdims=True))
        outside = np.maximum(abs(self._place.real) - PADDOCK_M[0], abs(self._place.imag) - PADDOCK_M[1])
        # A cow walks when the herd is moved, until her escape is 150 m out, and back from the fence.
        driven = on["move"] | np.where(on["escape"], outside < 150, outside > -10)
        doing = np.where(on["drop"], DROPPED, np.where(driven, WALKING, self._doing))
        place = self._place
        self._walk(SPEED_M_S[doing], outside, on["escape"])
        self._elapsed_s += STEP_S
        return {"doing": doing, "vigor": vigor, "place": place, "goal": self._place} | on

    def _choose(self, shares: Array) -> None:
        """Give each cow whose bout is over a new one, favoring what she has had too little of."""
        self._owed_s = self._owed_s * (1 - STEP_S / (12 * HOUR_S)) + shares * STEP_S
        self._owed_s[np.arange(self._cows), self._doing] -= STEP_S
        self._left_s -= STEP_S
        done = np.flatnonzero(self._left_s <= 0)
        if len(done):
            preference = np.log(shares[done] / BOUT_S) + self._owed_s[done] / BOUT_S * 2
            self._doing[done] = (preference + self._rng.gumbel(size=preference.shape)).argmax(axis=1)
            self._left_s[done] = self._rng.gamma(4, BOUT_S[self._doing[done]] / 4)

    def _walk(self, speed_m_s: Array, outside: Array, escaping: Array) -> None:
        """Move each cow on. She drifts toward the herd and turns from the fence, unless she is escaping."""
        to_herd = self._place[outside < 0].mean() - self._place if (outside < 0).any() else -self._place
        pull = to_herd / 400 - np.where(outside > -45, self._place / 50, 0)
        heading = self._heading * np.exp(1j * self._rng.normal(0, 0.5, self._cows))
        heading += np.where(escaping, self._place / 50, pull) + 1e-9
        self._heading = heading / abs(heading)
        self._place = self._place + self._heading * speed_m_s * STEP_S
