from itertools import pairwise, product

import numpy as np
import pytest
from scipy import stats

from herdgate_models.training.random_walk import RandomWalk, forward_backward
from herdgate_models.training.transitions import learn_transitions

CHAIN = np.array([[0.9, 0.1], [0.03, 0.97]])


def test_each_state_s_walk_is_recovered():
    random, walks = np.random.default_rng(0), [(0.8, 0.05, 0.2), (2.5, 0.6, 0.8)]
    steps = [
        np.column_stack(
            [
                scale * random.weibull(shape, 4000),
                np.arccos(np.cos(stats.wrapcauchy.rvs(rho, size=4000, random_state=random))),
            ]
        )
        for shape, scale, rho in walks
    ]
    walk = RandomWalk().fit(np.vstack(steps), np.repeat([0, 1], 4000))
    np.testing.assert_allclose(np.column_stack([walk.shape_, walk.scale_, walk.rho_]), walks, rtol=0.1)


def test_decoding_sums_over_every_path_of_each_run():
    likelihood, steady = np.random.default_rng(0).random((7, 2)), np.array([3, 10]) / 13
    decoded = forward_backward(likelihood, np.repeat([0, 1], [3, 4]), CHAIN)
    expected = np.zeros((4, 2))
    for path in product((0, 1), repeat=4):
        chance = steady[path[0]] * np.prod([CHAIN[pair] for pair in pairwise(path)])
        expected[range(4), path] += chance * likelihood[range(3, 7), path].prod()
    np.testing.assert_allclose(decoded[3:], expected / expected.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("every", [1, 8])
def test_transitions_are_learned_from_neighbors_and_from_moments(every):
    states = [0]
    for draw in np.random.default_rng(0).random(40_000):
        states.append(int(draw < CHAIN[states[-1], 1]))
    hop = np.arange(0, len(states), every)
    np.testing.assert_allclose(learn_transitions(0 * hop, hop, np.array(states)[hop], 2), CHAIN, atol=0.015)
