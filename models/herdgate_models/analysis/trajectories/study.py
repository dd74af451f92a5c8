"""From trials to clusters, what explains them, and how they differ in outside scores."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_models.analysis.attributes import Attributes
from herdgate_models.analysis.trajectories.scenarios import (
    SET_ASIDE,
    Scenario,
    principal_components,
    scenario,
)
from herdgate_models.analysis.trajectories.trials import FEATURES, Arena, trial_features
from herdgate_models.parallel import Workers
from herdgate_models.progress import progress

SMALLEST_SHARE = 0.05


class Comparison(NamedTuple):
    score: str
    cluster: int  # numbered from 1
    other_cluster: int
    animals: int
    other_animals: int
    median: float
    other_median: float
    u: float
    p: float
    p_holm: float = math.nan  # allowing for all the comparisons made


@dataclass(frozen=True)
class TrajectoryStudy:
    arena: Arena
    features: Array  # (trials, features)
    scores: Array  # (trials, components)
    loadings: Array  # (components, features)
    scenarios: list[Scenario]
    chosen: Scenario | None  # None if the trials are all one cluster

    @cached_property
    def clusters(self) -> Array:
        """Each trial's, from 0, or SET_ASIDE."""
        return (
            np.zeros(len(self.features), int)
            if not self.chosen or self.chosen.clusters is None
            else self.chosen.clusters
        )

    @cached_property
    def animal_clusters(self) -> dict[str, int]:
        """The cluster of most of her trials."""
        own: dict[str, list[int]] = {}
        for trial, cluster in zip(self.arena.trials, self.clusters.tolist(), strict=True):
            own.setdefault(trial.animal, []).extend([cluster] * (cluster != SET_ASIDE))
        return {
            animal: int(np.bincount(clusters).argmax()) if clusters else SET_ASIDE
            for animal, clusters in own.items()
        }

    @cached_property
    def explanations(self) -> list[dict[str, bool]]:
        """For each cluster, its explanatory features, and whether each is high."""
        if not self.chosen:
            return [{}]
        importance = np.abs(self.loadings[: self.chosen.components])
        important = (importance > np.median(importance, axis=1, keepdims=True)).any(axis=0)
        names = list(FEATURES)
        return [
            {names[column]: bool(row[column] > 0) for column in np.flatnonzero(important & (row != 0))}
            for row in explanatory(self.features, self.clusters)
        ]

    def sentences(self) -> list[str]:
        lines = []
        for cluster, features in enumerate(self.explanations):
            words = [f"{'high' if high else 'low'} {FEATURES[name][0]}" for name, high in features.items()]
            what = (
                " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
                or "no one feature that sets it apart"
            )
            lines.append(f"Cluster {cluster + 1} ({(self.clusters == cluster).sum()} trials) has {what}.")
        return (
            lines
            if self.chosen
            else ["The trials do not fall into distinct groups, so they are all one cluster."]
        )

    def notes(self) -> list[str]:
        unvisited = not self.features[:, list(FEATURES).index("contact_ratio")].any()
        few = not self.scenarios and len(self.loadings) > 0
        return (
            self.arena.notes
            + ["No trial came near the target; check --target (latitude first) and --radius."] * unvisited
            + ["There are too few trials to make two clusters."] * few
        )

    def scores_by_cluster(self, scores: Attributes) -> dict[str, list[Array]]:
        """An animal counts once, however many trials she has."""
        clusters = np.array(list(self.animal_clusters.values()))
        return {
            name: [
                values[(clusters == cluster) & np.isfinite(values)]
                for cluster in range(self.clusters.max() + 1)
            ]
            for name, values in scores.of(list(self.animal_clusters)).numbers.items()
        }

    def compare(self, scores: Attributes) -> list[Comparison]:
        """Two-sided Mann-Whitney tests of each score between each two clusters."""
        from scipy.stats import mannwhitneyu

        tests = [
            Comparison(
                name, a, b, len(one), len(other), np.median(one), np.median(other), *mannwhitneyu(one, other)
            )
            for name, groups in self.scores_by_cluster(scores).items()
            for (a, one), (b, other) in combinations(enumerate(groups, 1), 2)
            if len(one) and len(other)
        ]
        p = np.nan_to_num([test.p for test in tests], nan=1)
        order = np.argsort(p)
        holm = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)[np.argsort(order)]
        return [test._replace(p_holm=value) for test, value in zip(tests, holm, strict=True)]


def explanatory(features: Array, clusters: Array) -> Array:
    """Definition 2, as (clusters, features) of 1 for high, −1 for low and 0 for not explanatory.

    Most of the cluster's trials are on one side of the mean, and most of every other cluster's on the other.
    """
    kept = features[clusters != SET_ASIDE]
    mean = np.ma.filled(np.ma.masked_invalid(kept).mean(axis=0), np.nan)
    side = (kept >= mean).astype(int) - (kept < mean)
    leaning = np.sign(
        [side[clusters[clusters != SET_ASIDE] == each].sum(axis=0) for each in range(clusters.max() + 1)]
    )
    others = leaning.sum(axis=0) - leaning
    return np.where(others == -leaning * (len(leaning) - 1), leaning, 0)


def cluster_trajectories(
    arena: Arena,
    *,
    smallest: int | None = None,
    components: int | None = None,
    seed: int = 0,
    workers: Workers | None = None,
) -> TrajectoryStudy:
    """Clusters of under `smallest` trials are set aside. `components` picks a scenario by hand."""
    trials = progress(arena.trials, "Measuring", len(arena.trials))
    features = np.array(
        [list(trial_features(trial, arena.target, arena.radius).values()) for trial in trials]
    )
    scores, loadings = principal_components(_scaled(features))
    smallest = smallest or max(3, math.ceil(SMALLEST_SHARE * len(features)))
    counts = range(1, len(loadings) + 1) if len(features) >= max(2 * smallest, 4) else []
    scenarios = (workers or Workers()).seeded_map(
        partial(scenario, scores, smallest), counts, "Clustering", seed
    )
    usable = [
        each
        for each in scenarios
        if len(each.sizes) > 1 and (each.components == components if components else each.distinct)
    ]
    if components and not usable:
        possible = ", ".join(str(each.components) for each in scenarios if len(each.sizes) > 1) or "none"
        raise InputError(f"--components {components} gives no two clusters; those that do: {possible}")
    chosen = max(usable, key=lambda each: round(each.silhouette, 9), default=None)
    return TrajectoryStudy(arena, features, scores, loadings, scenarios, chosen)


def _scaled(features: Array) -> Array:
    """To mean 0 and variance 1. An unknown value takes the mean, and a feature that never varies is 0."""
    known = np.ma.masked_invalid(features)
    varies = known.std(axis=0) > 1e-9 * np.abs(known).max(axis=0)
    return np.ma.filled((known - known.mean(axis=0)) / known.std(axis=0) * varies, 0)
