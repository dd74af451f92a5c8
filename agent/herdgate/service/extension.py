"""What rides on the service's broker connection: model pushes, uplinks, commands and Home Assistant."""

from collections.abc import Sequence
from typing import Any

from herdgate.messages import Message
from herdgate.service.settings import MqttSettings
from herdgate_bridge.readings import Readings


class Extension:
    """The service calls these from its one thread, between batches. `now` is arrival time.

    An extension is made at the start and again at each reload, and then given its snapshot.
    """

    subscriptions: Sequence[str] = ()  # topic filters
    live_subscriptions: Sequence[str] = ()  # at QoS 0, so that the broker does not queue them for us
    broker: MqttSettings | None = None  # where to subscribe, if not at the gateway's broker
    unsaved: bool = False  # set it to have a snapshot soon; until then, what was received is not acknowledged

    def connected(self, now: float) -> list[Message]:
        """The broker has been reached, or reached again; also called after a reload."""
        return []

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        """A message has come on one of the subscriptions. Returns what to publish."""
        return []

    def readings(self, now: float) -> list[Readings]:
        """Called each turn. Returns readings to put through the pipeline with those from the ports."""
        return []

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        """Called each turn, even with no messages. Returns what to publish in their place."""
        return messages

    def health(self) -> dict[str, Any]:
        """Fields to add to the gateway's `health`."""
        return {}

    def snapshot(self) -> dict[str, bytes]:
        """State to commit together with the pipeline's, under names of the extension's own."""
        return {}

    def restore(self, snapshot: dict[str, bytes]) -> None:
        """Take up the whole of the last snapshot, which may lack any name."""

    def close(self) -> None:
        """The service is stopping cleanly, or a reload has replaced this extension."""
