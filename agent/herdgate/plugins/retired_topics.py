"""Keeps the broker from retaining anything under a retired name (see core/herd/retirement.py)."""

from msgspec import Struct
from msgspec.structs import replace

from herdgate.core.pipeline import Pipeline
from herdgate.messages import RETAINED_OF_ANIMAL, Message
from herdgate.service.plugins import Plugin


class Cleared(Struct):
    """The names whose topics have been cleared."""

    names: set[str] = set()


class RetiredTopics(Plugin):
    """Clears a name's topics when it is retired, and fills them again if it comes back."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._cleared = pipeline.herd.record("retired_topics", Cleared)

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        pipeline, retired, cleared = self._pipeline, self._pipeline.retired(now), self._cleared.names
        if not (retired or cleared):
            return messages
        self._cleared.names = retired
        if back := cleared - retired:
            kept = pipeline.standing_messages() + pipeline.latest_messages()
            messages = messages + [each for each in kept if each.animal in back]
        passed = []
        for message in messages:
            if message.animal in retired and message.leaf in RETAINED_OF_ANIMAL and message.payload:
                # It is from before the fitting, but still news. Listeners then hear again that she is gone.
                passed += [replace(message, retain=False), replace(message, payload=None, retain=True)]
            else:
                passed.append(message)
        return passed + pipeline.topics.clearings(retired - cleared)
