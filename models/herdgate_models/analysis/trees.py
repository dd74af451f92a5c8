"""Ward D2 trees: one to keep and draw, or a whole ensemble's worth cut into a few clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import linkage

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array

MIN_ANIMALS = 2
MAX_ANIMALS = 3000  # a tree takes time and memory by the square of this
MAX_ANIMALS_AT_ONCE = 40  # up to this many animals, growing all trees at once beats a SciPy call for each


def check_herd_size(animals: int, where: object) -> None:
    if not MIN_ANIMALS <= animals <= MAX_ANIMALS:
        cure = "give the whole herd's files" if animals < MIN_ANIMALS else "take one group at a time"
        raise InputError(
            f"{where}: a tree takes {MIN_ANIMALS} to {MAX_ANIMALS} animals, not {animals}; {cure}"
        )


@dataclass(frozen=True)
class Tree:
    """A dendrogram as its leaves from left to right, and the height at which each joins the next.

    Every branch is a slice of the leaves, and it forks at its highest join.
    """

    leaves: Array  # (animals,) row numbers
    joins: Array  # (animals - 1,)

    @classmethod
    def ward(cls, distances: Array) -> Self:
        """From condensed distances, as R's `hclust(method = "ward.D2")` grows it."""
        merges = linkage(distances, "ward")
        count = len(merges) + 1
        leaves, joins = [[leaf] for leaf in range(count)], np.zeros(count)
        for left, right, height, _ in merges:
            joins[leaves[int(left)][-1]] = height
            leaves.append(leaves[int(left)] + leaves[int(right)])
        return cls(np.array(leaves[-1]), joins[leaves[-1][:-1]])

    def fork(self, start: int, stop: int) -> int:
        """Where the second part of a branch starts."""
        return start + 1 + int(self.joins[start : stop - 1].argmax())

    def branch(self, start: int, stop: int) -> Self:
        return type(self)(np.arange(stop - start), self.joins[start : stop - 1])

    def among(self, rows: Array) -> Self:
        """The tree of only these rows, which are numbered anew in the order given."""
        places = np.argsort(self.leaves)[rows]
        kept = np.sort(places)
        return type(self)(np.argsort(places), np.maximum.reduceat(self.joins[: kept[-1]], kept[:-1]))

    def max_clusters(self) -> int:
        """How many clusters the tree can be cut into. Animals that are exactly alike are never parted."""
        return 1 + int((self.joins > 0).sum())

    def cut(self, clusters: int) -> Array:
        """Each row's cluster, numbered from 0 along the leaves."""
        highest = np.argsort(-self.joins, kind="stable")[: min(clusters, self.max_clusters()) - 1]
        return self.parted_at(highest + 1)

    def parted_at(self, forks: Sequence[int] | Array) -> Array:
        return np.searchsorted(np.sort(forks), np.argsort(self.leaves), side="right")


def ward_cuts(distances: Array, animals: int, cluster_counts: Sequence[int]) -> Array:
    """(cluster counts, trees, animals): the clusters of one tree for each row of condensed distances."""
    grow = _all_at_once if animals <= MAX_ANIMALS_AT_ONCE else _one_by_one
    kept, absorbed = grow(distances, animals)
    # Undo the merges from the root down. Each makes the absorbed part a cluster, until there are enough.
    trees = np.arange(len(distances))
    clusters = np.zeros((animals, len(distances), len(cluster_counts)), np.intp)
    for made, merge in enumerate(reversed(range(animals - 1)), 1):
        inherited = clusters[kept[merge], trees]
        clusters[absorbed[merge], trees] = np.where(np.greater(cluster_counts, made), made, inherited)
    return clusters.T


def _one_by_one(distances: Array, animals: int) -> tuple[Array, Array]:
    """Each merge (merges, trees) as an animal of the part that is kept, and one of the part it absorbs."""
    merges = np.stack([linkage(row, "ward")[:, :2] for row in distances], axis=-1).astype(np.intp)
    trees = np.arange(len(distances))
    member = np.repeat(np.arange(2 * animals - 1)[:, None], len(trees), axis=1)
    for merge in range(animals - 1):
        member[animals + merge] = member[merges[merge, 0], trees]
    return member[merges[:, 0], trees], member[merges[:, 1], trees]


def _all_at_once(distances: Array, animals: int) -> tuple[Array, Array]:
    """The same merges for all trees together, by Lance and Williams's update of the squared distances.

    SciPy grows one tree a call, and has no form for many. An ensemble cut grows a thousand small trees for
    each branch, so its time would go to those calls: a herd of 28 would take nine times as long.
    """
    trees = np.arange(len(distances))
    rows, columns = np.triu_indices(animals, 1)
    pair = np.full((animals, animals), len(rows))  # an animal and herself share a spare last column
    pair[rows, columns] = pair[columns, rows] = np.arange(len(rows))
    squares = np.column_stack([distances**2, np.full(len(trees), np.inf)])
    flat, offset = squares.reshape(-1), squares.shape[1] * trees[:, None]
    size = np.ones((len(trees), animals))
    kept, absorbed = np.empty((2, animals - 1, len(trees)), np.intp)
    for merge in range(animals - 1):
        nearest = squares.argmin(axis=1)
        one, other = kept[merge], absorbed[merge] = rows[nearest], columns[nearest]
        to_one, to_other = offset + pair[one], offset + pair[other]
        one_size, other_size = size[trees, one, None], size[trees, other, None]
        flat[to_one] = (
            (one_size + size) * flat[to_one]
            + (other_size + size) * flat[to_other]
            - size * squares[trees, nearest, None]
        ) / (one_size + other_size + size)
        flat[to_other] = np.inf
        size[trees, one] += size[trees, other]
    return kept, absorbed
