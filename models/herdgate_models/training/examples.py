"""What one head learns from and is scored on, as plain arrays that can go to any worker."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from shlex import quote

import numpy as np

from herdgate.core import grouped
from herdgate.core.behavior.manifest import MAX_CLASSES, Origin
from herdgate.core.durations import HOUR_S
from herdgate.core.features.recipe import Recipe
from herdgate_bridge.readings import Array, Rows
from herdgate_models.data.datasets import Dataset, Library, OneClassError, UnlearnableError, labelled
from herdgate_models.data.extraction import hop_s, only_for
from herdgate_models.data.labels import TARGETS, one_spelling
from herdgate_models.data.options import Data
from herdgate_models.training.plan import Check, HeadPlan, Model, TrainingPlan
from herdgate_models.training.selection import features_by_model, why_no_features

MIN_EXAMPLES = 10  # of a class
SEQUENCE_GAP_S = 3 * HOUR_S  # without a label for this long, a new sequence begins
BLOCKS = 5


@dataclass
class Examples:
    """The windows or steps of one head, with their features and classes, sorted by recording and time.

    Those without a label are there for the smoother.
    """

    names: list[str]
    x: Array  # float32 (rows, names), all finite
    who: Array
    time: Array
    source: Origin
    hop_s: float
    classes: list[str]
    truth: Array  # the class to score against, or -1
    taught: Array  # the class to learn, or -1
    has_label: Array  # whether it has a label of either group
    groups: list[str]  # the animals, sequences or blocks that are left out in turn
    group: Array
    animals: list[str]
    animal: Array  # whose label the row has, or -1
    labelled: int  # rows with a label to score, counting those whose features are not all known
    columns: dict[str, list[int]]  # each model's features
    copies: dict[tuple[str, int], Array] = field(default_factory=dict)  # x after each augmentation
    checks: dict[str, Array] = field(default_factory=dict)  # x as each check has it

    def spans(self) -> dict[str, tuple[float, float]]:
        """The times of each animal's first and last labelled rows."""
        times = {name: self.time[self.animal == number] for number, name in enumerate(self.animals)}
        return {name: (float(own.min()), float(own.max())) for name, own in times.items()}


def gather_examples(
    library: Library,
    recipe: TrainingPlan,
    head: HeadPlan,
    features: Recipe,
    models: Sequence[Model],
    *,
    strict: bool = True,
) -> Examples:
    """The examples that some models of a head share. Unless `strict`, a rare class is let through."""
    data = head.data or (library.given,)
    datasets = [library.dataset(each) for each in data]
    parts = [_labelled(dataset, each, head, features) for dataset, each in zip(datasets, data, strict=True)]
    rows = _joined(datasets, [part for part, _ in parts])
    if not len(rows) or not (rows["taught"] != "").any():
        raise datasets[0].no_overlap(head.source)
    rows.columns["animal"] = one_spelling(rows["animal"])
    with_label = rows.take(rows["taught"] != "")
    own = features_by_model(head, features, models, with_label, strict=strict)
    if not all(own.values()):
        raise UnlearnableError(f"{datasets[0].name}: {why_no_features(with_label, features, head)}")
    names = list(dict.fromkeys(name for each in own.values() for name in each))
    x = _matrix(rows, names)
    complete = np.flatnonzero(np.isfinite(x).all(axis=1))
    rows, x = rows.take(complete), x[complete]
    classes = sorted(set(rows["taught"]).union(*(seen for _, seen in parts)) - {""})
    if strict or not (rows["taught"] != "").any():
        _require_learnable(classes, rows["taught"], datasets[0].name, head)
    groups, group = _groups(rows, recipe, datasets[0].name)
    rows, x = rows.take(group >= 0), x[group >= 0]

    def features_after(sets: Sequence[Dataset], features: Recipe, change: str, seed: int) -> Array:
        """The same rows' features in other data sets or after an augmentation; NaN where a row is lost."""
        other = _joined(sets, [each.rows(features, head.source, change, seed) for each in sets])
        index = grouped.find(grouped.key(other.who, other.time), grouped.key(rows.who, rows.time))
        return np.vstack([_matrix(other, names), np.full(len(names), np.nan, np.float32)])[index]

    def features_under(check: Check) -> Array:
        remapped = [
            each.but(mapping=check.mapping) if check.mapping and each.scored else each for each in data
        ]
        sets = [library.dataset(each) for each in remapped]
        return features_after(sets, features, check.augment, 1000 * recipe.seed)

    code = {name: number for number, name in enumerate(classes)}
    truth, taught = (np.array([code.get(name, -1) for name in rows[each]]) for each in ("truth", "taught"))
    animals, animal = np.unique(np.where(taught >= 0, rows["animal"], ""), return_inverse=True)
    nobody = int(animals[0] == "")
    copies = {(change, nth) for model in models for nth, change in enumerate(model.augment)}
    return Examples(
        names=names,
        x=x,
        who=rows.who,
        time=rows.time,
        source=head.source,
        hop_s=hop_s(features, head.source),
        classes=classes,
        truth=truth,
        taught=taught,
        has_label=rows["has_label"],
        groups=groups,
        group=group[group >= 0],
        animals=animals[nobody:].tolist(),
        animal=animal - nobody,
        labelled=int((with_label["truth"] != "").sum()),
        columns={title: [names.index(name) for name in each] for title, each in own.items()},
        copies={
            (change, nth): features_after(
                datasets, only_for(names, features, head.source), change, 1000 * recipe.seed + nth + 1
            )
            for change, nth in copies
        },
        checks={check.name: features_under(check) for check in head.check},
    )


def _labelled(dataset: Dataset, data: Data, head: HeadPlan, features: Recipe) -> tuple[Rows, set[str]]:
    """A data set's rows with their labels, and the classes that were seen."""
    assert head.target
    rows = dataset.rows(features, head.source)
    renames = head.classes | dict.fromkeys(head.ignore, "")
    labels = dataset.labels.renamed(renames)
    found = {target: labelled(rows, labels, target, features, head.source) for target in TARGETS}
    own, seen = found[head.target]
    over, _ = labelled(rows, dataset.teaching.renamed(renames), head.target, features, head.source)
    columns = {
        "truth": own["label"] if data.scored else np.full(len(rows), "", object),
        "taught": np.where(over["label"] != "", over["label"], own["label"]),
        "animal": np.where(own["animal"] != "", own["animal"], over["animal"]),
        "sequence": own["sequence"],
        "has_label": np.any([each["label"] != "" for each, _ in found.values()], axis=0),
    }
    return Rows(rows.who, rows.time, rows.columns | columns), seen


def _joined(datasets: Sequence[Dataset], parts: Sequence[Rows]) -> Rows:
    """The rows of several data sets as one, with each set's animals numbered after those before it."""
    firsts = np.cumsum([0, *(len(dataset.recordings.animals) for dataset in datasets)])
    return Rows.concat(
        Rows(part.who + first, part.time, part.columns) for part, first in zip(parts, firsts, strict=False)
    )


def _matrix(rows: Rows, names: Sequence[str]) -> Array:
    return np.stack([rows.get(name) for name in names], axis=1, dtype=np.float32)


def _require_learnable(classes: list[str], taught: Array, name: str, head: HeadPlan) -> None:
    if len(classes) == 1:
        raise OneClassError(f"{name}: every {head.target} label is {classes[0]!r}; a model needs two classes")
    if len(classes) > MAX_CLASSES:
        raise UnlearnableError(
            f"{name}: {head.target} has over {MAX_CLASSES} classes; merge some with --class"
        )
    counts = Counter(taught)
    if rare := [each for each in classes if counts[each] < MIN_EXAMPLES]:
        unit = "windows" if head.source == "imu" else "steps"
        counted = ", ".join(f"{each!r} has {counts[each]}" for each in rare)
        ignore = " ".join(f"--ignore {quote(each)}" for each in rare)
        cure = f"merge it with --class {quote(rare[0])}=OTHER, or give {ignore}"
        if len(classes) - len(rare) < 2:  # too few would be left
            cure = f"or try a shorter {'--window' if head.source == 'imu' else '--step'}"
        raise UnlearnableError(
            f"{name}: a {head.target} class is too rare to learn: {counted} of the {MIN_EXAMPLES} usable "
            f"{unit} needed; label more, {cure}"
        )


def _groups(rows: Rows, recipe: TrainingPlan, name: str) -> tuple[list[str], Array]:
    """The units to leave out, and each row's. An unlabelled row goes with the next label, or the last."""
    index = np.flatnonzero(rows["taught"] != "")
    own = rows.only(("animal", "sequence", "truth")).take(index)
    if recipe.split == "animal":
        named = own["animal"]
    elif recipe.split == "sequence":
        after_a_break = np.diff(own.time, prepend=0) > SEQUENCE_GAP_S
        new_animal = np.diff(own.who, prepend=-1) != 0
        sitting = np.cumsum(after_a_break | new_animal)
        first = np.searchsorted(sitting, sitting)
        began = own.time[first].astype("datetime64[s]").astype(str).astype(object)
        named = np.where(own["sequence"] != "", own["sequence"], own["animal"] + " " + began)
    else:
        first, stop = (np.searchsorted(own.who, own.who, side) for side in ("left", "right"))
        named = np.char.mod("block %d", (np.arange(len(own)) - first) * BLOCKS // (stop - first) + 1)
    groups, code = np.unique(named, return_inverse=True)
    if len(groups) < 2 or not (own["truth"] != "").any():
        raise UnlearnableError(
            f"{name}: only one {recipe.split} ({groups[0]}) has labels, so none can be left out to "
            "score on; add others, or use --split blocks to score on blocks of her own time, which flatters"
        )
    later = np.searchsorted(index, np.arange(len(rows))).clip(max=len(index) - 1)
    nearest = np.where(own.who[later] == rows.who, later, later - 1)
    return groups.tolist(), np.where(own.who[nearest] == rows.who, code[nearest], -1)
