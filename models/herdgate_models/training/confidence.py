"""Learning what a head finds familiar, and how far its probabilities can be trusted.

core/behavior/familiarity.py uses these numbers, and says what they mean.
"""

import numpy as np

from herdgate.core.behavior.familiarity import Familiarity, calibrated, log_odds
from herdgate.core.behavior.manifest import Calibration, Familiar
from herdgate_bridge.readings import Array

KEPT_SHARE = 0.99  # of the rows of animals left out, at least, are within the limit
MIN_LIMIT = 3  # however alike the animals are
MIN_SPREAD = 0.1  # a class's spread is at least this share of that of all classes together
UNTAUGHT_SHARE = 0.05  # of a day is taken to go to drinking, grooming and whatever else has no class
MAX_UNTAUGHT_ODDS = 0.25  # or a very rare class could never be believed
DECIMALS = 6


def learn_limit(x: Array, y: Array, fold: Array, classes: int, animals: int) -> float:
    """A distance within which nearly all rows lie of the classes as the other folds have them."""
    nearest = [np.zeros(1)]
    for number in np.unique(fold[fold >= 0]):
        training = fold != number
        left_out = ~training & np.isin(y, y[training])  # a class that only this fold has is rightly far
        if left_out.any():
            familiarity = Familiarity(describe_classes(x[training], y[training], classes, np.inf))
            nearest.append(familiarity.distances(x[left_out]).min(axis=1))
    # A few animals understate how much the next may differ, as a small sample does in a prediction interval.
    allowance = (animals + 1) / (animals - 1) if animals > 1 else 3
    limit = max(allowance * float(np.quantile(np.concatenate(nearest), KEPT_SHARE)), MIN_LIMIT)
    return round(limit, 2)


def describe_classes(x: Array, y: Array, classes: int, limit: float, least_odds: float = 0) -> Familiar:
    """Each class's center and spread, and the odds that a row which is taken for it is of no class."""
    counts = np.bincount(y, minlength=classes)
    # A class without rows is never predicted. It takes another's place, so that it makes nothing familiar.
    members = [x[y == (number if counts[number] else y[0])] for number in range(classes)]
    overall = x.std(axis=0)
    floor = np.where(overall > 1e-4, MIN_SPREAD * overall, 1)  # a feature that never varied has no scale
    odds = UNTAUGHT_SHARE / classes / (counts.clip(1) / len(y))
    return Familiar(
        centers=np.round([rows.mean(axis=0) for rows in members], DECIMALS).tolist(),
        spreads=np.maximum([rows.std(axis=0) for rows in members], floor).round(DECIMALS).tolist(),
        limit=limit,
        untaught_odds=odds.clip(least_odds, MAX_UNTAUGHT_ODDS).round(DECIMALS).tolist(),
    )


def learn_calibration(chance: Array, right: Array) -> Calibration:
    """Platt's scaling of the winning class's chance, from rows that the model was not fitted to."""
    from scipy import optimize, special

    x = np.column_stack([log_odds(chance), np.ones(len(chance))])
    unchanged = np.array([1.0, 0.0])

    def loss(parameters: Array) -> tuple[float, Array]:
        # The pull toward no change settles it where the rows are few, all right or all equally sure.
        scores, change = x @ parameters, parameters - unchanged
        value = (np.logaddexp(0, scores) - right * scores).sum() + change @ change / 2
        return float(value), (special.expit(scores) - right) @ x + change

    slope, bias = optimize.minimize(loss, unchanged, jac=True, bounds=[(0, 10), (-20, 20)]).x
    return Calibration(round(float(slope), 4), round(float(bias), 4))


def cross_calibrated(chance: Array, right: Array, fold: Array) -> Array:
    """The chances, with those of each half of the folds calibrated on the other half."""
    result, even = np.empty(len(chance)), fold % 2 == 0
    for half in (even, ~even):
        result[half] = calibrated(chance[half], learn_calibration(chance[~half], right[~half]))
    return result
