"""What a user must know of a trained head, and its scores do not say."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

import numpy as np

from herdgate_models.data.classes import USUAL_WORDS
from herdgate_models.data.datasets import Library
from herdgate_models.data.extraction import feature_names
from herdgate_models.data.label_files import first_names
from herdgate_models.evaluation.scores import Figures
from herdgate_models.evaluation.summary import TURNED, chosen_model
from herdgate_models.training.compare import ModelComparison
from herdgate_models.training.examples import Examples

NOTABLE_LOSS = 0.03
GUESSING_KAPPA = 0.2


def head_notes(comparison: ModelComparison, head: Figures, library: Library) -> Iterator[str]:
    examples = comparison.validation.examples
    if comparison.recipe.split == "animal":
        recordings = [library.recordings(data) for data in comparison.plan.data or (library.given,)]
        yield from _file_name_notes(examples, set().union(*(each.named_after_files() for each in recordings)))
    yield from _lone_class_notes(examples)
    yield from _mounting_notes(head)
    if chosen_model(head)["scores"]["pooled"]["kappa"] < GUESSING_KAPPA:
        yield (
            f"{head['name']} is hardly better than guessing; if the labels were timed by another clock "
            "than the readings, check --timezone and --clock-offset"
        )


def unused_option_notes(comparisons: Sequence[ModelComparison], library: Library) -> Iterator[str]:
    """A sentence for each class name or pattern that had no effect, as a mistyped one has none."""
    if any(each.plan.data for each in comparisons):  # a recipe may serve data with fewer classes
        return
    given = library.given
    observed = library.dataset(given).classes_as_written
    if unknown := {name.lower() for name in given.classes} - observed:
        yield f"No label says {' or '.join(sorted(unknown))}; check --class and --ignore"

    stated = {
        (name.lower(), total) for each in comparisons for name, total in each.plan.counts_toward.items()
    }
    counted = {pair for each in comparisons for pair in each.totals.items()}
    for name, total in sorted(stated - counted):
        target = "posture" if total in USUAL_WORDS["posture"] else "behavior"
        yield f"No {target} is called {name}, so it does not count toward {total}; check --counts"

    names = [name for each in comparisons for name in feature_names(each.features, each.plan.source)]
    for pattern in sorted({pattern for each in comparisons for pattern in each.plan.without}):
        if not any(fnmatchcase(name, pattern) for name in names):
            yield f"No feature matches {pattern}; check --without against `herdgate features`"


def _file_name_notes(examples: Examples, file_names: set[str]) -> Iterator[str]:
    """A sentence if files were taken for animals, unless being recorded together proves them different."""
    spans = {name: span for name, span in examples.spans().items() if name in file_names}
    if spans and max(first for first, _ in spans.values()) > min(last for _, last in spans.values()):
        yield (
            f"Each file is taken for an animal of its own ({first_names(spans)}). If two are of one animal, "
            "these scores flatter; name her in a column animal, or in a --register"
        )


def _lone_class_notes(examples: Examples) -> Iterator[str]:
    """A sentence for each class that only one of several animals showed."""
    if len(examples.animals) < 2:
        return
    for number, name in enumerate(examples.classes):
        animals = np.unique(examples.animal[examples.taught == number])
        if len(animals) == 1:
            yield (
                f"The class {name!r} comes from one animal alone, {examples.animals[animals[0]]}. It cannot "
                "be both learned and scored on different animals, and the model may know her rather than "
                "what she did; label it in another"
            )


def _mounting_notes(head: Figures) -> Iterator[str]:
    """A sentence if the chosen model does notably worse on a turned collar."""
    model = chosen_model(head)
    if TURNED not in model["checks"]:
        return
    before, after = (
        each["pooled"]["accuracy"] * each["covered"] for each in (model["scores"], model["checks"][TURNED])
    )
    if before - after > NOTABLE_LOSS:
        yield (
            f"{head['name']} depends on the collar's tilt: on a turned collar {after:.0%} of its windows "
            f"get the right state, in place of {before:.0%}; mount every collar as in training"
        )
