"""The plugin that hands each alert to the targets."""

import hashlib
from collections import Counter
from datetime import datetime
from typing import Any

from msgspec import Struct

from herdgate.config import Config, NotifySettings
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Alert, Message, Position
from herdgate.plugins.notifications.morning_list import morning_list
from herdgate.plugins.notifications.sender import Text
from herdgate.plugins.notifications.target import Queue, Target
from herdgate.plugins.notifications.waiting_alert import WaitingAlert
from herdgate.plugins.notifications.wording import Wording
from herdgate.service.plugins import Plugin


class SavedQueues(Struct):
    """Every target's queue, by its key."""

    queues: dict[str, Queue] = {}


class Notifier(Plugin):
    """An alert joins the queues in the turn that raises it, so that both are saved in one commit."""

    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        self._pipeline, self._farm, self._zone = pipeline, config.farm, config.zone
        keys = _keys(config.notify)
        queues = self._take_up(keys)
        wording = Wording(
            config.farm, config.gateway, self._zone, config.web.page_url if config.web else None
        )
        folder = config.state_dir / "notifications"
        self._targets = [
            Target(name, settings, queues[key], folder / f"{key}.json", wording)
            for key, (name, settings) in zip(keys, config.notify_by_name.items(), strict=True)
        ]
        self._positions: dict[str, Position] = {}
        if self._targets:
            self._note_positions(pipeline.latest_messages())

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        problems = "; ".join(filter(None, (target.problem for target in self._targets)))
        messages = messages + self._pipeline.gateway_notice("notify", problems or None, now)
        if not self._targets:
            return messages
        # Sending comes first, so that nothing goes before the turn that raised it has been saved.
        local = datetime.fromtimestamp(now, self._zone)
        for target in self._targets:
            target.work(local, lambda: self._morning_list(local))
        self._check_next_target()
        self._note_positions(messages)
        for message in messages:
            if isinstance(message.payload, Alert):
                self._hand_out(message.payload)
        return messages

    def health(self) -> dict[str, Any]:
        return {"notify": [target.health() for target in self._targets]} if self._targets else {}

    def close(self) -> None:
        for target in self._targets:
            target.close()

    def _take_up(self, keys: list[str]) -> dict[str, Queue]:
        """Where one URL has taken the place of another, it was mended, and gets what waited for that one."""
        herd = self._pipeline.herd
        queues = herd.record("notifications", SavedQueues).queues
        gone, new = [key for key in queues if key not in keys], [key for key in keys if key not in queues]
        if len(gone) == len(new) == 1:
            queues[new[0]] = queues.pop(gone.pop())
        for key in gone:
            if waiting := queues.pop(key).waiting:
                herd.counts["notifications_for_removed_targets"] += len(waiting)
        for key in keys:
            queues.setdefault(key, Queue())
        return queues

    def _check_next_target(self) -> None:
        """One at a time, to spare a small machine's memory."""
        unchecked = [target for target in self._targets if target.needs_check]
        if unchecked and not any(target.is_busy for target in self._targets):
            unchecked[0].check()

    def _note_positions(self, messages: list[Message]) -> None:
        for message in messages:
            if isinstance(message.payload, Position) and message.animal:
                self._positions[message.animal] = message.payload
        slots = self._pipeline.herd.slots
        if len(self._positions) > len(slots):
            self._positions = {animal: each for animal, each in self._positions.items() if animal in slots}

    def _hand_out(self, alert: Alert) -> None:
        if alert.status == "cleared":
            for target in self._targets:
                target.cleared(alert)
            return
        waiting = WaitingAlert.of(alert, self._positions.get(alert.animal or ""))
        for target in self._targets:
            target.raised(alert, waiting)

    def _morning_list(self, local: datetime) -> Text:
        return morning_list(self._farm, local.date(), self._pipeline.standing_messages())


def _keys(targets: tuple[NotifySettings, ...]) -> list[str]:
    """Each is known by a digest of where it sends, so that no secret is saved and their order is free."""
    keys, seen = [], Counter[str]()
    for settings in targets:
        address = str(settings.url or settings.url_file or settings.credential)
        seen[address] += 1
        keys.append(hashlib.sha256(f"{seen[address]} {address}".encode()).hexdigest()[:16])
    return keys
