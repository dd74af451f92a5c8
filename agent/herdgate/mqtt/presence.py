"""The gateway's `status`, and what it means when something else is heard on that topic.

Two gateways of one name take each other's session, and few brokers say so. But each one finds the other's
`status` when it comes back. One strange status proves nothing: it may be from before a restart, or from a
broker that has gone back to an old save. Several in a short time are another gateway's.
"""

import time
from collections import deque
from collections.abc import Callable
from importlib.metadata import version
from typing import Literal

from msgspec import json

from herdgate.messages import Status, Topics

STRANGE_STATUSES = 3
CLASH_S = 300  # they must come within this time, and the clash is over when they no longer do
OWN_KEPT = 100
NAME_CLASH_REASON = "another gateway has the same name, so the two replace each other at the broker"
NAME_CLASH_CURE = "give each a `gateway` of its own in its configuration"


class Presence:
    """Makes this gateway's statuses, and tells them from those of another with its name."""

    def __init__(self, topics: Topics, clock: Callable[[], float]) -> None:
        self._topics, self._clock, self._version = topics, clock, version("herdgate")
        self.topic = f"{topics.gateway_root}/status"
        self._own: deque[bytes] = deque(maxlen=OWN_KEPT)
        self._strange: deque[tuple[float, bytes]] = deque(maxlen=STRANGE_STATUSES)

    def status(self, status: Literal["online", "offline"]) -> bytes:
        message = self._topics.gateway(self._clock(), Status(status=status, version=self._version), status)
        encoded = json.encode(message.payload)
        self._own.append(encoded)
        return encoded

    def hear(self, payload: bytes) -> bool:
        """Returns whether the status is not this gateway's own."""
        if payload in self._own:
            return False
        if payload and all(payload != earlier for _, earlier in self._strange):
            self._strange.append((time.monotonic(), payload))
        return True

    @property
    def name_clash(self) -> bool:
        if len(self._strange) < STRANGE_STATUSES:
            return False
        first_heard_at, _ = self._strange[0]
        return time.monotonic() - first_heard_at < CLASH_S
