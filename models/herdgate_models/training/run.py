"""Training from end to end: score each head's models, choose one, fit it to everything and export it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import msgspec
import numpy as np

from herdgate.core.behavior.bundle import Bundle
from herdgate.core.behavior.manifest import Manifest
from herdgate.core.features.gps import ABOUT_STEP
from herdgate_bridge.atomic_write import write_atomically
from herdgate_bridge.errors import InputError
from herdgate_models.data.classes import missing_totals_notes
from herdgate_models.data.datasets import Library, OneClassError, UnlearnableError
from herdgate_models.data.extraction import feature_names, hop_s, only_for
from herdgate_models.data.frames import Table
from herdgate_models.data.labels import TARGETS
from herdgate_models.evaluation.scores import FIGURES_VERSION, Figures
from herdgate_models.parallel import Workers
from herdgate_models.training import insights
from herdgate_models.training.automatic import adapted, automatic_recipe
from herdgate_models.training.caveats import head_notes, unused_option_notes
from herdgate_models.training.classifiers import CLASSIFIERS
from herdgate_models.training.compare import ModelComparison, score_head
from herdgate_models.training.count_weights import learn_count_weights
from herdgate_models.training.examples import gather_examples
from herdgate_models.training.export import export, pack
from herdgate_models.training.fitting import fit
from herdgate_models.training.plan import HeadPlan, TrainingPlan, load_recipe, overridden
from herdgate_models.training.selection import honest_candidates
from herdgate_models.training.validation import Validation

LEFT_OUT = {
    "animal": "animals left out",
    "sequence": "sequences left out (the same animals may be in training)",
    "blocks": "blocks of time from the animals it was trained on; expect less on a new animal",
}


@dataclass
class Training:
    """What `train` gives: the bundle, if one was asked for, and the figures of its report."""

    bundle: Bundle | None
    figures: Figures

    def save(self, path: str | Path) -> None:
        """Write the bundle. A gateway that is reading the file never sees half of it."""
        if not self.bundle:
            raise InputError("there is no bundle to save; leave out exported=False")
        write_atomically(Path(path), self.bundle.data)


def train(
    library: Library | Table,
    recipe: TrainingPlan | str | None = None,
    *,
    exported: bool = True,
    explained: bool = False,
    workers: Workers | None = None,
) -> Training:
    """Score a recipe's heads and, if `exported`, build their bundle. Without a recipe, one is picked.

    If `explained`, the figures also get importance, mutual information and example timelines.
    """
    library = Library.of(library)
    if isinstance(recipe, str):
        recipe = adapted(load_recipe(recipe), library)
    recipe, workers = recipe or automatic_recipe(library), workers or Workers()
    notes: list[str] = []
    comparisons = _comparisons(library, recipe, notes)  # bad data is refused before anything is fitted
    notes += [*library.notes(), *unused_option_notes(comparisons, library)]
    if exported:
        _require_runnable(comparisons, recipe)
    heads = [
        score_head(comparison, comparisons[:nth], library, workers)
        for nth, comparison in enumerate(comparisons)
    ]
    for comparison, head in zip(comparisons, heads, strict=True):
        notes += [each for each in head_notes(comparison, head, library) if each not in notes]
    if explained:
        for comparison, head in zip(comparisons, heads, strict=True):
            head |= insights.explain(comparison, library, workers)
    name = recipe.name or "model"
    figures = {
        "format": FIGURES_VERSION,
        "name": name,
        "scored_on": LEFT_OUT[recipe.split],
        "split": recipe.split,
    }
    figures |= {"features": msgspec.to_builtins(recipe.features), "heads": heads, "notes": notes}
    if not exported:
        return Training(None, figures)

    parts = []
    for comparison in comparisons:
        examples = comparison.validation.examples
        fitted, _ = fit(examples, comparison.chosen, np.ones(len(examples.x), bool), recipe.seed)
        calibration = comparison.validation.calibration(comparison.outcomes[comparison.chosen.title])
        if (comparison.plan.source, comparison.plan.target) == ("gnss", "behavior"):
            fitted.count_weights = learn_count_weights(examples, comparison.chosen, recipe.seed)
        parts.append(export(comparison.plan, examples, fitted, calibration))
    scores = {head["name"]: _brief(head, LEFT_OUT[recipe.split]) for head in heads}
    # A gateway or a collar need not compute the IMU sets of candidates that lost.
    used = {name for part in parts if part.head.source == "imu" for name in part.head.features}
    features = only_for(used, recipe.features, "imu")
    bundle, costs = pack(Manifest(name, features, (), scores, about=recipe.about), parts)
    for head in heads:
        head["export"] = costs[head["name"]]
    notes += missing_totals_notes(bundle.manifest)
    return Training(bundle, figures | {"bundle": {"id": bundle.id, "bytes": len(bundle.data)}})


def _comparisons(library: Library, recipe: TrainingPlan, notes: list[str]) -> list[ModelComparison]:
    """The heads that the data can teach. A head that it cannot is fatal, unless a fallback stands in."""
    comparisons: list[ModelComparison] = []
    faults: list[tuple[HeadPlan, UnlearnableError]] = []

    def fallbacks(plan: HeadPlan) -> list[ModelComparison]:
        job = plan.target, plan.source, plan.data
        return [each for each in comparisons if (each.plan.target, each.plan.source, each.plan.data) == job]

    for plan in _plans(library, recipe):
        features = overridden(recipe.features, plan.features)
        plan = plan.but(model=honest_candidates(plan, features))
        own = [model for model in plan.model + plan.compare if not model.features]
        try:
            examples = gather_examples(library, recipe, plan, features, own)
        except UnlearnableError as fault:
            faults.append((plan, fault))
            continue
        plan = plan.but(model=tuple(model for model in plan.model if model.title in examples.columns))
        duplicate = any(each.validation.examples.names == examples.names for each in fallbacks(plan))
        if not (plan.optional and duplicate):
            comparisons.append(
                ModelComparison(recipe, plan, features, Validation(examples, recipe, plan.scored_as))
            )
    for plan, error in faults:
        if not comparisons or not (plan.optional or fallbacks(plan) or isinstance(error, OneClassError)):
            raise error
        notes.append(f"No head {plan.title}: {error}")
    if not comparisons:
        wanted = " or ".join(
            target for target in TARGETS if any(each.target == target for each in recipe.head)
        )
        raise InputError(f"no {wanted} labels, which the recipe learns; check --target and --recipe")
    return comparisons


def _plans(library: Library, recipe: TrainingPlan) -> Iterator[HeadPlan]:
    """A head for each label group that is there: behavior first, since posture depends on it."""
    for target, plan in product(TARGETS, recipe.head):
        datasets = [library.dataset(data) for data in plan.data or (library.given,)]
        datasets[0].require_labels()
        if plan.target in (None, target) and any(each.has(target) for each in datasets):
            yield plan.but(target=target)
        elif plan.target == target and plan.data and not plan.optional:
            raise InputError(f"{datasets[0].name}: no {target} labels; add a column {target}")


def _require_runnable(comparisons: list[ModelComparison], recipe: TrainingPlan) -> None:
    if twice := [
        name
        for name, count in Counter(comparison.plan.title for comparison in comparisons).items()
        if count > 1
    ]:
        raise InputError(f"two heads are called {twice[0]}; give each a `name`")
    for comparison in comparisons:
        examples = comparison.validation.examples
        computed = feature_names(recipe.features, comparison.plan.source) + ABOUT_STEP
        for model in comparison.plan.model:
            if CLASSIFIERS[model.classifier].sequential:
                raise InputError(f"{model.classifier} cannot run on a gateway; leave out --out to score it")
            if model.smooth and examples.hop_s != hop_s(recipe.features, comparison.plan.source):
                raise InputError(
                    f"{comparison.plan.title} is smoothed, so it must keep the hop of [features]"
                )
            used = {examples.names[column] for column in examples.columns[model.title]}
            if missing := used.difference(computed):
                raise InputError(
                    f"{comparison.plan.title} needs {min(missing)}, "
                    "which [features] does not give; add its set"
                )


def _brief(head: Figures, scored_on: str) -> Figures:
    """What a bundle keeps of a head's figures."""
    pooled = {name: round(value, 4) for name, value in head["scores"]["pooled"].items()}
    groups = len(head["scores"]["by_group"])
    return pooled | {
        "model": head["chosen"],
        "scored_on": scored_on,
        "rows": head["scores"]["rows"],
        "groups": groups,
    }
