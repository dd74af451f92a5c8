"""WitMotion sensors: the 11-byte packets of the serial models and the 20-byte ones of BLE 5, on any link.

A serial sensor sends a cycle of packets for each sample: time, acceleration, angular rate and so on.
A BLE packet has no checksum, so it is believed only if the next packet begins right where it ends.
"""

import math
from collections import Counter

import numpy as np

from herdgate_bridge.columns.mapping import load_mapping
from herdgate_bridge.columns.times import DAY_S
from herdgate_bridge.columns.zones import ZoneChoice
from herdgate_bridge.readings import (
    ACCELEROMETER,
    GYROSCOPE,
    MAGNETOMETER,
    Array,
    Provenance,
    Readings,
    Rows,
    by_kind,
)
from herdgate_bridge.wire.clocks.link import LinkClocks
from herdgate_bridge.wire.clocks.wall import WallClock
from herdgate_bridge.wire.source import Source
from herdgate_bridge.wire.spans import spans
from herdgate_bridge.wire.thinning import StatusThinner

SYNC = 0x55
TIME, ACCELERATION, ANGULAR_RATE, MAGNETIC_FIELD, LAST_SERIAL = 0x50, 0x51, 0x52, 0x54, 0x5F
MOTION, REGISTERS = 0x61, 0x71  # BLE
SERIAL_BYTES, BLE_BYTES = 11, 20
LOOK_AHEAD = 2 * BLE_BYTES + 2  # to judge a packet, and any other that seems to begin inside it
COUNTS_PER_UNIT = {"accelerometer": 32768 / 16, "gyroscope": 32768 / 2000, "temperature": 100}
CHANNELS = (*ACCELEROMETER, "temperature", *GYROSCOPE, *MAGNETOMETER)


class WitMotionDecoder:
    """Finds one sensor's packets amid any other bytes, and joins each cycle of them into a sample."""

    def __init__(self, source: Source, fix_period_s: float) -> None:
        self.counts: Counter[str] = Counter()
        mapping = load_mapping(source.mapping)
        self._terms = {name: terms[0] for name, terms in mapping.resolve(CHANNELS).items()}
        self._scales = dict.fromkeys(self._terms, 1.0)
        for group, names in zip(COUNTS_PER_UNIT, (ACCELEROMETER, GYROSCOPE, ["temperature"]), strict=True):
            self._scales |= {name: 1 / COUNTS_PER_UNIT[group] for name in names if not mapping.unit(name)}
        if not mapping.unit("mx"):  # its unit differs from model to model
            self._terms = {name: term for name, term in self._terms.items() if name not in MAGNETOMETER}
        zone = ZoneChoice(mapping.timezone, source.timezone or mapping.default_timezone).zone()
        self._wall = WallClock(zone) if zone else None
        self._paced = LinkClocks(source, self.counts, counting=False)
        self._counted = LinkClocks(source, self.counts, counting=True)
        self._collars, self._thinned = [source.unnamed], StatusThinner()
        self.tail = b""
        self._cycle = np.empty((0, BLE_BYTES), np.uint8)  # the packets of the sample that is still open
        self._has_clock = False
        self._arrival = math.nan

    def feed(self, data: bytes, arrival: float) -> list[Readings]:
        self._arrival = arrival
        return self._decode(self.tail + data, final=False)

    def finish(self) -> list[Readings]:
        batch = self._decode(self.tail, final=True)
        self._counted.finish()
        self._paced.finish()
        return batch

    def clock_stepped(self, by_s: float) -> None:
        self._paced.stepped_s += by_s
        self._counted.stepped_s += by_s

    def _decode(self, buffer: bytes, final: bool) -> list[Readings]:
        judged = len(buffer) if final else max(len(buffer) - LOOK_AHEAD, 0)
        chars = np.frombuffer(buffer + bytes([SYNC]) + bytes(LOOK_AHEAD), np.uint8)
        start, end = _find_packets(chars, len(buffer), judged)
        used = int(end.max(initial=judged))
        self.tail = buffer[used:]
        self.counts["packets"] += len(start)
        self.counts["skipped_bytes"] += used - int((end - start).sum())
        packets = np.concatenate([self._cycle, spans(chars, start, BLE_BYTES)])
        kinds = packets[:, 1].astype(int)
        opens = (np.diff(kinds, prepend=0xFF) <= 0) | (kinds == MOTION)  # within a cycle, kinds rise
        closed = len(packets) if final else int(np.flatnonzero(opens).max(initial=0))
        self._cycle = packets[closed:]
        return self._readings(packets[:closed], np.cumsum(opens[:closed]) - 1) if closed else []

    def _readings(self, packets: Array, cycle: Array) -> list[Readings]:
        kinds, words = packets[:, 1], packets.view("<i2")
        table = np.full((len(CHANNELS), cycle[-1] + 1), np.nan, np.float32)
        for kind, channels, places in (
            (ACCELERATION, slice(0, 4), slice(0, 4)),
            (ANGULAR_RATE, slice(4, 7), slice(0, 3)),
            (MAGNETIC_FIELD, slice(7, 10), slice(0, 3)),
            (MOTION, slice(0, 3), slice(0, 3)),
            (MOTION, slice(4, 7), slice(3, 6)),
        ):
            own = np.flatnonzero(kinds == kind)
            cycles = cycle[own]
            for channel, values in zip(table[channels], words.take(own, axis=0).T[1:][places], strict=True):
                channel[cycles] = values
        columns = {
            name: table[term.index] * (term.scale * self._scales[name]) + term.offset
            for name, term in self._terms.items()
        }
        time = np.full(table.shape[1], np.nan)
        time[cycle[kinds == TIME]] = _clock_times(packets[kinds == TIME])
        rows = Rows(np.zeros(len(time), np.intp), time, columns)
        # Once its clock has been seen, a cycle without a time has lost that packet.
        has_clock = np.logical_or.accumulate(time >= 0) | self._has_clock
        self._has_clock, sampled = bool(has_clock[-1]), ~np.isnan(table[0])
        self.counts["untimed_readings"] += int((sampled & has_clock & np.isnan(time)).sum())
        unclocked = rows if sampled.all() and not self._has_clock else rows.take(sampled & ~has_clock)
        paced = self._paced.stamp(unclocked, self._collars, self._arrival)
        clocked = self._counted.stamp(
            rows.take(np.flatnonzero(sampled & (time >= 0))), self._collars, self._arrival, self._wall
        )
        return self._thinned(
            by_kind(Rows.concat([paced, clocked]), self._collars, Provenance(names="either"))
        )


def _find_packets(chars: Array, size: int, judged: int) -> tuple[Array, Array]:
    """Where the packets that begin before `judged` start and end. The stream's end counts as a sync byte."""
    start = np.flatnonzero(chars[: min(judged + BLE_BYTES, size)] == SYNC)
    kinds = chars[start + 1]
    serial = (kinds >= TIME) & (kinds <= LAST_SERIAL)
    end = start + np.where(serial, SERIAL_BYTES, BLE_BYTES)
    sums = chars[:size].copy()
    for place in range(1, SERIAL_BYTES - 1):
        sums += chars[place : place + size]
    summed = (sums == chars[SERIAL_BYTES - 1 :][:size])[start]
    followed = chars[end] == SYNC
    ble = ((kinds == MOTION) | (kinds == REGISTERS)) & followed
    ble &= (chars[end + 1] == MOTION) | (chars[end + 1] == REGISTERS) | (end + 1 >= size)
    valid = np.flatnonzero(((serial & summed) | ble) & (end <= size))
    start, end, followed = start[valid], end[valid], followed[valid]
    kept = start < judged
    # One torn packet in 256 has the right sum. It gives way to a packet inside it that the next one follows.
    for first in np.flatnonzero(start[1:] < end[:-1]).tolist():
        if kept[first]:
            inside = slice(first + 1, np.searchsorted(start, end[first]))
            gives_way = not followed[first] and followed[inside].any()
            kept[first if gives_way else inside] = False
    return start[kept], end[kept]


def _clock_times(packets: Array) -> Array:
    """The sensor's clock, read as if it were UTC. One that was never set counts from month 0 and day 0."""
    year, month, day, hour, minute, second = packets[:, 2:8].T.astype(np.int64)
    months = (12 * (30 + year) + month.clip(1) - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(np.int64) + day - 1
    milliseconds = packets.view("<u2")[:, 4]
    time = days * DAY_S + hour * 3600 + minute * 60 + second + milliseconds / 1000
    valid = (month <= 12) & (day <= 31) & (hour < 24) & (minute < 60) & (second < 60) & (milliseconds < 1000)
    # A clock that stands at zero is no clock.
    return np.where(valid & packets[:, 2:10].any(axis=1), time, np.nan)
