"""A feeder tells the hub what it hears, under its own gateway topic, and leaves the judging to the hub."""

from typing import Any

from herdgate.core.pipeline import Pipeline
from herdgate.messages import Message, topic_level
from herdgate.service.plugins import Plugin

FED = ("activity", "position", "device", "state", "movement")
QUIET_S = 45  # after this long she may have walked on to another gateway; half the hub's usual wait


class Feeder(Plugin):
    def __init__(self, gateway: str, pipeline: Pipeline) -> None:
        self._gateway, self._pipeline = gateway, pipeline
        self._shown = pipeline.herd.column("feeder.shown", False, durable=True)  # her open interval has been

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        own = [message for message in messages if message.animal is None and not _judges(message)]
        fed = [self._fed(each, {}) for each in messages if each.animal is not None and each.leaf in FED]
        return own + fed + [self._fed(message, {"open": True}) for message in self._left_open(now)]

    def _left_open(self, now: float) -> list[Message]:
        """Only her own data closes an interval, so when she goes quiet the hub is shown what there is."""
        herd = self._pipeline.herd
        quiet = now - herd.last_heard[: len(herd)] > QUIET_S
        gone = quiet & ~self._shown[: len(herd)] & herd.established[: len(herd)]
        self._shown[: len(herd)] = quiet
        return self._pipeline.open_totals(gone) if gone.any() else []

    def _fed(self, message: Message, more: dict[str, Any]) -> Message:
        topic = (
            f"{self._pipeline.topics.gateway_root}/animal/{topic_level(message.animal or '')}/{message.leaf}"
        )
        payload = message.payload and message.payload | more | {"gateway": self._gateway}
        if payload:
            copy = (
                f"{topic_level(self._gateway)}/{payload['coverage']}" if more else topic_level(self._gateway)
            )
            payload["id"] = f"{payload['id']}/{copy}"
        return Message(topic, payload, message.retain, message.animal, message.leaf)


def _judges(message: Message) -> bool:
    """Whether a gateway's message is about the animals, as opposed to its own ports and disk."""
    return message.leaf == "attention" or (message.payload or {}).get("kind") == "herd"
