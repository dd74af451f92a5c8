"""Interval totals: what was observed of each animal in each UTC-aligned interval, and how much that was."""

import numpy as np

from herdgate.core import grouped
from herdgate.core.behavior.classifier import Predictions
from herdgate.core.behavior.states import Classified
from herdgate.core.features import motion
from herdgate.core.state import HerdState, StatePart
from herdgate.core.streams import REPEATED_S
from herdgate.core.totals.accumulator import Accumulator, EvenPeriods
from herdgate_bridge.readings import BEHAVIORS, Array, Rows

INSTANT_S = 1e-3  # the length given to something that happens at one moment
SUMS = (
    *("sampled_s", "gravity_g", "imu_s", "activity"),  # `imu_s` is the time with believable samples
    *(f"{source}.{name}" for source in ("imu", "gnss") for name in ("s", *BEHAVIORS)),
    *("unfamiliar_s", "leftover_s"),
    *("lying_s", "lying_bouts", "track_s", "distance_m", "temperature", "temperatures"),
)


class Intervals:
    """The stage that makes totals on the gateway, from samples, fixes and what the model says of them."""

    def __init__(self, herd: HerdState, interval_s: int) -> None:
        self._herd, self.interval_s = herd, interval_s
        state = StatePart(herd, "intervals")
        self._sums = Accumulator(state, str(interval_s), EvenPeriods(interval_s), SUMS)
        self._closed = state.column("closed", -np.inf)  # the end of her last closed interval
        self._lying = state.column("lying", False)
        self._posture_known = state.column("posture_known", False)
        self._edge = herd.column("intervals.edge", -np.inf)

    def add_motion(self, spans: Rows) -> None:
        spans = _as_counted(spans)
        seconds = spans["seconds"]
        believable_s = np.where(motion.believable(spans["gravity_g"]), seconds, np.nan)
        sums = {"imu_s": believable_s, "activity": spans["activity"] * believable_s}
        sums |= {"sampled_s": seconds, "gravity_g": spans["gravity_g"] * seconds}
        self._add(spans, spans["stands_for_s"], sums)

    def add_states(self, said: Classified) -> None:
        rows, source = _as_counted(said.counted), said.source
        sums = {f"{source}.{name}": _seconds(rows, said.behavior, name) for name in BEHAVIORS}
        sums[f"{source}.s"] = np.where(said.behavior.confidence > 0, rows["seconds"], np.nan)
        if said.behavior.unfamiliar.any():
            sums["unfamiliar_s"] = np.where(said.behavior.unfamiliar, rows["seconds"], np.nan)
        if rows["leftover"].any():
            sums["leftover_s"] = np.where(rows["leftover"], rows["seconds"], np.nan)
        self._add(rows, rows["stands_for_s"], sums)
        if source == "imu" and said.posture.offered:
            self._add_posture(rows, said.posture)

    def add_track(self, track: Rows) -> None:
        track = track.take(np.isfinite(track["step_s"]))
        self._add(track, track["step_s"], {"track_s": track["step_s"], "distance_m": track["distance_m"]})

    def add_temperature(self, status: Rows) -> None:
        status = status.take(np.isfinite(status["temperature"]))
        sums = {"temperature": status["temperature"].astype(float), "temperatures": np.ones(len(status))}
        self._add(Rows(status.who, status.time + INSTANT_S), INSTANT_S, sums)

    def close(self, reached: Array, latest: Array) -> Rows:
        """The totals, timed at their start, of the intervals that end by `reached` (a time for each slot).

        With them come those that a clock left behind when it was set back, far beyond her `latest` reading.
        `sampled` is false for those that were made from fixes alone.
        """
        edge = np.floor(reached / self.interval_s) * self.interval_s
        due = edge != self._edge[: len(edge)]
        if not due.any():
            return Rows()
        self._edge[: len(edge)] = edge
        sums = self._sums.close(
            due, lambda sums: (sums.time < edge[sums.who]) | (sums.time > latest[sums.who] + REPEATED_S)
        )
        if not len(sums):
            return sums
        totals = self._totals(sums)
        over = totals.take(totals.time < edge[totals.who])
        self._closed[over.who] = over.time + self.interval_s
        return totals

    def peek(self, wanted: Array) -> Rows:
        """The totals so far of the open intervals of the slots marked in `wanted`."""
        return self._totals(self._sums.peek(wanted))

    def compact(self) -> None:
        self._sums.compact()

    def _add_posture(self, rows: Rows, posture: Predictions) -> None:
        lying_s = _seconds(rows, posture, "lying")
        known = np.flatnonzero(np.isfinite(lying_s))
        rows, lying = rows.take(known), posture.total[known] == "lying"
        was_lying = grouped.carry(rows.who, lying, self._lying)
        was_known = grouped.carry(rows.who, np.ones(len(rows), bool), self._posture_known)
        self._add(rows, rows["stands_for_s"], {"lying_s": lying_s[known]})
        self._add(rows, INSTANT_S, {"lying_bouts": (lying & was_known & ~was_lying).astype(float)})

    def _add(self, rows: Rows, length_s: float | Array, sums: dict[str, Array]) -> None:
        """Add sums over the `length_s` before each row's time."""
        if not len(rows):
            return
        parts = self._sums.split(rows.who, rows.time - length_s, rows.time, sums)
        closed = self._closed[parts.who]
        late = (parts.time < closed) & (parts.time >= closed - REPEATED_S)
        if late.any():
            known = np.isfinite(list(parts.columns.values())).any(axis=0)
            self._herd.counts["late_for_totals"] += int((late & known).sum())
            parts = parts.take(~late)
        self._sums.add(parts)

    def _totals(self, sums: Rows) -> Rows:
        sums = sums.take((sums["sampled_s"] > 0) | (sums["track_s"] > 0))
        by_fixes_s = np.where(sums["gnss.s"] > 0, sums["gnss.s"], sums["track_s"])
        observed_s = np.where(sums["imu_s"] > 0, sums["imu_s"], by_fixes_s)
        # Time that was gone over twice, by a clock set back, must not add up to more than the interval.
        minutes = np.minimum(self.interval_s / np.fmax(observed_s, 1), 1) / 60
        # The end of a burst that is too short to classify is shared out as the rest of the bursts were.
        minutes *= np.where(
            sums["imu.s"] > 0, 1 + np.nan_to_num(sums["leftover_s"]) / sums["imu.s"].clip(1), 1
        )
        totals = {
            f"{name}_min": np.where(sums["imu.s"] > 0, sums[f"imu.{name}"], sums[f"gnss.{name}"]) * minutes
            for name in BEHAVIORS
        }
        # Where the model knew less than half of what it saw, a few minutes would pass for a sick cow's.
        mostly_unfamiliar = sums["unfamiliar_s"] > np.nan_to_num(sums["imu.s"])
        totals = {name: np.where(mostly_unfamiliar, np.nan, values) for name, values in totals.items()}
        totals |= {
            "interval_s": np.full(len(sums), float(self.interval_s)),
            "coverage": np.nan_to_num(observed_s / self.interval_s).clip(max=1),
            "activity": sums["activity"] / sums["imu_s"],
            "lying_min": sums["lying_s"] * minutes,
            "lying_bouts": sums["lying_bouts"],
            "distance_m": sums["distance_m"],
            "temperature": sums["temperature"] / sums["temperatures"],
            "gravity_g": sums["gravity_g"] / sums["sampled_s"],
            "sampled": sums["sampled_s"] > 0,
        }
        return Rows(sums.who, sums.time, totals)


def _as_counted(windows: Rows) -> Rows:
    """Windows with the seconds that they count for, timed at the end of the time that they stand for."""
    columns = windows.columns | {"seconds": windows["seconds"] * windows["weight"]}
    return Rows(windows.who, windows["stands_until"], columns)


def _seconds(rows: Rows, said: Predictions, total: str) -> Array:
    """Each row's seconds of this total: NaN where its head has no class for it."""
    return np.where(said.offered.get(total, False), (said.counted == total) * rows["seconds"], np.nan)


def blank_minutes(totals: Rows, rows: Array) -> None:
    """Make unknown what the model counted in the marked rows, as when the collar was not on her."""
    if rows.any():
        for name in (*(f"{behavior}_min" for behavior in BEHAVIORS), "lying_min", "lying_bouts"):
            totals.columns[name] = np.where(rows, np.nan, totals[name])
