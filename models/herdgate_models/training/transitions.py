"""The chance of going from each class to each in one hop, learned from labels."""

import numpy as np

from herdgate_bridge.readings import Array

MAX_HOPS = 120  # labels further apart say nothing about one hop
PRIOR = 0.5  # each change is counted this much more often than it was seen, so that none is impossible


def uniform_transitions(chance: float, classes: int) -> Array:
    """The same `chance` of staying in any class, with the rest shared evenly among the changes."""
    return np.where(np.eye(classes, dtype=bool), chance, (1 - chance) / (classes - 1))


def learn_transitions(who: Array, hop: Array, label: Array, classes: int) -> Array:
    """The most likely Markov chain, given labels at numbered hops, sorted by animal and hop.

    Neighboring labels are simply counted. Single moments, many hops apart, need the chain's powers.
    """
    apart = np.diff(hop)
    near = (who[1:] == who[:-1]) & (apart <= MAX_HOPS)
    counts = np.zeros((MAX_HOPS + 1, classes, classes))
    np.add.at(counts, (apart[near], label[:-1][near], label[1:][near]), 1)
    if counts[1].sum() >= counts.sum() / 2:
        counted = counts[1] + PRIOR
        return counted / counted.sum(axis=1, keepdims=True)

    from scipy import optimize, special

    def chain(logits: Array) -> Array:
        return special.softmax(logits.reshape(classes, classes), axis=1)

    def negative_log_likelihood(logits: Array) -> float:
        one = chain(logits)
        seen = sum((counts[hops] * np.log(np.linalg.matrix_power(one, hops))).sum() for hops in distances)
        return -float(seen + PRIOR * np.log(one).sum())

    distances = np.unique(apart[near]).tolist()
    start = np.log(uniform_transitions(0.95, classes)).ravel()
    return chain(
        optimize.minimize(negative_log_likelihood, start, method="L-BFGS-B", bounds=[(-12, 3)] * len(start)).x
    )
