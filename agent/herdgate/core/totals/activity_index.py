"""The activity index as the gateway learns it: one gamma fit for each sensor and interval length.

A gamma fit needs only the count, the sum and the sum of logarithms of its values. Those are kept apart for
each octave of activity, so that the fit can leave out values that are absurdly far from the rest, whenever
they came. They all fade, so that the fit follows the seasons.

An interval is indexed by the fit of those before it, so it does not matter who reports first.
"""

import math

import msgspec
import numpy as np
from msgspec import Struct

from herdgate.config import ActivitySettings
from herdgate.core import grouped
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.state import HerdState
from herdgate.core.totals.absurd import is_absurd_activity
from herdgate.core.totals.gamma import GammaFit, GammaSums, levels
from herdgate_bridge.readings import Array, Rows

MIN_VALUES = 48
MIN_COVERAGE = 0.5
MEMORY_S = 30 * DAY_S  # a value's weight falls to 1/e in this time
GIVEN_FOR_S = 14 * DAY_S  # a saved fit helps until the gateway has learned for this long
MAX_EXTRA_SKEW = 0.15  # outliers that raise its mean by a sixth end its help after a day
OCTAVES_ABOVE, OCTAVES_BELOW = 4, 10  # values further than this beyond the quartiles are left out
MAX_SCALES = 256
FITS_VERSION = 1


class Scale(Struct):
    """A saved fit, of one sensor at one interval length."""

    sensor: str
    interval_s: float
    settled: GammaSums = GammaSums()
    learned_s: float = 0  # how much time its values span


class Fits(Struct):
    """The file that `herdgate standardize --save` writes."""

    scales: list[Scale]
    format: int = FITS_VERSION


class Octaves(Struct):
    """Sums of values by octave. Octave n has those from 2ⁿ⁻¹ up to 2ⁿ."""

    zeros: float = 0
    sums: dict[int, list[float]] = {}  # the count, the sum and the sum of logarithms

    def add(self, values: Array) -> None:
        positive = values[(values > 0) & (values < np.inf)].astype(np.float64)
        self.zeros += int((values == 0).sum())
        if len(positive):
            octave = np.frexp(positive)[1]
            lowest = int(octave.min())
            sums = [
                np.bincount(octave - lowest, each).tolist() for each in (None, positive, np.log(positive))
            ]
            self.merge(Octaves(0, dict(enumerate(map(list, zip(*sums, strict=True)), start=lowest))))

    def merge(self, other: "Octaves") -> None:
        self.zeros += other.zeros
        for octave, (count, total, log_total) in other.sums.items():
            if count:
                own = self.sums.get(octave, [0, 0, 0])
                self.sums[octave] = [own[0] + count, own[1] + total, own[2] + log_total]

    def fade(self, factor: float) -> None:
        self.zeros *= factor
        for octave, (count, total, log_total) in self.sums.items():
            self.sums[octave] = [count * factor, total * factor, log_total * factor]

    def without_outliers(self) -> GammaSums:
        octaves, count = sorted(self.sums), sum(each[0] for each in self.sums.values())
        below, lowest, highest = 0.0, -math.inf, math.inf
        for octave in octaves:
            if below <= count / 4:
                lowest = octave - OCTAVES_BELOW
            if below < 3 * count / 4:
                highest = octave + OCTAVES_ABOVE
            below += self.sums[octave][0]
        kept = [self.sums[octave] for octave in octaves if lowest <= octave <= highest]
        return GammaSums(self.zeros, *map(sum, zip(*kept, strict=True)))


class LearnedScale(Struct):
    """What the gateway knows of one sensor at one interval length."""

    sensor: str
    interval_s: float
    settled: Octaves = msgspec.field(default_factory=Octaves)
    newest: Octaves = msgspec.field(default_factory=Octaves)  # of the interval that is still coming in
    newest_time: float = 0
    learned_s: float = 0  # how much time the settled values span
    given: Scale | None = None


class LearnedScales(Struct):
    """All of them, as they are saved."""

    scales: list[LearnedScale] = []


class ActivityIndex:
    """The stage that learns the fits, and puts the index on totals."""

    def __init__(self, herd: HerdState, settings: ActivitySettings) -> None:
        self._settings = settings
        self._saved = herd.record("activity_index", LearnedScales)
        self._scales = {(each.sensor, each.interval_s): each for each in self._saved.scales}
        self._fits: dict[tuple[str, float], GammaFit | None] = {}

    def adopt(self, fits: Fits) -> None:
        """Start from each saved fit that rests on more values than ours."""
        for given in fits.scales:
            scale = self._scale(given.sensor, given.interval_s)
            if scale and given.settled.positives > _sums(scale).positives:
                scale.given = given
        self._fits.clear()

    def forget(self) -> None:
        """Drop what the gateway has learned itself."""
        for scale in self._scales.values():
            scale.settled, scale.newest, scale.newest_time, scale.learned_s = Octaves(), Octaves(), 0, 0
        self._fits.clear()

    def add_to(self, totals: Rows, sensor: str, teaches: Array) -> None:
        """Give the totals the columns `activity_index` and `level`, and learn from the marked ones."""
        index = np.full(len(totals), np.nan)
        activity, interval_s = totals["activity"], totals["interval_s"]
        teaches = teaches & ~(totals["coverage"] < MIN_COVERAGE) & ~is_absurd_activity(activity, sensor)
        period = np.floor(totals.time / interval_s) * interval_s
        known = np.flatnonzero(activity >= 0)
        known = known[np.lexsort((interval_s[known], period[known]))]
        for rows in np.split(known, grouped.starts(period[known], interval_s[known]))[1:]:
            length_s, learned = float(interval_s[rows[0]]), rows[teaches[rows]]
            if len(learned) and (scale := self._scale(sensor, length_s)):
                self._move_on(scale, float(period[rows[0]]))
                scale.newest.add(activity[learned])
            if fit := self._fit(sensor, length_s):
                index[rows] = fit.index(activity[rows])
        index = index.round(4)  # as published, so that the level agrees with the figure beside it
        totals.columns["activity_index"] = index
        totals.columns["level"] = levels(index, self._settings.idle_below, self._settings.active_from)

    def _scale(self, sensor: str, interval_s: float) -> LearnedScale | None:
        if (sensor, interval_s) not in self._scales and len(self._scales) < MAX_SCALES:
            self._scales[sensor, interval_s] = LearnedScale(sensor, interval_s)
            self._saved.scales = list(self._scales.values())
        return self._scales.get((sensor, interval_s))

    def _move_on(self, scale: LearnedScale, time: float) -> None:
        """Settle the newest interval when a later one begins, or when the clock has been set far back."""
        passed_s = time - scale.newest_time
        if -DAY_S <= passed_s <= 0:
            return
        # Only the time that was observed counts, so neither a gap nor a wrong stamp wipes the fit.
        if scale.newest.sums or scale.newest.zeros:
            scale.learned_s += scale.interval_s
            scale.settled.fade(math.exp(-scale.interval_s / MEMORY_S))
            scale.settled.merge(scale.newest)
        scale.newest, scale.newest_time = Octaves(), time
        self._fits.pop((scale.sensor, scale.interval_s), None)

    def _fit(self, sensor: str, interval_s: float) -> GammaFit | None:
        key = sensor, interval_s
        if key in self._scales and key not in self._fits:
            scale = self._scales[key]
            sums, learned_s = _sums(scale), scale.learned_s + (scale.given.learned_s if scale.given else 0)
            # Fading takes a little off the count at once.
            enough = round(sums.positives) >= MIN_VALUES and learned_s >= HOUR_S * self._settings.learn_hours
            self._fits[key] = sums.fit() if enough else None
        return self._fits.get(key)


def _sums(scale: LearnedScale) -> GammaSums:
    sums = scale.settled.without_outliers()
    return (
        sums + scale.given.settled
        if scale.given and _helps(scale.given.settled, sums, scale.learned_s)
        else sums
    )


def _helps(given: GammaSums, own: GammaSums, learned_s: float) -> bool:
    """A saved fit has no octaves, so an absurd value in it shows only as more skew than a whole day has."""
    if own.positives < MIN_VALUES or learned_s < DAY_S:
        return True
    return learned_s < GIVEN_FOR_S and given.positives > 0 and given.skew < own.skew + MAX_EXTRA_SKEW
