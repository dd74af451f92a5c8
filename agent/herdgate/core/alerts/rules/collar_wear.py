"""Whether a collar is on a cow and its sensor works, from hourly totals alone.

The three faults are told together, because each is evidence against the others: a collar on the ground is
steady but not stuck, and its first movement is no spike.
"""

from dataclasses import dataclass

import numpy as np

from herdgate.alert_kinds import ERRATIC, FALLEN_OFF, STUCK, Cause
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.rules.travel import Travel
from herdgate.core.durations import HOUR_S
from herdgate.core.state import StatePart
from herdgate.core.totals.absurd import is_absurd_activity
from herdgate_bridge.readings import Array, Provenance, Rows

NOISE_MG = 8.5  # no living neck is this still for a whole interval
STEADY_NOISE_MG = 30  # nor this still and unchanging; a poor accelerometer may be
NIL_SHARE = 0.02  # of her mean, on a vendor's scale
# Vendors' scales count a resting cow as zero, and healthy cows have shown eight such hours in a row.
OFF_H = {"milli-g": 3, "steady": 9, "vendor": 10}
CHEWING_MIN = 2  # an hour; a collar on the ground neither ruminates nor eats
CHEWING_IN_NOISE_MIN = 8  # a classifier may take noise for a few minutes of it
ON_AGAIN_H = 3
STEADY = 1.04  # the highest activity of a steady run over its lowest
STEADY_ON_VENDORS_SCALE = 1.004  # which may be an index that stays within a few points of its middle
STUCK_H = 24
STUCK_INTERVALS = 12
LEVEL_MEMORY_H = 240
SPIKE = 6  # times the most that she has done lately
SPIKES_FROM_H = 48  # until then, too little is known of what she does
ABSURD = 1000  # times the most that she has done, which is a spike from the start
MAX_SPIKE_H = 2  # anything longer is her doing
SPIKE_MEMORY_H = 14 * 24
ERRATIC_FROM_SPIKES, ERRATIC_UNTIL_SPIKES = 2.5, 0.25
OFF_REASON = "her collar has likely come off"

FIGURES = (
    *("level", "level_h"),  # her mean activity, and the hours that it rests on
    *("flat_h", "moving_h"),  # how long the collar has been without movement, or with it
    *("steady_h", "low", "peak"),  # how long her activity has stayed between these two
    "ceiling",  # the most that she does
    *("spike_h", "spikes"),  # how long she has been over that, and how often lately
)
Figures = dict[str, Array]


@dataclass
class Worn:
    """Some animals' collars at the end of an hour."""

    figures: Figures
    off: Array
    spoiled: Array  # her last day has turned out to be worthless, as when the collar came off in it
    stuck: Array
    erratic: Array
    doubtful: Array  # it lies so still that it may be on the ground

    @property
    def faults(self) -> dict[Cause, Array]:
        return {FALLEN_OFF: self.off, STUCK: self.stuck, ERRATIC: self.erratic}

    @property
    def unusable(self) -> Array:
        """Whether this hour's totals say nothing of the cow."""
        return self.off | self.stuck | (self.figures["spike_h"] > 0)

    def finding(self, cause: Cause, row: int, time: float) -> Finding:
        if cause == ERRATIC:
            spikes = float(self.figures["spikes"][row])
            reason = f"her collar has sent {spikes:.0f} impossible values lately, so she is not judged"
            return Finding(reason, time, {"spikes": round(spikes)})
        figure = "flat_h" if cause == FALLEN_OFF else "steady_h"
        hours = float(self.figures[figure][row])
        if cause == FALLEN_OFF:
            reason = f"no movement at all for {hours:.0f} h: {OFF_REASON}"
        else:
            reason = f"her collar has given the same activity for {hours:.0f} h"
        return Finding(reason, time - hours * HOUR_S, {figure: round(hours)})


class Wear:
    """Follows each collar of one sensor, hour by hour."""

    def __init__(self, state: StatePart, sensor: str, sensitivity: float) -> None:
        self._sensor, self._in_milli_g = sensor, Provenance(sensor).in_milli_g
        self._sensitivity = sensitivity or 1  # the other rules need to know, even if nobody is to be told
        self._figures = state.column("wear.figures", np.float32(0), FIGURES)
        self._off, self._erratic = state.column("wear.off", False), state.column("wear.erratic", False)
        self._off_from = state.column("wear.off_from", np.inf)
        self._off_until = state.column("wear.off_until", np.inf)
        self._travel = Travel(state)

    def located(self, fixes: Rows) -> None:
        """Zeros on a vendor's scale are weak evidence, which her fixes can refute."""
        if not self._in_milli_g:
            self._travel.follow(fixes)

    def is_off(self, slots: Array, times: Array, activity: Array) -> Array:
        """Whether each collar was known to be off at these times, by its latest fall.

        The alert takes hours to clear once the collar is back on, so a moment with movement does not count.
        """
        moves = (activity >= STEADY_NOISE_MG) & self._in_milli_g
        return (times > self._off_from[slots]) & (times <= self._off_until[slots]) & ~moves

    def advance(self, hours: Rows) -> Worn:
        """Take one hour of each of some animals."""
        slots, known = hours.who, np.isfinite(hours["activity"])
        stored, was_off = self._figures.take(slots, axis=0).T, self._off[slots]
        before = dict(zip(FIGURES, stored, strict=True))
        chewing_min = np.fmax(hours["ruminating_min"], 0) + np.fmax(hours["grazing_min"], 0)
        only_noise = self._in_milli_g & (hours["peak"] < NOISE_MG)
        chewing = chewing_min >= np.where(only_noise, CHEWING_IN_NOISE_MIN, CHEWING_MIN)
        # Her very first values have nothing to be checked against, so later ones must show them to be absurd.
        misled = (
            (before["level_h"] < SPIKES_FROM_H)
            & (hours["peak"] > 0)
            & (ABSURD * hours["peak"] < before["ceiling"])
        )
        misled &= before["ceiling"] > ABSURD**2
        if misled.any():
            stored[:, misled] = 0
        steady = STEADY if self._in_milli_g else STEADY_ON_VENDORS_SCALE
        after = _steadiness(before, hours, steady) | _spikes(before, hours, was_off, self._sensor)
        stillness, off = self._stillness(before, after, hours, chewing, was_off)
        after |= stillness
        stored = np.where(known, np.array([after[name] for name in FIGURES], np.float32), stored)
        self._figures[slots] = stored.T
        figures = dict(zip(FIGURES, stored, strict=True))

        self._off[slots] = off = np.where(known, off, was_off)
        came_off, end = off & ~was_off, hours.time[0] + HOUR_S
        if (off != was_off).any():
            self._off_from[slots[came_off]], self._off_until[slots[came_off]] = end, np.inf
            self._off_until[slots[was_off & ~off]] = end
        limit = np.where(self._erratic[slots], ERRATIC_UNTIL_SPIKES, ERRATIC_FROM_SPIKES / self._sensitivity)
        self._erratic[slots] = erratic = figures["spikes"] >= limit
        stuck_h = np.maximum(STUCK_H / self._sensitivity, STUCK_INTERVALS * _interval_h(hours))
        stuck = ~off & (figures["steady_h"] >= stuck_h)
        lay_still = self._in_milli_g & (hours["low"] < NOISE_MG) & ~chewing
        return Worn(
            figures, off, came_off | misled, stuck, erratic, doubtful=(figures["flat_h"] > 1) | lay_still
        )

    def _stillness(
        self, before: Figures, after: Figures, hours: Rows, chewing: Array, was_off: Array
    ) -> tuple[Figures, Array]:
        """The figures of movement, and whether each collar is off."""
        activity, level, steady_h = hours["activity"], before["level"], after["steady_h"]
        if self._in_milli_g:
            nil, only_noise = hours["peak"] < NOISE_MG, after["peak"] < STEADY_NOISE_MG
            limit_h = np.where(nil, OFF_H["milli-g"], OFF_H["steady"])
        else:
            nil, only_noise = activity <= NIL_SHARE * level, np.zeros(len(hours), bool)
            limit_h = np.full(len(hours), OFF_H["vendor"])
        noise_h = np.where(only_noise & (steady_h > 2 * _interval_h(hours)), steady_h, 0)
        flat_h = np.where(chewing, 0, np.where(nil, before["flat_h"] + 1, noise_h))
        moving_h = np.where(flat_h == 0, before["moving_h"] + 1, 0)
        in_one_place_h = (hours.time + HOUR_S - self._travel.until[hours.who]) / HOUR_S
        off = (np.minimum(flat_h, in_one_place_h) >= limit_h / self._sensitivity) | (
            was_off & (moving_h < ON_AGAIN_H)
        )
        worn = ~off & (after["spike_h"] == 0)
        level_h = np.minimum(before["level_h"] + worn, LEVEL_MEMORY_H)
        figures = {"flat_h": flat_h, "moving_h": moving_h, "level_h": level_h}
        figures["level"] = np.where(worn, level + (activity - level) / np.maximum(level_h, 1), level)
        figures["steady_h"] = np.where(chewing & (nil | only_noise), 0, steady_h)  # a still cow is not stuck
        return figures, off


def _interval_h(hours: Rows) -> Array:
    """A longer interval is spread evenly over its hours, which makes them no evidence of steadiness."""
    return np.maximum(hours["interval_s"] / HOUR_S, 1)


def _steadiness(before: Figures, hours: Rows, steady: float) -> Figures:
    low, peak = np.fmin(before["low"], hours["low"]), np.fmax(before["peak"], hours["peak"])
    goes_on = peak <= steady * low
    low, peak = np.where(goes_on, low, hours["low"]), np.where(goes_on, peak, hours["peak"])
    steady_h = np.where(goes_on, before["steady_h"] + 1, peak <= steady * low)
    return {"steady_h": steady_h, "low": low, "peak": peak}


def _spikes(before: Figures, hours: Rows, was_off: Array, sensor: str) -> Figures:
    """Corrupt records show as lone values far above all that she does, or as any that no cow can have."""
    factor = np.where(before["level_h"] >= SPIKES_FROM_H, SPIKE, ABSURD)
    can_tell = (before["level_h"] >= SPIKES_FROM_H) | (before["ceiling"] >= 1)
    absurd = is_absurd_activity(hours["peak"], sensor)
    above = absurd | ((hours["peak"] > factor * before["ceiling"]) & can_tell & ~was_off)
    spike = absurd | (above & (before["spike_h"] < MAX_SPIKE_H))
    spike_ended = ~above & (before["spike_h"] > 0)
    fading = before["ceiling"] * np.where(was_off, 1, 1 - 1 / SPIKE_MEMORY_H)
    return {
        "ceiling": np.where(spike, fading, np.fmax(fading, hours["peak"])),
        "spike_h": np.where(spike, before["spike_h"] + 1, 0),
        "spikes": before["spikes"] * (1 - 1 / SPIKE_MEMORY_H) + spike_ended,
    }
