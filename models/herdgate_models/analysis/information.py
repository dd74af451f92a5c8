"""Mutual information between encodings, in bits, for many tables at once (LIT, section 2.4)."""

from collections.abc import Callable

import numpy as np

from herdgate_bridge.readings import Array

CELLS = (-2, -1)
TIE_BITS = 1e-9  # equal tables may differ by rounding, since their cells are summed in another order


def contingency(first: Array, second: Array) -> Array:
    """Counts (..., rows, columns) of one encoding (animals,) against many (..., animals), coded from 0."""
    rows, columns = int(first.max()) + 1, int(second.max()) + 1
    cells = (first * columns + second).reshape(-1, len(first))
    cells = cells + rows * columns * np.arange(len(cells))[:, None]
    counts = np.bincount(cells.ravel(), minlength=len(cells) * rows * columns)
    return counts.reshape(*second.shape[:-1], rows, columns)


def maximum_likelihood(counts: Array) -> Array:
    return counts / counts.sum(CELLS, keepdims=True)


def james_stein(counts: Array) -> Array:
    """Hausser and Strimmer's estimate: the joint table is shrunk once toward uniform, and margins follow."""
    observed, uniform = maximum_likelihood(counts), 1 / (counts.shape[-2] * counts.shape[-1])
    variance = (observed * (1 - observed)).sum(CELLS, keepdims=True) / (counts.sum(CELLS, keepdims=True) - 1)
    misfit = ((observed - uniform) ** 2).sum(CELLS, keepdims=True)
    intensity = np.divide(variance, misfit, out=np.ones_like(misfit), where=misfit > variance)
    return intensity * uniform + (1 - intensity) * observed


ESTIMATORS: dict[str, Callable[[Array], Array]] = {"ml": maximum_likelihood, "shrink": james_stein}


def independent(joint: Array) -> Array:
    """The joint probabilities that the same margins would have if they were unrelated."""
    return joint.sum(-1, keepdims=True) * joint.sum(-2, keepdims=True)


def pointwise_information(joint: Array) -> Array:
    """−inf for an empty cell, and NaN in an empty row or column."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log2(joint / independent(joint))


def mutual_information(joint: Array) -> Array:
    return (joint * np.where(joint > 0, pointwise_information(joint), 0)).sum(CELLS)
