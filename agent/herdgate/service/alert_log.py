"""The alerts and verdicts of the last days, kept for whoever may have missed them.

Each gets a serial, which only ever rises. The retained `recent_alerts` lists those that were raised, and
gives the highest serial. It is sent after them, so a broker that retains a serial has had all up to it.
"""

from msgspec import Struct, json

from herdgate.core.durations import DAY_S
from herdgate.core.state import HerdState
from herdgate.messages import MAX_RECENT_ALERTS, Message, RecentAlert, RecentAlerts
from herdgate.store.outbox import ALERTS, LANES, QueuedMessage

KEPT_S = 7 * DAY_S
MAX_KEPT = 1000


class LoggedAlert(Struct):
    """An `alert` or a `verdict`, as it was first sent."""

    serial: int
    topic: str
    payload: bytes
    logged_at: float
    delivered_at: float | None = None  # when the broker first took it


class SavedAlerts(Struct):
    """The log, as it is saved with the state."""

    serial: int = 0
    entries: list[LoggedAlert] = []  # oldest first
    restored_serial: int = 0  # those up to this one came from a backup, and are never sent again


class AlertLog:
    """Numbers the alerts as they are made, and notes when each was delivered."""

    def __init__(self, herd: HerdState) -> None:
        self._saved = herd.record("alert_log", SavedAlerts)

    @property
    def serial(self) -> int:
        return self._saved.serial

    @property
    def entries(self) -> list[LoggedAlert]:
        return self._saved.entries

    @property
    def own_entries(self) -> list[LoggedAlert]:
        """Without those that came from a backup."""
        return [each for each in self.entries if each.serial > self._saved.restored_serial]

    def add(self, messages: list[Message], now: float) -> None:
        saved = self._saved
        alerts = [message for message in messages if LANES.get(message.leaf) == ALERTS]
        for message in alerts:
            # Going by the clock, serials also rise past those of a state folder that has been lost.
            saved.serial = max(saved.serial + 1, int(now))
            saved.entries.append(LoggedAlert(saved.serial, message.topic, json.encode(message.payload), now))
        if alerts:
            saved.entries = [each for each in saved.entries[-MAX_KEPT:] if now - each.logged_at < KEPT_S]

    def delivered(self, message: QueuedMessage, now: float) -> None:
        for entry in self.entries:
            if entry.delivered_at is None and entry.payload == message.payload:
                entry.delivered_at = now

    def from_serial(self, serial: int) -> list[QueuedMessage]:
        entries = [each for each in self.entries if each.serial >= serial]
        return [QueuedMessage(each.topic, each.payload, False, ALERTS) for each in entries]

    def recent(self) -> RecentAlerts:
        by_episode: dict[tuple[str, str], RecentAlert] = {}
        for entry in self.entries:
            if not entry.topic.endswith("/alert"):
                continue
            alert = json.decode(entry.payload, type=_Logged)
            episode = entry.topic, alert.episode
            if alert.status == "raised":
                earlier = by_episode.pop(episode, None)  # one that is raised again moves to the end
                by_episode[episode] = RecentAlert(
                    serial=entry.serial,
                    id=alert.id,
                    animal=alert.animal,
                    kind=alert.kind,
                    fault=alert.fault,
                    episode=alert.episode,
                    severity=alert.severity,
                    reason=alert.reason,
                    raised=earlier.raised if earlier else alert.time,
                    open=True,
                )
            elif episode in by_episode:
                by_episode[episode].open = False
        return RecentAlerts(serial=self.serial, alerts=list(by_episode.values())[-MAX_RECENT_ALERTS:])


class _Logged(Struct):
    """What is listed of an alert. It is read loosely, because another release may have written it."""

    id: str
    time: str
    kind: str
    status: str
    episode: str
    severity: str
    reason: str
    fault: str | None = None
    animal: str | None = None
