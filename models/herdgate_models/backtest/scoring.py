"""Alerts against events."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import HOUR_S
from herdgate_bridge.readings import Array
from herdgate_models.backtest.events import Event, Events
from herdgate_models.backtest.run import Outcome
from herdgate_models.backtest.sweep import Alerts


@dataclass
class Score:
    """How one rule, at one setting, did on one kind of event.

    With no event of the kind known, alerts are counted and none is called false.
    """

    kind: str
    rule: str
    setting: float | None  # the rule's sensitivity setting; reference rules have none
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


class EventScorer:
    """Matches a backtest's alerts with the known events that its recordings cover."""

    def __init__(self, outcome: Outcome, events: Events, animals: set[str] | None) -> None:
        """Only `animals` are scored, if they are given."""
        exact = {name: slot for slot, name in enumerate(outcome.animals)}
        loose = {_as_typed(name): slot for name, slot in exact.items()}

        def slot_of(name: str) -> int | None:
            return exact.get(name, loose.get(_as_typed(name)))

        chosen = exact.values() if animals is None else set(map(slot_of, animals))
        self.scored = np.isin(np.arange(len(exact)), [slot for slot in chosen if slot is not None])
        self.cow_days = float(outcome.observed[:, self.scored].sum()) / 24
        self.left_out = events.left_out.copy()
        self.events: dict[str, list[tuple[int, Event]]] = defaultdict(list)
        for event in events.known:
            slot = slot_of(event.animal)
            during = slice(*np.searchsorted(outcome.hours, [event.start, event.end]))
            if slot is None:
                self.left_out["the animal is not in the recordings"] += 1
            elif not outcome.observed[during, slot].any():
                self.left_out["there are no totals of her around that date"] += 1
            elif self.scored[slot]:
                self.events[event.kind].append((slot, event))

    def match(self, kind: str, alerts: Alerts) -> tuple[Array, Array]:
        """Whether each alert is true, and the lead time in hours of each event that was found."""
        keys = grouped.key(alerts.who, alerts.time)
        order = np.argsort(keys)

        def alerts_in(happened: bool) -> tuple[Array, Array, Array]:
            """For each pair of an event and an alert in its window: the event, its time and the alert."""
            events = [(slot, event) for slot, event in self.events[kind] if event.happened == happened]
            who = np.array([slot for slot, _ in events], np.intp)
            time = np.array([event.time for _, event in events])
            start = np.array([event.start for _, event in events])
            end = np.array([event.end for _, event in events])
            first = np.searchsorted(keys[order], grouped.key(who, start))
            stop = np.searchsorted(keys[order], grouped.key(who, end))
            event, nth = grouped.expand(stop - first)
            return event, time[event], order[first[event] + nth]

        event, time, alert = alerts_in(happened=True)
        _, _, called_false = alerts_in(happened=False)
        upheld = ~np.isin(alert, called_false)
        true = np.isin(np.arange(len(keys)), alert[upheld])
        leads_h = ((time - alerts.time[alert]) / HOUR_S)[upheld][grouped.starts(event[upheld])]
        return true, leads_h

    def score(
        self, kind: str, rule: str, alerts: Alerts, setting: float | None = None, in_use: bool = False
    ) -> Score:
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
            score.lead_h = float(np.median(leads_h)) if len(leads_h) else None
        return score


def _as_typed(name: str) -> str:
    """Records are typed by hand, and spreadsheets drop leading zeros."""
    return name.casefold().lstrip("0")
