"""One k-means clustering for each number of principal components (the paper's section 3.2)."""

from dataclasses import dataclass

import numpy as np

from herdgate_bridge.readings import Array

MAX_CLUSTERS = 10
STARTS = 10
REFERENCES = 20
BEYOND_CHANCE = 3  # standard deviations of the references; strict, since every scenario gets a try
MAX_IN_SILHOUETTE = 5000
SET_ASIDE = -1


@dataclass(frozen=True)
class Scenario:
    """The clustering of the trials on their first few principal components, and how good it is."""

    components: int
    unexplained: Array  # the share of the variance left within 1, 2, ... clusters
    elbow: int | None = None
    clusters: Array | None = None  # from 0, largest first; SET_ASIDE for those of small clusters
    silhouette: float = np.nan  # among the scaled features, so that scenarios can be compared
    own_silhouette: float = np.nan  # among its own components
    distinct: bool = False  # whether the elbow is sharper than in data that has no groups

    @property
    def sizes(self) -> list[int]:
        if self.clusters is None:
            return []
        return np.bincount(self.clusters[self.clusters != SET_ASIDE]).tolist()


def principal_components(scaled: Array) -> tuple[Array, Array]:
    """Scores (trials, components) and loadings (components, features), without components of no variance."""
    left, strength, loadings = np.linalg.svd(scaled, full_matrices=False)
    real = strength > 1e-8 * max(strength[0], 1)
    return (left * strength)[:, real], loadings[real]


def elbow(unexplained: Array) -> int | None:
    """The number of clusters at which the curve sags farthest below its chord, as Kneedle finds it."""
    sag = np.linspace(unexplained[0], unexplained[-1], len(unexplained)) - unexplained
    # Kneedle's threshold: after the knee, the sag must fall by more than one step of k.
    return int(sag.argmax()) + 1 if sag.max() * (len(sag) - 1) > unexplained[0] - unexplained[-1] else None


def scenario(scores: Array, min_size: int, components: int, random: np.random.Generator) -> Scenario:
    from sklearn.metrics import silhouette_score
    from threadpoolctl import threadpool_limits

    points = scores[:, :components]
    max_count = min(MAX_CLUSTERS, len(points) - 1, len(np.unique(points.round(9), axis=0)))
    with threadpool_limits(1):  # the fits are too small to share out
        fits = [_k_means(points, count, STARTS, random) for count in range(2, max_count + 1)]
        unexplained = np.array([1, *(share for _, share in fits)])
        # Where there are only so many different trials, the curve stays at zero.
        count = elbow(np.pad(unexplained, (0, min(MAX_CLUSTERS, len(points) - 1) - max_count)))
        if count is None:
            return Scenario(components, unexplained)
        labels, share = fits[count - 2]
        # Of all data without groups, evenly spread data looks the most grouped.
        evenly = (random.uniform(size=points.shape) * points.std(axis=0) for _ in range(REFERENCES))
        chance = np.log([_k_means(reference, count, 2, random)[1] for reference in evenly])
    distinct = bool(share < np.exp(chance.mean() - BEYOND_CHANCE * chance.std(ddof=1)))
    # Among its own components, the silhouette favors a single component, which merges groups.
    sample = {"sample_size": MAX_IN_SILHOUETTE, "random_state": 0}
    common, own = (float(silhouette_score(space, labels, **sample)) for space in (scores, points))
    return Scenario(components, unexplained, count, _by_size(labels, min_size), common, own, distinct)


def _k_means(points: Array, count: int, starts: int, random: np.random.Generator) -> tuple[Array, float]:
    from sklearn.cluster import KMeans

    fit = KMeans(count, n_init=starts, random_state=int(random.integers(2**31))).fit(points)
    return fit.labels_, fit.inertia_ / (len(points) * points.var(axis=0).sum())


def _by_size(labels: Array, min_size: int) -> Array:
    """The clusters numbered from the largest down, with those under `min_size` set aside."""
    _, first, labels, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    rank = np.argsort(np.lexsort((first, -sizes)))
    return np.where(sizes >= min_size, rank, SET_ASIDE)[labels]
