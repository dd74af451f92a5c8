"""What of a bundle runs on a collar with given sensors: its heads, and the features that they need."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from herdgate.core.behavior.bundle import Bundle
from herdgate.core.behavior.manifest import Head, Target
from herdgate.core.features import motion
from herdgate.core.features.imu import IMU_SETS
from herdgate.core.features.lone_samples import USUAL_GAP_S
from herdgate.core.features.recipe import ImuRecipe
from herdgate.core.features.windows import Block
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import ACCELEROMETER, GYROSCOPE, MAGNETOMETER, Array, Rows

# What a collar may have beside its accelerometer, in the order of a sample's values.
SENSORS = {"gyroscope": GYROSCOPE, "magnetometer": MAGNETOMETER, "thermometer": ("temperature",)}
RATE_TOLERANCE = 0.1  # a sensor's own oscillator may be this far from its rate
MAX_RATE_HZ = 500  # samples are timed in milliseconds
MAX_HOP_S = 900  # the usual interval


@dataclass(frozen=True)
class Collar:
    """A bundle, as far as one kind of collar can run it."""

    bundle: Bundle
    recipe: ImuRecipe  # with the collar's own channels, and only the sets that its heads use
    sensor_hz: float
    heads: dict[Target, Head]
    features: dict[str, list[str]]  # each set's names, in the order in which the gateway and the C make them

    @property
    def names(self) -> list[str]:
        return [name for names in self.features.values() for name in names]

    @property
    def longest_s(self) -> float:
        """Of a window and a span of activity."""
        return max(self.recipe.window_s, motion.SPAN_S)

    @property
    def max_samples(self) -> int:
        return int(self.longest_s * self.sensor_hz * (1 + RATE_TOLERANCE)) + 1

    def columns(self, head: Head) -> Array:
        """Where each of a head's inputs is, with the features of earlier windows laid behind the current."""
        place = {name: number for number, name in enumerate(self.names)}
        parts = [name.partition("@") for name in head.features]
        return np.array([place[name] + len(place) * int(shift or 0) for name, _, shift in parts])


def fit_to_collar(bundle: Bundle, sensors: Sequence[str] = (), sensor_hz: float | None = None) -> Collar:
    """For each target, the collar gets the head that the gateway would give its samples to."""
    whole = bundle.manifest.recipe.imu
    sensor_hz = sensor_hz or whole.rate_hz
    _check_timing(whole, sensor_hz)
    recipe = _narrowed(whole, sensors)
    features = _names(recipe)
    heads: dict[Target, Head] = {}
    for head in bundle.manifest.heads:
        if _can_feed(head, features):
            heads.setdefault(head.target, head)
    if not heads:
        raise InputError(_why_no_head(bundle))
    used = set().union(*map(_unshifted, heads.values()))
    features = {each: names for each, names in features.items() if used.intersection(names)}
    return Collar(bundle, replace(recipe, sets=tuple(features)), sensor_hz, heads, features)


def measure(recipe: ImuRecipe, values: Array, period_s: float) -> dict[str, dict[str, float]]:
    """The gateway's features, by set, of one window of (samples, channels) that starts on the hour."""
    columns = dict(zip(recipe.channels, values.T, strict=True))
    samples = Rows(np.zeros(len(values), np.intp), np.arange(len(values)) * period_s, columns)
    block = Block(samples, np.zeros(1, np.intp), len(values))
    return {
        each: {name: float(value[0]) for name, value in IMU_SETS[each](block, recipe).items()}
        for each in recipe.sets
    }


def sensor_options(bundle: Bundle) -> str:
    """The command's options for all the sensors that a bundle's recipe reads."""
    return " ".join(f"--sensor {name}" for name in _sensors_in(bundle.manifest.recipe.imu))


def _check_timing(recipe: ImuRecipe, sensor_hz: float) -> None:
    if sensor_hz < recipe.rate_hz:
        raise InputError(
            f"the model needs {recipe.rate_hz:g} Hz; sample that fast, or train at {sensor_hz:g} Hz"
        )
    if not sensor_hz <= MAX_RATE_HZ:
        raise InputError(f"a collar takes at most {MAX_RATE_HZ} Hz; lower --rate, or the recipe's rate_hz")
    if sensor_hz * USUAL_GAP_S < 1:
        raise InputError(f"a collar needs a sample every {USUAL_GAP_S} s; train on samples that are closer")
    if recipe.hop_s > MAX_HOP_S:
        raise InputError(f"a collar needs a window every {MAX_HOP_S} s; train again with a shorter --hop")


def _narrowed(recipe: ImuRecipe, sensors: Sequence[str]) -> ImuRecipe:
    others = [channel for name, channels in SENSORS.items() if name in sensors for channel in channels]
    return replace(recipe, channels=(*ACCELEROMETER, *others))


def _names(recipe: ImuRecipe) -> dict[str, list[str]]:
    any_window = np.random.default_rng(0).normal(size=(10, len(recipe.channels)))
    return {each: list(values) for each, values in measure(recipe, any_window, 1 / recipe.rate_hz).items()}


def _unshifted(head: Head) -> set[str]:
    return {name.partition("@")[0] for name in head.features}


def _can_feed(head: Head, features: dict[str, list[str]]) -> bool:
    return head.source == "imu" and _unshifted(head) <= set().union(*features.values())


def _sensors_in(recipe: ImuRecipe) -> list[str]:
    return [name for name, channels in SENSORS.items() if set(channels) & set(recipe.channels)]


def _why_no_head(bundle: Bundle) -> str:
    recipe = bundle.manifest.recipe.imu
    features = _names(_narrowed(recipe, _sensors_in(recipe)))
    if not any(_can_feed(head, features) for head in bundle.manifest.heads):
        return (
            "the model needs positions, and a collar classifies its samples alone; train again with "
            "--source imu, or leave this model on the gateway"
        )
    return (
        f"the model needs more than an accelerometer; if the collar has them, add {sensor_options(bundle)}, "
        "and otherwise train on ax, ay and az alone"
    )
