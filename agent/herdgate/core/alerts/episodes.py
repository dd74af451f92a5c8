"""The episodes that are open, who may not have one, and the messages that tell of both.

Rules only say that a cause holds or is over. That one episode makes one alert is kept here.
"""

import math
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np

from herdgate.config import Sensitivity
from herdgate.core.alerts.kinds import ANIMAL_KINDS, CAUSES, COLUMN, SEVERITIES, Cause, Episode, Finding
from herdgate.core.herd.columns import RegisterColumns
from herdgate.core.state import HerdState
from herdgate.messages import Message, Topics, iso_time, topic_level
from herdgate_bridge.readings import Array

ATTENTION_LENGTH = 20  # longer lists go unread
PAST_KEPT = 5  # of an animal's ended episodes, for verdicts that come later


class Book(msgspec.Struct):
    """The episodes as they are stored."""

    animals: dict[str, list[Episode]] = {}  # oldest first
    gateway: list[Episode] = []  # open ones only
    attention: int | None = None  # a checksum of the list last published


class Episodes:
    def __init__(
        self, herd: HerdState, roster: RegisterColumns, topics: Topics, sensitivity: Sensitivity
    ) -> None:
        self._herd, self._roster, self._topics, self._sensitivity = herd, roster, topics, sensitivity
        self.book = Book()
        self.rules_of: Callable[[int, float], dict[str, Any]] = lambda slot, time: {}
        self.paused = herd.column("alerts.paused", False, durable=True)
        self.snoozed_until = herd.column("alerts.snoozed_until", -np.inf, (len(ANIMAL_KINDS),), durable=True)
        self._open = herd.column("alerts.open", False, (len(CAUSES),))
        self.told = herd.column("alerts.told", np.uint32(0), durable=True)  # her last `alerts`, as a checksum
        self._outbox: list[Message] = []
        self._changed_at: float | None = None

    def restore(self, book: Book) -> None:
        self.book = book
        book.animals = {name: each for name, each in book.animals.items() if name in self._herd.slots}
        for name in book.animals:
            for episode in self.open_of(name):
                episode.cause = CAUSES[[each[:2] for each in CAUSES].index(episode.cause[:2])]
                self.is_open(episode.cause)[self._herd.slots[name]] = True

    def is_open(self, cause: Cause) -> Array:
        """By slot."""
        return self._open[:, COLUMN[cause]]

    def open_of(self, animal: str) -> list[Episode]:
        """Most urgent first."""
        return sorted((each for each in self.book.animals.get(animal, ()) if each.is_open), key=_urgency)

    def watched(self, slots: Array, time: float) -> Array:
        return ~self.paused[slots] & (time < self._roster.update().watched_until[slots])

    def may_begin(self, slots: Array, cause: Cause, time: float) -> Array:
        awake = time >= self.snoozed_until[slots, ANIMAL_KINDS.index(cause.kind)]
        on = self._sensitivity[cause.kind] > 0
        return on & awake & self.watched(slots, time) & ~self.is_open(cause)[slots]

    def begin(self, slot: int, cause: Cause, time: float, finding: Finding, origin: str = "") -> None:
        if not self.may_begin(np.array([slot]), cause, time)[0]:
            return
        name, episode = self._herd.names[slot], Episode(cause, time, finding, origin)
        past = [each for each in self.book.animals.get(name, ()) if not each.is_open]
        self.book.animals[name] = [*past[-PAST_KEPT:], *self.open_of(name), episode]
        self.is_open(cause)[slot] = True
        self._alert(name, episode, time, finding.reason)
        self.tell(slot, time)

    def end(self, slot: int, cause: Cause, time: float, origin: str | None = None, why: str = "") -> None:
        name = self._herd.names[slot]
        for episode in self.open_of(name):
            if episode.cause == cause and origin in (None, episode.origin):
                episode.is_open = self.is_open(cause)[slot] = False
                self._alert(name, episode, time, why or cause.over)
                self.tell(slot, time)

    def of_gateway(self, cause: Cause, subject: str) -> Episode | None:
        mine = (each for each in self.book.gateway if each.cause[:2] == cause[:2] and each.subject == subject)
        return next(mine, None)

    def begin_for_gateway(self, cause: Cause, subject: str, time: float, finding: Finding) -> None:
        if self._sensitivity[cause.kind] and not self.of_gateway(cause, subject):
            self.book.gateway.append(episode := Episode(cause, time, finding, subject=subject))
            self._alert(None, episode, time, finding.reason)

    def end_for_gateway(self, cause: Cause, subject: str, time: float, why: str = "") -> None:
        if episode := self.of_gateway(cause, subject):
            self.book.gateway.remove(episode)
            episode.is_open = False
            self._alert(None, episode, time, why or cause.over)

    def acknowledge(self, slot: int, episode: Episode, verdict: bool | None, time: float) -> None:
        episode.acknowledged = True
        episode.verdict = episode.verdict if verdict is None else verdict
        fields = {"episode": episode_name(episode), "kind": episode.cause.kind}
        fields |= {"raised": iso_time(episode.raised), "verdict": episode.verdict}  # type: ignore[dict-item]
        self._send(self._topics.animal(self._herd.names[slot], "verdict", time, fields), fields["episode"])

    def tell(self, slot: int, time: float) -> None:
        """Publish her `alerts`, if it has changed."""
        name, snoozed_until = self._herd.names[slot], float(self.snoozed_until[slot].max())
        episodes = self.open_of(name)
        fields = {
            "count": len(episodes),
            "kinds": list(dict.fromkeys(each.cause.kind for each in episodes)),
            "reason": episodes[0].finding.reason if episodes else None,
            "open": [
                _summary(each) | {"onset": iso_time(each.finding.onset), "verdict": each.verdict}
                for each in episodes
            ],
            "rules": self.rules_of(slot, time),
            "snoozed_until": iso_time(snoozed_until) if snoozed_until > time else None,
            "paused": bool(self.paused[slot]),
        }
        if episodes or self.book.attention is None or name in self.book.animals:
            self._changed_at = time
        if (checksum := _checksum(fields)) != self.told[slot]:
            self.told[slot] = checksum
            self._send(self._topics.animal(name, "alerts", time, fields), f"{checksum:08x}")

    def flush(self) -> list[Message]:
        """What has been said since the last call, and the attention list if that changed it."""
        if self._changed_at is not None:
            time, self._changed_at = self._changed_at, None
            ranked = sorted(self._wanting_attention(time), key=lambda pair: (_urgency(pair[1]), pair[0]))
            animals = [{"animal": name} | _summary(episode) for name, episode in ranked[:ATTENTION_LENGTH]]
            fields = {"count": len(ranked), "animals": animals}
            if (checksum := _checksum(fields)) != self.book.attention:
                self.book.attention = checksum
                self._send(self._topics.gateway("attention", time, fields), f"{checksum:08x}")
        messages, self._outbox = self._outbox, []
        return messages

    def _wanting_attention(self, time: float) -> Iterator[tuple[str, Episode]]:
        for slot in np.flatnonzero(self._open[: len(self._herd)].any(axis=1)).tolist():
            name, snoozed_until = self._herd.names[slot], self.snoozed_until[slot]
            for episode in self.open_of(name):
                if not episode.acknowledged and time >= snoozed_until[ANIMAL_KINDS.index(episode.cause.kind)]:
                    yield name, episode
                    break

    def _alert(self, animal: str | None, episode: Episode, time: float, reason: str) -> None:
        finding = episode.finding
        fields = {
            "kind": episode.cause.kind,
            "status": "raised" if episode.is_open else "cleared",
            "episode": episode_name(episode),
            "severity": finding.severity,
            "reason": reason,
            "onset": iso_time(finding.onset),
            "fault": episode.cause.fault,
            "subject": episode.subject or None,
            "figures": finding.figures if episode.is_open else {},
        }
        topics = self._topics
        message = (
            topics.animal(animal, "alert", time, fields) if animal else topics.gateway("alert", time, fields)
        )
        self._send(message, episode.cause.fault, topic_level(episode.subject or ""))

    def _send(self, message: Message, *distinctions: str | None) -> None:
        self._outbox.append(distinct(message, *distinctions))


def distinct(message: Message, *distinctions: str | None) -> Message:
    """Where two messages on a topic can share a time, these tell their ids apart."""
    assert message.payload is not None
    message.payload["id"] = "/".join([message.payload["id"], *filter(None, distinctions)])
    return message


def episode_name(episode: Episode) -> str:
    parts = (
        episode.cause.kind,
        episode.cause.fault,
        topic_level(episode.subject or ""),
        iso_time(episode.raised),
    )
    return "/".join(filter(None, parts))


def _urgency(episode: Episode) -> tuple[float, ...]:
    strength = episode.finding.figures.get("score", 0)
    rank = COLUMN.get(episode.cause, math.inf)
    return SEVERITIES.index(episode.finding.severity), rank, -strength, -episode.raised


def _summary(episode: Episode) -> dict[str, Any]:
    return {
        "kind": episode.cause.kind,
        "fault": episode.cause.fault,
        "episode": episode_name(episode),
        "severity": episode.finding.severity,
        "reason": episode.finding.reason,
        "raised": iso_time(episode.raised),
    }


def _checksum(fields: dict[str, Any]) -> int:
    return zlib.crc32(msgspec.json.encode(fields)) or 1
