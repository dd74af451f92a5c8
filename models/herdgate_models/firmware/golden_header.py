"""herdgate_golden.h: made-up windows, with the features and chances that the gateway gives them."""

import math
from typing import get_args

import numpy as np

from herdgate.core.behavior.manifest import Target
from herdgate.simulation.signals import loops
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_models.firmware.c_source import Header, c_float
from herdgate_models.firmware.collar import Collar, measure

# The second is a little fast, so that it has to be resampled.
RATE_SHARES = (1, 1.07)
MAX_SAMPLES = 200  # of a longer window, the start is enough
UNIT = 2**-12
TOLERANCE = 0.005
STRUCT = """typedef struct {
    int count;
    uint32_t period_ms;
    const int16_t *samples; /* in HG_GOLDEN_UNIT */
    const float *features, *behavior, *posture;
} hg_golden;
"""


def golden_header(collar: Collar) -> Header:
    header = Header("herdgate_golden.h", "Made-up windows, and what the gateway makes of them.")
    header.add('#include "herdgate_math.h"', "", STRUCT)
    header.define(HG_GOLDEN_UNIT=c_float(UNIT), HG_TOLERANCE=c_float(TOLERANCE))
    rows = []
    for number, rate_share in enumerate(RATE_SHARES):
        period_ms = math.ceil(1000 / (rate_share * collar.recipe.rate_hz))
        count = min(math.ceil(1000 * collar.recipe.window_s / period_ms), MAX_SAMPLES)
        samples = _samples(number, count, len(collar.recipe.channels))
        by_set = measure(collar.recipe, UNIT * samples, period_ms / 1000)
        features = np.array([value for values in by_set.values() for value in values.values()], np.float32)
        if not np.isfinite(features).all():
            raise InputError("its windows have too few samples; train again with a longer --window")
        name = f"HG_GOLDEN_{number}"
        tables = [
            header.table(f"{name}_SAMPLES", samples, "int16_t"),
            header.table(f"{name}_FEATURES", features),
        ]
        for target in get_args(Target):
            tables.append(header.table(f"{name}_{target.upper()}", _chances(collar, target, features)))
        rows.append(f"    {{{count}, {period_ms}, {', '.join(tables)}}},")
    header.add("static const hg_golden HG_GOLDEN[] = {", *rows, "};")
    return header


def _samples(behavior: int, count: int, channels: int) -> Array:
    """A simulated cow's acceleration, in whole units. Any other channels get the same, from later on."""
    signal = loops(10, np.random.default_rng(0))[behavior].reshape(-1, 3, 3)
    acceleration = signal[:, 0] + signal[:, 2]
    columns = [acceleration[count * (channel // 3) :][:count, channel % 3] for channel in range(channels)]
    return np.rint(np.column_stack(columns) / UNIT)


def _chances(collar: Collar, target: Target, features: Array) -> Array:
    if target not in collar.heads:
        return np.empty(0)
    head = collar.heads[target]
    return collar.bundle.probabilities(head, features[None, collar.columns(head) % len(features)])
