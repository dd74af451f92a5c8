"""Totals of any interval to the UTC hours that the rules work in."""

from collections.abc import Sequence

import numpy as np

from herdgate.core.durations import DAY_H, HOUR_S
from herdgate.core.state import StatePart, Vocabulary
from herdgate.core.totals.accumulator import Accumulator, EvenPeriods
from herdgate.core.totals.activity_index import MIN_COVERAGE
from herdgate_bridge.readings import TOTALS, Array, Provenance, Rows

SLACK_S = 1  # a logger's intervals may be this far off the hour
MAX_INTERVAL_S = 25 * HOUR_S  # each of its hours is judged, so a longer one could stall the gateway
HIGHEST = ("peak", "minus_low", "interval_s", "model")


def adds_up(signal: str) -> bool:
    """Whether an hour's value is the sum of its intervals' values, and not their mean."""
    return signal in TOTALS and TOTALS[signal].adds_up


class Hours:
    """One sensor's hours for each animal. Her own totals close them, and late ones correct her last day's."""

    def __init__(self, state: StatePart, signals: Sequence[str]) -> None:
        self._herd, self._signals = state.herd, signals
        self.began = state.column("hours.began", -np.inf)  # the start of her newest totals
        self.reached = state.column("hours.reached", -np.inf)  # and their end
        self._models = state.herd.record("models", Vocabulary)
        sums = [*signals, *(f"{signal}.observed_s" for signal in signals)]
        self._sums = Accumulator(
            state, "hours", EvenPeriods(HOUR_S), sums, highest=HIGHEST, kept=DAY_H, slack_s=SLACK_S
        )

    def add(self, totals: Rows, replaced: Rows, provenance: Provenance) -> Rows:
        """The hours that these totals complete or correct, timed at their start.

        Each signal is a column, NaN where under half the hour was observed. `low` and `peak` are the
        extremes of activity, `model` is a number for what counted the minutes, and `late` marks a correction.
        """
        if not (usable := totals["interval_s"] <= MAX_INTERVAL_S).all():
            self._herd.counts["intervals_too_long_to_judge"] += int((~usable).sum())
            totals = totals.take(usable)
        if not len(totals):
            return Rows()
        self._add(totals, provenance, sign=1)
        if len(replaced):
            self._add(replaced, provenance, sign=-1)
        np.maximum.at(self.began, totals.who, totals.time)
        np.maximum.at(self.reached, totals.who, totals.time + totals["interval_s"])
        return self._hours(self._sums.close_until(self._herd.marked(totals.who), self.reached))

    def _add(self, totals: Rows, provenance: Provenance, sign: int) -> None:
        covered = ~(totals["coverage"] < MIN_COVERAGE)
        if provenance.counted_by:
            # A bundle that had no samples counted from position alone, which is too rough to judge a cow by.
            covered &= np.isfinite(totals["activity"])
        observed_s = sign * (totals["interval_s"] * np.fmin(totals["coverage"], 1)).astype(float)
        columns: dict[str, Array] = {}
        for signal in self._signals:
            if signal in totals.columns:
                known = covered & np.isfinite(totals[signal])
                weight = np.float64(sign * HOUR_S) if adds_up(signal) else observed_s
                columns[signal] = np.where(known, totals[signal], 0) * weight
                columns[f"{signal}.observed_s"] = np.where(known, observed_s, 0)
        activity = np.where(covered, totals["activity"], np.nan)
        columns |= {"peak": activity, "minus_low": -activity, "interval_s": totals["interval_s"]}
        columns["model"] = np.full(len(totals), self._models.number(provenance.counted_by), np.int32)
        self._sums.add(self._sums.split(totals.who, totals.time, totals.time + totals["interval_s"], columns))

    def _hours(self, sums: Rows) -> Rows:
        if not len(sums):
            return sums
        hours = sums.only(("peak", "interval_s", "model", "late"))
        hours.columns["low"] = -sums["minus_low"]
        for signal in self._signals:
            observed_s = sums[f"{signal}.observed_s"]
            enough = observed_s >= HOUR_S * MIN_COVERAGE - SLACK_S
            hours.columns[signal] = (sums[signal] / np.where(enough, observed_s, np.nan)).astype(np.float32)
        return hours
