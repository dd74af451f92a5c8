"""Order statistics of a window. They need no steady rate, and one wild sample in five does not move them."""

import numpy as np

from herdgate.core.features.recipe import ImuRecipe
from herdgate.core.features.windows import Block, Features
from herdgate_bridge.readings import ACCELEROMETER, GYROSCOPE, MAGNETOMETER, Array

# Each sensor's channels, and its noise: spreads are logarithms, which would magnify anything below that.
SENSORS = {
    "accelerometer": (ACCELEROMETER, 0.003),
    "gyroscope": (GYROSCOPE, 0.3),
    "magnetometer": (MAGNETOMETER, 0.5),
}
QUANTILES = (25, 50, 75)


def quantiles(block: Block, recipe: ImuRecipe) -> Features:
    """How each sensor's samples spread about their median, and how far each is from the one before.

    Only the accelerometer gives its levels, which are the head's pitch. A gyroscope's are its bias, and a
    magnetometer's the way she happens to face.
    """
    features: Features = {}
    for sensor, (channels, noise) in SENSORS.items():
        if not set(channels) <= set(recipe.channels):
            continue
        values = block.signal(channels).values
        levels, steps = _quantiles(values), np.diff(values)
        length = np.linalg.norm(values, axis=0)
        spreads = {
            f"{sensor}_length_spread": length.std(axis=1),
            f"{sensor}_length_step": _quantiles(np.abs(np.diff(length)))[1],
        }
        for channel, spread, step in zip(
            channels, values.std(axis=2), _quantiles(np.abs(steps))[1], strict=True
        ):
            spreads |= {f"{channel}_spread": spread, f"{channel}_step": step}
        for name, vectors in (("step", steps), ("offset", values - levels[1, ..., None])):
            sizes = _quantiles(np.linalg.norm(vectors, axis=0))
            spreads |= {f"{sensor}_{name}_q{q}": sizes[n] for n, q in enumerate(QUANTILES)}
        features |= {name: np.log(spread + noise) for name, spread in spreads.items()}
        if channels == ACCELEROMETER:
            for axis, channel in enumerate(channels):
                features |= {f"{channel}_q{q}": levels[n, axis] for n, q in enumerate(QUANTILES)}
    return features


def _quantiles(values: Array) -> Array:
    return np.percentile(values, QUANTILES, axis=-1)
