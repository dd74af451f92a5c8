"""What a user must know of a trained head, and its scores do not say."""

from collections.abc import Iterator

import numpy as np

from herdgate_models.evaluation.scores import Figures
from herdgate_models.evaluation.summary import TURNED, chosen_model
from herdgate_models.training.examples import Examples

NOTABLE_LOSS = 0.03


def lone_class_notes(examples: Examples) -> Iterator[str]:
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


def mounting_notes(head: Figures) -> Iterator[str]:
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
