"""The hub reads what feeders publish, so that a cow who roams has one baseline and raises one alert."""

import logging
import math
from typing import Annotated, Any
from urllib.parse import unquote

from msgspec import UNSET, Meta, Struct, convert, json

from herdgate.config import Config
from herdgate.core.durations import DAY_S
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Message, Movement, Payload, State
from herdgate.plugins.batching import Batcher, Origin
from herdgate.plugins.hub.best_copy import AHEAD_S, BestCopies, Copy, forget_oldest
from herdgate.plugins.lorawan.servers import Moment, Name
from herdgate.service.plugins import Plugin
from herdgate_bridge.readings import Provenance, Readings

MAX_BYTES = 1 << 14
# These are published once each, as the feeder made them.
RELAYED: dict[str, type[Payload]] = {"state": State, "movement": Movement}

log = logging.getLogger(__name__)


class Report(Struct):
    """What every message of a feeder's has."""

    animal: Annotated[str, Meta(min_length=1, max_length=200)]
    gateway: Name
    time: Moment


class Totals(Report):
    """What its `activity` has besides."""

    interval_s: Annotated[float, Meta(ge=1, le=DAY_S)]
    coverage: Annotated[float, Meta(ge=0, le=1)]
    sensor: Name = "imu"
    model: Name | None = None
    open: bool = False


class Latest(Struct):
    """The time of the newest message that is not a total, by leaf and then collar."""

    times: dict[str, dict[str, float]] = {}


class Hub(Plugin):
    """Subscribes to the feeders, and turns their messages back into readings."""

    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        self._pipeline, self._counts = pipeline, pipeline.herd.counts
        feeders = f"{pipeline.topics.root}/gateway/+"
        self.subscriptions = [f"{feeders}/animal/+/activity", f"{feeders}/status", f"{feeders}/bridge"]
        self.live_subscriptions = [f"{feeders}/animal/+/{leaf}" for leaf in ("position", "device", *RELAYED)]
        self._max_collars = config.max_collars
        self._copies = BestCopies(config.hub, pipeline.herd)
        self._batcher = Batcher()
        self._latest = pipeline.herd.record("hub.latest", Latest).times
        self._down: set[tuple[str, str]] = set()  # a feeder, and its `status` or its `bridge`
        self._is_listening = False
        self._counted = -math.inf

    def connected(self, now: float) -> list[Message]:
        self._is_listening = True
        self._copies.hold_on(now)
        return []

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        if not payload:  # a retained topic has been cleared
            return []
        if topic.endswith("/bridge"):
            self._hear_of(unquote(topic.split("/")[-2]), "bridge", payload != b"0", now)
            return []
        try:
            if len(payload) > MAX_BYTES:
                raise ValueError(f"it is over {MAX_BYTES} bytes")
            return self._take(topic.rpartition("/")[2], json.decode(payload, type=dict[str, Any]), now)
        except (ValueError, OverflowError, RecursionError) as error:
            self._counts["bad_uplinks"] += 1
            log.warning("%s: not a feeder's message: %s", topic[:200], error)
            return []

    def readings(self, now: float) -> list[Readings]:
        if self._is_listening and not 0 <= now - self._counted < 1:
            self._counted = now
            for stream, start, copy in self._copies.winners(now):
                self._pass_on(stream.animal, stream.sensor, start, copy)
                self.unsaved = True
        return self._batcher.take()

    def health(self) -> dict[str, Any]:
        return {"held_totals": len(self._copies)}

    def _take(self, leaf: str, fields: dict[str, Any], now: float) -> list[Message]:
        if leaf == "status":
            self._hear_of(str(fields.get("gateway")), "status", fields.get("status") == "online", now)
            return []
        report = convert(fields, Totals if leaf == "activity" else Report)
        time = report.time.timestamp()
        if not 0 < time < 1e10:
            raise ValueError("its time is out of range")
        values = {name: float(value) for name, value in fields.items() if type(value) in (int, float)}
        if isinstance(report, Totals):
            copy = Copy(report.gateway, report.model, values)
            if not self._copies.offer(report.animal, report.sensor, time, copy, report.open, now):
                self._pass_on(report.animal, report.sensor, time, copy)
            self.unsaved = True
            return []
        if not self._is_news(leaf, report.animal, time, now):
            return []
        if leaf in RELAYED:
            relayed = convert(fields, RELAYED[leaf])
            relayed.gateway = UNSET
            return [self._pipeline.topics.animal(self._pipeline.wearer(report.animal, time), time, relayed)]
        if leaf == "position":
            values |= {"lat": values.get("latitude", math.nan), "lon": values.get("longitude", math.nan)}
        origin = Origin(report.gateway, beside_totals=True)
        self._batcher.add("fix" if leaf == "position" else "status", report.animal, time, values, origin)
        return []

    def _hear_of(self, feeder: str, leaf: str, is_up: bool, now: float) -> None:
        """A feeder is online while neither its status nor its bridge says otherwise."""
        if is_up:
            self._down.discard((feeder, leaf))
        elif len(self._down) < self._max_collars:
            self._down.add((feeder, leaf))
        self._copies.feeder_is(feeder, self._down.isdisjoint({(feeder, "status"), (feeder, "bridge")}), now)

    def _pass_on(self, collar: str, sensor: str, start: float, copy: Copy) -> None:
        """A feeder has no register, so what it calls an animal is a collar."""
        origin = Origin(copy.feeder, Provenance(sensor, copy.model, "collars"))
        self._batcher.add("totals", collar, start, copy.values, origin)

    def _is_news(self, leaf: str, animal: str, time: float, now: float) -> bool:
        """Whether no feeder has told of this moment or a later one, by a clock that can be believed."""
        latest = self._latest.setdefault(leaf, {})
        if animal not in latest and len(latest) >= self._max_collars:
            forget_oldest(latest, latest.__getitem__)
        before = latest.get(animal, 0)
        if is_news := time > before or (time <= now + AHEAD_S < before - DAY_S):
            latest[animal] = time
        return is_news
