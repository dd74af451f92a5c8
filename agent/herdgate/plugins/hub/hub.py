"""The hub reads what feeders publish, so that a cow who roams has one baseline and raises one alert."""

import logging
import math
from collections import defaultdict
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct, convert, json

from herdgate.config import Config
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Message
from herdgate.plugins.batching import Batcher
from herdgate.plugins.hub.best_copy import AHEAD_S, BestCopies, Copy
from herdgate.plugins.lorawan.servers import Moment, Name
from herdgate.service.plugins import Plugin
from herdgate_bridge.readings import Readings

MAX_BYTES = 1 << 14
RELAYED = ("state", "movement")  # published as the feeder made them, once
ENVELOPE = ("animal", "time", "id")

log = logging.getLogger(__name__)


class Report(Struct):
    """What every message of a feeder's has."""

    animal: Annotated[str, Meta(min_length=1, max_length=200)]
    gateway: Name
    time: Moment


class Totals(Report):
    interval_s: Annotated[float, Meta(ge=1, le=86400)]
    coverage: Annotated[float, Meta(ge=0, le=1)]
    sensor: Name = "imu"
    model: Name | None = None
    open: bool = False


class Hub(Plugin):
    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        self._pipeline, self._counts = pipeline, pipeline.herd.counts
        feeders = f"{pipeline.topics.root}/gateway/+"
        self.subscriptions = [f"{feeders}/animal/+/activity", f"{feeders}/status"]
        self.live_subscriptions = [f"{feeders}/animal/+/{leaf}" for leaf in ("position", "device", *RELAYED)]
        self._most = config.max_collars
        self._ballot = BestCopies(config.hub, self._most, self._counts)
        self._records = Batcher()
        self._latest: defaultdict[str, dict[str, float]] = defaultdict(dict)  # by leaf, then animal
        self._is_listening = False
        self._counted = -math.inf

    def connected(self, now: float) -> list[Message]:
        self._is_listening = True
        self._ballot.hold_on(now)
        return []

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        if not payload:  # a retained topic has been cleared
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
            for stream, start, copy in self._ballot.winners(now):
                about: dict[str, Any] = {"sensor": stream.sensor, "model": copy.model, "in_order": True}
                # The register takes totals that name a model to be named by animal already.
                for animal in self._wearer(stream.animal, start) if copy.model else [stream.animal]:
                    self._records.add("totals", animal, start, copy.values, copy.feeder, **about)
                self.unsaved = True
        return self._records.take()

    def health(self) -> dict[str, Any]:
        return {"held_totals": len(self._ballot)}

    def snapshot(self) -> dict[str, bytes]:
        return {"hub.ballot": self._ballot.snapshot(), "hub.latest": json.encode(self._latest)}

    def restore(self, snapshot: dict[str, bytes]) -> None:
        self._ballot.restore(snapshot.get("hub.ballot", b"[]"))
        self._latest |= json.decode(snapshot.get("hub.latest", b"{}"))

    def _take(self, leaf: str, fields: dict[str, Any], now: float) -> list[Message]:
        if leaf == "status":
            self._ballot.feeder_is(str(fields.get("gateway")), fields.get("status") == "online", now)
            return []
        report = convert(fields, Totals if leaf == "activity" else Report)
        time = report.time.timestamp()
        if not 0 < time < 1e10:
            raise ValueError("its time is out of range")
        values = {name: float(value) for name, value in fields.items() if type(value) in (int, float)}
        if isinstance(report, Totals):
            copy = Copy(report.gateway, report.model, values)
            self._ballot.offer(report.animal, report.sensor, time, copy, report.open, now)
            self.unsaved = True
        elif not self._is_news(leaf, report.animal, time, now):
            pass
        elif leaf in RELAYED:
            own = {name: value for name, value in fields.items() if name not in (*ENVELOPE, "gateway")}
            return [
                self._pipeline.topics.animal(each, leaf, time, own)
                for each in self._wearer(report.animal, time)
            ]
        elif leaf == "position":
            values |= {"lat": values.get("latitude", math.nan), "lon": values.get("longitude", math.nan)}
            self._records.add("fix", report.animal, time, values, report.gateway, beside_totals=True)
        else:
            self._records.add("status", report.animal, time, values, report.gateway)
        return []

    def _is_news(self, leaf: str, animal: str, time: float, now: float) -> bool:
        """Whether no feeder has told of this moment or a later one, by a clock that can be believed."""
        latest = self._latest[leaf]
        before = latest.get(animal, 0 if len(latest) < self._most else math.inf)
        if is_news := time > before or (time <= now + AHEAD_S < before - 86400 < math.inf):
            latest[animal] = time
        return is_news

    def _wearer(self, collar: str, time: float) -> list[str]:
        """The animal whom the hub's register gives this collar to, if any."""
        heard = Readings(np.zeros(1, np.intp), np.array([time]), kind="status", collars=[collar])
        known = self._pipeline.monitor.identify(heard)
        return [known.collars[each] for each in known.who.tolist()]
