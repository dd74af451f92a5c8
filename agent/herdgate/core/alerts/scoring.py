"""One sensor's totals to hourly scores. The gateway, `replay` and `backtest` all score through here.

Invariants:
- A group's hour is judged once: when all its animals have reached its end, or most have moved beyond it.
  So for totals that come in time order, it does not matter how they were batched.
- A late hour is judged against the stored norm, and nothing is retracted.
- Scores do not depend on the sensitivities of the rules that they are for.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core import grouped
from herdgate.core.alerts.baselines import Baselines
from herdgate.core.alerts.measures import FIRST_SPREADS, MIN_PEERS, Comparison, Norm, compare
from herdgate.core.alerts.rules.collar_wear import Wear
from herdgate.core.alerts.rules.heat import Cycle
from herdgate.core.alerts.rules.table import KINDS, OF_KIND, rule_scores
from herdgate.core.herd.columns import RegisterColumns
from herdgate.core.state import HerdState
from herdgate.core.totals.hours import COUNTED, HOUR_S, SLACK_S, Hours, possible
from herdgate_bridge.readings import Array, Rows

COLUMNS = "judge."  # how the names of all that is learned here begin
RECENTLY_S = 6 * HOUR_S  # an animal whose totals are this near an hour has a say in when it is judged
LATELY_S = 48 * HOUR_S  # and one this near is waited for, until most have moved on
MAX_H = np.array([[{"heat": 30, "health": 7 * 24, "calving": 48}[kind]] for kind in KINDS])
PATIENCE_S = 2 * HOUR_S  # if most of a group has fallen silent, the rest wait this long
MAX_INTERVAL_S = 25 * HOUR_S  # each of its hours is judged, so a longer one could stall the gateway
NORMS_KEPT = 7 * 24
HEAT, HEALTH, CALVING = map(KINDS.index, ("heat", "health", "calving"))


@dataclass
class HourScores:
    """Some animals of one group, at the end of one hour."""

    slots: Array
    time: float
    group: str
    first: bool  # false for latecomers
    cows: Comparison
    by_rule: Array  # (rules, animals)
    scores: Array  # (kinds, animals)
    wear: dict[str, Array]
    activity: Array  # in this hour
    observed: Array  # whether any signal was


class Scorer:
    def __init__(
        self, herd: HerdState, roster: RegisterColumns, sensor: str, zone: ZoneInfo, wear_sensitivity: float
    ) -> None:
        self._herd, self._roster, self._zone = herd, roster, zone
        name = f"{COLUMNS}{sensor}"
        self.baselines = Baselines(herd, name, FIRST_SPREADS)
        self.norms: dict[str, dict[int, Norm]] = {}  # by group and hour
        self._hours = Hours(herd, name)
        self._wear = Wear(herd, name, wear_sensitivity)
        self._cycle = Cycle(herd, name)
        self._waiting = herd.buffer(f"{name}.waiting", durable=True)
        self._model = herd.column(f"{name}.model", np.nan, durable=True)
        self._interval_s = herd.column(f"{name}.interval_s", np.nan, durable=True)

    def feed(self, totals: Rows, model: str | None) -> Iterator[HourScores]:
        """Take totals sorted by animal and time. Use each judgement before asking for the next."""
        if not (usable := totals["interval_s"] <= MAX_INTERVAL_S).all():
            self._herd.counts["intervals_too_long_to_judge"] += int((~usable).sum())
            if not len(totals := totals.take(usable)):
                return iter(())
        if model and not np.isfinite(totals["activity"]).all():
            # Minutes that a model counted from position alone are too rough to judge a cow by.
            coverage = np.where(np.isnan(totals["activity"]), 0, totals["coverage"])
            totals = Rows(totals.who, totals.time, totals.columns | {"coverage": coverage})
        self._waiting.add(self._hours.add(possible(totals, self._herd.counts), model))
        return self._judge_waiting(everything=False)

    def finish(self) -> Iterator[HourScores]:
        return self._judge_waiting(everything=True)

    def _judge_waiting(self, everything: bool) -> Iterator[HourScores]:
        if not len(self._waiting.peek()):
            return
        hours = self._waiting.pull(np.ones(len(self._herd), bool))
        group = self._roster.update().group[hours.who]
        order = np.lexsort((group, hours.time))
        hours, group = hours.take(order), group[order]
        held = np.zeros(len(self._herd), bool)  # her hours are judged in order
        for start, stop in pairwise([*grouped.starts(hours.time, group).tolist(), len(hours)]):
            part = hours.take(slice(start, stop))
            if not (everything or self._is_due(int(group[start]), float(part.time[0]))):
                held[part.who] = True
            if held[part.who].any():
                self._waiting.add(part.take(held[part.who]))
                part = part.take(~held[part.who])
            if len(part):
                yield self._judge(part, self._roster.groups[group[start]])

    def _is_due(self, group: int, start: float) -> bool:
        if start // HOUR_S in self.norms.get(self._roster.groups[group], ()):
            return True
        members = np.flatnonzero(self._roster.group[: len(self._herd)] == group)
        beyond_s = self._hours.reached[members] - (start + HOUR_S - SLACK_S)
        if not ((beyond_s < 0) & (beyond_s > -LATELY_S)).any():
            return True
        near = (beyond_s > -RECENTLY_S) & (beyond_s < LATELY_S)
        moved_on_s = self._hours.began[members[near]] - (start + HOUR_S - SLACK_S)
        heard = beyond_s[near] >= 0
        return bool(
            2 * (moved_on_s >= 0).sum() > near.sum() or 2 * (moved_on_s >= PATIENCE_S).sum() > heard.sum()
        )

    def _judge(self, hours: Rows, group: str) -> HourScores:
        slots, start = hours.who, float(hours.time[0])
        hour, end = int(start // HOUR_S), start + HOUR_S
        self._forget_other_scales(hours)
        wear = self._wear.advance(hours)
        if wear["came_off"].any():
            self.baselines.discard_last_day(slots[wear["came_off"]])
        values, unworn = hours["values"].copy(), wear["off"] | wear["stuck"]
        values[np.flatnonzero(unworn | (wear["spike_h"] > 0))] = np.nan
        recent = self.baselines.advance(slots, hour, datetime.fromtimestamp(start, self._zone).hour, values)

        norms = self.norms.setdefault(group, {})
        stored = norms.get(hour)
        spread = self.baselines.spread.take(slots, axis=0).T
        cows = compare(recent, spread, stored, self._roster.synchronized[slots])
        if first := stored is None and len(slots) > MIN_PEERS:
            norms[hour] = cows.norm
            if len(norms) > NORMS_KEPT:
                del norms[next(iter(norms))]

        by_rule = rule_scores(cows)
        scores = np.array([np.fmax.reduce(by_rule.take(OF_KIND[kind], axis=0)) for kind in KINDS])
        scores[HEAT] = self._cycle.weigh(slots, end, scores[HEAT])
        scores[CALVING][~self._roster.near_calving(slots, end)] = np.nan
        scores[HEAT][~self._roster.can_be_in_heat(slots, end)] = np.nan
        scores[HEALTH][scores[CALVING] >= 1] = np.nan
        longest_h = np.fmax.reduce(np.where(scores >= 1, MAX_H, np.nan))
        self.baselines.settle(slots, hour, cows.departure.T, longest_h)
        np.copyto(scores, np.nan, where=unworn | wear["doubtful"] | wear["erratic"])
        return HourScores(
            slots, end, group, first, cows, by_rule, scores, wear, hours["values"][:, 0], hours["observed"]
        )

    def _forget_other_scales(self, hours: Rows) -> None:
        """Another model counts minutes differently, and a vendor's sum grows with its interval."""
        slots, counted = hours.who, hours["observed"]
        if (changed := counted & (hours["model"] != self._model[slots])).any():
            self.baselines.forget(slots[changed], COUNTED)
            self._model[slots[changed]] = hours["model"][changed]
        ratio = hours["interval_s"] / self._interval_s[slots]
        if (changed := counted & ~hours["in_milli_g"] & ~((ratio > 0.6) & (ratio < 1.6))).any():
            self.baselines.forget(slots[changed], slice(0, 1))
            self._interval_s[slots[changed]] = hours["interval_s"][changed]
