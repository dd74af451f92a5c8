"""The episodes that are open, and the messages that tell of them.

A rule only says that a cause holds, or is over. Here that becomes an *episode*: one `alert` when it is
raised, another if she gets worse, and one when it clears.
Her retained `alerts` and the gateway's `attention` say how things stand, and
are published when their content changes.

Invariants:
- An animal, or a subject of the gateway's, has at most one open episode of each cause.
- No episode begins for an animal who is muted.
- The ids of `alerts` and `attention` end in a checksum of their content, so the same id means the same
  message.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence

import msgspec
import numpy as np
from msgspec import Struct

from herdgate.alert_kinds import ANIMAL_CAUSES, ANIMAL_KINDS, CAUSES, Cause
from herdgate.core.alerts.attention import BlindSpot, attention
from herdgate.core.alerts.episode import Episode, Finding, Watch
from herdgate.core.alerts.muting import Muting
from herdgate.core.herd.mutes import Acknowledgement
from herdgate.core.history import EpisodeRow
from herdgate.core.live import LiveAlert
from herdgate.core.state import HerdState
from herdgate.messages import (
    Alert,
    Alerts,
    Attention,
    Message,
    OpenAlert,
    Payload,
    RuleStatus,
    Topics,
    Verdict,
    iso_time,
    topic_level,
)
from herdgate_bridge.readings import Array

PAST_KEPT = 5  # of an animal's ended episodes, for verdicts that come later
NO_LONGER_WATCHED = "herdgate no longer watches for this"
PLACES = {cause.name: place for place, cause in enumerate(ANIMAL_CAUSES)}

RuleStatuses = Callable[[int, float], dict[str, RuleStatus]]  # of a slot at a time, by kind


class SavedEpisodes(Struct):
    """The episodes as they are saved."""

    animals: dict[str, list[Episode]] = {}  # oldest first
    gateway: list[Episode] = []  # open ones only
    blind_spots: dict[str, BlindSpot] = {}  # by fault
    attention_checksum: int | None = None  # of the list that was last published
    attention_time: float = 0


class Episodes:
    """Every alert is raised and cleared here."""

    def __init__(
        self,
        herd: HerdState,
        topics: Topics,
        muting: Muting,
        statuses: RuleStatuses,
        sees_anyone: Callable[[float], bool],
    ) -> None:
        self._herd, self._topics, self._muting, self._statuses = herd, topics, muting, statuses
        self._sees_anyone = sees_anyone
        self._saved = herd.record("alerts.episodes", SavedEpisodes)
        self._open = herd.column("alerts.open", False, [list(PLACES)])
        # Of her last `alerts` message; 0 before the first.
        self._checksum = herd.column("alerts.checksum", np.uint32(0), durable=True)
        self._told_at = herd.column("alerts.told_at", 0.0, durable=True)
        self._messages: list[Message] = []
        self._rows: list[EpisodeRow] = []
        self._told_rules: dict[str, dict[str, RuleStatus]] = {}  # they are slow to work out every hour
        self._changed_at: float | None = None
        for name in self._saved.animals.keys() - herd.slots.keys():
            self._forget(name)
        for name in self._saved.animals:
            for episode in self.open_of(name):
                if episode.cause in PLACES:
                    self._open[herd.slots[name], PLACES[episode.cause]] = True
        herd.on_release.append(self._forget)

    def is_open(self, cause: Cause) -> Array:
        """By slot."""
        return self._open[:, PLACES[cause.name]]

    def has_been_told(self) -> Array:
        """By slot: whether she has had an `alerts` message."""
        return self._checksum[: len(self._herd)] > 0

    def of_animal(self, animal: str) -> list[Episode]:
        """Her open episodes and her last few that ended, oldest first."""
        return self._saved.animals.get(animal, [])

    def open_of(self, animal: str) -> list[Episode]:
        """Most urgent first."""
        return sorted(
            (each for each in self.of_animal(animal) if each.is_open), key=lambda each: each.urgency
        )

    def find(self, slot: int, cause: Cause) -> Episode | None:
        """Her open episode of this cause."""
        own = self.of_animal(self._herd.names[slot])
        return next((each for each in own if each.is_open and each.cause == cause.name), None)

    def may_begin(self, slots: Array, cause: Cause, time: float) -> Array:
        return self._muting.may_alert(slots, cause.kind, time) & ~self.is_open(cause)[slots]

    def may_alert(self, slot: int, cause: Cause, time: float) -> bool:
        return bool(self._muting.may_alert(np.array([slot]), cause.kind, time)[0])

    def begin(self, slot: int, cause: Cause, time: float, finding: Finding, origin: str = "") -> None:
        self.add(slot, Episode(cause.kind, cause.fault, time, finding, origin))

    def add(self, slot: int, episode: Episode) -> None:
        """Raise this episode, unless she is muted or has one open of its cause."""
        name, cause, time = self._herd.names[slot], CAUSES[episode.cause], episode.raised
        if not self.may_begin(np.array([slot]), cause, time)[0]:
            return
        past = [each for each in self.of_animal(name) if not each.is_open]
        self._saved.animals[name] = [*past[-PAST_KEPT:], *self.open_of(name), episode]
        self.is_open(cause)[slot] = True
        self._alert(name, episode, time, episode.finding.reason)
        self.tell(slot, time)

    def renew(self, slot: int, cause: Cause, time: float, finding: Finding, origin: str = "") -> None:
        """If she has such an episode open, keep its words true. Nothing is raised."""
        episode = self.find(slot, cause)
        if episode and episode.origin == origin and episode.renew(finding, time):
            self.tell(slot, time, same_rules=True)

    def raise_again(self, slot: int, episode: Episode, time: float, finding: Finding) -> None:
        """She has got worse, so whoever acknowledged the episode has not seen this."""
        episode.finding, episode.latest, episode.acknowledged = finding, None, False
        self._alert(self._herd.names[slot], episode, time, finding.reason)
        self.tell(slot, time)

    def end(self, slot: int, cause: Cause, time: float, origin: str | None = None, why: str = "") -> None:
        """With an `origin`, only an episode that this sensor raised is ended."""
        if (episode := self.find(slot, cause)) and origin in (None, episode.origin):
            self.clear(slot, episode, time, why or cause.cleared)

    def clear(self, slot: int, episode: Episode, time: float, reason: str) -> None:
        episode.cleared, episode.watch = time, None
        if episode.cause in PLACES:
            self._open[slot, PLACES[episode.cause]] = False
        self._alert(self._herd.names[slot], episode, time, reason)
        self.tell(slot, time)

    def set_aside(self, slot: int, episode: Episode, time: float, reason: str) -> None:
        """Clear it, but keep what `reopen` needs."""
        watch = episode.watch
        self.clear(slot, episode, time, reason)
        episode.watch, episode.set_aside = watch, True

    def reopen(self, slot: int, episode: Episode, time: float) -> None:
        """It is as it was before it was set aside. Only if nobody has answered it is it raised again."""
        name = self._herd.names[slot]
        episode.cleared, episode.set_aside = None, False
        self._open[slot, PLACES[episode.cause]] = True
        if not episode.acknowledged and self.may_alert(slot, CAUSES[episode.cause], time):
            self._alert(name, episode, time, episode.current.reason)
        self._rows.append(msgspec.structs.replace(_row(name, episode), reopened=True))

    def of_gateway(self, cause: Cause) -> dict[str, Episode]:
        """Its open episodes of this cause, by subject."""
        return {each.subject or "": each for each in self._saved.gateway if each.cause == cause.name}

    def begin_for_gateway(
        self, cause: Cause, subject: str, time: float, finding: Finding, watch: Watch | None = None
    ) -> None:
        if episode := self.of_gateway(cause).get(subject):
            if cause.retold and finding.reason != episode.finding.reason:
                episode.finding = msgspec.structs.replace(finding, onset=episode.finding.onset)
                self._alert(None, episode, time, finding.reason)
        elif cause.always or self._muting.sensitivity[cause.kind]:
            episode = Episode(cause.kind, cause.fault, time, finding, subject=subject, watch=watch)
            self._saved.gateway.append(episode)
            self._alert(None, episode, time, finding.reason)

    def renew_for_gateway(self, cause: Cause, subject: str, time: float, finding: Finding) -> None:
        episode = self.of_gateway(cause).get(subject)
        if episode and episode.renew(finding, time):
            self._changed_at = time

    def end_for_gateway(self, cause: Cause, subject: str, time: float, why: str = "") -> None:
        if episode := self.of_gateway(cause).get(subject):
            self._clear_for_gateway(episode, time, why or cause.cleared)

    def note_blind_spot(self, fault: str, reason: str | None, time: float, severity: str = "info") -> None:
        """Have `attention` say what the gateway cannot see. With no `reason`, it sees again."""
        spots = self._saved.blind_spots
        before = spots.get(fault)
        if reason == (before.reason if before else None):
            return
        if reason is None:
            del spots[fault]
        else:
            spots[fault] = BlindSpot(reason, before.since if before else time, severity)
        self._changed_at = time

    def end_unknown_causes(self, time: float) -> None:
        """Clear the episodes that were saved under a cause which this release does not have."""
        for episode in [each for each in self._saved.gateway if each.cause not in CAUSES]:
            self._clear_for_gateway(episode, time, NO_LONGER_WATCHED)
        for name in self._saved.animals:
            for episode in self.open_of(name):
                if episode.cause not in CAUSES:
                    self.clear(self._herd.slots[name], episode, time, NO_LONGER_WATCHED)

    def acknowledge(self, slot: int, episode: Episode, verdict: bool | None, time: float) -> None:
        episode.acknowledged = True
        if verdict is not None:
            episode.verdict = verdict
        self._tell_verdict(self._herd.names[slot], episode, time)

    def take_back(
        self, slot: int, episode: Episode, standing: Sequence[Acknowledgement], time: float
    ) -> None:
        """An acknowledgement has been withdrawn. Have the episode be as those that stand leave it."""
        last_raised = episode.watch.raised_at if episode.watch else episode.raised
        acknowledged = episode.acknowledged and any(each.time >= last_raised for each in standing)
        verdict = next((each.verdict for each in reversed(standing) if each.verdict is not None), None)
        is_verdict_changed = verdict != episode.verdict
        if is_verdict_changed or acknowledged != episode.acknowledged:
            episode.acknowledged, episode.verdict = acknowledged, verdict
            if is_verdict_changed:
                self._tell_verdict(self._herd.names[slot], episode, time, withdrawn=verdict is None)
            self.tell(slot, time)

    def tell(self, slot: int, time: float, *, same_rules: bool = False) -> None:
        """Publish her `alerts`, if it has changed. With `same_rules`, only her episodes can have."""
        name = self._herd.names[slot]
        rules = self._told_rules.get(name) if same_rules else None
        payload = self._alerts(slot, time, rules)
        if name in self._saved.animals:
            self._told_rules[name] = payload.rules
        if self._saved.attention_checksum is None or name in self._saved.animals:
            self._changed_at = time
        if (checksum := _checksum(payload)) != self._checksum[slot]:
            self._checksum[slot], self._told_at[slot], self._changed_at = checksum, time, time
            self._messages.append(self._topics.animal(name, time, payload, f"{checksum:08x}"))

    def take_messages(self) -> list[Message]:
        """What has been said since the last call, and the attention list if that changed it."""
        if self._changed_at is not None:
            time, self._changed_at = self._changed_at, None
            payload, saved = self._attention(time), self._saved
            if (checksum := _checksum(payload)) != saved.attention_checksum:
                saved.attention_checksum, saved.attention_time = checksum, time
                self._messages.append(self._topics.gateway(time, payload, f"{checksum:08x}"))
        messages, self._messages = self._messages, []
        return messages

    def take_rows(self) -> list[EpisodeRow]:
        """The episodes that have changed since the last call."""
        rows, self._rows = self._rows, []
        return rows

    def standing_messages(self) -> list[Message]:
        """Each animal's `alerts` and the `attention` list again, at the times when they last changed."""
        messages = []
        for slot in np.flatnonzero(self.has_been_told()).tolist():
            time = float(self._told_at[slot])
            alerts = self._alerts(slot, time)
            messages.append(
                self._topics.animal(self._herd.names[slot], time, alerts, f"{_checksum(alerts):08x}")
            )
        if self._saved.attention_checksum is not None:
            payload = self._attention(time := self._saved.attention_time)
            messages.append(self._topics.gateway(time, payload, f"{_checksum(payload):08x}"))
        return messages

    def live_alerts(self, time: float) -> list[LiveAlert]:
        """Every animal's open alerts, in the order of `attention`."""
        found = []
        for slot in np.flatnonzero(self._open[: len(self._herd)].any(axis=1)).tolist():
            name = self._herd.names[slot]
            for episode in (each for each in self.open_of(name) if each.cause in CAUSES):
                snooze_end = float(self._muting.snooze_end(episode.kind)[slot])
                alert = LiveAlert(
                    **episode.standing,
                    onset=iso_time(episode.finding.onset),
                    verdict=episode.verdict,
                    animal=name,
                    acknowledged=episode.acknowledged,
                    snoozed_until=snooze_end if snooze_end > time else None,
                )
                found.append(((episode.urgency, name), alert))
        return [alert for _, alert in sorted(found, key=lambda pair: pair[0])]

    def _tell_verdict(self, name: str, episode: Episode, time: float, *, withdrawn: bool = False) -> None:
        payload = Verdict(
            episode=episode.name, kind=episode.kind, raised=iso_time(episode.raised), verdict=episode.verdict
        )
        self._messages.append(self._topics.animal(name, time, payload, episode.name))
        self._rows.append(msgspec.structs.replace(_row(name, episode), verdict_withdrawn=withdrawn))

    def _alerts(self, slot: int, time: float, rules: dict[str, RuleStatus] | None = None) -> Alerts:
        episodes = [each for each in self.open_of(self._herd.names[slot]) if each.cause in CAUSES]
        snoozed_until = float(self._muting.snoozed_until[slot].max())
        return Alerts(
            count=len(episodes),
            kinds=list(dict.fromkeys(each.kind for each in episodes)),
            reason=episodes[0].current.reason if episodes else None,
            open=[
                OpenAlert(**each.standing, onset=iso_time(each.finding.onset), verdict=each.verdict)
                for each in episodes
            ],
            rules=rules or self._statuses(slot, time),
            snoozed_until=iso_time(snoozed_until) if snoozed_until > time else None,
            paused=bool(self._muting.paused[slot]),
        )

    def _attention(self, time: float) -> Attention:
        saved = self._saved
        return attention(
            self._wanting_attention(time),
            saved.gateway,
            saved.blind_spots,
            sees_anyone=self._sees_anyone(time),
        )

    def _wanting_attention(self, time: float) -> Iterator[tuple[str, Episode]]:
        for slot in np.flatnonzero(self._open[: len(self._herd)].any(axis=1)).tolist():
            name = self._herd.names[slot]
            for episode in self.open_of(name):
                awake = episode.kind in ANIMAL_KINDS and time >= self._muting.snooze_end(episode.kind)[slot]
                if awake and not episode.acknowledged:
                    yield name, episode
                    break

    def _clear_for_gateway(self, episode: Episode, time: float, reason: str) -> None:
        self._saved.gateway.remove(episode)
        episode.cleared = time
        self._alert(None, episode, time, reason)

    def _alert(self, animal: str | None, episode: Episode, time: float, reason: str) -> None:
        finding = episode.finding
        alert = Alert(
            kind=episode.kind,
            status="raised" if episode.is_open else "cleared",
            episode=episode.name,
            severity=finding.severity,
            reason=reason,
            onset=iso_time(finding.onset),
            fault=episode.fault,
            subject=episode.subject or None,
            figures=dict(finding.figures) if episode.is_open else {},
            **(episode.breeding_window if episode.is_open else {}),
        )
        id_parts = (alert.kind, alert.status, alert.fault, topic_level(episode.subject or ""))
        if animal:
            self._messages.append(self._topics.animal(animal, time, alert, *id_parts))
        else:
            self._messages.append(self._topics.gateway(time, alert, *id_parts))
            self._changed_at = time
        self._rows.append(_row(animal, episode))

    def _forget(self, animal: str) -> None:
        self._saved.animals.pop(animal, None)
        self._told_rules.pop(animal, None)


def _row(animal: str | None, episode: Episode) -> EpisodeRow:
    finding = episode.finding
    return EpisodeRow(
        animal=animal,
        episode=episode.name,
        kind=episode.kind,
        fault=episode.fault,
        subject=episode.subject or None,
        severity=finding.severity,
        reason=finding.reason,
        figures=finding.figures,
        onset=finding.onset,
        raised=episode.raised,
        cleared=episode.cleared,
        verdict=episode.verdict,
    )


def _checksum(payload: Payload) -> int:
    """Of a payload's own fields, before it is given its time and id. It is never 0."""
    fields = msgspec.to_builtins(payload)
    del fields["time"], fields["id"]
    return zlib.crc32(msgspec.json.encode(fields)) or 1
