"""About how much of a board a library takes, and what to change if that is too much."""

import math
from dataclasses import dataclass

from herdgate.core.features.motion import SPAN_S
from herdgate_bridge.errors import InputError
from herdgate_models.firmware.collar import Collar

# What a model takes beside its tables and arrays, as measured on a Cortex-M0+ with the payload's sender.
COMMON_CODE_BYTES = 13_500
CODE_BYTES_BY_SET = {"moments": 600, "mounting_free": 2900, "quantiles": 1000}
OTHER_RAM_BYTES = 1780
SMALLEST_FLASH_KB, SMALLEST_RAM_KB = 15, 3
WITHOUT_A_MODEL = "or use the plain Arduino library, which has no model and sends activity alone"
LEANER_FEATURES = "on the moments features alone"


@dataclass(frozen=True)
class Size:
    """A library's flash and RAM, with what takes them."""

    collar: Collar
    table_bytes: int
    has_trees: bool
    model_floats: int  # in RAM

    @property
    def code_bytes(self) -> int:
        return COMMON_CODE_BYTES + sum(CODE_BYTES_BY_SET[each] for each in self.collar.recipe.sets)

    @property
    def flash_bytes(self) -> int:
        return self.code_bytes + self.table_bytes

    @property
    def ram_bytes(self) -> int:
        sample_floats = self.collar.max_samples * (1 + len(self.collar.recipe.channels))
        return OTHER_RAM_BYTES + 4 * (sample_floats + self.model_floats)

    def __str__(self) -> str:
        return f"about {_kb(self.flash_bytes)} kB of flash and {_kb(self.ram_bytes)} kB of RAM"

    def check(self, flash_kb: int, ram_kb: int) -> None:
        """Raise an error that says what to change, unless the library fits."""
        if (needed_kb := _kb(self.flash_bytes)) > flash_kb:
            cure = self._cure_for_flash(flash_kb)
            raise InputError(f"it needs about {needed_kb} kB of flash, and --flash allows {flash_kb}; {cure}")
        if (needed_kb := _kb(self.ram_bytes)) > ram_kb:
            cure = self._cure_for_ram(ram_kb)
            raise InputError(f"it needs about {needed_kb} kB of RAM, and --ram allows {ram_kb}; {cure}")

    def _cure_for_flash(self, flash_kb: int) -> str:
        if flash_kb < SMALLEST_FLASH_KB:
            return f"the smallest models take {SMALLEST_FLASH_KB} kB, so allow more, {WITHOUT_A_MODEL}"
        if _kb(self.code_bytes) >= flash_kb and self.collar.recipe.sets != ("moments",):
            return f"its code alone takes {_kb(self.code_bytes)} kB, so train a model {LEANER_FEATURES}"
        if self.has_trees:
            return (
                "train again with --classifier logistic --smooth, which usually takes 20 to 25 kB, or with a "
                "recipe of fewer or smaller trees (n_estimators, max_leaf_nodes)"
            )
        return "train a model with --classifier logistic --keep 10, which uses fewer features"

    def _cure_for_ram(self, ram_kb: int) -> str:
        if ram_kb < SMALLEST_RAM_KB:
            return f"the smallest models take {SMALLEST_RAM_KB} kB, so allow more, {WITHOUT_A_MODEL}"
        recipe = self.collar.recipe
        helps = {
            "with a shorter --window": recipe.window_s > SPAN_S,  # a span of samples is always kept
            "with fewer --shifts": recipe.shifts > 0,
            LEANER_FEATURES: recipe.sets != ("moments",),
            "on slower samples": True,
        }
        cure = "train a model " + ", or ".join(change for change, does in helps.items() if does)
        return f"lower --rate, or {cure}" if self.collar.sensor_hz > recipe.rate_hz else cure


def _kb(size_bytes: int) -> int:
    return math.ceil(size_bytes / 1024)
