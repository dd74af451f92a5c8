"""Each animal's totals over the farm's day."""

from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core.durations import HOUR_S
from herdgate.core.state import StatePart
from herdgate.core.totals.absurd import is_absurd_activity
from herdgate.core.totals.accumulator import Accumulator, LocalDays
from herdgate.core.totals.hours import SLACK_S
from herdgate.core.totals.ledger import KEPT_DAYS
from herdgate_bridge.readings import TOTALS, Rows

WHOLE_DAY_S = 23 * HOUR_S  # a total this long is some day's own, even if that began in another zone


class Days:
    """One sensor's days for each animal. An interval across midnight is shared between its two days."""

    def __init__(self, state: StatePart, zone: ZoneInfo, sensor: str) -> None:
        self._herd, self._days, self._sensor = state.herd, LocalDays(zone), sensor
        self._reached = state.column("days.reached", -np.inf)
        self._means = [name for name, total in TOTALS.items() if not total.adds_up]
        sums = ["observed_s", *TOTALS, *(f"{name}.observed_s" for name in self._means)]
        # The ledger's days are those of UTC, so they touch one local day more.
        self._sums = Accumulator(state, "days", self._days, sums, kept=KEPT_DAYS + 1, slack_s=SLACK_S)

    def add(self, totals: Rows, replaced: Rows) -> Rows:
        """The days that these totals complete or correct, timed at their start.

        Each has the totals, `coverage`, `observed_s`, its `end`, and `late` if it is a correction.
        """
        if not len(totals):
            return Rows()
        self._add(totals, sign=1)
        if len(replaced):
            self._add(replaced, sign=-1)
        return self._totals(self._sums.close_until(self._herd.marked(totals.who), self._reached))

    def finish(self) -> Rows:
        """The recording is over: close each animal's last day."""
        everyone = np.ones(len(self._herd), bool)
        return self._totals(self._sums.close_until(everyone, np.full(len(everyone), np.inf)))

    def _add(self, totals: Rows, sign: int) -> None:
        observed_s = sign * totals["interval_s"].astype(float) * totals["coverage"]
        columns = {"observed_s": observed_s}
        for name in TOTALS.keys() & totals.columns.keys():
            if name in self._means:
                columns[name] = totals[name] * observed_s
                if name == "activity":  # a copy that is taken back, or the history, may still have one
                    columns[name][is_absurd_activity(totals[name], self._sensor)] = np.nan
                columns[f"{name}.observed_s"] = np.where(np.isnan(columns[name]), np.nan, observed_s)
            else:
                columns[name] = sign * totals[name].astype(float)
        end = totals.time + totals["interval_s"]
        if (whole := totals["interval_s"] >= WHOLE_DAY_S).any():
            end = np.where(whole, self._days.start(self._days.number(totals.time) + 1), end)
        np.maximum.at(self._reached, totals.who, end)
        self._sums.add(self._sums.split(totals.who, totals.time, end, columns))

    def _totals(self, sums: Rows) -> Rows:
        if not len(sums) or not len(sums := sums.take(sums["observed_s"] > 0)):
            return Rows()
        end = self._days.start(self._days.number(sums.time) + 1)
        days = sums.only((*TOTALS, "observed_s", "late"))
        days.columns |= {"end": end, "coverage": np.minimum(sums["observed_s"] / (end - sums.time), 1)}
        for name in self._means:
            observed_s = sums[f"{name}.observed_s"]
            days.columns[name] = sums[name] / np.where(observed_s > 0, observed_s, np.nan)
        return days
