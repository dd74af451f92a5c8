"""The trees of an ONNX graph as tables, in the layout that herdgate_layers.h gives."""

from typing import Any

import numpy as np

from herdgate_bridge.errors import InputError
from herdgate_models.firmware.c_source import Header, c_float

MAX_LEAVES = 2**15  # in one tree, for its links to fit 16 bits
LARGEST_VOTE = 2**14  # a power of two, so that the vote of a pure leaf stays exact
TREE_BYTES = 12


def add_forest(header: Header, name: str, attributes: dict[str, Any]) -> int:
    """Add the `hg_forest` of a TreeEnsembleClassifier's attributes, and give the number of its scores."""
    nodes = {key[6:]: np.array(value) for key, value in attributes.items() if key.startswith("nodes_")}
    votes = {key[6:]: np.array(value) for key, value in attributes.items() if key.startswith("class_")}
    if set(nodes["modes"].tolist()) - {b"LEAF", b"BRANCH_LEQ"}:
        raise InputError("its trees do not branch as scikit-learn's do; make the bundle with herdgate train")
    is_branch = nodes["modes"] != b"LEAF"
    vote_unit = (np.abs(votes["weights"]).max() or 1) / LARGEST_VOTE
    trees, branches, links, leaves = [], [], [], []
    first_branch = first_vote = 0
    for tree in np.unique(nodes["treeids"]):
        own, voting = np.flatnonzero(nodes["treeids"] == tree), np.flatnonzero(votes["treeids"] == tree)
        branch, leaf = own[is_branch[own]], own[~is_branch[own]]
        if len(leaf) > MAX_LEAVES:
            raise InputError(f"a tree has over {MAX_LEAVES} leaves; lower max_leaf_nodes in its settings")
        # A boosted tree votes for one score, and a forest's for all.
        output = votes["ids"][voting]
        by_node = np.zeros((nodes["nodeids"][own].max() + 1, np.ptp(output) + 1), int)
        by_node[votes["nodeids"][voting], output - output.min()] = np.rint(
            votes["weights"][voting] / vote_unit
        )
        distinct, leaf_number = np.unique(by_node[nodes["nodeids"][leaf]], axis=0, return_inverse=True)

        link_to = np.zeros(len(by_node), int)
        link_to[nodes["nodeids"][branch]] = np.arange(len(branch))
        link_to[nodes["nodeids"][leaf]] = -1 - leaf_number.ravel()
        root = link_to[nodes["nodeids"][own[0]]]
        trees.append(f"    {{{first_branch}, {first_vote}, {root}, {output.min()}, {distinct.shape[1]}}},")
        branches.append(branch)
        links.append(link_to[np.column_stack([nodes["truenodeids"][branch], nodes["falsenodeids"][branch]])])
        leaves.append(distinct.ravel())
        first_branch += len(branch)
        first_vote += distinct.size

    header.add(f"static const hg_tree {name}_TREES[] = {{", *trees, "};")
    header.table_bytes += TREE_BYTES * len(trees)
    header.has_trees = True
    fields = [
        str(len(trees)),
        f"{name}_TREES",
        header.table(f"{name}_INPUTS", nodes["featureids"][np.concatenate(branches)], "uint16_t"),
        header.table(f"{name}_THRESHOLDS", nodes["values"][np.concatenate(branches)]),
        header.table(f"{name}_LINKS", np.concatenate(links), "int16_t"),
        header.table(f"{name}_VOTES", np.concatenate(leaves), "int16_t"),
        c_float(vote_unit),
    ]
    header.struct("hg_forest", name, fields)
    return int(votes["ids"].max()) + 1
