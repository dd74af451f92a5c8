"""Snooze, acknowledge, pause and resume, sent to an animal's `command` topic.

A command that was published as retained comes again with every connection. It is obeyed only if it is not one
of those that have come for her before.
"""

import logging
import zlib
from typing import Any
from urllib.parse import unquote

import msgspec

from herdgate.config import Config
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Command, Message
from herdgate.service.plugins import Plugin

MAX_BYTES = 4096
MAX_REMEMBERED = 32  # for each animal, beside the one that is known to be retained

log = logging.getLogger(__name__)


class SeenCommands(msgspec.Struct):
    """By animal, the checksums of the commands that the broker may be retaining."""

    retained: dict[str, int] = {}  # the last that came as retained
    since: dict[str, list[int]] = {}  # those that came later, of which it does not say
    complete: bool = False  # False for a state from before this was kept


class AnimalCommands(Plugin):
    """Reads each command and hands it to the pipeline."""

    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        if config.role != "feeder":  # its hub answers
            self.subscriptions = [f"{pipeline.topics.root}/animal/+/command"]
        self._pipeline = pipeline
        self._seen = pipeline.herd.record("commands", SeenCommands)
        self._may_have_obeyed_any = not self._seen.complete and bool(pipeline.herd.slots)

    def connected(self, now: float) -> list[Message]:
        self._seen.complete = True
        return []

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        if animal := self._animal(topic, payload):
            earlier = self._seen.since.get(animal, [])
            self._seen.since[animal] = [*earlier, zlib.crc32(payload)][-MAX_REMEMBERED:]
            return self._obey(animal, payload, now)
        return []

    def receive_retained(self, topic: str, payload: bytes, now: float) -> list[Message]:
        if not (animal := self._animal(topic, payload)):
            return []
        seen, checksum = self._seen, zlib.crc32(payload)
        before = [seen.retained.get(animal), *seen.since.pop(animal, [])]
        seen.retained[animal] = checksum
        if checksum in before or self._may_have_obeyed_any:
            log.info("A retained command for %r is not obeyed again; send commands unretained", animal)
            return []
        return self._obey(animal, payload, now)

    def _animal(self, topic: str, payload: bytes) -> str | None:
        """None for a topic that is being cleared, and for an animal who may be another gateway's."""
        animal = unquote(topic.split("/")[-2])
        return animal if payload and animal in self._pipeline.herd.slots else None

    def _obey(self, animal: str, payload: bytes, now: float) -> list[Message]:
        try:
            answers = self._pipeline.obey(animal, _parse(payload), now)
        except ValueError as error:
            self._pipeline.herd.counts["bad_commands"] += 1
            log.warning("A command for %r is ignored: %s", animal, error)
            return []
        self.unsaved = True
        return answers


def _parse(payload: bytes) -> Command:
    if len(payload) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES} bytes long")
    said: Any = payload.decode().strip()
    try:
        said = msgspec.json.decode(said) if said.startswith("{") else {"action": said.strip('"').casefold()}
        return msgspec.convert(said, Command, strict=False)
    except msgspec.DecodeError as error:
        raise ValueError(f'{error}; send JSON such as {{"action": "snooze", "hours": 24}}') from None
