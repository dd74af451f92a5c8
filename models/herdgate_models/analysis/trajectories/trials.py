"""Trials on a plane, and the paper's 11 features of each (its Table 1)."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from herdgate_bridge.readings import Array

# Each feature's name in tables, its name in sentences, and its unit, where {} is that of length.
FEATURES = {
    "time_until_approach": ("time until approach", "s"),
    "approach_duration": ("duration of approach", "s"),
    "approach_speed": ("speed of first approach", "{}/s"),
    "length": ("trajectory length", "{}"),
    "length_until_approach": ("length until first approach", "{}"),
    "area": ("area", "{}²"),
    "intensity_of_use": ("intensity of use", ""),
    "total_contact": ("total contact", "s"),
    "straightness": ("straightness", ""),
    "straightness_until_approach": ("straightness until first approach", ""),
    "contact_ratio": ("contact ratio", ""),
}
MAX_STEP = 3  # of a gap between fixes, at most this many usual steps count as contact
SLACK = 0.25  # of the radius: how far she may fall back within one approach, and jitter before it


@dataclass(frozen=True)
class Trial:
    """One animal's track through one test or one day."""

    animal: str
    name: str  # the trial's own, a date, or ""
    time: Array  # seconds, rising
    points: Array  # (fixes, 2)


@dataclass(frozen=True)
class Arena:
    """The trials to compare, and the place of interest that they move about."""

    trials: list[Trial]
    target: Any  # a shapely geometry
    radius: float  # how near to the target counts as contact
    unit: str = "units"
    notes: list[str] = field(default_factory=list)


def trial_features(trial: Trial, target: Any, radius: float) -> dict[str, float]:
    """A ratio that has no value, such as the straightness of standing still, is NaN."""
    time, points = trial.time - trial.time[0], trial.points
    walked = np.concatenate([[0], np.hypot(*np.diff(points, axis=0).T).cumsum()])
    away = _distances(points, target)
    near = away <= radius
    # If she never arrives, the whole trial is spent before an approach of no duration and no speed.
    arrival = int(near.argmax()) if near.any() else len(time) - 1
    setting_out = (
        _setting_out(away[: arrival + 1], SLACK * (radius or away.max() / 10)) if near.any() else arrival
    )
    duration_s = time[arrival] - time[setting_out]
    steps_s = np.diff(time)
    area = shapely.linestrings(points).convex_hull.area

    def straightness(until: int) -> float:
        return math.dist(points[0], points[until]) / walked[until] if walked[until] else math.nan

    return {
        "time_until_approach": time[setting_out],
        "approach_duration": duration_s,
        "approach_speed": (walked[arrival] - walked[setting_out]) / duration_s if duration_s else 0.0,
        "length": walked[-1],
        "length_until_approach": walked[arrival],
        "area": area,
        "intensity_of_use": walked[-1] / math.sqrt(area) if area > 1e-12 * walked[-1] ** 2 else math.nan,
        "total_contact": steps_s.clip(max=MAX_STEP * np.median(steps_s)) @ near[:-1],
        "straightness": straightness(-1),
        "straightness_until_approach": straightness(arrival) if arrival else 1.0,
        "contact_ratio": near.mean(),
    }


def _distances(points: Array, target: Any) -> Array:
    if isinstance(target, shapely.Point):  # without making an object of each fix
        return np.hypot(*(points - target.coords[0]).T)
    return shapely.distance(shapely.points(points), target)


def _setting_out(away: Array, slack: float) -> int:
    """The fix from which she came steadily closer, given her distances up to her arrival."""
    backward = away[::-1]
    was_nearer = backward < np.maximum.accumulate(backward) - slack
    approach = backward[: was_nearer.argmax()] if was_nearer.any() else backward
    at_farthest = approach >= approach.max() - slack
    return len(away) - 1 - max(int(at_farthest.argmax()), min(len(away) - 1, 1))
