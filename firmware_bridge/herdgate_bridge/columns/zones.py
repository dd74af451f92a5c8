"""Time zones: their names, and many times at once between UTC and a local clock.

A "wall" time is what a local clock shows, as the Unix seconds that it would be in UTC. So `wall // 86400`
is the local day.
"""

import math
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array

# Abbreviations with one meaning, and their hours ahead of UTC. IST, BST and CST have several.
ABBREVIATIONS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
ABBREVIATIONS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
ABBREVIATIONS |= {"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
QUARTER_HOUR_S = 900
CALENDAR_S = (-6e10, 2.5e11)  # within the years that `datetime` can hold


@lru_cache(256)
def zone_named(name: str) -> tzinfo | None:
    """The zone of an IANA or Windows name, an abbreviation or an offset."""
    word = name.strip(" ()[]").lower().replace("−", "-")
    if word in ABBREVIATIONS:
        return timezone(timedelta(hours=ABBREVIATIONS[word]))
    if match := re.fullmatch(r"(?:utc|gmt)? ?([+-]) ?([01]?\d):?([0-5]\d)?", word):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    if " " in word:
        from tzlocal.windows_tz import win_tz

        name = next((iana for windows, iana in win_tz.items() if windows.lower() == word), name)
    try:
        return ZoneInfo(name.strip(" ()[]"))
    except (KeyError, ValueError, OSError):
        return None


def fixed_offset_s(name: str | None) -> float:
    """How far an abbreviation or an offset is ahead of UTC, or NaN if `name` is neither."""
    zone = zone_named(name) if name else None
    offset = zone.utcoffset(None) if zone else None
    return math.nan if offset is None else offset.total_seconds()


class ZoneChoice:
    """Which zone wall times are in: the mapping's, else the header's, else the one that the user gave."""

    def __init__(self, mapped: str | None, given: str | None) -> None:
        self.mapped, self._given = mapped, given
        for name in (mapped, given):
            if name and not zone_named(name):
                raise InputError(f"the time zone {name!r} is unknown; use a name like Europe/Zurich or UTC")

    def zone(self, stated: str = "") -> tzinfo | None:
        """`stated` is the zone that is named in or above the header."""
        # People write CET all year, so the user's own word outranks such an abbreviation.
        is_vague = stated.isalpha() and stated.lower() not in ("utc", "gmt")
        names = (self.mapped, self._given, stated) if is_vague else (self.mapped, stated, self._given)
        zones = (zone_named(name) for name in names if name)
        return next((zone for zone in zones if zone), None)


def local_time(time: Array, zone: tzinfo | str | None) -> Array:
    """The wall time at each of these Unix seconds. Without a zone, it is UTC's."""
    if not zone:
        return time
    zone = ZoneInfo(zone) if isinstance(zone, str) else zone
    quarters, which = _quarter_hours(time)
    return time + np.array([_offset_at_s(zone, quarter) for quarter in quarters])[which]


def wall_offsets_s(wall: Array, zone: tzinfo) -> tuple[Array, Array]:
    """The zone's offset at each wall time, by the rule before a clock change and by the one after it.

    The first is the greater in the hour that comes twice, and the lesser in the hour that is skipped.
    """
    if (fixed := zone.utcoffset(None)) is not None:
        offset_s = np.full(wall.shape, fixed.total_seconds())
        return offset_s, offset_s
    quarters, which = _quarter_hours(wall)
    before, after = np.array([_wall_offsets_s(zone, quarter) for quarter in quarters]).reshape(-1, 2).T
    return before[which], after[which]


def _quarter_hours(time: Array) -> tuple[list[float], Array]:
    """The quarter hours that these times are in, and which each is in. Clocks change only between them."""
    quarters = np.floor(np.nan_to_num(time).clip(*CALENDAR_S).ravel() / QUARTER_HOUR_S)
    # Times mostly come in order, so only the first of each run is sorted.
    changes = np.diff(quarters, prepend=np.nan) != 0
    distinct, which = np.unique(quarters[changes], return_inverse=True)
    return (QUARTER_HOUR_S * distinct).tolist(), which[np.cumsum(changes) - 1].reshape(time.shape)


@lru_cache(1 << 16)
def _offset_at_s(zone: tzinfo, time: float) -> float:
    return _offset_s(datetime.fromtimestamp(time, zone))


@lru_cache(1 << 16)
def _wall_offsets_s(zone: tzinfo, wall: float) -> tuple[float, float]:
    moment = datetime.fromtimestamp(wall, UTC).replace(tzinfo=zone)
    return _offset_s(moment), _offset_s(moment.replace(fold=1))


def _offset_s(moment: datetime) -> float:
    return (moment.utcoffset() or timedelta()).total_seconds()
