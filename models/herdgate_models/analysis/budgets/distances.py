"""The four dissimilarities between time budgets (LIT, equations 1 to 3).

Each takes shares and their ensemble variances as (behaviors, ..., animals), and gives condensed distances
(..., pairs). Equations 2 and 3 go into Ward D2 as the paper writes them, without a root.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from herdgate_bridge.readings import Array

MIN_SHARE = 1e-5  # about a minute in two months; at zero the KL distance would be infinite


def _pairs(values: Array) -> tuple[Array, Array]:
    """The first and the second animal's values for each pair, in the order of condensed distances."""
    animals = values.shape[-1]
    firsts = np.repeat(values, np.arange(animals)[::-1], axis=-1)
    return firsts, np.concatenate([values[..., start:] for start in range(1, animals)], axis=-1)


def _differences(values: Array) -> Array:
    return np.subtract(*_pairs(values))


def euclidean(shares: Array, variance: Array) -> Array:
    return np.sqrt((_differences(shares) ** 2).sum(axis=0))


def symmetric_kl(shares: Array, variance: Array) -> Array:
    shares = shares.clip(min=MIN_SHARE)
    return (_differences(shares) * _differences(np.log(shares))).sum(axis=0)


def ensemble_weighted(shares: Array, variance: Array) -> Array:
    terms = _differences(shares)
    terms *= terms
    terms /= np.add(*_pairs(variance))
    return terms.sum(axis=0)


class Distance(NamedTuple):
    """One dissimilarity between time budgets: its title, its function and the variances it weighs by."""

    title: str
    between: Callable[[Array, Array], Array]
    ensemble: str = "noise"  # whose variances it is given


DISTANCES = {
    "euclidean": Distance("Euclidean", euclidean),
    "kl": Distance("Symmetric KL", symmetric_kl),
    "noise": Distance("Noise-penalized", ensemble_weighted, "noise"),
    "plasticity": Distance("Plasticity-penalized", ensemble_weighted, "plasticity"),
}
