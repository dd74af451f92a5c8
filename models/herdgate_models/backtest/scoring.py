"""Alerts against events."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from herdgate_bridge.readings import Array
from herdgate_models.backtest.events import Event, Events
from herdgate_models.backtest.trial import Alerts, Outcome


@dataclass
class Score:
    """With no event of the kind known, alerts are counted and none is called false."""

    kind: str
    rule: str
    setting: float | None  # the rule's sensitivity setting; plain rules have none
    in_use: bool
    alerts: int
    alerts_per_100_cow_days: float
    events: int
    found: int | None = None
    sensitivity: float | None = None
    precision: float | None = None
    false_alerts: int | None = None
    false_per_100_cow_days: float | None = None
    lead_h: float | None = None  # the median; negative if the alert came after the event


class Scorer:
    def __init__(self, outcome: Outcome, events: Events, animals: set[str] | None) -> None:
        """Only `animals` are scored, if they are given."""
        self._slots = {name: slot for slot, name in enumerate(outcome.animals)}
        self.scored = np.array([animals is None or name in animals for name in outcome.animals])
        self.cow_days = float(outcome.observed[:, self.scored].sum()) / 24
        self.left_out = events.left_out.copy()
        self.events: dict[str, list[tuple[int, Event]]] = defaultdict(list)
        for event in events.known:
            slot = self._slots.get(event.animal)
            during = slice(*np.searchsorted(outcome.hours, [event.start, event.end]))
            if slot is None:
                self.left_out["the animal is not in the recordings"] += 1
            elif not outcome.observed[during, slot].any():
                self.left_out["there are no totals of her around that date"] += 1
            elif self.scored[slot]:
                self.events[event.kind].append((slot, event))

    def match(self, kind: str, alerts: Alerts) -> tuple[Array, list[float]]:
        """Whether each alert is true, and the lead time in hours of each event that was found."""
        true, rejected, leads_h = np.zeros(len(alerts.who), bool), np.zeros(len(alerts.who), bool), []
        for slot, event in sorted(self.events[kind], key=lambda pair: pair[1].happened):
            within = (
                (alerts.who == slot) & (alerts.time >= event.start) & (alerts.time < event.end) & ~rejected
            )
            if not event.happened:
                rejected |= within
            elif within.any():
                true |= within
                leads_h.append((event.time - float(alerts.time[within].min())) / 3600)
        return true, leads_h

    def score(self, kind: str, rule: str, alerts: Alerts, setting: float | None, in_use: bool) -> Score:
        alerts = Alerts(*(column[self.scored[alerts.who]] for column in alerts))
        count, events = len(alerts.who), sum(event.happened for _, event in self.events[kind])
        per_100 = 100 / max(self.cow_days, 1 / 24)
        score = Score(kind, rule, setting, in_use, count, count * per_100, events)
        if self.events[kind]:
            true, leads_h = self.match(kind, alerts)
            score.found, score.false_alerts = len(leads_h), int((~true).sum())
            score.sensitivity = len(leads_h) / events if events else None
            score.precision = float(true.mean()) if count else None
            score.false_per_100_cow_days = score.false_alerts * per_100
            score.lead_h = float(np.median(leads_h)) if leads_h else None
        return score
