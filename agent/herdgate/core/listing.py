"""The lists as retained messages. They are worked out when asked for, so a replay pays for them only once."""

import math
import zlib

import msgspec

from herdgate.config import Config
from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.lists.entries import ANIMAL_LISTS
from herdgate.core.herd.lists.herd_lists import HerdLists
from herdgate.core.herd.paddock_use import PaddockUse
from herdgate.core.observing import Observing
from herdgate.messages import MAX_LISTED, AnimalList, Message, PaddockList, Payload, Topics

PADDOCKS_EVERY_S = 900  # their hours change with every fix


class Listing:
    """The stage that publishes each list when it changes. A feeder leaves them to its hub."""

    def __init__(self, config: Config, observing: Observing, paddock_use: PaddockUse, topics: Topics) -> None:
        self._observing, self._topics, self._is_feeder = observing, topics, config.role == "feeder"
        self._lists = HerdLists(config)
        self._paddock_use, self._paddocks_at = paddock_use, -math.inf
        self._paddocks_book: HerdBook | None = None
        self._published: dict[str, Message] = {}
        self._checksums: dict[str, int] = {}

    def changed_messages(self, book: HerdBook, now: float) -> list[Message]:
        """The first time, every list."""
        if self._is_feeder:
            return []
        news_of = self._observing.update(now)
        messages = []
        if self._lists.update(book, self._observing.observed, now, news_of) or not self._published:
            messages += [self._if_changed(name, self._animal_list(name), now) for name in ANIMAL_LISTS]
        if abs(now - self._paddocks_at) >= PADDOCKS_EVERY_S or book is not self._paddocks_book:
            self._paddocks_at, self._paddocks_book = now, book
            messages.append(self._if_changed("paddocks", self._paddock_list(now), now))
        return [each for each in messages if each]

    def standing_messages(self) -> list[Message]:
        """Each list as it was last published."""
        return list(self._published.values())

    def _animal_list(self, name: str) -> AnimalList:
        animals = self._lists.animals(name)
        payload = AnimalList(count=len(animals), animals=animals[:MAX_LISTED])
        if name == "breed":
            payload.rates = self._lists.rates()
        return payload

    def _paddock_list(self, now: float) -> PaddockList:
        paddocks = self._observing.observed.paddocks = self._paddock_use.paddocks(now)
        return PaddockList(count=len(paddocks), paddocks=paddocks[:MAX_LISTED])

    def _if_changed(self, name: str, payload: Payload, now: float) -> Message | None:
        checksum = zlib.crc32(msgspec.json.encode(payload))
        if checksum == self._checksums.get(name):
            return None
        self._checksums[name] = checksum
        self._published[name] = self._topics.gateway(now, payload, f"{checksum:08x}", leaf=f"list/{name}")
        return self._published[name]
