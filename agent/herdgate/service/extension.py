"""What rides on the service's broker connection: model pushes, uplinks, commands and Home Assistant."""

from collections.abc import Sequence

from herdgate.messages import Message


class Extension:
    """The service calls these from its one thread, between batches. `now` is arrival time."""

    subscriptions: Sequence[str] = ()  # topic filters

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        """A message has come on one of the subscriptions. Returns what to publish."""
        return []

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        """Called each turn, even with no messages. Returns what to publish in their place."""
        return messages
