"""What the pipeline hands over for the history. The store decides how it is kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from herdgate.core.state import HerdState
from herdgate_bridge.readings import TOTALS, Array, Provenance, Rows

TOTAL_VALUES = (*TOTALS, "interval_s", "coverage", "temperature", "activity_index")


@dataclass
class NamedRows:
    """Rows about animals by name, since a slot may pass to another. An unknown value is NaN."""

    animals: list[str]  # one for each row
    time: Array
    columns: dict[str, Array]
    sensor: str = ""
    model: str | None = None


class EpisodeRow(Struct, kw_only=True):
    """One alert from raise to clear. A later row of the same animal and `episode` takes its place."""

    animal: str | None  # None for the gateway's own
    episode: str
    kind: str
    fault: str | None
    subject: str | None
    severity: str
    reason: str
    figures: dict[str, float]
    onset: float
    raised: float
    cleared: float | None = None
    verdict: bool | None = None
    verdict_withdrawn: bool = False  # otherwise a row without a verdict leaves the one that is stored
    reopened: bool = False  # otherwise a row that is not cleared leaves the clearing that is stored


@dataclass
class HistoryRows:
    """What is new since the history was last asked for, oldest first."""

    # Timed at their start, with `interval_s`, `coverage`, `temperature`, `activity_index` and each of TOTALS.
    # One may come again, as good or with a higher coverage.
    totals: list[NamedRows] = field(default_factory=list)
    # Timed at local midnight, with `coverage` and each of TOTALS. A corrected day comes again.
    days: list[NamedRows] = field(default_factory=list)
    # With `lat` and `lon`: at most one a minute, but in any order and with repeats.
    positions: list[NamedRows] = field(default_factory=list)
    episodes: list[EpisodeRow] = field(default_factory=list)


class HistoryLog:
    """Gathers the rows, if anybody is going to ask for them."""

    def __init__(self, herd: HerdState, *, is_kept: bool) -> None:
        self._herd, self._is_kept, self._rows = herd, is_kept, HistoryRows()

    def add_totals(self, totals: Rows, provenance: Provenance) -> None:
        self._add(self._rows.totals, totals, TOTAL_VALUES, provenance.sensor, provenance.counted_by)

    def add_days(self, days: Rows, sensor: str) -> None:
        self._add(self._rows.days, days, (*TOTALS, "coverage"), sensor)

    def add_positions(self, fixes: Rows) -> None:
        self._add(self._rows.positions, fixes, ("lat", "lon"))

    def add_episodes(self, episodes: list[EpisodeRow]) -> None:
        if self._is_kept:
            self._rows.episodes += episodes

    def take(self) -> HistoryRows:
        rows, self._rows = self._rows, HistoryRows()
        return rows

    def _add(
        self,
        table: list[NamedRows],
        rows: Rows,
        names: Sequence[str],
        sensor: str = "",
        model: str | None = None,
    ) -> None:
        if self._is_kept and len(rows):
            animals = [self._herd.names[slot] for slot in rows.who.tolist()]
            table.append(NamedRows(animals, rows.time, {name: rows[name] for name in names}, sensor, model))
