"""Weights under which a head's minutes add up to what was observed.

The best answer for one step is not the best for a day. A head that is made to find a rare class names it too
often, and one that is made to be right most often hardly ever names it. So totals take their own answer: the
likeliest class after each chance is multiplied by that class's weight. The weights are those at which, on
animals left out, each class is counted as often as it was seen.
"""

import numpy as np

from herdgate_bridge.readings import Array
from herdgate_models.training.examples import Examples
from herdgate_models.training.fitting import deal_folds, fit
from herdgate_models.training.plan import Model

FOLDS = 5
ROUNDS = 200
MAX_WEIGHT = 1000


def learn_count_weights(examples: Examples, model: Model, seed: int) -> list[float] | None:
    """A weight for each class, or None if too few animals have labels to leave any out."""
    scored = np.unique(examples.group[examples.truth >= 0])
    if len(scored) < 2:
        return None
    fold = deal_folds(examples.group, scored, FOLDS)
    # The augmented copies count too: they are the receivers that the head is meant for.
    copies = [examples.x, *(examples.copies[change, nth] for nth, change in enumerate(model.augment))]
    chances, truth = [], []
    for number in range(fold.max() + 1):
        fitted, _ = fit(examples, model, fold != number, seed)
        wanted = (fold == number) & ((examples.truth >= 0) | (fitted.transitions is not None))
        for x in copies:
            rows = np.flatnonzero(wanted)
            rows = rows[np.isfinite(x[rows][:, fitted.columns]).all(axis=1)]
            seen = examples.truth[rows] >= 0
            chances.append(fitted.smoothed(fitted.probabilities(x[rows]), examples, rows)[seen])
            truth.append(examples.truth[rows][seen])
    return matching_weights(np.concatenate(chances), np.concatenate(truth)).round(4).tolist()


def matching_weights(chances: Array, truth: Array) -> Array:
    """Each weight is moved, in ever smaller steps, against the excess of its class's count."""
    classes = chances.shape[1]
    observed, weights = np.bincount(truth, minlength=classes), np.ones(classes)
    for step in np.geomspace(1, 0.1, ROUNDS):
        counted = np.bincount((chances * weights).argmax(axis=1), minlength=classes)
        shortfall = np.clip((observed + 1) / (counted + 1), 1 / 2, 2)
        weights = np.clip(weights * shortfall**step, 1 / MAX_WEIGHT, MAX_WEIGHT)
    return weights
