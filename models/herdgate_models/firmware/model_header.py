"""herdgate_model.h: which features are made, and the heads that take them."""

from dataclasses import dataclass
from functools import reduce
from typing import get_args

import numpy as np

from herdgate.core.behavior.manifest import Familiar, Head, Target
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import BEHAVIORS, Array
from herdgate_models.firmware.c_source import Header, c_float, c_string
from herdgate_models.firmware.collar import Collar
from herdgate_models.firmware.graph import Translation

COUNTED = {"behavior": BEHAVIORS, "posture": ("standing", "lying")}  # the totals that each target adds to
MAX_COLUMNS = 2**16
NO_HEAD = "{0, 0, NULL, NULL, NULL, NULL, NULL, NULL}"
MAX_INT16 = 2**15 - 1
MAX_Z_ERROR = 0.02  # that rounding the familiar numbers to 16 bits may bring to a z-score


@dataclass
class Model:
    """The model's header, and the floats of RAM that it asks for."""

    header: Header
    ram_floats: int


def model_header(collar: Collar) -> Model:
    recipe, features = collar.recipe, len(collar.names)
    header = Header("herdgate_model.h", "The bundle's features and heads.")
    number_type = "int16_t" if all(map(_fits_16_bits, collar.heads.values())) else "float"
    header.add("#include <stdint.h>", f"typedef {number_type} hg_familiar_number;", "")
    header.add(*(f'#include "herdgate_{name}.h"' for name in ("layers", *recipe.sets)), "")
    header.add("static inline void hg_features(const hg_window *window, float *work, float *features) {")
    for each, names in collar.features.items():
        header.add(f"    hg_{each}(window, work, features + {collar.names.index(names[0])});")
    header.add("}", "")

    work = []
    for target in get_args(Target):
        if head := collar.heads.get(target):
            work.append(_add_head(header, collar, head, number_type))
        else:
            header.add(f"static const hg_head HG_{target.upper()}_HEAD = {NO_HEAD};", "")

    behaviors = collar.heads["behavior"].classes if "behavior" in collar.heads else ()
    literals = ", ".join(map(c_string, behaviors or [""]))
    header.add(f"static const char *const HG_BEHAVIOR_NAMES[] = {{{literals}}};")
    last_column = max(int(collar.columns(head).max()) for head in collar.heads.values())
    if last_column >= MAX_COLUMNS:
        raise InputError("it looks back on too many features; train again with fewer --shifts")
    kept_windows = 1 + last_column // features * round(recipe.window_s / recipe.hop_s)
    set_floats = [f"HG_{each.upper()}_FLOATS" for each in recipe.sets]
    header.define(
        HG_MODEL_ID=c_string(collar.bundle.id),
        HG_MODEL_HASH=f"0x{collar.bundle.id[-8:]}UL",
        HG_BEHAVIOR_CLASSES=len(behaviors),
        HG_MAX_CLASSES=max(len(head.classes) for head in collar.heads.values()),
        HG_FEATURES=features,
        HG_KEPT_WINDOWS=kept_windows,
        HG_WORK_FLOATS=reduce("HG_MAX({}, {})".format, set_floats, str(max(work))),
    )
    features_work = round(collar.max_samples * (4 if "mounting_free" in recipe.sets else 1.5))  # roughly
    return Model(header, max(features_work, *work) + kept_windows * (features + 2))


def _add_head(header: Header, collar: Collar, head: Head, number_type: str) -> int:
    """Add a head's `hg_head`, and give the floats that it needs to work in."""
    name = f"HG_{head.target.upper()}"
    function = f"{name.lower()}_graph"
    try:
        translation = Translation(header, function, collar.bundle.graph(head), len(head.features))
    except InputError as error:
        raise InputError(f"head {head.name}: {error}") from error
    totals = [head.counts_toward.get(each, "none") for each in head.classes]
    codes = [f"HG_{total.upper()}" if total in COUNTED[head.target] else "HG_NONE" for total in totals]
    header.add(f"static const int8_t {name}_TOTALS[] = {{{', '.join(codes)}}};")
    columns = collar.columns(head)
    in_order = np.array_equal(columns, np.arange(len(columns)))
    calibration = [head.calibration.slope, head.calibration.bias] if head.calibration else []
    fields = [
        len(head.features),
        len(head.classes),
        function,
        f"{name}_TOTALS",
        header.table(f"{name}_COLUMNS", [] if in_order else columns, "uint16_t"),
        header.table(f"{name}_TRANSITIONS", head.transitions or []),
        header.table(f"{name}_CALIBRATION", calibration),
        _add_familiar(header, f"{name}_FAMILIAR", head.familiar, number_type) if head.familiar else "NULL",
    ]
    header.struct("hg_head", f"{name}_HEAD", fields)
    return translation.work_floats


def _add_familiar(header: Header, name: str, familiar: Familiar, number_type: str) -> str:
    scales, offsets = 1 / np.array(familiar.spreads), np.divide(familiar.centers, familiar.spreads)
    scale_unit = offset_unit = 1.0
    if number_type == "int16_t":
        scale_unit = _unit(scales)
        scales = np.rint(scales / scale_unit)
        # These are of the rounded scales, so that the centers stay in place.
        offsets = familiar.centers * scales * scale_unit
        offset_unit = _unit(offsets)
        offsets = np.rint(offsets / offset_unit)
    fields = [
        header.table(f"{name}_SCALES", scales, number_type),
        header.table(f"{name}_OFFSETS", offsets, number_type),
        *map(c_float, (scale_unit, offset_unit, familiar.limit)),
        header.table(f"{name}_ODDS", familiar.untaught_odds),
    ]
    header.struct("hg_familiar", name, fields)
    return f"&{name}"


def _fits_16_bits(head: Head) -> bool:
    if not head.familiar:
        return True
    scales = 1 / np.array(head.familiar.spreads)
    return max(_unit(scales) / scales.min(), _unit(head.familiar.centers * scales)) <= MAX_Z_ERROR


def _unit(values: Array) -> float:
    return float(np.abs(values).max() or 1) / MAX_INT16
