"""Logistic regression that gives a rare class a fairer chance, without learning from it any differently."""

from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from herdgate_bridge.readings import Array


class PriorAdjustedLogistic(LogisticRegression):  # type: ignore[misc]
    """Logistic regression whose intercepts are moved, after the fit, in favor of the rare classes.

    Each class's odds are divided by its share of the rows to the power `evenness`. 0 is the best rule for
    accuracy, and 1 for balanced accuracy. Weights aim at the same thing, but let the few rows of a rare class
    pull the coefficients about.
    """

    def __init__(self, evenness: float = 0.5, C: float = 1, max_iter: int = 500) -> None:
        super().__init__(C=C, max_iter=max_iter)
        self.evenness = evenness

    def fit(self, x: Array, y: Array, sample_weight: Array | None = None) -> Self:
        super().fit(x, y, sample_weight)
        shift = -self.evenness * np.log(np.bincount(np.searchsorted(self.classes_, y), sample_weight))
        self.intercept_ += np.diff(shift) if len(shift) == 2 else shift - shift.mean()
        return self
