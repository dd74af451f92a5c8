"""Finished bundles against labelled recordings, through the agent's own classifier."""

from collections.abc import Sequence
from itertools import product
from typing import get_args

import numpy as np

from herdgate.core.behavior.bundle import Bundle
from herdgate.core.behavior.classifier import Classifier, Predictions
from herdgate.core.behavior.manifest import Origin, Target
from herdgate.core.behavior.states import stand_up
from herdgate.core.state import HerdState
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array, Rows
from herdgate_models.data.classes import counts_toward
from herdgate_models.data.datasets import Dataset, Library, labelled
from herdgate_models.data.labels import TARGETS
from herdgate_models.evaluation import traces
from herdgate_models.evaluation.scores import FIGURES_VERSION, Figures, score, t_tests


def evaluate(library: Library, bundles: Sequence[Bundle]) -> Figures:
    """Score what each bundle would publish. The first is the one in question; the others stand beside it."""
    dataset = library.dataset(library.given)
    dataset.require_labels()
    heads, overlap = [], False
    for source, target in product(get_args(Origin), TARGETS):
        scored = [_predict(dataset, bundle, source, target) for bundle in bundles]
        overlap |= bool(len(scored[0]))
        pairs = [
            (bundle, rows)
            for bundle, rows in zip(bundles, scored, strict=True)
            if (rows["predicted"] != "").any()
        ]
        if pairs and pairs[0][0] is bundles[0]:
            heads.append(
                {"name": f"{target}-{source}", "target": target, "source": source}
                | _compare(pairs, target, library)
            )
    if not heads and not overlap:
        raise dataset.no_overlap()
    if not heads:
        raise InputError(
            f"{dataset.name}: {bundles[0].id} has no head that these recordings and labels can feed; "
            "`herdgate replay` gives the reason with each state"
        )
    return {
        "format": FIGURES_VERSION,
        "name": bundles[0].id,
        "scored_on": "the recordings given",
        "split": "animal",
        "heads": heads,
        "notes": library.notes(),
    }


def _predict(dataset: Dataset, bundle: Bundle, source: Origin, target: Target) -> Rows:
    """The labelled rows, with the `predicted` class and its `total`, or empty text where there is none."""
    features, herd = bundle.manifest.recipe, HerdState(len(dataset.recordings.animals))
    rows = dataset.rows(features, source)
    if not len(rows):
        return rows
    classifier = Classifier(herd, bundle)
    for animal in dataset.recordings.animals:
        herd.slot(animal)
    predictions: dict[Target, Predictions] = {
        each: classifier.classify(rows, each, source) for each in TARGETS
    }
    stand_up(predictions["posture"], predictions["behavior"])
    own = predictions[target]
    known = np.array([label is not None for label in own.label])
    if not classifier.heads(target, source):  # a posture that only follows from the behavior is not scored
        known[:] = False
    columns, _ = labelled(rows, dataset.labels, target, features, source)
    columns |= {"predicted": np.where(known, own.label, ""), "total": own.total}
    return Rows(rows.who, rows.time, columns).take(columns["label"] != "")


def _compare(pairs: list[tuple[Bundle, Rows]], target: Target, library: Library) -> Figures:
    """The bundles' scores on one label group, the first bundle's in front.

    A class that the labels and the bundles do not all know by one name goes by its standard total.
    """
    merged = {old.lower(): new.lower() for old, new in library.given.classes.items() if new}
    observed = set().union(*(rows["label"] for _, rows in pairs))
    offered = [
        {name for head in bundle.manifest.heads if head.target == target for name in head.classes}
        for bundle, _ in pairs
    ]
    shared = observed.intersection(*offered)
    usual = counts_toward(observed, target, {})

    def common(name: str, total: str | None) -> str:
        if name in merged:
            name = merged[name]
        elif name and name not in shared:
            name = total or name
        return merged.get(name, name)

    named = [
        (
            list(map(common, rows["label"], map(usual.get, rows["label"]))),
            list(map(common, rows["predicted"], rows["total"])),
        )
        for _, rows in pairs
    ]
    classes = sorted({name for both in named for side in both for name in side} - {""})
    groups = sorted(set().union(*(rows["animal"] for _, rows in pairs)))

    def coded(names: Sequence[str] | Array, known: list[str]) -> Array:
        code = {name: number for number, name in enumerate(known)}
        return np.array([code.get(name, -1) for name in names])

    codes = [
        (coded(truth, classes), coded(predicted, classes), coded(rows["animal"], groups))
        for (truth, predicted), (_, rows) in zip(named, pairs, strict=True)
    ]
    models: list[Figures] = [
        {"name": bundle.id, "scores": score(*each, classes, groups), "checks": {}}
        for (bundle, _), each in zip(pairs, codes, strict=True)
    ]
    rows, (truth, predicted, _) = pairs[0][1], codes[0]
    return {
        "chosen": models[0]["name"],
        "scores": models[0]["scores"],
        "checks": {},
        "labelled_rows": len(rows),
        "models": models,
        "t_tests": t_tests(models),
        "timelines": traces.timelines(*codes[0], groups, rows.time),
        "track": traces.track(
            [library.recordings(library.given)], rows, truth, {models[0]["name"]: predicted}
        ),
    }
