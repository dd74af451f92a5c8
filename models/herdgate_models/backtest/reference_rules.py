"""Two plain rules to measure against. Each flags days; a run of flagged days is one alert."""

from bisect import bisect_right
from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import HOUR_S
from herdgate.core.totals.gamma import GammaSums
from herdgate_bridge.readings import Array
from herdgate_models.backtest.run import Outcome
from herdgate_models.backtest.sweep import Alerts

OFF_BY = 0.3
PAST_DAYS = 10
MIN_DAYS = 5
MIN_HOURS = 12
HIGH_INDEX = 0.9
INDEX_INTERVAL_S = 2 * HOUR_S


def reference_alerts(outcome: Outcome, zone: ZoneInfo) -> dict[str, dict[str, Alerts]]:
    """By kind and rule. Each is timed at the last hour of the day or the interval that it looks at."""
    hours = outcome.hours
    day = np.array([datetime.fromtimestamp(hour, zone).toordinal() for hour in hours.tolist()])
    first = grouped.starts(day)
    days, day_ends = day[first], np.maximum.reduceat(hours, first) + HOUR_S - 1
    ratios = [_ratio_to_past(days, _means(each, first, MIN_HOURS)) for each in outcome.activity.values()]

    def by_day(test: Callable[[Array], Array]) -> Alerts:
        flagged = np.any([test(ratio) for ratio in ratios], axis=0)
        return _first_days(days, np.where(flagged, day_ends[:, None], np.nan))

    high = np.any([_high_index(hours, each) for each in outcome.activity.values()], axis=0)
    intervals = grouped.starts(hours // INDEX_INTERVAL_S)
    ends = np.maximum.reduceat(hours, intervals) + HOUR_S - 1
    interval_day = day[intervals]
    first_high = np.fmin.reduceat(np.where(high, ends[:, None], np.nan), grouped.starts(interval_day))
    over = {"30% over her 10-day mean": by_day(lambda ratio: ratio >= 1 + OFF_BY)}
    over["one 2-hour index over 0.9"] = _first_days(np.unique(interval_day), first_high)
    under = {"30% under her 10-day mean": by_day(lambda ratio: ratio <= 1 - OFF_BY)}
    return {"heat": over, "health": under, "calving": over}


def _means(activity: Array, first: Array, min_count: int) -> Array:
    count = np.add.reduceat(np.isfinite(activity), first, dtype=np.float32)
    return np.add.reduceat(np.nan_to_num(activity), first) / np.where(count >= min_count, count, np.nan)


def _ratio_to_past(days: Array, means: Array) -> Array:
    """Each day's mean over the mean of her days before it, or NaN if too few of those are known."""
    before = np.searchsorted(days, days - PAST_DAYS)
    sums, counts = (
        np.cumsum(each, axis=0, dtype=float) - each for each in (np.nan_to_num(means), np.isfinite(means))
    )
    total, count = sums - sums[before], counts - counts[before]
    return means * count / np.where((count >= MIN_DAYS) & (total > 0), total, np.nan)


def _high_index(hours: Array, activity: Array) -> Array:
    means = _means(activity, grouped.starts(hours // INDEX_INTERVAL_S), 1)
    values = np.sort(means[means >= 0])
    if (fit := GammaSums.of(values).fit()) is None:
        return np.zeros(means.shape, bool)
    # The index rises with the value, so only a few need be worked out to find the first that is high.
    first = bisect_right(range(len(values)), HIGH_INDEX, key=lambda at: fit.index(values[[at]])[0])
    return means >= values[first:].min(initial=np.inf)


def _first_days(days: Array, flagged_at: Array) -> Alerts:
    """An alert on the first day of each run of flagged days."""
    flagged = np.isfinite(flagged_at)
    flagged[1:] &= ~(flagged[:-1] & (np.diff(days) == 1)[:, None])
    day, who = np.nonzero(flagged)
    return Alerts(who, flagged_at[day, who])
