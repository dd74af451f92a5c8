"""The chance of going from each class to each in one hop, learned from labels."""

import numpy as np

from herdgate_bridge.readings import Array

FARTHEST_HOPS = 120  # labels further apart say nothing about one hop
PRIOR = 0.5  # of each change, so that none is impossible


def staying(chance: float, classes: int) -> Array:
    return np.where(np.eye(classes, dtype=bool), chance, (1 - chance) / (classes - 1))


def learn_transitions(who: Array, hop: Array, label: Array, classes: int) -> Array:
    """The most likely Markov chain, given labels at numbered hops, sorted by animal and hop.

    Neighboring labels are simply counted. Single moments, many hops apart, need the chain's powers.
    """
    apart = np.diff(hop)
    near = (who[1:] == who[:-1]) & (apart <= FARTHEST_HOPS)
    counts = np.zeros((FARTHEST_HOPS + 1, classes, classes))
    np.add.at(counts, (apart[near], label[:-1][near], label[1:][near]), 1)
    if counts[1].sum() >= counts.sum() / 2:
        counted = counts[1] + PRIOR
        return counted / counted.sum(axis=1, keepdims=True)

    from scipy import optimize, special

    def chain(logits: Array) -> Array:
        return special.softmax(logits.reshape(classes, classes), axis=1)

    def surprise(logits: Array) -> float:
        one = chain(logits)
        seen = sum((counts[hops] * np.log(np.linalg.matrix_power(one, hops))).sum() for hops in distances)
        return -float(seen + PRIOR * np.log(one).sum())

    distances = np.unique(apart[near]).tolist()
    start = np.log(staying(0.95, classes)).ravel()
    return chain(optimize.minimize(surprise, start, method="L-BFGS-B", bounds=[(-12, 3)] * len(start)).x)
