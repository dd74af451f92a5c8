"""The permutation test of mutual information on a grid of cluster counts, and its pointwise parts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from herdgate.core.herd.names import natural_order
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_models.analysis.associate.groupings import Grouping
from herdgate_models.analysis.information import (
    ESTIMATORS,
    TIE_BITS,
    contingency,
    independent,
    maximum_likelihood,
    mutual_information,
    pointwise_information,
)
from herdgate_models.parallel import Workers

MIN_ANIMALS = 4
PERMUTATIONS_AT_ONCE = 250


@dataclass(frozen=True)
class Association:
    """The result of testing two groupings against each other, on a grid of cluster counts."""

    first: Grouping  # both among the animals that they share
    second: Grouping
    estimator: str
    permutations: int
    cluster_counts: tuple[list[int], list[int]]  # the grid's rows and columns
    bits: Array  # on the grid
    z: Array
    cell_p: Array
    p: float  # of the best cell, allowing for its having been picked
    best: tuple[int, int]
    clusters: tuple[Array, Array]  # both encodings at the best cell
    counts: Array  # their contingency table
    pointwise_bits: Array
    pointwise_p: Array


def associate(
    first: Grouping,
    second: Grouping,
    *,
    most_clusters: int = 10,
    estimator: str = "ml",
    permutations: int = 2000,
    seed: int = 0,
    workers: Workers | None = None,
) -> Association:
    shared = sorted(set(first.animals) & set(second.animals), key=natural_order)
    if len(shared) < MIN_ANIMALS:
        raise InputError(
            f"{first.name} and {second.name} share {len(shared)} animals, and a test needs {MIN_ANIMALS}; "
            f"use the same names in both (they begin {', '.join(first.animals[:1] + second.animals[:1])})"
        )
    first, second = first.among(shared), second.among(shared)
    rows, columns = first.encodings(most_clusters), second.encodings(most_clusters)
    if not rows or not columns:
        raise InputError(
            f"{(second if rows else first).name} is the same for every shared animal; choose another"
        )

    sizes = np.diff([*range(0, permutations, PERMUTATIONS_AT_ONCE), permutations])
    shuffled = partial(_shuffled_bits, rows, columns, estimator)
    null = (workers or Workers()).seeded_map(shuffled, sizes, "Permuting", seed)
    # The observed order is scaled and ranked as one of the permutations, which makes the test exact.
    bits = np.concatenate([_bits(rows, columns, estimator, np.arange(len(shared))[None]), *null])
    spread = bits.std(axis=0)
    z = (bits - bits.mean(axis=0)) / np.where(spread > TIE_BITS, spread, np.inf)
    row, column = (int(index) for index in np.unravel_index(z[0].argmax(), z[0].shape))
    counts = contingency(rows[row], columns[column])
    pointwise_bits, pointwise_p = pointwise_test(counts, permutations, np.random.default_rng([seed, 1]))
    return Association(
        first,
        second,
        estimator,
        permutations,
        cluster_counts=([int(each.max()) + 1 for each in rows], [int(each.max()) + 1 for each in columns]),
        bits=bits[0],
        z=z[0],
        cell_p=(bits >= bits[0] - TIE_BITS).mean(axis=0),
        p=float((z.max(axis=(1, 2)) >= z[0].max() - TIE_BITS).mean()),
        best=(row, column),
        clusters=(rows[row], columns[column]),
        counts=counts,
        pointwise_bits=pointwise_bits,
        pointwise_p=pointwise_p,
    )


def pointwise_test(counts: Array, simulations: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Each cell's pointwise information, and its two-sided p among tables drawn from the margins' product."""
    joint = maximum_likelihood(counts)
    observed = pointwise_information(joint)
    drawn = random.multinomial(counts.sum(), independent(joint).ravel(), simulations)
    null = pointwise_information(maximum_likelihood(drawn.reshape(-1, *counts.shape)))
    tail = np.minimum((null >= observed - TIE_BITS).sum(axis=0), (null <= observed + TIE_BITS).sum(axis=0))
    return observed, np.minimum(2 * (tail + 1) / ((~np.isnan(null)).sum(axis=0) + 1), 1)


def _shuffled_bits(
    rows: list[Array], columns: list[Array], estimator: str, size: int, random: np.random.Generator
) -> Array:
    orders = random.permuted(np.tile(np.arange(len(rows[0])), (size, 1)), axis=1)
    return _bits(rows, columns, estimator, orders)


def _bits(rows: list[Array], columns: list[Array], estimator: str, orders: Array) -> Array:
    """(orders, rows, columns) of mutual information, with the second grouping's animals in each order."""
    estimate = ESTIMATORS[estimator]
    return np.array([
        [mutual_information(estimate(contingency(row, column[orders]))) for row in rows] for column in columns
    ]).T  # fmt: skip
