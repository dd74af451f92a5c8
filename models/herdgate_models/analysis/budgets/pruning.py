"""The ensemble cut: a branch is split only if its fork survives simulated noise (LIT, section 2.3)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from herdgate_bridge.readings import Array
from herdgate_models.analysis.budgets.distances import Distance
from herdgate_models.analysis.information import TIE_BITS, contingency, maximum_likelihood, mutual_information
from herdgate_models.analysis.trees import Tree, ward_cuts
from herdgate_models.parallel import Workers

LEVEL = 0.05
MIN_TO_SPLIT = 6  # with fewer animals, the null repeats any fork more often than that
PAIRS_AT_ONCE = 60_000  # few enough to stay in the processor's cache
PAIRS_IN_MEMORY = 2_000_000


@dataclass(frozen=True)
class Branch:
    """A branch of the observed tree, with the simulations of its animals."""

    start: int  # among the tree's leaves
    stop: int
    observed: Array  # (cluster counts, animals): its own first 2, 3, ... branches
    simulated: Array  # (behaviors, simulations, animals)
    variance: Array  # (behaviors, animals)


@dataclass(frozen=True)
class BranchTest:
    """How much the trees of mimicked data tell of the observed one, at 2, 3, ... clusters."""

    start: int
    stop: int
    alternative_bits: Array  # (cluster counts, simulations)
    null_bits: Array

    @property
    def threshold_bits(self) -> Array:
        return np.quantile(self.null_bits, 1 - LEVEL, axis=1)

    @property
    def overlap(self) -> Array:
        """The share of the alternative that does not beat the null. In a small branch, the two often tie."""
        return (self.alternative_bits <= self.threshold_bits[:, None] + TIE_BITS).mean(axis=1)

    @property
    def passed_at(self) -> int | None:
        """The fewest clusters at which the fork stands out from noise."""
        return next((clusters for clusters, share in enumerate(self.overlap, 2) if share < LEVEL), None)


def ensemble_cut(
    tree: Tree,
    distance: Distance,
    variance: Array,
    simulated: Array,
    retest_to: int,
    seed: int,
    workers: Workers,
) -> tuple[Array, list[BranchTest]]:
    """Each animal's cluster, and the test of each branch from the root down.

    `variance` (animals, behaviors) is the distance's penalty, and `simulated` (simulations, animals,
    behaviors) is the pruning ensemble.
    """
    variance, simulated = variance[tree.leaves].T, simulated[:, tree.leaves].transpose(2, 0, 1)
    tests: list[BranchTest] = []
    forks: list[int] = []
    spans = [(0, len(tree.leaves))]
    while spans:
        branches = []
        for start, stop in spans:
            own = tree.branch(start, stop)
            # With a cluster for each animal, any two trees agree.
            if counts := range(2, min(retest_to, own.max_clusters(), stop - start - 1) + 1):
                observed = np.array([own.cut(count) for count in counts])
                branches.append(
                    Branch(start, stop, observed, simulated[..., start:stop], variance[:, start:stop])
                )
        tasks = [(branch, null) for branch in branches for null in (False, True)]
        bits = workers.map(partial(_agreement, distance, seed), tasks, f"Testing {len(branches)} branches")
        spans = []
        for branch, alternative, null in zip(branches, bits[::2], bits[1::2], strict=True):
            tests.append(BranchTest(branch.start, branch.stop, alternative, null))
            if tests[-1].passed_at:
                forks.append(tree.fork(branch.start, branch.stop))
                spans += [(branch.start, forks[-1]), (forks[-1], branch.stop)]
    return tree.parted_at(forks), tests


def _agreement(distance: Distance, seed: int, task: tuple[Branch, bool]) -> Array:
    """(cluster counts, simulations): the bits that each mimicked encoding shares with the observed one."""
    branch, null = task
    shares, variance = branch.simulated, branch.variance[:, None]
    _, simulations, animals = shares.shape
    if null:  # every place in the branch gets any simulation of any of its animals
        random = np.random.default_rng([seed, 2, branch.start, branch.stop])
        simulation = random.integers(simulations, size=(simulations, animals))
        animal = random.integers(animals, size=(simulations, animals))
        shares, variance = shares[:, simulation, animal], branch.variance[:, animal]
    shares = np.ascontiguousarray(shares)

    def distances(some: Array) -> Array:
        return distance.between(shares[:, some], variance[:, some] if null else variance)

    pairs, counts = animals * (animals - 1) // 2, range(2, len(branch.observed) + 2)
    cuts = []
    for part in _parts(np.arange(simulations), PAIRS_IN_MEMORY // pairs):
        condensed = np.concatenate([distances(some) for some in _parts(part, PAIRS_AT_ONCE // pairs)])
        cuts.append(ward_cuts(condensed, animals, counts))
    tables = map(contingency, branch.observed, np.concatenate(cuts, axis=1))
    return np.array([mutual_information(maximum_likelihood(counts)) for counts in tables])


def _parts(numbers: Array, size: int) -> list[Array]:
    return np.split(numbers, range(max(size, 1), len(numbers), max(size, 1)))
