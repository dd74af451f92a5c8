"""The collar frame, by which many collars share one link. docs/collars.md gives the layout."""

import math
import struct
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import ACCELEROMETER, GYROSCOPE, MAGNETOMETER, Array, Readings, Rows
from herdgate_bridge.wire.clocks.uptime import LinkTime, UptimeClock
from herdgate_bridge.wire.nmea import SENTENCE, Fix, Receiver, failure_readings, fix_readings
from herdgate_bridge.wire.payloads import read_payloads
from herdgate_bridge.wire.source import MAX_COLLARS, Source
from herdgate_bridge.wire.spans import spans

SYNC = b"\xa5\x5a"
IMU, GNSS, STATUS, TOTALS = 1, 2, 3, 4
UTC_FLAG = 1
MAX_PAYLOAD = 1024
HEADER = np.dtype(
    [("sync", "<u2"), ("kind", "u1"), ("flags", "u1"), ("length", "<u2"),
     ("sequence", "<u2"), ("collar", "<u4"), ("time_ms", "<u8")]
)  # fmt: skip
IMU_HEADER = np.dtype([("period_us", "<u4"), ("sensors", "u1"), ("range_g", "u1"), ("range_dps", "<u2")])
STATUS_PAYLOAD = np.dtype([("centidegrees", "<i2"), ("battery_mv", "<u2")])
SENSORS = (ACCELEROMETER, GYROSCOPE, MAGNETOMETER)  # by bit
OVERHEAD = HEADER.itemsize + 4
SYNC_AND_LENGTH = struct.Struct("<2s2xH")
CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any bytes followed by their own CRC-32


def encode_frame(
    kind: int, collar: int, time_ms: int, payload: bytes, sequence: int = 0, utc: bool = True
) -> bytes:
    body = struct.pack("<BBHHIQ", kind, utc, len(payload), sequence & 0xFFFF, collar, time_ms) + payload
    return SYNC + body + struct.pack("<I", zlib.crc32(body))


class Collar:
    """What a link remembers of one collar."""

    def __init__(self, name: str, fix_period_s: float, counts: Counter[str]) -> None:
        self.name = name
        self._fix_period_s, self._counts = fix_period_s, counts
        self.dense_s = fix_period_s / 2
        self.sequence = -1
        self.skip_from = self.skip_until = math.nan  # GNSS frames in this span are not needed

    # A collar that sends totals with UTC needs neither of these.

    @cached_property
    def receiver(self) -> Receiver:
        return Receiver(self.name, self._fix_period_s, self._counts)

    @cached_property
    def clock(self) -> UptimeClock:
        return UptimeClock(resends=True)


class FrameDecoder:
    """Finds the frames amid any other bytes, and reads each by its kind."""

    def __init__(self, source: Source, fix_period_s: float) -> None:
        self.counts: Counter[str] = Counter()
        self._port = source.port
        self.tail = b""
        self._arrival = math.nan
        self._stepped_s = 0.0  # how far the gateway's clock has jumped
        self._link_time = LinkTime()
        self._has_one_animal = bool(source.animal)
        self._collar = lru_cache(MAX_COLLARS)(
            lambda number: Collar(source.animal or str(number), fix_period_s, self.counts)
        )

    def feed(self, data: bytes, arrival: float) -> list[Readings]:
        self._arrival = arrival
        return self._decode(self.tail + data, final=False)

    def finish(self) -> list[Readings]:
        return self._decode(self.tail, final=True)

    def clock_stepped(self, by_s: float) -> None:
        """Collars that are tied to the gateway's clock move with it."""
        self._stepped_s += by_s

    def _decode(self, buffer: bytes, final: bool) -> list[Readings]:
        starts, used = self._scan(buffer, final)
        self.tail = buffer[used:]
        self.counts["skipped_bytes"] += used
        if not starts:
            return []
        at = np.array(starts)
        headers = _records(buffer, at, HEADER)
        self.counts["skipped_bytes"] -= int(headers["length"].sum()) + OVERHEAD * len(at)
        self.counts["frames"] += len(at)
        numbers, who = np.unique(headers["collar"], return_inverse=True)
        collars = [self._collar(number) for number in numbers.tolist()]
        self._count_losses(collars, who, headers["sequence"])
        time_ms, squeeze = self._times(collars, who, headers)
        columns = {
            "at": at + HEADER.itemsize,
            "length": headers["length"].astype(np.intp),
            "time_ms": time_ms,
            "squeeze": squeeze,
            "utc": headers["flags"] & UTC_FLAG,
        }
        frames = Rows(who, time_ms / 1000, columns)
        batch = []
        for kind in np.unique(headers["kind"]).tolist():
            chosen = frames.take(np.flatnonzero(headers["kind"] == kind))
            if kind in PAYLOADS:
                batch += PAYLOADS[kind](buffer, chosen, collars, self.counts)
            else:
                self.counts["unknown_frames"] += len(chosen)
        if self._has_one_animal:
            for readings in batch:
                readings.provenance = replace(readings.provenance, names="either")
        return batch

    def _scan(self, buffer: bytes, final: bool) -> tuple[list[int], int]:
        """Where the good frames start, and how many bytes are done with."""
        starts = []
        size, peek, crc32 = len(buffer), SYNC_AND_LENGTH.unpack_from, zlib.crc32
        at, last = 0, size - SYNC_AND_LENGTH.size
        while at <= last:
            sync, length = peek(buffer, at)
            if sync == SYNC and length <= MAX_PAYLOAD:
                end = at + OVERHEAD + length
                if end <= size and crc32(buffer[at + 2 : end]) == CRC_RESIDUE:
                    starts.append(at)
                    at = end
                    continue
                if end > size and not final:
                    break
            if sync == SYNC:
                self.counts["bad_frames"] += 1
            at = buffer.find(SYNC, at + 1)
            if at < 0:
                at = size - 1 if buffer.endswith(SYNC[:1]) else size
        return starts, size if final else at

    def _count_losses(self, collars: list[Collar], who: Array, sequence: Array) -> None:
        order = np.argsort(who, kind="stable")
        sequence = sequence[order].astype(np.intp)
        first = np.searchsorted(who[order], np.arange(len(collars)))
        last = sequence[np.append(first[1:], len(sequence)) - 1]
        before = np.roll(sequence, 1)
        before[first] = [collar.sequence for collar in collars]
        for collar, number in zip(collars, last.tolist(), strict=True):
            collar.sequence = number
        step = (sequence - before) & 0xFFFF
        # A step of half the range or more is a step back: a repeat or a boot.
        forward = (before >= 0) & (step > 0) & (step < 0x8000)
        self.counts["lost_frames"] += int((step[forward] - 1).sum())

    def _times(self, collars: list[Collar], who: Array, headers: Array) -> tuple[Array, Array]:
        """Each frame's time in Unix milliseconds, and the factor for the spacing of its samples."""
        time_ms, squeeze = headers["time_ms"].astype(np.float64), np.ones(len(headers))
        counted = np.flatnonzero(headers["flags"] & UTC_FLAG == 0)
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
            clock = collars[collar].clock
            time = clock.time(tick, arrival, link.now(arrival), kind)
            link.reach(time)
            times.append(time)
            squeezes.append(clock.squeeze)
        time_ms[counted] = np.rint((np.array(times) + self._stepped_s) * 1000)
        squeeze[counted] = squeezes
        return time_ms, squeeze


def _records(buffer: bytes, at: Array, layout: np.dtype) -> Array:
    """One record of `layout` from each offset."""
    return spans(np.frombuffer(buffer, np.uint8), at, layout.itemsize).view(layout)[:, 0]


def _valid(frames: Rows, good: Array, counts: Counter[str]) -> Rows:
    counts["bad_frames"] += len(frames) - int(good.sum())
    return frames.take(np.flatnonzero(good))


def _imu(buffer: bytes, frames: Rows, collars: list[Collar], counts: Counter[str]) -> list[Readings]:
    frames = _valid(frames, frames["length"] > IMU_HEADER.itemsize, counts)
    if not len(frames):
        return []
    header = frames.columns["header"] = _records(buffer, frames["at"], IMU_HEADER)
    sample_bytes = 6 * np.bitwise_count(header["sensors"]).clip(1)
    whole = (frames["length"] - IMU_HEADER.itemsize) % sample_bytes == 0
    frames = _valid(frames, whole & (header["sensors"] > 0) & (header["sensors"] < 8), counts)
    layouts = frames["header"]["sensors"]
    parts = [_samples(buffer, frames.take(layouts == each), each) for each in np.unique(layouts).tolist()]
    rows = Rows.concat(samples for samples, _ in parts)
    if len(parts) > 1:
        offsets = np.concatenate([np.repeat(begin, count) for _, (begin, count) in parts])
        rows = rows.take(np.argsort(offsets, kind="stable"))  # back into the order in which they came
    names = [collar.name for collar in collars]
    return [Readings(rows.who, rows.time, rows.columns, kind="imu", collars=names)] if parts else []


def _samples(buffer: bytes, frames: Rows, sensors: int) -> tuple[Rows, tuple[Array, Array]]:
    """The samples of frames that have the same sensors; and each frame's offset and sample count."""
    header = frames["header"]
    present = [bit for bit in range(3) if sensors >> bit & 1]
    begin, end = frames["at"] + IMU_HEADER.itemsize, frames["at"] + frames["length"]
    data = b"".join([buffer[a:b] for a, b in zip(begin.tolist(), end.tolist(), strict=True)])
    values = np.frombuffer(data, "<i2").reshape(-1, 3 * len(present))
    count = (end - begin) // (6 * len(present))
    nth = np.arange(len(values)) - np.repeat(np.cumsum(count) - count, count)
    period_us = header["period_us"] * frames["squeeze"]
    time_us = np.repeat(frames["time_ms"] * 1000, count) + nth * np.repeat(period_us, count)
    scales = (header["range_g"] / 32768, header["range_dps"] / 32768, np.full(len(frames), 0.1))
    columns = {"follows": nth > 0}
    for place, bit in enumerate(present):
        scale = np.repeat(scales[bit].astype(np.float32), count)
        columns |= {name: values[:, 3 * place + axis] * scale for axis, name in enumerate(SENSORS[bit])}
    return Rows(np.repeat(frames.who, count), time_us / 1e6, columns), (begin, count)


def _gnss(buffer: bytes, frames: Rows, collars: list[Collar], counts: Counter[str]) -> list[Readings]:
    fixes: list[Fix] = []
    failures = []
    for index, (who, time) in enumerate(zip(frames.who.tolist(), frames.time.tolist(), strict=True)):
        collar = collars[who]
        if collar.skip_from <= time < collar.skip_until and time - collar.skip_from < collar.dense_s:
            collar.skip_from = time
            continue
        at, before = int(frames["at"][index]), len(fixes)
        stamp, arrival = (time, math.nan) if frames["utc"][index] else (math.nan, time)
        failed_at = collar.receiver.failed_at
        for match in SENTENCE.finditer(buffer, at, at + int(frames["length"][index])):
            fixes += collar.receiver.read(match, stamp, arrival)
        fixes += collar.receiver.close()
        if collar.receiver.failed_at is not failed_at:
            failures.append((collar.receiver.collar, collar.receiver.failed_at))
        if len(fixes) > before:
            collar.skip_from, collar.skip_until = time, time + collar.receiver.wait_s() - 0.5
    return fix_readings(fixes) + failure_readings(failures, "collars")


def _status(buffer: bytes, frames: Rows, collars: list[Collar], counts: Counter[str]) -> list[Readings]:
    frames = _valid(frames, frames["length"] >= STATUS_PAYLOAD.itemsize, counts)
    status = _records(buffer, frames["at"], STATUS_PAYLOAD)
    columns = {"temperature": status["centidegrees"] / 100, "battery_mv": status["battery_mv"].astype(float)}
    names = [collar.name for collar in collars]
    return [Readings(frames.who, frames.time, columns, kind="status", collars=names)] if len(frames) else []


def _totals(buffer: bytes, frames: Rows, collars: list[Collar], counts: Counter[str]) -> list[Readings]:
    # Each payload is read as a collar of its own, so that `who` leads back from its readings to its frame.
    payloads = Rows(np.arange(len(frames)), frames.time, frames.columns)
    batch = read_payloads(buffer, payloads, [collar.name for collar in collars], counts)
    for readings in batch:
        frame = readings.who
        readings.who, readings.columns["sent"] = frames.who[frame], frames.time[frame]
    return batch


PAYLOADS: dict[int, Callable[[bytes, Rows, list[Collar], Counter[str]], list[Readings]]] = {
    IMU: _imu,
    GNSS: _gnss,
    STATUS: _status,
    TOTALS: _totals,
}
