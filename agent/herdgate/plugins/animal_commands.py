"""Snooze, acknowledge, pause and resume, sent to an animal's `command` topic."""

import logging
from typing import Any
from urllib.parse import unquote

import msgspec

from herdgate.config import Config
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Command, Message
from herdgate.service.plugins import Plugin

MAX_BYTES = 4096
log = logging.getLogger(__name__)


class AnimalCommands(Plugin):
    """Reads each command and hands it to the pipeline."""

    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        if config.role != "feeder":  # its hub answers
            self.subscriptions = [f"{pipeline.topics.root}/animal/+/command"]
        self._pipeline = pipeline

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        animal, herd = unquote(topic.split("/")[-2]), self._pipeline.herd
        if not payload or animal not in herd.slots:  # she may be another gateway's
            return []
        try:
            answers = self._pipeline.obey(animal, _parse(payload), now)
        except ValueError as error:
            herd.counts["bad_commands"] += 1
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
