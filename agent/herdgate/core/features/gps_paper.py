"""The movement metrics of Homburger et al. 2014: 87 distances and 15 angles at 20 s, 27 and 5 at 60 s."""

import numpy as np

from herdgate.core.features.paths import Paths
from herdgate.core.features.windows import Features
from herdgate_bridge.readings import Array

SPAN_S = 300


def paper_metrics(paths: Paths) -> Features:
    """Distances (m) and mean turning angles (radians) up to five minutes around each step.

    Over one step the linear distance is the cumulative one, so it is given once.
    """
    lags = max(min(SPAN_S // paths.step_s, paths.points.shape[1] - paths.now - 1), 1)
    path = paths.points[:, paths.now - lags : paths.now + lags + 1]
    legs = np.diff(path, axis=1)
    along, direct = np.linalg.norm(legs, axis=2), np.linalg.norm(path - path[:, lags, None], axis=2)
    kinds = {
        "cumulative": (along[:, lags - 1 :: -1].cumsum(axis=1), along[:, lags:].cumsum(axis=1)),
        "linear": (direct[:, lags - 1 :: -1], direct[:, lags + 1 :]),
    }
    metrics: Features = {}
    for kind, (backward, forward) in kinds.items():
        for way, distances in (
            ("backward", backward),
            ("forward", forward),
            ("mean", (backward + forward) / 2),
        ):
            lag_range = range(1 if kind == "linear" else 0, lags)
            metrics |= {f"{kind}_{way}_{(lag + 1) * paths.step_s}s": distances[:, lag] for lag in lag_range}
    angles = turning_angles(legs)
    for lag in range(lags):
        metrics[f"angle_{(lag + 1) * paths.step_s}s"] = angles[:, lags - 1 - lag : lags + lag].mean(axis=1)
    return metrics


def turning_angles(legs: Array) -> Array:
    """From 0 (straight on, or not moving) to π (turning back), between each leg and the next."""
    into, out = legs[:, :-1], legs[:, 1:]
    # Adding zero turns a product of -0.0 into 0.0. Otherwise standing still would count as turning back.
    dot = (into * out).sum(axis=2) + 0.0
    return np.arctan2(np.linalg.norm(np.cross(into, out), axis=2), dot)
