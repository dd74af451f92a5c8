"""The collar frame, by which many collars share one link. docs/collars.md gives the layout."""

import math
import struct
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import SENSORS, Array, Readings, Rows
from herdgate_bridge.wire.clocks.uptime import LinkTime, UptimeClock
from herdgate_bridge.wire.framing import HEADER, MAX_PAYLOAD, OVERHEAD, SYNC, find_frames
from herdgate_bridge.wire.nmea import SENTENCE, Fix, Receiver, failure_readings, fix_readings
from herdgate_bridge.wire.payloads import read_payloads
from herdgate_bridge.wire.source import MAX_COLLARS, Source
from herdgate_bridge.wire.spans import joined_spans, records_at

IMU, GNSS, STATUS, TOTALS = 1, 2, 3, 4
UTC_FLAG = 1
IMU_HEADER = np.dtype([("period_us", "<u4"), ("sensors", "u1"), ("range_g", "u1"), ("range_dps", "<u2")])
STATUS_PAYLOAD = np.dtype([("centidegrees", "<i2"), ("battery_mv", "<u2")])
# The bytes of a sample, by `sensors`. Where those are no real ones, it is more than any payload holds.
SAMPLE_BYTES = np.array([6 * each.bit_count() if 0 < each < 8 else MAX_PAYLOAD for each in range(256)])


def encode_frame(
    kind: int, collar: int, time_ms: int, payload: bytes, sequence: int = 0, utc: bool = True
) -> bytes:
    body = struct.pack("<BBHHIQ", kind, utc, len(payload), sequence & 0xFFFF, collar, time_ms) + payload
    return SYNC + body + struct.pack("<I", zlib.crc32(body))


@dataclass(slots=True)
class Collar:
    """What a link remembers of one collar."""

    name: str
    sequence: int = -1
    # GNSS frames from here to `skip_until` are not needed, while they come densely.
    skip_from: float = math.nan
    skip_until: float = math.nan
    # A collar that sends totals with UTC needs neither of these.
    receiver: Receiver | None = None
    clock: UptimeClock | None = None


class Batch(NamedTuple):
    """What the readers of payloads share. A frame's `who` indexes `collars` and `names`."""

    buffer: bytes
    collars: list[Collar]
    names: list[str]
    counts: Counter[str]
    fix_period_s: float


class FrameDecoder:
    """Finds the frames amid any other bytes, and reads each by its kind."""

    def __init__(self, source: Source, fix_period_s: float) -> None:
        self.counts: Counter[str] = Counter()
        self._port, self._fix_period_s = source.port, fix_period_s
        self.tail = b""
        self._arrival = math.nan
        self._stepped_s = 0.0  # how far the gateway's clock has jumped
        self._link_time = LinkTime()
        self._has_one_animal = bool(source.animal)
        self._collar = lru_cache(MAX_COLLARS)(lambda number: Collar(source.animal or str(number)))

    def feed(self, data: bytes, arrival: float) -> list[Readings]:
        self._arrival = arrival
        return self._decode(self.tail + data, final=False)

    def finish(self) -> list[Readings]:
        return self._decode(self.tail, final=True)

    def clock_stepped(self, by_s: float) -> None:
        """Collars that are tied to the gateway's clock move with it."""
        self._stepped_s += by_s

    def _decode(self, buffer: bytes, final: bool) -> list[Readings]:
        at, used = find_frames(buffer, self.counts, final=final)
        self.tail = buffer[used:]
        self.counts["skipped_bytes"] += used
        if not len(at):
            return []
        headers = records_at(buffer, at, HEADER)
        length = headers["length"].astype(np.intp)
        self.counts["skipped_bytes"] -= int(length.sum()) + OVERHEAD * len(at)
        self.counts["frames"] += len(at)
        collars, who = self._senders(headers)
        time_ms, squeeze = self._times(collars, who, headers)
        columns = {
            "at": at + HEADER.itemsize,
            "length": length,
            "time_ms": time_ms,
            "squeeze": squeeze,
            "utc": headers["flags"] & UTC_FLAG,
        }
        frames, kinds = Rows(who, time_ms / 1000, columns), headers["kind"]
        batch = Batch(buffer, collars, [collar.name for collar in collars], self.counts, self._fix_period_s)
        decoded = []
        for kind in _distinct(kinds):
            chosen = frames.take(kinds == kind)
            if kind in PAYLOADS:
                decoded += PAYLOADS[kind](chosen, batch)
            else:
                self.counts["unknown_frames"] += len(chosen)
        if self._has_one_animal:
            for readings in decoded:
                readings.provenance = replace(readings.provenance, names="either")
        return decoded

    def _senders(self, headers: Array) -> tuple[list[Collar], Array]:
        """The collars, and which of them each frame is from. Gaps in their sequences are counted."""
        order = headers["collar"].argsort(kind="stable")
        number, sequence = headers["collar"][order], headers["sequence"][order].astype(np.intp)
        is_edge = np.ones(len(order) + 1, bool)
        is_edge[1:-1] = number[1:] != number[:-1]
        is_first, is_last = is_edge[:-1], is_edge[1:]
        collars = list(map(self._collar, number[is_first].tolist()))
        who, before = np.empty((2, len(order)), np.intp)
        who[order] = is_first.cumsum() - 1
        before[1:] = sequence[:-1]
        before[is_first] = [collar.sequence for collar in collars]
        for collar, last in zip(collars, sequence[is_last].tolist(), strict=True):
            collar.sequence = last
        missed = (sequence - before - 1) & 0xFFFF
        # A step of half the range or more is a step back: a repeat or a boot.
        self.counts["lost_frames"] += int(missed[(before >= 0) & (missed < 0x7FFF)].sum())
        return collars, who

    def _times(self, collars: list[Collar], who: Array, headers: Array) -> tuple[Array, Array]:
        """Each frame's time in Unix milliseconds, and the factor for the spacing of its samples."""
        time_ms, squeeze = headers["time_ms"].astype(np.float64), np.ones(len(headers))
        counted = (headers["flags"] & UTC_FLAG == 0).nonzero()[0]
        if not len(counted):
            return time_ms, squeeze
        if math.isnan(self._arrival):
            raise InputError(
                f"{self._port}: these frames carry no UTC time; say when they began with --start"
            )
        arrival, link = round(self._arrival - self._stepped_s, 3), self._link_time
        times, squeezes = [], []
        frames = who[counted].tolist(), headers["kind"][counted].tolist(), (time_ms[counted] / 1000).tolist()
        for collar, kind, tick in zip(*frames, strict=True):
            clock = collars[collar].clock = collars[collar].clock or UptimeClock(resends=True)
            time = clock.time(tick, arrival, link.now(arrival), kind)
            link.reach(time)
            times.append(time)
            squeezes.append(clock.squeeze)
        time_ms[counted] = np.rint((np.array(times) + self._stepped_s) * 1000)
        squeeze[counted] = squeezes
        return time_ms, squeeze


def _distinct(codes: Array) -> list[int]:
    """The values among some bytes, in order. `np.unique` takes several times as long."""
    return np.bincount(codes).nonzero()[0].tolist()


def _valid(frames: Rows, good: Array, counts: Counter[str]) -> Rows:
    bad = len(frames) - int(np.count_nonzero(good))
    counts["bad_frames"] += bad
    return frames.take(good) if bad else frames


def _imu(frames: Rows, batch: Batch) -> list[Readings]:
    frames = _valid(frames, frames["length"] > IMU_HEADER.itemsize, batch.counts)
    if not len(frames):
        return []
    header = frames.columns["header"] = records_at(batch.buffer, frames["at"], IMU_HEADER)
    count, rest = np.divmod(frames["length"] - IMU_HEADER.itemsize, SAMPLE_BYTES[header["sensors"]])
    frames.columns["count"] = count
    frames = _valid(frames, rest == 0, batch.counts)
    if not len(frames):
        return []
    sensors = frames["header"]["sensors"]
    if len(layouts := _distinct(sensors)) == 1:
        rows = _samples(batch.buffer, frames, layouts[0])
    else:
        rows = Rows.concat(_samples(batch.buffer, frames.take(sensors == each), each) for each in layouts)
        by_layout = frames.take(sensors.argsort(kind="stable"))
        offsets = by_layout["at"].repeat(by_layout["count"])
        rows = rows.take(offsets.argsort(kind="stable"))  # back into the order in which they came
    return [Readings(rows.who, rows.time, rows.columns, kind="imu", collars=batch.names)]


def _samples(buffer: bytes, frames: Rows, sensors: int) -> Rows:
    """The samples of frames that have the same sensors."""
    header, count = frames["header"], frames["count"]
    present = [bit for bit in range(3) if sensors >> bit & 1]
    data = joined_spans(buffer, frames["at"] + IMU_HEADER.itemsize, frames["length"] - IMU_HEADER.itemsize)
    values = data.view("<i2").reshape(-1, 3 * len(present))
    nth = np.arange(float(len(values))) - (count.cumsum() - count).astype(float).repeat(count)
    time_us = nth * (header["period_us"] * frames["squeeze"]).repeat(count)
    time_us += (frames["time_ms"] * 1000).repeat(count)
    scales = np.empty((3, len(frames)), np.float32)
    scales[0], scales[1], scales[2] = header["range_g"] / 32768, header["range_dps"] / 32768, 0.1
    columns = {"follows": nth > 0}
    for place, bit in enumerate(present):
        scale = scales[bit].repeat(count)
        columns |= {name: values[:, 3 * place + axis] * scale for axis, name in enumerate(SENSORS[bit])}
    return Rows(frames.who.repeat(count), time_us / 1e6, columns)


def _gnss(frames: Rows, batch: Batch) -> list[Readings]:
    fixes: list[Fix] = []
    failures = []
    collars, dense_s = batch.collars, batch.fix_period_s / 2
    starts, ends, utc = frames["at"], frames["at"] + frames["length"], frames["utc"]
    for index, who, time in zip(range(len(frames)), frames.who.tolist(), frames.time.tolist(), strict=True):
        collar = collars[who]
        if collar.skip_from <= time < collar.skip_until and time - collar.skip_from < dense_s:
            collar.skip_from = time
            continue
        receiver = collar.receiver = collar.receiver or Receiver(
            collar.name, batch.fix_period_s, batch.counts
        )
        stamp, arrival = (time, math.nan) if utc[index] else (math.nan, time)
        before, failed_at = len(fixes), receiver.failed_at
        for match in SENTENCE.finditer(batch.buffer, starts[index], ends[index]):
            fixes += receiver.read(match, stamp, arrival)
        fixes += receiver.close()
        if receiver.failed_at is not failed_at:
            failures.append((collar.name, receiver.failed_at))
        if len(fixes) > before:
            collar.skip_from, collar.skip_until = time, time + receiver.wait_s() - 0.5
    return fix_readings(fixes) + failure_readings(failures, "collars")


def _status(frames: Rows, batch: Batch) -> list[Readings]:
    frames = _valid(frames, frames["length"] >= STATUS_PAYLOAD.itemsize, batch.counts)
    if not len(frames):
        return []
    status = records_at(batch.buffer, frames["at"], STATUS_PAYLOAD)
    columns = {"temperature": status["centidegrees"] / 100, "battery_mv": status["battery_mv"].astype(float)}
    return [Readings(frames.who, frames.time, columns, kind="status", collars=batch.names)]


def _totals(frames: Rows, batch: Batch) -> list[Readings]:
    # Each payload is read as a collar of its own, so that `who` leads back from its readings to its frame.
    payloads = Rows(np.arange(len(frames)), frames.time, frames.columns)
    decoded = read_payloads(batch.buffer, payloads, batch.names, batch.counts)
    for readings in decoded:
        frame = readings.who
        readings.who, readings.columns["sent"] = frames.who[frame], frames.time[frame]
    return decoded


PAYLOADS: dict[int, Callable[[Rows, Batch], list[Readings]]] = {
    IMU: _imu,
    GNSS: _gnss,
    STATUS: _status,
    TOTALS: _totals,
}
