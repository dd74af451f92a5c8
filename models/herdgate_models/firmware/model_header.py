"""herdgate_model.h: which features are made, and the heads that take them."""

from dataclasses import dataclass
from typing import get_args

from herdgate.core.behavior.manifest import Head, Target
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import BEHAVIORS
from herdgate_models.firmware.c_source import Header, c_string
from herdgate_models.firmware.collar import Collar
from herdgate_models.firmware.graph import Translation
from herdgate_models.firmware.recipe_header import work_floats

COUNTED = {"behavior": BEHAVIORS, "posture": ("standing", "lying")}  # the totals that each target adds to
MAX_COLUMNS = 2**16


@dataclass
class Model:
    """The model's header, and the floats of RAM that it asks for."""

    header: Header
    ram_floats: int


def model_header(collar: Collar) -> Model:
    recipe, features = collar.recipe, len(collar.names)
    header = Header("herdgate_model.h", "The bundle's features and heads.")
    header.add(*(f'#include "herdgate_{name}.h"' for name in ("layers", *recipe.sets)), "")
    header.add("static inline void hg_features(const hg_window *window, float *work, float *features) {")
    for each, names in collar.features.items():
        header.add(f"    hg_{each}(window, work, features + {collar.names.index(names[0])});")
    header.add("}", "")

    work = [work_floats(collar)]
    for target in get_args(Target):
        if head := collar.heads.get(target):
            work.append(_add_head(header, collar, head))
        else:
            header.add(
                f"static const hg_head HG_{target.upper()}_HEAD = {{0, 0, NULL, NULL, NULL, NULL}};", ""
            )

    behaviors = collar.heads["behavior"].classes if "behavior" in collar.heads else ()
    literals = ", ".join(map(c_string, behaviors or [""]))
    header.add(f"static const char *const HG_BEHAVIOR_NAMES[] = {{{literals}}};")
    last_column = max(int(collar.columns(head).max()) for head in collar.heads.values())
    if last_column >= MAX_COLUMNS:
        raise InputError("it looks back on too many features; train again with fewer --shifts")
    kept_windows = 1 + last_column // features * round(recipe.window_s / recipe.hop_s)
    header.define(
        HG_MODEL_ID=c_string(collar.bundle.id),
        HG_MODEL_HASH=f"0x{collar.bundle.id[-8:]}UL",
        HG_BEHAVIOR_CLASSES=len(behaviors),
        HG_MAX_CLASSES=max(len(head.classes) for head in collar.heads.values()),
        HG_FEATURES=features,
        HG_KEPT_WINDOWS=kept_windows,
        HG_WORK_FLOATS=max(work),
    )
    return Model(header, max(work) + kept_windows * (features + 2))


def _add_head(header: Header, collar: Collar, head: Head) -> int:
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
    fields = [
        len(head.features),
        len(head.classes),
        header.table(f"{name}_COLUMNS", collar.columns(head), "uint16_t"),
        function,
        f"{name}_TOTALS",
        header.table(f"{name}_TRANSITIONS", head.transitions or []),
    ]
    header.add(f"static const hg_head {name}_HEAD = {{", *(f"    {each}," for each in fields), "};", "")
    return translation.work_floats
