"""herdgate_golden.h: made-up windows, with the features and chances that the gateway gives them."""

import math
from typing import get_args

import numpy as np

from herdgate.core.behavior.manifest import Target
from herdgate.core.features.recipe import ImuRecipe
from herdgate.simulation.signals import loops
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_models.firmware.c_source import Header, c_float
from herdgate_models.firmware.collar import Collar, measure

# The windows have the same samples. In the second they come a little fast, and so are resampled.
RATE_SHARES = (1, 1.07)
MAX_SAMPLES = 200  # of a longer window, the start is enough
UNIT = 2**-10  # of samples and features, which are kept in 16 bits
TOLERANCE = 0.005
STRUCT = """typedef struct {
    int count;
    uint32_t period_ms;
    const int16_t *features; /* like the samples, in HG_GOLDEN_UNIT */
    const float *behavior, *posture;
} hg_golden;
"""


def golden_header(collar: Collar) -> Header:
    recipe = collar.recipe
    periods_ms = [math.ceil(1000 / (share * recipe.rate_hz)) for share in RATE_SHARES]
    counts = [_count(recipe, period_ms) for period_ms in periods_ms]
    samples = _samples(max(counts), len(recipe.channels))
    header = Header("herdgate_golden.h", "Made-up windows, and what the gateway makes of them.")
    header.add('#include "herdgate_math.h"', "", STRUCT)
    header.define(HG_GOLDEN_UNIT=c_float(UNIT), HG_TOLERANCE=c_float(TOLERANCE))
    header.table("HG_GOLDEN_SAMPLES", samples, "int16_t")
    rows = []
    for number, (period_ms, count) in enumerate(zip(periods_ms, counts, strict=True)):
        features = _features(collar, samples[:count], period_ms)
        tables = [header.table(f"HG_GOLDEN_{number}_FEATURES", features, "int16_t")]
        for target in get_args(Target):
            tables.append(
                header.table(f"HG_GOLDEN_{number}_{target.upper()}", _chances(collar, target, features))
            )
        rows.append(f"    {{{count}, {period_ms}, {', '.join(tables)}}},")
    header.add("static const hg_golden HG_GOLDEN[] = {", *rows, "};")
    return header


def _count(recipe: ImuRecipe, period_ms: int) -> int:
    count = min(math.ceil(1000 * recipe.window_s / period_ms), MAX_SAMPLES)
    # A count that is resampled to a whole number and a half could be rounded either way.
    is_doubtful = abs(count * period_ms / 1000 * recipe.rate_hz % 1 - 0.5) < 0.001
    return count - is_doubtful


def _samples(count: int, channels: int) -> Array:
    """A simulated cow's acceleration as she grazes, in units. Other channels get the same, from later on."""
    signal = loops(10, np.random.default_rng(0))[0].reshape(-1, 3, 3)
    acceleration = signal[:, 0] + signal[:, 2]
    columns = [acceleration[count * (channel // 3) :][:count, channel % 3] for channel in range(channels)]
    return np.rint(np.column_stack(columns) / UNIT)


def _features(collar: Collar, samples: Array, period_ms: int) -> Array:
    if len(samples) > 1:
        by_set = measure(collar.recipe, UNIT * samples, period_ms / 1000)
        features = np.array([value for values in by_set.values() for value in values.values()])
        if np.isfinite(features).all():
            return np.rint(features / UNIT)
    raise InputError("its windows have too few samples; train again with a longer --window")


def _chances(collar: Collar, target: Target, features: Array) -> Array:
    if target not in collar.heads:
        return np.empty(0)
    head = collar.heads[target]
    inputs = UNIT * features[collar.columns(head) % len(features)]
    return collar.bundle.probabilities(head, inputs[None].astype(np.float32))
