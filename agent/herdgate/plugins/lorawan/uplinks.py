"""LoRaWAN uplinks to readings: our totals payload, or a server's decoded fields through a mapping."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from herdgate.config import Uplink
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Message
from herdgate.plugins.batching import Batcher, Origin
from herdgate.plugins.lorawan.servers import SERVERS, Delivery
from herdgate.service.plugins import Plugin
from herdgate_bridge.columns.mapping import load_mapping
from herdgate_bridge.columns.times import parse_instant
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import TOTALS, Provenance, Readings, Rows
from herdgate_bridge.wire.payloads import is_ours, read_payloads
from herdgate_bridge.wire.totals import start_of

MAX_BYTES = 1 << 16
RESENT_WITHIN_S = 600

log = logging.getLogger(__name__)


class LoRaWan(Plugin):
    """Subscribes to one network server."""

    def __init__(self, uplink: Uplink, pipeline: Pipeline) -> None:
        self._uplink, self._server = uplink, SERVERS[uplink.format]
        self.subscriptions, self.broker = [uplink.topic or self._server.topic], uplink.mqtt
        self._counts: Counter[str] = pipeline.herd.counts
        self._mapping = mapping = load_mapping(uplink.mapping)
        if mapping.columns.keys() & {*TOTALS} and not (mapping.interval_s or "interval_s" in mapping.columns):
            raise InputError(
                f"{uplink.mapping}: say how long the collar's totals are for, as interval_s = 900"
            )
        self._resolve = lru_cache(256)(mapping.resolve)
        self._last: Callable[[str], dict[tuple[int, bytes], float]]  # each collar's last frame, and its time
        self._last = lru_cache(pipeline.herd.capacity)(lambda _collar: {})
        self._payloads: list[tuple[str, float, bytes]] = []
        self._batcher = Batcher()

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        try:
            if len(payload) > MAX_BYTES:
                raise ValueError(f"it is over {MAX_BYTES} bytes")
            self._take(self._server.read(payload), now)
            self.unsaved = True
        except (ValueError, RecursionError, InputError) as error:
            self._counts["bad_uplinks"] += 1
            log.warning("%s: not a %s uplink that can be read: %s", topic[:200], self._uplink.format, error)
        return []

    def readings(self, now: float) -> list[Readings]:
        batch = self._batcher.take()
        if self._payloads:
            collars, sent, payloads = zip(*self._payloads, strict=True)
            length = np.array([len(payload) for payload in payloads])
            rows = Rows(
                np.arange(len(sent)), np.array(sent), {"at": length.cumsum() - length, "length": length}
            )
            batch += read_payloads(b"".join(payloads), rows, collars, self._counts)
            self._payloads = []
        for readings in batch:
            readings.port = self._uplink.format
        return batch

    def _take(self, delivery: Delivery, now: float) -> None:
        names = [delivery.eui.lower(), delivery.name]
        collar = next(filter(None, names if self._uplink.collar == "eui" else names[::-1]), None)
        if collar is None:
            raise ValueError("it names no device")
        if not delivery.f_port or self._uplink.f_port not in (None, delivery.f_port):
            return
        sent = delivery.received.timestamp() if delivery.received else now
        last, frame = self._last(collar), (delivery.f_cnt, delivery.payload)
        if abs(sent - last.get(frame, -math.inf)) < RESENT_WITHIN_S and delivery.payload:
            self._counts["repeated_readings"] += 1
            return
        last.clear()
        last[frame] = sent
        if is_ours(delivery.payload) and not self._uplink.mapping:
            self._payloads.append((collar, sent, delivery.payload))
        elif not (self._uplink.mapping and self._decoded(collar, sent, delivery.fields or {})):
            self._counts["unknown_uplinks"] += 1
            fields = ", ".join(name for name, _ in _flattened(delivery.fields or {}))[:300] or "none"
            log.warning("%s: no totals payload, and no mapping fits its decoded fields (%s)", collar, fields)

    def _decoded(self, collar: str, sent: float, fields: dict[str, Any]) -> bool:
        flat = dict(_flattened(fields))
        cells, columns = [*flat.values()], self._resolve((*flat,))
        values = {
            name: sum(_number(cells[term.index]) * term.scale + term.offset for term in terms)
            for name, terms in columns.items()
        }
        stamp = parse_instant(str(cells[columns["time"][0].index])) if "time" in columns else math.nan
        time = stamp if stamp < sent + 3600 else sent
        interval_s = values.get("interval_s") or self._mapping.interval_s or math.nan
        origin = Origin(self._uplink.format, Provenance(self._mapping.sensor), beside_totals=interval_s > 0)
        made = False
        coverage = values.get("coverage", 1)
        if 1 <= interval_s <= 86400 and not (coverage < 0 or coverage > 1):
            if time == stamp:
                start = stamp - interval_s * (self._mapping.stamped == "end")
            else:
                start = float(start_of(np.array(sent), np.array(interval_s)))
            totals = values | {"interval_s": interval_s}
            made = self._batcher.add("totals", collar, start, totals, origin)
        made |= self._batcher.add("fix", collar, time, values, origin)
        return self._batcher.add("status", collar, time, values, origin) or made


def _flattened(fields: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    """Nested fields by dotted names, such as `gps.latitude`."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{path}{name}.")
        else:
            yield path + name, value


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
