"""Which recordings and labels to read, and how."""

from typing import Any, Literal, Self

from msgspec import Struct
from msgspec.structs import replace

LabelTimes = Literal["changes", "moments"]


class Part(Struct, frozen=True, forbid_unknown_fields=True):
    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)


class Data(Part, frozen=True):
    """Recordings and their labels."""

    files: tuple[str, ...] = ()  # patterns under the folder given; without any, the files given
    mapping: str | None = None
    register: str | None = None  # which animal wore which collar when
    labels: tuple[str, ...] = ()  # in place of the recordings' own
    labels_mapping: str | None = None
    label_times: LabelTimes | None = None  # what a time without an end means
    clock_offset_s: float = 0  # added to the times in `labels`
    teaching_labels: tuple[str, ...] = ()  # laid over the others for fitting, and never scored against
    classes: dict[str, str] = {}
    scored: bool = True
