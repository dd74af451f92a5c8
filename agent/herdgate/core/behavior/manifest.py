"""What a bundle says about itself."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from herdgate.core.features.recipe import Recipe

FORMAT_VERSION = 2  # format 1 lacks the fields of a head that come after `transitions`
MAX_CLASSES = 32
Target = Literal["behavior", "posture"]
Origin = Literal["imu", "gnss"]
Total = Literal["grazing", "ruminating", "resting", "walking", "standing", "lying"]


class Familiar(Struct, frozen=True, forbid_unknown_fields=True):
    """What a head's training rows were like. familiarity.py says how it is used."""

    centers: list[list[float]]  # by class and feature
    spreads: list[list[Annotated[float, Meta(gt=0)]]]
    limit: Annotated[float, Meta(gt=0)]  # a row that is further than this from every class gets no state
    untaught_odds: list[Annotated[float, Meta(ge=0)]]  # by class, for a row at a distance of 1


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """A line from the log-odds that a head gives its answer to the log-odds that the answer is right."""

    slope: Annotated[float, Meta(ge=0, le=10)]
    bias: Annotated[float, Meta(ge=-20, le=20)]


class Head(Struct, frozen=True, forbid_unknown_fields=True):
    """One classifier. Its graph takes float32 (rows, features) and its last output is (rows, classes)."""

    name: str  # its graph is `<name>.onnx`
    target: Target
    source: Origin
    features: tuple[str, ...]
    classes: Annotated[tuple[str, ...], Meta(min_length=2, max_length=MAX_CLASSES)]
    counts_toward: dict[str, Total]  # a class that is left out counts toward no total
    sample_inputs: Annotated[list[list[float]], Meta(min_length=1)]
    sample_outputs: list[list[float]]
    # The chance of going from each class to each between windows. Without it, nothing is smoothed.
    transitions: list[list[float]] | None = None
    familiar: Familiar | None = None  # without it, every row gets a state
    calibration: Calibration | None = None
    trained_on: dict[str, tuple[float, float]] = {}  # each animal's first and last labelled time
    # Totals count the likeliest class after the chances are multiplied by these, so that minutes add up.
    count_weights: list[Annotated[float, Meta(gt=0)]] | None = None


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    """A bundle's manifest.json: its name, its feature recipe, its heads and their scores."""

    name: str
    recipe: Recipe
    heads: Annotated[tuple[Head, ...], Meta(max_length=16)]  # a row goes to the first that it can feed
    scores: dict[str, Any] = {}
    about: str = ""  # where its data came from
    format: int = FORMAT_VERSION
