"""An alert as it waits for a phone."""

from msgspec import Struct

from herdgate.alert_kinds import HEAT, POSSIBLE_ABORTION, SEVERITIES, Words, cause_name, rank_of, words_for
from herdgate.messages import Alert, Position, unix_time


class Place(Struct, frozen=True):
    """Where an animal was last seen."""

    time: float
    latitude: float
    longitude: float
    paddock: str | None = None


class WaitingAlert(Struct, frozen=True, kw_only=True):
    """All that a message says of one alert. It is put into words only when it is sent."""

    id: str
    episode: str
    animal: str | None = None
    subject: str | None = None
    kind: str
    fault: str | None = None
    severity: str
    time: float
    reason: str
    place: Place | None = None
    breeding_window: tuple[float, float] | None = None
    cleared_at: float | None = None  # if it cleared while it waited
    cleared_reason: str = ""

    @classmethod
    def of(cls, alert: Alert, position: Position | None) -> "WaitingAlert":
        return cls(
            id=f"{alert.id}/{alert.severity}",
            episode=alert.episode,
            animal=alert.animal or None,
            subject=alert.subject,
            kind=alert.kind,
            fault=alert.fault,
            severity=alert.severity,
            time=unix_time(alert.time),
            reason=alert.reason,
            place=_place(alert, position),
            breeding_window=_breeding_window(alert),
        )

    @property
    def cause(self) -> str:
        return cause_name(self.kind, self.fault)

    @property
    def words(self) -> Words:
        """A heat lacks a breeding window only if she is in calf."""
        if self.kind == HEAT.kind and self.breeding_window is None:
            return POSSIBLE_ABORTION
        return words_for(self.kind, self.fault)

    @property
    def is_critical(self) -> bool:
        """One that is over wakes nobody."""
        return self.severity == "critical" and self.cleared_at is None

    @property
    def urgency(self) -> tuple[float, ...]:
        """Sorts the most urgent first, and then the newest."""
        is_over = self.cleared_at is not None
        return is_over, SEVERITIES.index(self.severity), rank_of(self.cause), -self.time

    def is_of(self, alert: Alert) -> bool:
        """Whether the two tell of the same episode."""
        return self.episode == alert.episode and self.animal == (alert.animal or None)


def _breeding_window(alert: Alert) -> tuple[float, float] | None:
    if alert.breed_from and alert.breed_until:
        return unix_time(alert.breed_from), unix_time(alert.breed_until)
    return None


def _place(alert: Alert, position: Position | None) -> Place | None:
    """Positions are published only once a minute, so the fix that raised an alert may be the later one."""
    latitude, longitude = alert.figures.get("latitude"), alert.figures.get("longitude")
    is_later = position is None or unix_time(position.time) < unix_time(alert.time)
    if latitude is not None and longitude is not None and is_later:
        return Place(unix_time(alert.time), latitude, longitude)
    if position is None:
        return None
    return Place(unix_time(position.time), position.latitude, position.longitude, position.paddock)
