"""One alert, from raise to clear."""

from typing import Any

from msgspec import Struct

from herdgate.alert_kinds import CAUSES, KINDS, SEVERITIES
from herdgate.core.durations import HOUR_S
from herdgate.messages import iso_time, topic_level

LOW_SCORE = 0.5
UNJUDGED_H = 72  # a gap in her data does not end an episode sooner than this
RANKS = {name: rank for rank, name in enumerate(CAUSES)}


class Finding(Struct):
    """What a rule says when it finds something."""

    reason: str
    onset: float
    figures: dict[str, float] = {}
    severity: str = "warning"


class Watch(Struct):
    """Follows the score that raised an episode, until that has stayed low.

    Only hours in which the same rule could judge her by the same sensor count as calm. Another may never
    have seen anything amiss, so its calm says nothing.
    """

    sensor: str
    rule: str
    high_at: float  # when the score was last not low
    calm_h: int = 0

    def follow(self, kind: str, score: float, could_judge: bool, time: float) -> bool:
        """Take one hour's score. Returns whether the episode is over, by calm or for want of data."""
        if score >= LOW_SCORE:
            self.high_at, self.calm_h = time, 0
        elif could_judge:
            self.calm_h += 1
        lapsed = not could_judge and abs(time - self.high_at) >= UNJUDGED_H * HOUR_S
        return lapsed or self.is_calm(kind)

    def is_calm(self, kind: str) -> bool:
        return self.calm_h >= KINDS[kind].calm_h


class Episode(Struct):
    """An alert as it is remembered."""

    kind: str
    fault: str | None
    raised: float
    finding: Finding
    origin: str = ""  # the sensor that raised it, where only that one can tell that it is over
    subject: str | None = None  # a port, a file or a group
    watch: Watch | None = None  # for one that a score raised
    cleared: float | None = None
    acknowledged: bool = False
    verdict: bool | None = None

    @property
    def is_open(self) -> bool:
        return self.cleared is None

    @property
    def cause(self) -> str:
        """The name of its cause."""
        return f"{self.kind}/{self.fault}" if self.fault else self.kind

    @property
    def name(self) -> str:
        parts = (self.cause, topic_level(self.subject or ""), iso_time(self.raised))
        return "/".join(filter(None, parts))

    @property
    def summary(self) -> dict[str, Any]:
        """The fields of an `AlertSummary`."""
        return {
            "kind": self.kind,
            "fault": self.fault,
            "episode": self.name,
            "severity": self.finding.severity,
            "reason": self.finding.reason,
            "raised": iso_time(self.raised),
        }

    @property
    def urgency(self) -> tuple[float, ...]:
        """Sorts the most urgent first."""
        severity, score = SEVERITIES.index(self.finding.severity), self.finding.figures.get("score", 0)
        return severity, RANKS.get(self.cause, len(RANKS)), -score, -self.raised
