"""Which zone a file's wall times are in, and what they are in UTC."""

from datetime import UTC, timedelta, timezone, tzinfo
from typing import NamedTuple

import numpy as np

from herdgate_bridge.columns.dates import ReadAgain
from herdgate_bridge.columns.mapping import Mapping
from herdgate_bridge.columns.zones import ZoneChoice, wall_offsets_s, zone_named
from herdgate_bridge.readings import Array
from herdgate_bridge.tables.cells import BadCell
from herdgate_bridge.tables.stamps import Stamps


class Times(NamedTuple):
    """Times in UTC, with what is still open about the hour that comes twice."""

    time: Array  # Unix seconds; in an hour that came twice, its first coming
    again_s: Array  # how much later its second coming was; 0 at all other times


class WallTimes:
    """Turns a file's local times into UTC, and refuses those that its zone never had."""

    def __init__(self, mapping: Mapping, zone: str | None) -> None:
        self._choice = ZoneChoice(mapping.timezone, zone or mapping.default_timezone)
        # A report on a grid of two hours keeps its row for 02:00, and no other row falls on that moment.
        self._may_skip = (mapping.interval_s or 0) >= 7200
        self._first_offset_s: float | None = None
        self._unmoved: tzinfo | None = None
        self.zone: tzinfo | None = None  # the one that was used, if any time needed one

    def times(self, stamps: Stamps, stated: str) -> Times:
        """`stated` is the zone that the file names in or above its header."""
        day, clock, offset = stamps
        timed = ~np.isnan(clock)
        wall = day + (clock if timed.all() else np.where(timed, clock, 0))
        local = np.isnan(offset) & ~np.isnan(wall)
        if not local.any():
            return Times(wall - offset, np.zeros(len(wall)))
        zone = self._unmoved or self._choice.zone(stated)
        if zone is None and timed.any():  # bare dates have no hour to get wrong
            raise BadCell(local, "its times state no zone; give --timezone, such as UTC or Europe/Zurich")
        self.zone = zone or UTC
        before, after = wall_offsets_s(wall, self.zone)
        if self._first_offset_s is None:
            self._first_offset_s = float(before[local][0])
        if (skipped := local & timed & (before < after)).any() and not self._may_skip:
            steady = timezone(timedelta(seconds=self._first_offset_s))
            if stated and not self._choice.mapped and zone is zone_named(stated):
                self._unmoved = steady  # a logger that counts through that hour never moved its clock
                raise ReadAgain
            raise BadCell(
                skipped,
                f"clocks in {zone} skipped this time; if this one was not moved, give a fixed zone, "
                f"such as --timezone Etc/GMT{-round(self._first_offset_s / 3600):+d} for {steady}",
            )
        return Times(wall - np.where(local, before, offset), np.where(local, before - after, 0).clip(0))
