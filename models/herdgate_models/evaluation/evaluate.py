"""Finished bundles against labelled recordings, through the agent's own classifier."""

from collections.abc import Iterator, Sequence
from itertools import product
from shlex import quote
from typing import get_args

import numpy as np

from herdgate.core.behavior.bundle import Bundle
from herdgate.core.behavior.classifier import Classifier, Predictions
from herdgate.core.behavior.manifest import Head, Origin, Target
from herdgate.core.behavior.states import stand_up
from herdgate.core.state import HerdState
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array, Rows
from herdgate_models.data.bundles import SavedBundle, load_bundle
from herdgate_models.data.datasets import Dataset, Library, labelled
from herdgate_models.data.frames import Table, listed
from herdgate_models.data.label_files import first_names
from herdgate_models.data.labels import TARGETS, one_spelling
from herdgate_models.evaluation import traces
from herdgate_models.evaluation.common_classes import Totals, common_classes
from herdgate_models.evaluation.scores import FIGURES_VERSION, Figures, reliability, score, t_tests
from herdgate_models.evaluation.summary import CONFIDENT


def evaluate(library: Library | Table, bundles: SavedBundle | Sequence[SavedBundle] = "default") -> Figures:
    """Score what each bundle would publish. The first is the one in question; the others stand beside it."""
    return _evaluate(Library.of(library), [load_bundle(each) for each in listed(bundles)])


def _evaluate(library: Library, bundles: list[Bundle]) -> Figures:
    dataset = library.dataset(library.given)
    dataset.require_labels()
    heads, overlap = [], False
    notes: list[str] = []
    for source, target in product(get_args(Origin), TARGETS):
        scored = [_predict(dataset, bundle, source, target) for bundle in bundles]
        overlap |= bool(len(scored[0]))
        pairs = [
            (bundle, rows)
            for bundle, rows in zip(bundles, scored, strict=True)
            if (rows["predicted"] != "").any()
        ]
        if pairs and pairs[0][0] is bundles[0]:
            head, own_notes = _compare(pairs, source, target, library)
            heads.append(head)
            notes += [note for note in own_notes if note not in notes]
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
        "notes": library.notes() + notes,
    }


def _predict(dataset: Dataset, bundle: Bundle, source: Origin, target: Target) -> Rows:
    """The labelled rows, with the `predicted` class (empty if there is none) and its `confidence`."""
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
    columns |= {"predicted": np.where(known, own.label, ""), "confidence": own.confidence}
    columns["animal"] = one_spelling(columns["animal"])
    columns["fed"] = known | own.unfamiliar
    return Rows(rows.who, rows.time, columns).take(columns["label"] != "")


def _compare(
    pairs: list[tuple[Bundle, Rows]], source: Origin, target: Target, library: Library
) -> tuple[Figures, list[str]]:
    """The bundles' scores on one label group, the first bundle's in front, and notes on how it was done."""
    renames = {old.lower(): new.lower() for old, new in library.given.classes.items() if new}
    labels = set().union(*(rows["label"] for _, rows in pairs))
    offered = [_classes(bundle, source, target) for bundle, _ in pairs]
    common = common_classes(labels, offered, target, renames)
    if not common.observed:
        raise InputError(
            f"the {target} labels ({first_names(labels)}) are none of the classes of {pairs[0][0].id} "
            f"({first_names(offered[0])}); match them with --class {quote(min(labels))}={min(offered[0])}"
        )
    classes = sorted({name for side in (common.observed, *common.predicted) for name in side.values()})
    groups = sorted(set().union(*(rows["animal"] for _, rows in pairs)))

    def coded(names: Array, scored_as: dict[str, str]) -> Array:
        code = {name: classes.index(scored) for name, scored in scored_as.items()}
        return np.array([code.get(name, -1) for name in names])

    codes = []
    for (_, rows), scored_as in zip(pairs, common.predicted, strict=True):
        truth, predicted = coded(rows["label"], common.observed), coded(rows["predicted"], scored_as)
        codes.append(
            (
                np.where(rows["fed"], truth, -1),
                predicted,
                np.searchsorted(np.array(groups, object), rows["animal"]),
            )
        )
    models: list[Figures] = [
        {
            "name": bundle.id,
            "scores": score(*each, classes, groups, observed_only=True),
            "checks": {},
            "trained_on": _trained_on(bundle, source, target, rows),
        }
        for (bundle, rows), each in zip(pairs, codes, strict=True)
    ]
    rows, (truth, predicted, _) = pairs[0][1], codes[0]
    scored = (truth >= 0) & (predicted >= 0) & np.isfinite(rows["confidence"])
    recordings = [library.recordings(library.given)]
    figures: Figures = {
        "name": f"{target}-{source}",
        "target": target,
        "source": source,
        "chosen": models[0]["name"],
        "scores": models[0]["scores"],
        "checks": {},
        "labelled_rows": int(np.isin(rows["label"], list(common.observed)).sum()),
        "merged": common.merged,
        "untaught": {
            name: _untaught(rows.take((rows["label"] == name) & rows["fed"])) for name in common.untaught
        },
        "reliability": reliability(rows["confidence"][scored], (truth == predicted)[scored]),
        "models": models,
        "t_tests": t_tests(models),
        "timelines": traces.timelines(*codes[0], groups, rows.time),
        "track": traces.track(recordings, rows, truth, {models[0]["name"]: predicted}),
    }
    notes = [f"{figures['name']}: {note}" for note in common.notes()]
    return figures, [*_training_notes(models), *notes]


def _heads(bundle: Bundle, source: Origin, target: Target) -> list[Head]:
    return [head for head in bundle.manifest.heads if (head.source, head.target) == (source, target)]


def _classes(bundle: Bundle, source: Origin, target: Target) -> Totals:
    heads = _heads(bundle, source, target)
    classes = {name: head.counts_toward.get(name) for head in heads for name in head.classes}
    return classes | {"standing": "standing"} if target == "posture" else classes  # see `stand_up`


def _untaught(rows: Rows) -> Figures:
    """What a bundle said of the rows of a class that it does not have."""
    return {
        "rows": len(rows),
        "without_state": int((rows["predicted"] == "").sum()),
        "confident": int((rows["confidence"] >= CONFIDENT).sum()),
    }


def _trained_on(bundle: Bundle, source: Origin, target: Target, rows: Rows) -> dict[str, str] | None:
    """The scored animals whose names the bundle was trained on, each with `same time` or `other time`.

    It is None for a bundle that does not record them.
    """
    heads = _heads(bundle, source, target)
    spans = {name.casefold(): span for head in heads for name, span in head.trained_on.items()}
    if not spans:
        return None
    found = {}
    for animal in sorted(set(rows["animal"])):
        if span := spans.get(animal.casefold()):
            time = rows.time[rows["animal"] == animal]
            found[animal] = "same time" if ((time >= span[0]) & (time <= span[1])).any() else "other time"
    return found


def _training_notes(models: list[Figures]) -> Iterator[str]:
    for model in models:
        name, animals = model["name"], model["trained_on"]
        if animals is None:
            yield f"{name} does not record which animals it was trained on; on those it would score high"
        elif "same time" in animals.values():
            yield f"{name} was trained on {first_names(animals)}, scored here; expect less on new ones"
        elif animals:
            yield (
                f"{name} was trained on other recordings of animals named {first_names(animals)}; "
                "if those are the ones scored here, expect less on new animals"
            )
