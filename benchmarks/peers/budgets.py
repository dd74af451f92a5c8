"""LIT's time-budget method as the paper states it, in plain vectorized NumPy and SciPy.

It is the peer of `herdgate analyze budgets`, and the reference of its tests. Usage: budgets.py TABLE OUT.csv
"""

import sys

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage, to_tree
from scipy.special import xlogy


def shares(minutes):
    return minutes / minutes.sum(axis=-1, keepdims=True)


def redraw(minutes, sampler, random):
    total = minutes.sum(axis=-1)
    if sampler == "multinomial":
        drawn = shares(minutes)
    else:
        drawn = shares(random.standard_gamma(minutes + 1 / minutes.shape[-1]))
    if sampler == "dirichlet":
        return drawn * total[..., None]
    return random.multinomial(np.rint(total).astype(int), drawn)


def ensembles(minutes, subsample_days, simulations, random, sampler="dirichlet-multinomial"):
    """The noise and the plasticity ensemble of (animals, days, hours, behaviors), from the same redraws."""
    noise, plasticity = [], []
    for _ in range(simulations):
        days = redraw(minutes, sampler, random).sum(axis=2)
        chosen = random.choice(days.shape[1], subsample_days, replace=False)
        noise.append(shares(days.sum(axis=1)))
        plasticity.append(shares(days[:, chosen].sum(axis=1)))
    return np.array(noise), np.array(plasticity)


def weighted_distances(budgets, variance):
    one, other = np.triu_indices(len(budgets), 1)
    return ((budgets[one] - budgets[other]) ** 2 / (variance[one] + variance[other])).sum(axis=1)


def mutual_information(first, second):
    rows, columns = first.max() + 1, second.max() + 1
    joint = np.bincount(first * columns + second, minlength=rows * columns).reshape(rows, -1) / len(first)
    entropies = [-xlogy(each, each).sum() for each in (joint.sum(axis=0), joint.sum(axis=1), joint)]
    return (entropies[0] + entropies[1] - entropies[2]) / np.log(2)


def is_significant(budgets, variance, simulated, random, retest_to=4):
    def tree(rows, penalty):
        return linkage(weighted_distances(rows, penalty), "ward")

    simulations, animals, _ = simulated.shape
    observed = tree(budgets, variance)
    alternative = [tree(rows, variance) for rows in simulated]
    draws = zip(
        *(random.integers(count, size=(simulations, animals)) for count in (simulations, animals)),
        strict=True,
    )
    null = [tree(simulated[simulation, animal], variance[animal]) for simulation, animal in draws]
    for clusters in range(2, min(retest_to, animals - 1) + 1):
        own = fcluster(observed, clusters, "maxclust")
        alternative_bits, null_bits = (
            np.array([mutual_information(own, fcluster(each, clusters, "maxclust")) for each in trees])
            for trees in (alternative, null)
        )
        if (alternative_bits <= np.quantile(null_bits, 0.95) + 1e-9).mean() < 0.05:
            return True
    return False


def ensemble_cut(budgets, simulated, random):
    variance = simulated.var(axis=0, ddof=1)
    clusters = np.zeros(len(budgets), int)
    branches = [to_tree(linkage(weighted_distances(budgets, variance), "ward"))]
    while branches:
        branch = branches.pop()
        own = branch.pre_order()
        if len(own) > 2 and is_significant(budgets[own], variance[own], simulated[:, own], random):
            branches += [branch.left, branch.right]
        else:
            clusters[own] = clusters.max() + 1
    return clusters


def main(source, target):
    import pandas as pd

    table = pd.read_csv(source).sort_values(["animal", "time"])
    animals, columns = table["animal"].unique(), table.columns[2:]
    minutes = table[columns].to_numpy(float).reshape(len(animals), -1, 24, len(columns))
    random = np.random.default_rng(0)
    noise, plasticity = ensembles(minutes, min(14, round(minutes.shape[1] * 14 / 65)), 500, random)
    budgets = shares(minutes.sum(axis=(1, 2)))
    cuts = {
        "cluster": ensemble_cut(budgets, plasticity, random),
        "noise": ensemble_cut(budgets, noise, random),
    }
    pd.DataFrame({"animal": animals} | cuts).to_csv(target, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
