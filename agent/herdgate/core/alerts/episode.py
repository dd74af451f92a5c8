"""One alert, from raise to clear."""

import math
from typing import Any

from msgspec import Struct

from herdgate.alert_kinds import KINDS, SEVERITIES, cause_name, rank_of
from herdgate.core.durations import HOUR_S
from herdgate.messages import iso_time, topic_level

RENEW_S = 600  # an open episode's distance or duration is told again no sooner than this
UNDO_S = 600  # after this, one without a score that was set aside must be found anew by its rule
LOW_SCORE = 0.5
UNJUDGED_H = 72  # a gap in her data does not end an episode sooner than this
TREND_H, TREND_STEP = 12, 0.25  # a score that has moved less in this time is steady


class Finding(Struct):
    """What a rule says when it finds something."""

    reason: str
    onset: float
    figures: dict[str, float] = {}
    severity: str = "warning"


class Level(Struct):
    """The usual hourly mean of one signal. Her group's is NaN if she has none."""

    own: float
    group: float


class Watch(Struct):
    """Follows the score that raised an episode, until that has stayed low.

    Only hours in which the same rule could judge her by the same sensor count as calm. Another may never
    have seen anything amiss, so its calm says nothing.
    """

    sensor: str
    rule: str
    high_at: float  # when the score was last not low
    calm_h: int = 0
    raised_at: float = math.nan  # the last time, if it was raised again
    severity: str = "warning"  # as she now is
    critical_at: float = -math.inf  # when a critical rule last held
    scores: list[float] = []  # of her last day's hours in which she could be judged
    before: dict[str, Level] = {}  # by signal, when it was raised
    quiet_h: int = 0  # in an illness: like `calm_h`, but against her present usual alone
    settled: bool = False  # whether that usual has caught up with her

    def follow(self, kind: str, score: float, could_judge: bool, time: float) -> bool:
        """Take one hour's score. Returns whether the episode is over, by calm or for want of data."""
        if score >= LOW_SCORE:
            self.high_at, self.calm_h = time, 0
            return False
        if not could_judge:
            return abs(time - self.high_at) >= UNJUDGED_H * HOUR_S
        self.calm_h += 1
        return self.is_calm(kind)

    def is_calm(self, kind: str) -> bool:
        return self.calm_h >= KINDS[kind].calm_h

    @property
    def trend(self) -> str:
        scores = self.scores[-TREND_H - 1 :] or [1]
        change = (scores[-1] - scores[0]) / max(scores[0], 1)
        if scores[-1] < LOW_SCORE or change <= -TREND_STEP:
            return "better"
        return "worse" if change >= TREND_STEP else "steady"


class Episode(Struct):
    """An alert as it is remembered."""

    kind: str
    fault: str | None
    raised: float
    finding: Finding  # as it was last raised, which is what the history keeps
    origin: str = ""  # the sensor that raised it, where only that one can tell that it is over
    subject: str | None = None  # a port, a file or a group
    watch: Watch | None = None  # for one that a score raised
    cleared: float | None = None
    acknowledged: bool = False
    verdict: bool | None = None
    latest: Finding | None = None  # how she is now, if that has changed since
    breed_from: float | None = None  # for a heat, unless she is in calf or has been inseminated for it
    breed_until: float | None = None
    retracted: bool = False  # whether it ended because it had been a mistake
    renewed: float | None = None
    set_aside: bool = False  # whether a record or a pause ended it, as those can be taken back

    def __post_init__(self) -> None:
        if self.watch and math.isnan(self.watch.raised_at):
            self.watch.raised_at, self.watch.severity = self.raised, self.finding.severity

    def renew(self, finding: Finding, time: float) -> bool:
        """Take this for how things now stand, unless it comes too soon or is about a later spell.

        Returns whether it was taken.
        """
        if time - (self.renewed or self.raised) < RENEW_S or finding.onset > self.raised:
            return False
        self.latest, self.renewed = finding, time
        return True

    def may_reopen(self, time: float) -> bool:
        """Whether it was set aside so lately that it would still be open."""
        if not self.set_aside or self.cleared is None:
            return False
        ended_s = abs(time - self.cleared)
        if self.watch:
            return self.watch.calm_h + ended_s / HOUR_S < KINDS[self.kind].calm_h
        return ended_s < UNDO_S

    def retract(self) -> None:
        self.retracted, self.breed_from, self.breed_until = True, None, None

    @property
    def current(self) -> Finding:
        return self.latest or self.finding

    @property
    def is_open(self) -> bool:
        return self.cleared is None

    @property
    def cause(self) -> str:
        """The name of its cause."""
        return cause_name(self.kind, self.fault)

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
            "severity": self.current.severity,
            "reason": self.current.reason,
            "raised": iso_time(self.raised),
        }

    @property
    def standing(self) -> dict[str, Any]:
        """The fields of a `CurrentAlert`."""
        trend = self.watch.trend if self.watch and self.watch.scores else None
        return (
            self.summary | self.breeding_window | {"score": self.current.figures.get("score"), "trend": trend}
        )

    @property
    def breeding_window(self) -> dict[str, Any]:
        times = {"breed_from": self.breed_from, "breed_until": self.breed_until}
        return {name: None if time is None else iso_time(time) for name, time in times.items()}

    @property
    def urgency(self) -> tuple[float, ...]:
        """Sorts the most urgent first."""
        severity, score = SEVERITIES.index(self.current.severity), self.current.figures.get("score", 0)
        return severity, rank_of(self.cause), -score, -self.raised
