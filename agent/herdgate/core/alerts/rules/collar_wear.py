"""Whether a collar is on a cow and its sensor works, from hourly totals alone.

The three faults are told together, because each is evidence against the others: a collar on the ground is
steady but not stuck, and its first movement is no spike.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from herdgate.alert_kinds import ERRATIC, FALLEN_OFF, STUCK, Cause
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.rules.travel import Travel
from herdgate.core.alerts.stretch import Stretch, carried, delayed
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
FADING = 1 - 1 / (14 * 24)  # each hour, of her spikes and of the most that she does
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
    """Some animals' collars at the end of each hour of a stretch, as (hours, animals)."""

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
        """Whether an hour's totals say nothing of the cow."""
        return self.off | self.stuck | (self.figures["spike_h"] > 0)

    def between(self, start: int, stop: int) -> "Worn":
        """Some of its hours."""
        figures = {name: figure[start:stop] for name, figure in self.figures.items()}
        flags = self.off, self.spoiled, self.stuck, self.erratic, self.doubtful
        return Worn(figures, *(flag[start:stop] for flag in flags))

    def finding(self, cause: Cause, hour: int, row: int, time: float) -> Finding:
        if cause == ERRATIC:
            spikes = self.figures["spikes"].item(hour, row)
            reason = f"her collar has sent {spikes:.0f} impossible values lately, so she is not judged"
            return Finding(reason, time, {"spikes": round(spikes)})
        figure = "flat_h" if cause == FALLEN_OFF else "steady_h"
        hours = self.figures[figure].item(hour, row)
        if cause == FALLEN_OFF:
            reason = f"no movement at all for {hours:.0f} h: {OFF_REASON}"
        else:
            reason = f"her collar has given the same activity for {hours:.0f} h"
        return Finding(reason, time - hours * HOUR_S, {figure: round(hours)})


class Signs(NamedTuple):
    """What an hour's totals show by themselves. Each is for one hour, or for each of a stretch."""

    known: Array
    activity: Array
    low: Array
    peak: Array
    absurd: Array
    chewing: Array
    interval_h: Array  # a longer interval is spread evenly over its hours, which is no steadiness
    in_one_place_h: Array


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

    def advance(self, hours: Stretch) -> Worn:
        signs, was_off = self._signs(hours), self._off[hours.slots]
        figures, off, misled = self._follow(hours.slots, signs)
        came_off = self._note_falls(hours, delayed(was_off, off), off)
        stuck_h = np.maximum(STUCK_H / self._sensitivity, STUCK_INTERVALS * signs.interval_h)
        lay_still = self._in_milli_g & (signs.low < NOISE_MG) & ~signs.chewing
        return Worn(
            figures,
            off,
            spoiled=came_off | misled,
            stuck=~off & (figures["steady_h"] >= stuck_h),
            erratic=self._follow_spikes(hours, figures["spikes"]),
            doubtful=(figures["flat_h"] > 1) | lay_still,
        )

    def _signs(self, hours: Stretch) -> Signs:
        chewing_min = np.fmax(hours["ruminating_min"], 0) + np.fmax(hours["grazing_min"], 0)
        only_noise = self._in_milli_g & (hours["peak"] < NOISE_MG)
        return Signs(
            known=np.isfinite(hours["activity"]),
            activity=hours["activity"],
            low=hours["low"],
            peak=hours["peak"],
            absurd=is_absurd_activity(hours["peak"], self._sensor),
            chewing=(chewing_min >= CHEWING_IN_NOISE_MIN) | ((chewing_min >= CHEWING_MIN) & ~only_noise),
            interval_h=np.maximum(hours["interval_s"] / HOUR_S, 1),
            in_one_place_h=(hours.ends - self._travel.until[hours.slots]) / HOUR_S,
        )

    def _follow(self, slots: Array, signs: Signs) -> tuple[Figures, Array, Array]:
        """For each hour: the figures, whether the collar is off, and whether its figures were found wrong."""
        stored, is_off = self._figures[slots].T.copy(), self._off[slots]
        by_hour, off, misled = [], np.zeros_like(signs.known), np.zeros_like(signs.known)
        for hour, sign in enumerate(map(Signs._make, zip(*signs, strict=True))):
            if stored[FIGURES.index("ceiling")].max() > ABSURD**2:
                misled[hour] = _is_misled(dict(zip(FIGURES, stored, strict=True)), sign)
                stored = np.where(misled[hour], 0, stored)
            stored, is_off = self._step(stored, sign, is_off)
            off[hour] = is_off
            by_hour.append(stored)
        self._figures[slots], self._off[slots] = stored.T, is_off
        return dict(zip(FIGURES, np.stack(by_hour, axis=1), strict=True)), off, misled

    def _step(self, stored: Array, sign: Signs, was_off: Array) -> tuple[Array, Array]:
        """The figures after one hour, and whether each collar is then off."""
        before = dict(zip(FIGURES, stored, strict=True))
        steady = STEADY if self._in_milli_g else STEADY_ON_VENDORS_SCALE
        after = _steadiness(before, sign, steady) | _spikes(before, sign, was_off)
        stillness, off = self._stillness(before, after, sign, was_off)
        after |= stillness
        figures = np.array([after[name] for name in FIGURES], np.float32)
        return np.where(sign.known, figures, stored), np.where(sign.known, off, was_off)

    def _stillness(
        self, before: Figures, after: Figures, sign: Signs, was_off: Array
    ) -> tuple[Figures, Array]:
        """The figures of movement, and whether each collar is off."""
        level, steady_h = before["level"], after["steady_h"]
        if self._in_milli_g:
            nil, only_noise = sign.peak < NOISE_MG, after["peak"] < STEADY_NOISE_MG
            limit_h: Array | int = np.where(nil, OFF_H["milli-g"], OFF_H["steady"])
            noise_h: Array | int = steady_h * (only_noise & (steady_h > 2 * sign.interval_h))
            still = nil | only_noise
        else:
            still = nil = sign.activity <= NIL_SHARE * level
            limit_h, noise_h = OFF_H["vendor"], 0
        flat_h = np.where(nil, before["flat_h"] + 1, noise_h) * ~sign.chewing
        moving_h = (before["moving_h"] + 1) * (flat_h == 0)
        off = np.minimum(flat_h, sign.in_one_place_h) >= limit_h / self._sensitivity
        off |= was_off & (moving_h < ON_AGAIN_H)
        worn = ~off & (after["spike_h"] == 0)
        level_h = np.minimum(before["level_h"] + worn, LEVEL_MEMORY_H)
        figures = {"flat_h": flat_h, "moving_h": moving_h, "level_h": level_h}
        figures["level"] = np.where(worn, level + (sign.activity - level) / np.maximum(level_h, 1), level)
        figures["steady_h"] = steady_h * ~(sign.chewing & still)  # a still cow is not stuck
        return figures, off

    def _note_falls(self, hours: Stretch, was_off: Array, off: Array) -> Array:
        """Returns where a collar came off."""
        for hour, row in np.argwhere(off != was_off).tolist():
            slot, end = hours.slots[row], hours.ends.item(hour)
            if off[hour, row]:
                self._off_from[slot], self._off_until[slot] = end, np.inf
            else:
                self._off_until[slot] = end
        return off & ~was_off

    def _follow_spikes(self, hours: Stretch, spikes: Array) -> Array:
        """Whether each collar is erratic. Between the two limits, it stays as it was."""
        many, few = spikes >= ERRATIC_FROM_SPIKES / self._sensitivity, spikes < ERRATIC_UNTIL_SPIKES
        erratic = carried(self._erratic[hours.slots], many, (many | few) & hours.present)
        self._erratic[hours.slots] = erratic[-1]
        return erratic


def _is_misled(before: Figures, sign: Signs) -> Array:
    """Her very first values have nothing to be checked against, so later ones must show them to be absurd."""
    is_new = before["level_h"] < SPIKES_FROM_H
    return is_new & (sign.peak > 0) & (before["ceiling"] > ABSURD * np.maximum(sign.peak, np.float64(ABSURD)))


def _steadiness(before: Figures, sign: Signs, steady: float) -> Figures:
    low, peak = np.fmin(before["low"], sign.low), np.fmax(before["peak"], sign.peak)
    goes_on = peak <= steady * low
    low, peak = np.where(goes_on, low, sign.low), np.where(goes_on, peak, sign.peak)
    steady_h = np.where(goes_on, before["steady_h"] + 1, peak <= steady * low)
    return {"steady_h": steady_h, "low": low, "peak": peak}


def _spikes(before: Figures, sign: Signs, was_off: Array) -> Figures:
    """Corrupt records show as lone values far above all that she does, or as any that no cow can have."""
    ceiling, is_known = before["ceiling"], before["level_h"] >= SPIKES_FROM_H
    far_above = np.where(
        is_known, sign.peak / SPIKE > ceiling, (sign.peak / ABSURD > ceiling) & (ceiling >= 1)
    )
    above = sign.absurd | (far_above & ~was_off)
    spike = sign.absurd | (above & (before["spike_h"] < MAX_SPIKE_H))
    spike_ended = ~above & (before["spike_h"] > 0)
    fading = np.where(was_off, ceiling, ceiling * FADING)
    return {
        "ceiling": np.where(spike, fading, np.fmax(fading, sign.peak)),
        "spike_h": (before["spike_h"] + 1) * spike,
        "spikes": before["spikes"] * FADING + spike_ended,
    }
