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

MIN_CLUSTER_SHARE = 0.05


class Comparison(NamedTuple):
    """A Mann-Whitney test of one outside score between two clusters."""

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
    """Trials with their features, every scenario that was tried, and the one that was chosen."""

    arena: Arena
    features: Array  # (trials, features)
    scores: Array  # (trials, components)
    loadings: Array  # (components, features)
    scenarios: list[Scenario]
    chosen: Scenario | None  # None if the trials are all one cluster

    @cached_property
    def clusters(self) -> Array:
        """Each trial's cluster, from 0, or SET_ASIDE."""
        if not self.chosen or self.chosen.clusters is None:
            return np.zeros(len(self.features), int)
        return self.chosen.clusters

    @cached_property
    def animal_clusters(self) -> dict[str, int]:
        """For each animal, the cluster of most of her trials."""
        own: dict[str, list[int]] = {}
        for trial, cluster in zip(self.arena.trials, self.clusters.tolist(), strict=True):
            own.setdefault(trial.animal, [])
            if cluster != SET_ASIDE:
                own[trial.animal].append(cluster)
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
        if not self.chosen:
            return ["The trials do not fall into distinct groups, so they are all one cluster."]
        lines = []
        for cluster, features in enumerate(self.explanations):
            words = [f"{'high' if high else 'low'} {FEATURES[name][0]}" for name, high in features.items()]
            if len(words) > 1:
                what = f"{', '.join(words[:-1])} and {words[-1]}"
            else:
                what = words[0] if words else "no one feature that sets it apart"
            lines.append(f"Cluster {cluster + 1} ({(self.clusters == cluster).sum()} trials) has {what}.")
        return lines

    def notes(self) -> list[str]:
        notes = list(self.arena.notes)
        if not self.features[:, list(FEATURES).index("contact_ratio")].any():
            notes.append("No trial came near the target; check --target (latitude first) and --radius.")
        if not self.scenarios and len(self.loadings):
            notes.append("There are too few trials to make two clusters.")
        return notes

    def scores_by_cluster(self, scores: Attributes) -> dict[str, list[Array]]:
        """Each score's known values in each cluster. An animal counts once, however many trials she has."""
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
    side = np.select([kept >= mean, kept < mean], [1, -1], 0)  # 0 where the feature is unknown
    kept_clusters = clusters[clusters != SET_ASIDE]
    leaning = np.sign([side[kept_clusters == each].sum(axis=0) for each in range(clusters.max() + 1)])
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
    smallest = smallest or max(3, math.ceil(MIN_CLUSTER_SHARE * len(features)))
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
