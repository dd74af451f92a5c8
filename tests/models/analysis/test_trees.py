import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cophenet, cut_tree, linkage
from scipy.spatial.distance import pdist, squareform

from herdgate_models.analysis.trees import MAX_ANIMALS_AT_ONCE, Tree, ward_cuts


def together(clusters):
    return clusters[:, None] == clusters


def distances(seed, animals):
    """Squared, so that they are not Euclidean, as LIT's are not."""
    return pdist(np.random.default_rng(seed).normal(size=(animals, 3))) ** 2


@given(st.integers(0, 999), st.integers(2, 30), st.integers(1, 8))
def test_a_cut_is_scipys_and_is_numbered_along_the_leaves(seed, animals, clusters):
    clusters, tree = min(clusters, animals), Tree.ward(distances(seed, animals))
    expected = cut_tree(linkage(distances(seed, animals), "ward"), clusters)[:, 0]
    assert (together(tree.cut(clusters)) == together(expected)).all()
    assert set(np.diff(tree.cut(clusters)[tree.leaves])) <= {0, 1}


@pytest.mark.parametrize("animals", [5, 17, MAX_ANIMALS_AT_ONCE, MAX_ANIMALS_AT_ONCE + 1, 70])
def test_many_trees_at_once_are_cut_as_each_alone(animals):
    many = np.array([distances(seed, animals) for seed in range(12)])
    for count, cuts in zip([2, 3, 4], ward_cuts(many, animals, [2, 3, 4]), strict=True):
        for row, cut in zip(many, cuts, strict=True):
            assert (together(cut) == together(Tree.ward(row).cut(count))).all()


@given(st.integers(0, 999), st.lists(st.integers(0, 19), min_size=2, unique=True))
def test_a_tree_among_some_animals_keeps_the_heights_at_which_they_join(seed, rows):
    heights = squareform(cophenet(linkage(distances(seed, 20), "ward")))
    smaller = Tree.ward(distances(seed, 20)).among(np.array(rows))
    order = np.array(rows)[smaller.leaves]
    assert smaller.joins == pytest.approx(heights[order[:-1], order[1:]])


def test_animals_that_are_exactly_alike_are_never_parted():
    tree = Tree.ward(pdist(np.array([[1.0], [5], [1], [5], [1]])))
    assert (together(tree.cut(4)) == together(np.array([0, 1, 0, 1, 0]))).all()
