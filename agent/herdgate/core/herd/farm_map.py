"""The fences that are in force, by the fences file and the herd book together."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from herdgate.core.herd.drawings import Drawing, drawings_in_force
from herdgate.core.herd.records import Record

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences


class FarmMap:
    """Makes the fences anew only when one of their two sources says something else."""

    def __init__(self) -> None:
        self._of_file: Fences | None = None
        self._redrawn_at: Mapping[str, float] = {}
        self._drawings: dict[str, Drawing] | None = None
        self._fences: Fences | None = None

    def use_file(self, fences: "Fences | None", redrawn_at: Mapping[str, float]) -> None:
        self._of_file, self._redrawn_at, self._drawings = fences, redrawn_at, None

    def fences(self, records: Iterable[Record]) -> "Fences | None":
        if (drawings := drawings_in_force(records, self._redrawn_at)) != self._drawings:
            self._drawings, self._fences = drawings, self._with(drawings) if drawings else self._of_file
        return self._fences

    def _with(self, drawings: dict[str, Drawing]) -> "Fences | None":
        from herdgate.core.herd.paddocks import Fences, redrawn  # loads shapely

        areas = redrawn(self._of_file.areas if self._of_file else (), drawings)
        return Fences(areas) if areas else None
