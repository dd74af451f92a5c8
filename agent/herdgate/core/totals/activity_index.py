"""The activity index as the gateway learns it: one gamma fit for each sensor and interval length."""

import numpy as np
from msgspec import Struct

from herdgate.config import ActivitySettings
from herdgate.core.totals.gamma import GammaSums, levels
from herdgate_bridge.readings import Array, Rows

MIN_VALUES = 48
MIN_COVERAGE = 0.5
FITS_VERSION = 1


class Scale(Struct):
    """One sensor at one interval length. An interval is indexed by those before it, whoever reports first."""

    sensor: str
    interval_s: float
    settled: GammaSums = GammaSums()
    learned_s: float = 0  # how much time the settled values span
    newest: GammaSums = GammaSums()
    newest_time: float = 0


class Fits(Struct):
    """The scales as they are stored, and as `herdgate standardize --save` writes them."""

    scales: list[Scale]
    format: int = FITS_VERSION


class ActivityIndex:
    def __init__(self, settings: ActivitySettings) -> None:
        self._settings = settings
        self._scales: dict[tuple[str, float], Scale] = {}

    def fits(self) -> Fits:
        return Fits(list(self._scales.values()))

    def adopt(self, fits: Fits) -> None:
        """Take each scale that has learned more than ours."""
        for scale in fits.scales:
            own = self._scales.setdefault((scale.sensor, scale.interval_s), scale)
            if scale.settled.positives > own.settled.positives:
                self._scales[scale.sensor, scale.interval_s] = scale

    def add_to(self, totals: Rows, sensor: str) -> None:
        """Learn from the totals, and give them the columns `activity_index` and `level`."""
        index = np.full(len(totals), np.nan)
        activity, interval_s = totals["activity"], totals["interval_s"]
        known = activity >= 0
        period = totals.time // interval_s * interval_s
        for time, length_s in sorted(
            set(zip(period[known].tolist(), interval_s[known].tolist(), strict=True))
        ):
            rows = np.flatnonzero(known & (period == time) & (interval_s == length_s))
            scale = self._scales.setdefault((sensor, length_s), Scale(sensor, length_s))
            learned = activity[rows][~(totals["coverage"][rows] < MIN_COVERAGE)]
            index[rows] = self._index(scale, time, activity[rows], learned)
        settings = self._settings
        index = index.round(4)  # as published, so that the level agrees with the figure beside it
        totals.columns |= {
            "activity_index": index,
            "level": levels(index, settings.idle_below, settings.active_from),
        }

    def _index(self, scale: Scale, time: float, values: Array, learned: Array) -> Array | float:
        if time > scale.newest_time or time < scale.newest_time - 86400:
            scale.learned_s += scale.interval_s * bool(scale.newest.positives + scale.newest.zeros)
            scale.settled, scale.newest, scale.newest_time = scale.settled + scale.newest, GammaSums(), time
        scale.newest += GammaSums.of(learned)
        if scale.settled.positives < MIN_VALUES or scale.learned_s < 3600 * self._settings.learn_hours:
            return np.nan
        fit = scale.settled.fit()
        return fit.index(values) if fit else np.nan
