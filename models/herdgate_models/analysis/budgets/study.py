"""From time budgets to their encodings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_models.analysis.budgets.distances import DISTANCES
from herdgate_models.analysis.budgets.ensembles import Ensemble, simulate, usual_subsample
from herdgate_models.analysis.budgets.pruning import MIN_TO_SPLIT, BranchTest, ensemble_cut
from herdgate_models.analysis.budgets.tensor import TimeBudgets
from herdgate_models.analysis.trees import Tree
from herdgate_models.parallel import Workers


@dataclass(frozen=True)
class Encoding:
    """A herd's tree and its clusters, with the tests that decided where it was cut."""

    distance: str
    pruning: str
    tree: Tree
    clusters: Array  # (animals,) numbered from 0 along the tree
    tests: list[BranchTest]

    @property
    def count(self) -> int:
        return int(self.clusters.max()) + 1


class BudgetStudy:
    """One herd's ensembles, from which any tree and any cut can be had."""

    def __init__(
        self,
        budgets: TimeBudgets,
        *,
        sampler: str = "dirichlet-multinomial",
        subsample_days: int | None = None,
        simulations: int = 500,
        seed: int = 0,
        workers: Workers | None = None,
    ) -> None:
        self.budgets, self.sampler, self.simulations, self.seed = budgets, sampler, simulations, seed
        self.workers = workers or Workers()
        self.days = int(np.median(budgets.days_observed))
        self.subsample_days = subsample_days or usual_subsample(self.days)
        if self.subsample_days > max(self.days - 1, 1):
            raise InputError(
                f"a subsample of {subsample_days} days leaves none out, since the usual animal has "
                f"{self.days}; try --subsample-days {usual_subsample(self.days)}"
            )

    @cached_property
    def ensembles(self) -> dict[str, Ensemble]:
        return simulate(
            self.budgets, self.sampler, self.subsample_days, self.simulations, self.seed, self.workers
        )

    def tree(self, distance: str = "plasticity") -> Tree:
        return Tree.ward(DISTANCES[distance].between(self.budgets.overall.T, self._penalty(distance).T))

    def encode(
        self, distance: str = "plasticity", pruning: str = "plasticity", retest_to: int = 4
    ) -> Encoding:
        """Grow the tree of one distance, and cut it with the `noise` or the `plasticity` ensemble."""
        tree, simulated = self.tree(distance), self.ensembles[pruning].budgets
        clusters, tests = ensemble_cut(
            tree, DISTANCES[distance], self._penalty(distance), simulated, retest_to, self.seed, self.workers
        )
        return Encoding(distance, pruning, tree, clusters, tests)

    def plasticity_as_daily_variance(self) -> Array:
        """(animals, behaviors): the plasticity variances, scaled from a mean of several days to one day."""
        ensemble, days = self.ensembles["plasticity"], self.budgets.days_observed
        shrinkage = np.where(ensemble.days < days, 1 / ensemble.days - 1 / days, np.nan)
        return ensemble.variance / shrinkage[:, None]

    def variance_correlations(self) -> Array:
        """(behaviors,): Pearson's R over the animals, between plasticity and observed daily variances."""
        simulated, observed = self.plasticity_as_daily_variance(), self.budgets.daily_variance
        known = np.isfinite(simulated + observed).all(axis=1)
        return np.array([
            np.corrcoef(one, other)[0, 1] if known.sum() > 2 and other.std() > 0 else np.nan
            for one, other in zip(simulated[known].T, observed[known].T, strict=True)
        ])  # fmt: skip

    @property
    def too_small_to_split(self) -> bool:
        return len(self.budgets.animals) < MIN_TO_SPLIT

    def notes(self) -> list[str]:
        notes = list(self.budgets.notes)
        if self.too_small_to_split:
            notes.append(
                f"A herd of under {MIN_TO_SPLIT} is too small to split: chance alone would often part it "
                "in the same way, however much its animals differ. Compare their budgets in budgets.csv."
            )
        if self.days < 3:
            notes.append(
                "With under 3 days an animal, a passing difference cannot be told from a lasting one."
            )
        return notes

    def _penalty(self, distance: str) -> Array:
        return self.ensembles[DISTANCES[distance].ensemble].variance
