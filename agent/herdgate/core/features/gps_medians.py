"""Movement metrics that see through a receiver's error: medians, and time spent nearby, over long spans.

A grazing cow moves less in a minute than a fix errs. Only over tens of minutes does she drift away from
where a resting cow would stay.
"""

import numpy as np

from herdgate.core.features.paths import Paths
from herdgate.core.features.windows import Features
from herdgate.core.geo import east_north
from herdgate.core.medians import known_median
from herdgate_bridge.readings import Array

SPANS_S = (120, 240, 480, 900, 1800, 3600)
NEARBY_M = (10, 30)
FLOOR_M = 2  # distances are logarithms, which would magnify a receiver's error below this
MAX_STEPS_PER_FIX = 2.5  # with fixes further apart, a single leg shows only the interpolation
MIN_KNOWN = 0.4  # the share of a span that one side or the other must have positions for


def median_metrics(paths: Paths) -> Features:
    """For each span: how far from here she was before and is after, and how she moved in between.

    Near a gap or a track's end, the side that is known stands in for the other; with neither, the span's
    metrics are NaN. Those of single legs are NaN too if her receiver fixes too seldom to show them.
    """
    now = paths.now
    path = np.stack(east_north(paths.points, paths.points[:, now, None]), dtype=np.float32)
    gap_s = np.where(np.isnan(path[0]), np.nan, paths.gap_s)
    shows_legs = known_median(gap_s) <= MAX_STEPS_PER_FIX * paths.step_s
    path -= known_median(path[..., max(now - 2, 0) : now + 3])[..., None]
    # Both sides run outward from now, and the later one ends with the look-ahead.
    sides = np.full((2, 2, path.shape[1], now + 1), np.nan, np.float32)
    sides[0], sides[1, ..., : path.shape[2] - now] = path[..., now::-1], path[..., now:]
    lengths = now, path.shape[2] - now - 1
    metrics: Features = {}
    for span_s in SPANS_S:
        span = min(max(round(span_s / paths.step_s), 1), now)
        own = sides[..., : span + 1]
        known = np.isfinite(own[:, 0, :, 1:]).sum(axis=2) >= MIN_KNOWN * np.minimum(span, lengths)[:, None]
        own = np.where(known[:, None, :, None], own, np.nan)
        # An unknown side takes the mirror image of the other, as steady motion would have given.
        own = np.where(known[:, None, :, None], own, -own[::-1])
        metrics |= {f"{name}_{span_s}s": each for name, each in _over_span(own, shows_legs).items()}
    return metrics


def _over_span(sides: Array, shows_legs: Array) -> Features:
    """`sides` is (before and after, east and north, steps, positions)."""
    places, legs = sides[..., 1:], np.diff(sides)
    distance_m, leg_m, center = _length(places), _length(legs), known_median(places)
    heading = _mean(legs / (leg_m[:, None] + FLOOR_M))
    by_side = {"distance": _log(known_median(distance_m)), "away": _log(_length(center))}
    by_side |= {f"within_{near}m": _mean(1 / (1 + (distance_m / near) ** 2)) for near in NEARBY_M}
    metrics: Features = {}
    for name, (before, after) in by_side.items():
        metrics |= {f"{name}_before": before, f"{name}_after": after}
        metrics[f"{name}_least"] = np.minimum(before, after)
    all_legs_m = np.concatenate(leg_m, axis=1)
    return metrics | {
        "shift": _log(np.hypot(*(center[1] - center[0]))),
        "straightness": np.hypot(*(heading[1] - heading[0])) / 2,
        "median_leg": np.where(shows_legs, _log(known_median(all_legs_m)), np.nan),
        "mean_leg": np.where(shows_legs, _mean(_log(all_legs_m)), np.nan),
    }


def _length(vectors: Array) -> Array:
    return np.sqrt(vectors[:, 0] ** 2 + vectors[:, 1] ** 2)


def _log(meters: Array) -> Array:
    return np.log(meters + FLOOR_M)


def _mean(values: Array) -> Array:
    known = np.isfinite(values)
    if known.all():
        return values.sum(axis=-1) / np.int64(values.shape[-1])
    count = known.sum(axis=-1)
    return np.where(known, values, 0).sum(axis=-1) / np.where(count, count, np.nan)
