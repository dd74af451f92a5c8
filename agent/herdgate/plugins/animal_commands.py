"""Snooze, acknowledge, pause and resume, sent to an animal's `command` topic."""

import logging
from typing import Annotated, Any, Literal
from urllib.parse import unquote

import msgspec

from herdgate.config import Config
from herdgate.core.alerts.episodes import episode_name
from herdgate.core.alerts.kinds import ANIMAL_KINDS
from herdgate.core.pipeline import Pipeline
from herdgate.core.totals.hours import HOUR_S
from herdgate.messages import Message
from herdgate.service.plugins import Plugin

MAX_BYTES = 4096
log = logging.getLogger(__name__)


class Command(msgspec.Struct, forbid_unknown_fields=True):
    action: Literal["snooze", "acknowledge", "pause", "resume"]
    hours: Annotated[float, msgspec.Meta(ge=0, le=24 * 366)] = 24
    kind: Literal["heat", "health", "calving", "geofence", "device"] | None = None
    episode: str | None = None
    verdict: bool | None = None


class AnimalCommands(Plugin):
    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        if config.role != "feeder":  # its hub answers
            self.subscriptions = [f"{pipeline.topics.root}/animal/+/command"]
        self._herd, self._monitor, self._episodes = pipeline.herd, pipeline.monitor, pipeline.monitor.episodes

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        animal = unquote(topic.split("/")[-2])
        if not payload or animal not in self._herd.slots:  # she may be another gateway's
            return []
        slot = self._herd.slots[animal]
        try:
            self._obey(slot, _parse(payload), now)
        except ValueError as error:
            self._herd.counts["bad_commands"] += 1
            log.warning("A command for %r is ignored: %s", animal, error)
            return []
        self.unsaved = True
        self._monitor.review(slot, now)
        return self._episodes.flush()

    def _obey(self, slot: int, command: Command, now: float) -> None:
        episodes = self._episodes
        if command.action == "snooze":
            kinds = ANIMAL_KINDS.index(command.kind) if command.kind else slice(None)
            episodes.snoozed_until[slot, kinds] = now + command.hours * HOUR_S
        elif command.action == "acknowledge":
            meant = [
                episode
                for episode in episodes.book.animals.get(self._herd.names[slot], ())
                if command.kind in (None, episode.cause.kind)
                and command.episode in (None, episode_name(episode))
            ]
            if not meant:
                raise ValueError("she has had no such alert lately")
            latest = max(meant, key=lambda episode: episode.raised)
            for episode in [each for each in meant if each.is_open] or [latest]:
                episodes.acknowledge(slot, episode, command.verdict, now)
        else:
            episodes.paused[slot] = command.action == "pause"
            if command.action == "resume":
                episodes.snoozed_until[slot] = -float("inf")


def _parse(payload: bytes) -> Command:
    if len(payload) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES} bytes long")
    said: Any = payload.decode().strip()
    try:
        said = msgspec.json.decode(said) if said.startswith("{") else {"action": said.strip('"').casefold()}
        return msgspec.convert(said, Command, strict=False)
    except msgspec.DecodeError as error:
        raise ValueError(f'{error}; send JSON such as {{"action": "snooze", "hours": 24}}') from None
