"""NMEA 0183: RMC and GGA from any talker become fixes, one for each epoch.

A pattern finds the sentences and reads their time of day. Only those that are needed are checked and split
into fields, which costs several times more.
"""

import math
import re
from collections import Counter
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from herdgate_bridge.columns.times import DAY_S, unix_ticks_per_s
from herdgate_bridge.errors import InputError
from herdgate_bridge.failed_fixes import failed_fix_readings
from herdgate_bridge.readings import COLUMNS, Provenance, Readings, Rows, is_position
from herdgate_bridge.wire.source import MAX_COLLARS, Source

SENTENCE = re.compile(
    rb"(?:\\(?P<tags>[^\\*$\r\n]{1,160})\*(?P<tags_sum>[0-9A-Fa-f]{2})\\)?"
    rb"\$(?P<text>[A-OQ-Z][A-Z](?P<type>RMC|GGA),(?P<clock>\d{6}(?:\.\d{0,9})?),"
    rb"(?P<void>[V,])?[ -#%-)+-~]{0,140})\*(?P<sum>[0-9A-Fa-f]{2})"
)
LOG_LINE = re.compile(rb"(?m)^[-\d \t:./TZ+\[\]>]{0,40},?" + SENTENCE.pattern + rb"\r?$")
COORDINATE = re.compile(r"(\d+)(\d\d\.\d+)")  # degrees, then minutes
MAX_MATCH = 340
ROLLOVER_S = 1024 * 7 * DAY_S
KNOT_M_S = 1852 / 3600
MEASURED = {"1", "2", "3", "4", "5", "9"}  # GGA qualities; the rest are none, estimated or simulated
UNMEASURED = {"N", "E", "M", "S"}  # RMC modes: none, estimated, manual and simulated
FAILED_EVERY_S = 60  # how often a receiver without a fix is passed on as heard
FIX_COLUMNS = COLUMNS["fix"][0] + COLUMNS["fix"][1]


def is_nmea_log(start: bytes) -> bool:
    """Whether a file that begins so has whole sentences as lines, perhaps each behind a time."""
    return LOG_LINE.search(start) is not None


class Fix(NamedTuple):
    """One epoch's position, with what else its sentences gave."""

    collar: str
    time: float
    columns: dict[str, float]


class Receiver:
    """One GNSS receiver: joins the sentences of an epoch, and carries the date between epochs."""

    def __init__(self, collar: str, fix_period_s: float, counts: Counter[str]) -> None:
        self.collar, self._period_s, self._counts = collar, fix_period_s, counts
        self.last_time = math.nan
        self.failed_at = math.nan  # moves on with the epochs that have no fix, once there has been one
        self._clock_s = math.nan  # of the open epoch, since midnight
        self._taken_s = math.nan  # the clock of the last fix given out
        self._read_s = math.nan  # the clock of the last sentence, needed or not
        self._epoch: dict[str, float] | None = None  # None once it is given out or void
        self._stamp = self._arrival = math.nan  # of its last sentence
        self._seen: set[bytes] = set()
        self._usual = {b"RMC", b"GGA"}

    def read(self, match: re.Match[bytes], stamp: float, arrival: float) -> list[Fix]:
        """Take one sentence. `stamp` is the UTC time of its frame or tag block, or NaN."""
        kind, clock = match.group("type", "clock")
        clock_s = _seconds_of_day(clock)
        # A receiver that sends many fixes in each period has most of them skipped, unparsed.
        dense = clock_s - self._read_s < self._period_s / 2
        self._read_s = clock_s
        if dense and clock_s != self._clock_s and self._taken_s < clock_s < self._taken_s + self.wait_s():
            return []
        try:
            fields = None if match["void"] else FIELDS[kind](_fields(match["text"], match["sum"]))
        except ValueError:
            self._counts["bad_sentences"] += 1
            return []
        fixes = []
        if clock_s != self._clock_s:
            fixes = self.close()
            self._usual = self._seen or self._usual
            self._clock_s, self._seen, self._epoch = clock_s, set(), {}
        self._seen.add(kind)
        if self._epoch is None:
            return fixes
        if fields is None or clock_s >= DAY_S + 1:
            self._counts["no_fix"] += 1
            self._epoch = None
            self._note_failure()
            return fixes
        self._epoch |= fields
        self._stamp, self._arrival = stamp, arrival
        return fixes + self.close() if self._seen >= self._usual else fixes

    def wait_s(self) -> float:
        """How long after the last fix the next one is needed."""
        return self._period_s - self._taken_s % self._period_s if self._period_s else 0.0

    def close(self) -> list[Fix]:
        epoch, self._epoch = self._epoch, None
        if not epoch:
            return []
        time = self._date(epoch.pop("midnight", math.nan), self._stamp, self._arrival)
        if math.isnan(time):
            self._counts["undated_fixes"] += 1
            return []
        self.last_time, self._taken_s = time, self._clock_s
        return [Fix(self.collar, time, epoch)]

    def _note_failure(self) -> None:
        """Without a fix, a receiver's clock is believed only where it follows on from the one before."""
        heard_at = float(np.fmax(self.last_time, self.failed_at))
        time = self._next(heard_at)
        if FAILED_EVERY_S <= time - heard_at < 3600:
            self.failed_at = time

    def _date(self, midnight: float, stamp: float, arrival: float) -> float:
        if not math.isnan(stamp):
            time = self._nearest(stamp)
            return time if abs(time - stamp) < 3600 else stamp
        if math.isnan(midnight):
            # GGA has no date. It follows on from the last fix; after a gap, from arrival if that is later.
            time = self._next(self.last_time)
            if time - self.last_time < 3600:
                return time
            return self._next(float(np.fmax(self.last_time, arrival)))
        time = midnight + self._clock_s
        # The gateway's clock is believed only where it confirms a week rollover to the day.
        return time + ROLLOVER_S if abs(time + ROLLOVER_S - arrival) < DAY_S else time

    def _next(self, time: float) -> float:
        """The first moment with the epoch's time of day from an hour before `time`."""
        return self._nearest(time + DAY_S / 2 - 3600)

    def _nearest(self, time: float) -> float:
        """The moment with the epoch's time of day that is nearest to `time`."""
        return (time - self._clock_s + DAY_S / 2) // DAY_S * DAY_S + self._clock_s


@lru_cache(maxsize=64)  # an epoch's sentences have one clock, and so have the collars of a herd
def _seconds_of_day(hhmmss: bytes) -> float:
    return int(hhmmss[:2]) * 3600 + int(hhmmss[2:4]) * 60 + float(hhmmss[4:])


def _fields(text: bytes, checksum: bytes) -> list[str]:
    """Those of a sentence or a tag block. Its checksum is the XOR of its bytes, which are under 256."""
    folded = int.from_bytes(text)
    for bits in 1024, 512, 256, 128, 64, 32, 16, 8:  # half onto half, which is quicker than byte by byte
        folded ^= folded >> bits
    if folded & 0xFF != int(checksum, 16):
        raise ValueError("wrong checksum")
    return text.decode().split(",")


def _rmc(data: list[str]) -> dict[str, float] | None:
    _, _, status, lat, north, lon, east, knots, _, date, *more = data
    place = _place(lat, north, lon, east) if status == "A" and UNMEASURED.isdisjoint(more[2:3]) else None
    return place and place | {"speed_m_s": float(knots or "nan") * KNOT_M_S, "midnight": _midnight(date)}


def _gga(data: list[str]) -> dict[str, float] | None:
    _, _, lat, north, lon, east, quality, satellites, hdop, altitude_m, *_ = data
    place = _place(lat, north, lon, east) if quality in MEASURED else None
    return place and place | {
        "satellites": float(satellites or "nan"),
        "hdop": float(hdop or "nan"),
        "altitude_m": float(altitude_m or "nan"),
    }


FIELDS = {b"RMC": _rmc, b"GGA": _gga}  # what a sentence says of its fix, or None if it has none


@lru_cache(maxsize=1)  # the sentences of an epoch give the same place
def _place(lat: str, north: str, lon: str, east: str) -> dict[str, float] | None:
    if not (lat and lon and north in ("N", "S") and east in ("E", "W")):
        return None
    latitude = _degrees(lat) * (1 if north == "N" else -1)
    longitude = _degrees(lon) * (1 if east == "E" else -1)
    return {"lat": latitude, "lon": longitude} if is_position(latitude, longitude) else None


def _degrees(dddmm: str) -> float:
    if match := COORDINATE.fullmatch(dddmm):
        return float(match[1]) + float(match[2]) / 60
    if dddmm == "0":
        return 0
    raise ValueError(f"{dddmm!r} is not degrees and minutes")


@lru_cache(maxsize=16)
def _midnight(ddmmyy: str) -> float:
    day = datetime.strptime(ddmmyy, "%d%m%y").replace(tzinfo=UTC) if ddmmyy else None
    return math.nan if day is None or day.year == 1980 else day.timestamp()  # 1980: a cold receiver


def fix_readings(fixes: list[Fix]) -> list[Readings]:
    if not fixes:
        return []
    collars, times, fields = zip(*fixes, strict=True)
    columns = {name: np.array([each.get(name, math.nan) for each in fields]) for name in FIX_COLUMNS}
    return [Readings(np.arange(len(fixes)), np.array(times), columns, kind="fix", collars=collars)]


def failure_readings(
    failures: list[tuple[str, float]], names: Literal["collars", "either"]
) -> list[Readings]:
    """From the collar and the time of each epoch that had no fix."""
    if not failures:
        return []
    collars, times = zip(*failures, strict=True)
    return failed_fix_readings(Rows(np.arange(len(times)), np.array(times)), collars, Provenance(names=names))


class NmeaDecoder:
    """Sentences from one receiver, or from many behind tag blocks, amid any other bytes."""

    def __init__(self, source: Source, fix_period_s: float) -> None:
        self.counts: Counter[str] = Counter()
        self._source = source
        self._receiver = lru_cache(MAX_COLLARS)(lambda collar: Receiver(collar, fix_period_s, self.counts))
        self._unnamed = source.unnamed
        self._tagged = False
        self.tail = b""
        self._heard: dict[Receiver, None] = {}

    def feed(self, data: bytes, arrival: float) -> list[Readings]:
        buffer, end = self.tail + data, 0
        fixes, failures = [], []
        for match in SENTENCE.finditer(buffer):
            self.counts["skipped_bytes"] += len(buffer[end : match.start()].strip())
            end = match.end()
            try:
                collar, stamp = self._sender(match)
            except ValueError:
                self.counts["bad_sentences"] += 1
                continue
            receiver = self._receiver(collar)
            if len(self._heard) < MAX_COLLARS:
                self._heard[receiver] = None
            failed_at = receiver.failed_at
            fixes += receiver.read(match, stamp, arrival)
            if receiver.failed_at is not failed_at:
                failures.append((collar, receiver.failed_at))
        keep = max(end, len(buffer) - MAX_MATCH)
        self.counts["skipped_bytes"] += len(buffer[end:keep].strip())
        self.counts["fixes"] += len(fixes)
        self.tail = buffer[keep:]
        return self._readings(fixes) + failure_readings(failures, "collars" if self._tagged else "either")

    def finish(self) -> list[Readings]:
        fixes = [fix for receiver in self._heard for fix in receiver.close()]
        self.tail, self._heard = b"", {}
        if self.counts["undated_fixes"] and not self.counts["fixes"] and not fixes:
            raise InputError(f"{self._source.port}: no sentence has a date; give the day with --start")
        return self._readings(fixes)

    def clock_stepped(self, by_s: float) -> None:
        """Fixes carry their own time."""

    def _readings(self, fixes: list[Fix]) -> list[Readings]:
        """A tag block names a collar. The link's own name may well be an animal's."""
        tagged = fix_readings([fix for fix in fixes if fix.collar != self._unnamed])
        untagged = fix_readings([fix for fix in fixes if fix.collar == self._unnamed])
        for readings in untagged:
            readings.provenance = Provenance(names="either")
        return untagged + tagged

    def _sender(self, match: re.Match[bytes]) -> tuple[str, float]:
        if match["tags"] is None:
            if self._tagged and not self._source.animal:
                raise ValueError("on a shared link, a sentence that lost its tag block is nobody's")
            return self._unnamed, math.nan
        tags = dict(tag.split(":", 1) for tag in _fields(match["tags"], match["tags_sum"]))
        self._tagged |= "s" in tags
        stamp = float(int(tags["c"])) if "c" in tags else math.nan
        return tags.get("s") or self._unnamed, stamp / (unix_ticks_per_s(stamp) or 1)
