"""What a bundle says about itself."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from herdgate.core.features.recipe import Recipe

FORMAT_VERSION = 1
MAX_CLASSES = 32
Target = Literal["behavior", "posture"]
Origin = Literal["imu", "gnss"]
Total = Literal["grazing", "ruminating", "resting", "walking", "standing", "lying"]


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


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    """A bundle's manifest.json: its name, its feature recipe, its heads and their scores."""

    name: str
    recipe: Recipe
    heads: Annotated[tuple[Head, ...], Meta(max_length=16)]  # a row goes to the first that it can feed
    scores: dict[str, Any] = {}
    about: str = ""  # where its data came from
    format: int = FORMAT_VERSION
