"""Keeps the live view current, from the messages that the service publishes or would if it had a broker.

The view is written whole. What people wait for, such as an alert or the effect of their own record, is
written within a turn or two. The rest waits longer in a large herd, so the cost per second stays small.
"""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec import Raw, msgpack, structs

from herdgate.core.durations import DAY_S
from herdgate.core.herd.collars import collar_named
from herdgate.core.live import LiveAnimal, LiveBroker, LiveView, main_behavior
from herdgate.core.pipeline import Pipeline
from herdgate.messages import (
    Activity,
    Alerts,
    Attention,
    Device,
    Health,
    Message,
    Position,
    State,
    Verdict,
    unix_time,
)
from herdgate.store.live_files import LiveWriter

NEWS_S, NEWS_S_PER_ANIMAL = 0.3, 1 / 10_000  # between two writes, when there is news
ROUTINE_S, ROUTINE_S_PER_ANIMAL, LONGEST_S = 2, 1 / 1000, 10  # and when there is none
HEALTH_S, USUALS_S = 10, 600
MAX_STRANGERS = 50  # a new collar shows from its first reading, but noise can invent thousands
NOT_TOLD, UNHEARD = "her collar has sent too little to tell", "her collar is not heard"

log = logging.getLogger(__name__)


class LiveViewKeeper:
    """A failure to write is logged, and stops nothing."""

    def __init__(
        self, state_dir: Path, health: Callable[[float], Health], brokers: Callable[[], list[LiveBroker]]
    ) -> None:
        self._writer, self._health, self._brokers = LiveWriter(state_dir), health, brokers
        self._view = LiveView(running=True)
        self._animals: dict[str, LiveAnimal] = {}
        self._has_failed = False

    def use(self, pipeline: Pipeline) -> None:
        """Take up the pipeline of the start, or of a reload."""
        self._pipeline = pipeline
        self._written_at = self._health_at = self._usuals_at = -math.inf
        self._has_news = True
        self.observe(pipeline.latest_messages(retired_too=True) + pipeline.standing_messages())

    def observe(self, messages: list[Message]) -> None:
        animals = self._animals
        for message in messages:
            payload, name = message.payload, message.animal
            if isinstance(payload, Attention):
                self._view.notices, self._view.all_clear = payload.notices, payload.all_clear
            self._has_news |= isinstance(payload, (Alerts, Attention, Verdict))
            if name is not None and message.retain:
                if name not in animals:
                    animals[name] = LiveAnimal(name)
                _note(animals[name], payload)

    def write_if_due(self, now: float) -> None:
        self._has_news |= self._pipeline.book_changes != self._view.book_changes
        count = len(self._animals)
        if self._has_news:
            wait_s = max(NEWS_S, NEWS_S_PER_ANIMAL * count)
        else:
            wait_s = min(max(ROUTINE_S, ROUTINE_S_PER_ANIMAL * count), LONGEST_S)
        if time.monotonic() - self._written_at >= wait_s:
            self._write(now)

    def close(self, now: float) -> None:
        """The service is stopping cleanly."""
        self._view.running, self._usuals_at = False, -math.inf
        self._write(now)
        try:
            self._writer.close()
        except OSError as error:
            log.warning("The live view could not be kept: %s", error)

    def _write(self, now: float) -> None:
        view, pipeline, moment = self._view, self._pipeline, time.monotonic()
        self._written_at, self._has_news = moment, False
        if moment - self._health_at >= HEALTH_S:
            self._health_at, view.health = moment, self._health(now)
        view.brokers = self._brokers()
        view.time, view.written_at, view.book_changes = now, time.time(), pipeline.book_changes
        view.alerts, view.roll_call = pipeline.open_alerts(now), pipeline.roll_call(now)
        view.animals = self._shown_animals(now)
        unheard = set(view.roll_call.unheard)
        for name, animal in view.animals.items():
            if name in unheard:
                _forget_behavior(animal, UNHEARD)
            elif animal.behavior is None and animal.no_behavior_reason in (None, UNHEARD):
                animal.no_behavior_reason = NOT_TOLD
        try:
            if moment - self._usuals_at >= USUALS_S:
                self._writer.write_usuals(pipeline.usuals(now))
                self._usuals_at = moment
            self._writer.write_view(view)
            self._has_failed = False
        except OSError as error:
            if not self._has_failed:
                log.warning("The herd page will be out of date: %s", error)
            self._has_failed = True

    def _shown_animals(self, now: float) -> dict[str, LiveAnimal]:
        """With what no message tells: when each was heard, and what the book says of her collar."""
        pipeline, shown = self._pipeline, {}
        names, book, last_heard = pipeline.herd.names, pipeline.book, pipeline.truly_heard()
        collars = book.register.collars_at(now)
        is_heard, retired = np.isfinite(last_heard), pipeline.retired(now)
        strangers = np.flatnonzero(is_heard & ~pipeline.established)
        is_heard[strangers[last_heard[strangers] < now - DAY_S]] = False
        is_heard[strangers[np.argsort(last_heard[strangers])][:-MAX_STRANGERS]] = False
        for slot, heard_at in zip(
            np.flatnonzero(is_heard).tolist(), last_heard[is_heard].tolist(), strict=True
        ):
            name = names[slot]
            animal = self._animals.get(name) or LiveAnimal(name)
            animal.last_heard, animal.is_in_book = heard_at, name in book.animals
            animal.collar = collars.get(name) if animal.is_in_book else collar_named(name)
            worn = book.register.last_wearing(collar_named(name), now) if name in retired else None
            # A collar that has been taken off is spare again.
            if name not in retired or (worn and worn.end <= now):
                shown[name] = animal
        for cow, number in pipeline.former_numbers(now).items():
            before = self._animals.get(number) or LiveAnimal(number)
            before.last_heard = float(last_heard[pipeline.herd.slots[number]])
            shown[cow] = _with_news_of(shown.get(cow) or LiveAnimal(cow, collars.get(cow), True), before)
        if len(self._animals) > len(pipeline.herd.slots):
            self._animals = {name: self._animals[name] for name in self._animals.keys() & pipeline.herd.slots}
        return shown


def _with_news_of(cow: LiveAnimal, number: LiveAnimal) -> LiveAnimal:
    """A copy, with what her collar told under its number wherever she has nothing newer."""
    cow = structs.replace(cow)
    is_newer = (number.last_heard or 0) > (cow.last_heard or 0)
    if is_newer:
        cow.last_heard = number.last_heard
    if number.battery_mv is not None and (is_newer or cow.battery_mv is None):
        cow.battery_mv, cow.link = number.battery_mv, number.link
    if (number.position_at or 0) > (cow.position_at or 0):
        cow.position_at, cow.paddock = number.position_at, number.paddock
        cow.latitude, cow.longitude = number.latitude, number.longitude
    return cow


def _note(animal: LiveAnimal, payload: object) -> None:
    if isinstance(payload, State):
        animal.state_at, animal.mostly_over_s = unix_time(payload.time), None
        animal.behavior, animal.no_behavior_reason = payload.behavior, payload.reason
        animal.posture, animal.confidence = payload.posture, payload.confidence
    elif isinstance(payload, Position):
        animal.position_at, animal.paddock = unix_time(payload.time), payload.paddock
        animal.latitude, animal.longitude = payload.latitude, payload.longitude
    elif isinstance(payload, Activity):
        start = unix_time(payload.time)
        animal.activity_at, animal.sensor = start + payload.interval_s, payload.sensor
        animal.activity_index, animal.level = payload.activity_index, payload.level
        if animal.state_at is None or animal.mostly_over_s or animal.state_at < start - payload.interval_s:
            _forget_behavior(animal, NOT_TOLD)
            animal.state_at, animal.mostly_over_s = animal.activity_at, payload.interval_s
            if main := main_behavior(structs.asdict(payload)):
                animal.behavior, animal.no_behavior_reason = main, None
    elif isinstance(payload, Device):
        animal.battery_mv, animal.link = payload.battery_mv, payload.link
    elif isinstance(payload, Alerts):
        animal.paused, animal.packed_rules = payload.paused, Raw(msgpack.encode(payload.rules))
        animal.snoozed_until = unix_time(payload.snoozed_until) if payload.snoozed_until else None


def _forget_behavior(animal: LiveAnimal, reason: str) -> None:
    animal.behavior = animal.posture = animal.confidence = None
    animal.no_behavior_reason = reason
