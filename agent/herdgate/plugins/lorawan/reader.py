"""A network server's messages to readings: our own payloads, or decoded fields through a mapping.

The service, `doctor` and `replay` all read uplinks with this.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from herdgate.config import Uplink
from herdgate.core.durations import DAY_S
from herdgate.messages import UplinkHealth, iso_time
from herdgate.plugins.batching import Batcher, Origin, Values
from herdgate.plugins.lorawan.fields import FieldReader, field_names
from herdgate.plugins.lorawan.servers import MAX_BYTES, SERVERS, Delivery
from herdgate_bridge.columns.mapping import load_mapping
from herdgate_bridge.errors import InputError
from herdgate_bridge.failed_fixes import failed_fix_readings
from herdgate_bridge.readings import TOTALS, Provenance, Readings, Rows, is_position
from herdgate_bridge.wire.payloads import is_ours, read_payloads
from herdgate_bridge.wire.source import MAX_COLLARS
from herdgate_bridge.wire.totals import AHEAD_S, start_of

RESENT_WITHIN_S = 600
# What a person is told has been read, by the column that shows it.
TOLD = {"interval_s": "totals", "lat": "position", "behavior": "state", "battery_mv": "battery"}
TOLD |= {"temperature": "temperature", "no_fix": "a failed fix"}


@dataclass(slots=True)
class Device:
    """What is remembered of one device."""

    last_frame: tuple[int, bytes] | None = None
    last_sent: float = -math.inf
    newest: float = -math.inf  # the time of its newest decoded reading


class UplinkReader:
    """Takes one server's messages one at a time, and gives their readings in batches."""

    def __init__(self, uplink: Uplink, counts: Counter[str]) -> None:
        self._uplink, self._server, self._counts = uplink, SERVERS[uplink.format], counts
        self.topic = uplink.topic or self._server.topic
        name = uplink.mapping or uplink.preset
        self._mapping = mapping = load_mapping(name)
        if mapping.columns.keys() & {*TOTALS} and not (mapping.interval_s or "interval_s" in mapping.columns):
            raise InputError(f"{name}: say how long the collar's totals are for, as interval_s = 900")
        self._fields = FieldReader(mapping) if name else None
        self._device: Callable[[str], Device] = lru_cache(MAX_COLLARS)(lambda _collar: Device())
        self._payloads: list[tuple[str, float, bytes]] = []
        self._failed_fixes: list[tuple[str, float]] = []
        self._batcher = Batcher()
        self._received = self._unread = 0
        self._last_received = math.nan
        self._last_collar = ""
        self._last_read: str | None = None
        self._last_fault: str | None = None

    def take(self, message: bytes, arrival: float) -> str | None:
        """Returns what is wrong with the message, if anything is."""
        self._received, self._last_received = self._received + 1, arrival
        try:
            if len(message) > MAX_BYTES:
                raise ValueError(f"it is over {MAX_BYTES} bytes")
            return self._take(self._server.read(message), arrival)
        except (ValueError, RecursionError, InputError) as error:
            return self._fault("bad_uplinks", f"not a {self._uplink.format} uplink that can be read: {error}")

    def sent_at(self, message: bytes) -> float:
        """When the server says that it received a message, or NaN."""
        try:
            received = self._server.read(message).received
        except (ValueError, RecursionError):
            return math.nan
        return received.timestamp() if received else math.nan

    def readings(self) -> list[Readings]:
        batch = self._batcher.take() + self._read_payloads()
        if self._failed_fixes:
            collars, times = zip(*self._failed_fixes, strict=True)
            batch += failed_fix_readings(Rows(np.arange(len(times)), np.array(times)), collars, Provenance())
            self._failed_fixes = []
        for readings in batch:
            readings.port = self._uplink.format
        if batch:
            self._last_read = _summary(batch, self._last_collar) or self._last_read
        return batch

    def report(self) -> UplinkHealth:
        has_heard_fields = self._last_read or self._unread
        return UplinkHealth(
            format=self._uplink.format,
            received=self._received,
            unread=self._unread,
            last_received=iso_time(self._last_received) if self._received else None,
            last_read=self._last_read,
            last_fault=self._last_fault,
            absent_fields=self._fields.unseen if self._fields and has_heard_fields else [],
        )

    def _fault(self, count_as: str, fault: str, uplinks: int = 1) -> str:
        self._counts[count_as] += uplinks
        self._unread, self._last_fault = self._unread + uplinks, fault
        return fault

    def _take(self, delivery: Delivery, arrival: float) -> str | None:
        names = [delivery.eui.lower(), delivery.name]
        collar = next(filter(None, names if self._uplink.collar == "eui" else names[::-1]), None)
        if collar is None:
            raise ValueError("it names no device")
        if not delivery.f_port or self._uplink.f_port not in (None, delivery.f_port):
            return None
        sent = delivery.received.timestamp() if delivery.received else arrival
        device, frame = self._device(collar), (delivery.f_cnt, delivery.payload)
        if frame == device.last_frame and abs(sent - device.last_sent) < RESENT_WITHIN_S and delivery.payload:
            self._counts["repeated_readings"] += 1
            return None
        device.last_frame, device.last_sent = frame, sent
        fields = delivery.fields or {}
        if self._fields is None and is_ours(delivery.payload):
            self._payloads.append((collar, sent, delivery.payload))
        elif self._fields is None or not self._take_fields(collar, sent, list(self._fields.read(fields))):
            fault = f"no totals payload, and no mapping fits its decoded fields ({field_names(fields)})"
            return self._fault("unknown_uplinks", f"{collar}: {fault}")
        self._last_collar = collar
        return None

    def _read_payloads(self) -> list[Readings]:
        if not self._payloads:
            return []
        collars, sent, payloads = zip(*self._payloads, strict=True)
        self._payloads, counts = [], Counter[str]()
        length = np.array([len(payload) for payload in payloads])
        rows = Rows(np.arange(len(sent)), np.array(sent), {"at": length.cumsum() - length, "length": length})
        batch = read_payloads(b"".join(payloads), rows, collars, counts)
        if counts["bad_totals"]:
            self._fault(
                "bad_totals", "a payload begins like a collar's, but is not one", counts["bad_totals"]
            )
        return batch

    def _take_fields(self, collar: str, sent: float, readings: list[Values]) -> bool:
        """Returns whether they told anything, if only that a tracker has no fix."""
        made = [self._take_values(collar, sent, values) for values in readings]
        places = [(values["lat"], values["lon"]) for values in readings if values.keys() >= {"lat", "lon"}]
        if failed := sum(not is_position(*place) for place in places):
            self._counts["no_fix"] += failed
        if any(made):
            return True
        was_read = "lat" in self._mapping.columns and self._device(collar).newest > -math.inf
        if is_tracker := was_read or bool(places):
            self._failed_fixes.append((collar, sent))
        return is_tracker

    def _take_values(self, collar: str, sent: float, values: Values) -> bool:
        device, stamp = self._device(collar), values.get("time", math.nan)
        time = stamp if stamp < sent + AHEAD_S else sent
        interval_s = values.get("interval_s") or self._mapping.interval_s or math.nan
        # A fix that a tracker stored while out of range is for the history, like one in a backlog of totals.
        in_any_order = interval_s > 0 or time < device.newest
        origin = Origin(self._uplink.format, Provenance(self._mapping.sensor), beside_totals=in_any_order)
        made = False
        coverage = values.get("coverage", 1)
        if 1 <= interval_s <= DAY_S and not (coverage < 0 or coverage > 1):
            if time == stamp:
                start = stamp - interval_s * (self._mapping.stamped == "end")
            else:
                start = float(start_of(np.array(sent), np.array(interval_s)))
            activity = self._mapping.whole_activity(
                np.array(values.get("activity", math.nan)), np.array(coverage)
            )
            totals = values | {"interval_s": interval_s, "activity": float(activity)}
            made = self._batcher.add("totals", collar, start, totals, origin)
        made |= self._batcher.add("fix", collar, time, values, origin)
        made |= self._batcher.add("status", collar, time, values, origin)
        if made:
            device.newest = max(device.newest, time)
        return made


def _summary(batch: list[Readings], collar: str) -> str | None:
    """What a batch has of one collar, such as "daisy: totals, position"."""
    found = set()
    for readings in batch:
        theirs = readings.take(np.array([name == collar for name in readings.collars])[readings.who])
        found |= {column for column in TOLD if np.isfinite(theirs.get(column)).any()}
    return f"{collar}: {', '.join(TOLD[column] for column in TOLD if column in found)}" if found else None
