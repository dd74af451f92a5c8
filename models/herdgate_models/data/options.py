"""Which recordings and labels to read, and how."""

from typing import Any, Literal, Self

from msgspec import Struct
from msgspec.structs import replace

LabelTimes = Literal["changes", "moments"]


class RecipeTable(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a training recipe. It cannot be changed, but `but` gives a changed copy."""

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)


class Data(RecipeTable, frozen=True):
    """Which recordings and labels a head learns from, and how they are read."""

    files: tuple[str, ...] = ()  # patterns under the folder given; without any, the files given
    mapping: str | None = None
    register: str | None = None  # which animal wore which collar when
    labels: tuple[str, ...] = ()  # in place of the recordings' own
    labels_mapping: str | None = None
    label_times: LabelTimes | None = None  # what a time without an end means
    clock_offset_s: float = 0  # added to the times in `labels`
    teaching_labels: tuple[str, ...] = ()  # they override the others in fitting, but never in scoring
    classes: dict[str, str] = {}
    scored: bool = True
