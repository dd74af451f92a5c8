"""Which features each model of a head gets."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from herdgate.core.behavior.manifest import Origin
from herdgate.core.features.gps import ABOUT_STEP
from herdgate.core.features.recipe import Recipe
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Rows
from herdgate_models.data.extraction import feature_names, narrowed
from herdgate_models.training.classifiers import CLASSIFIERS
from herdgate_models.training.plan import HeadPlan, Model, Selection

WITH_TILT = " with tilt"  # ends the name of a candidate that adds the tilt to the first one's features


def selected(selection: Selection, features: Recipe, source: Origin) -> list[str]:
    """The names of the features that a head or model asks for."""
    if unknown := set(selection.sets) - {*features.imu.sets, *features.gps.sets}:
        raise InputError(f"the feature set {min(unknown)!r} is not among the `sets` under [features]; add it")
    names = feature_names(narrowed(features, selection.sets) if selection.sets else features, source)
    movement = [name for name in ABOUT_STEP if name in selection.columns and source == "gnss"]
    return [
        name
        for name in (*movement, *names)
        if any(fnmatchcase(name, pattern) for pattern in selection.columns or "*")
        and not any(fnmatchcase(name, pattern) for pattern in selection.without)
    ]


def features_by_model(
    head: HeadPlan, features: Recipe, models: Sequence[Model], rows: Rows, *, strict: bool
) -> dict[str, list[str]]:
    """Each model's features, among those that the labelled `rows` have.

    If `strict`, a candidate that has none drops out, as long as another has some.
    """
    if not strict:
        offered = features.imu.sets + features.gps.sets
        head = head.but(sets=tuple(name for name in head.sets if name in offered))
    pool = _known(selected(head, features, head.source), rows)
    own = {model.title: _model_features(model, pool, features, head, rows) for model in models}
    candidates = [model.title for model in models if strict and model in head.model]
    if any(own[title] for title in candidates):
        return {title: names for title, names in own.items() if names or title not in candidates}
    return own


def honest_candidates(head: HeadPlan, features: Recipe) -> tuple[Model, ...]:
    """The head's candidates. One whose tilt the head leaves out loses that part of its name and its handicap.

    If the head has a model of that name already, it is not fitted a second time.
    """
    pool = set(selected(head, features, head.source))
    first, *others = head.model
    plain = pool.intersection(selected(first, features, head.source))
    candidates, taken = [first], {model.title for model in head.model + head.compare}
    for model in others:
        name = model.title.removesuffix(WITH_TILT)
        adds_tilt = name != model.title and first.sets and set(model.sets) > set(first.sets)
        if not adds_tilt or pool.intersection(selected(model, features, head.source)) != plain:
            candidates.append(model)
        elif name not in taken:
            candidates.append(model.but(name=name, handicap=0))
    return tuple(candidates)


def _model_features(model: Model, pool: list[str], features: Recipe, head: HeadPlan, rows: Rows) -> list[str]:
    """A model's features: among its head's, unless it brings feature sets of its own."""
    if CLASSIFIERS[model.classifier].sequential:
        model = model.but(columns=ABOUT_STEP)
    names = selected(model, features, head.source)
    if any("sets" in part for part in model.features.values() if isinstance(part, dict)):
        return _known(names, rows)
    return [name for name in names if name in pool or name in ABOUT_STEP]


def _known(names: Sequence[str], rows: Rows) -> list[str]:
    """The features that the data mostly has: not those of a channel that it lacks."""
    counts = {name: np.isfinite(rows.get(name)).sum() for name in names}
    usable = rows["usable"].sum() if "usable" in rows.columns else len(rows)
    return [name for name in names if counts[name] > usable / 2]


def why_no_features(rows: Rows, features: Recipe, head: HeadPlan) -> str:
    if head.without and not selected(head, features, head.source):
        return f"no feature is left without {', '.join(head.without)}; leave out fewer"
    if head.source == "gnss":
        return f"the fixes are too few for steps of {features.gps.step_s} s; try a longer --step"
    if not rows["usable"].any():
        return f"no labelled window of {features.imu.window_s:g} s has enough samples; try a longer --window"
    return "the data has none of the features asked for; check its channels and rate against the recipe"
