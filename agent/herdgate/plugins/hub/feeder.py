"""A feeder tells the hub what it hears, under its own gateway topic, and leaves the judging to the hub."""

from herdgate.alert_kinds import KINDS
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Activity, Alert, Attention, Message, Payload, topic_level
from herdgate.service.plugins import Plugin

FED = ("activity", "position", "device", "state", "movement")
QUIET_S = 45  # after this long she may have walked on to another gateway; half the hub's usual wait


class Feeder(Plugin):
    """Moves the messages about animals under the gateway's own topic, and drops those that judge them."""

    def __init__(self, gateway: str, pipeline: Pipeline) -> None:
        self._gateway, self._pipeline = gateway, pipeline
        self._shown = pipeline.herd.column("feeder.shown", False, durable=True)  # her open interval has been

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        own = [message for message in messages if message.animal is None and not _judges(message)]
        fed = [message for message in messages if message.animal is not None and message.leaf in FED]
        slots = self._pipeline.herd.slots
        # A total that is sent again replaces her open one at the broker, so that must follow it again.
        self._shown[
            [slots[each.animal] for each in fed if each.leaf == "activity" and each.animal in slots]
        ] = False
        return own + [self._fed(message) for message in fed + self._left_open(now)]

    def _left_open(self, now: float) -> list[Message]:
        """Only her own data closes an interval, so when she goes quiet the hub is shown what there is."""
        quiet = now - self._pipeline.last_heard > QUIET_S
        gone = quiet & ~self._shown[: len(quiet)] & self._pipeline.established
        self._shown[: len(quiet)] = quiet
        return self._pipeline.open_totals(gone) if gone.any() else []

    def _fed(self, message: Message) -> Message:
        message.topic = (
            f"{self._pipeline.topics.gateway_root}/animal/{topic_level(message.animal or '')}/{message.leaf}"
        )
        if isinstance(payload := message.payload, Payload):
            payload.gateway, payload.id = self._gateway, f"{payload.id}/{topic_level(self._gateway)}"
            if isinstance(payload, Activity) and payload.open is True:
                payload.id += f"/{payload.coverage}"
        return message


def _judges(message: Message) -> bool:
    """Whether a gateway's message is about the animals, as opposed to its own ports and disk."""
    payload = message.payload
    return isinstance(payload, Attention) or (
        isinstance(payload, Alert) and not KINDS[payload.kind].of_animal
    )
