"""Interval totals: what was observed of each animal in each UTC-aligned interval, and how much that was.

A sum stays NaN until something is known of it, so a total that nothing could produce is never a zero.
"""

import numpy as np

from herdgate.core import grouped
from herdgate.core.behavior.classifier import Predictions
from herdgate.core.behavior.manifest import Origin
from herdgate.core.features import motion
from herdgate.core.state import HerdState
from herdgate.core.streams import REPEATED_S
from herdgate_bridge.readings import BEHAVIORS, Array, Rows


class Intervals:
    def __init__(self, herd: HerdState, interval_s: int) -> None:
        self._herd, self.interval_s = herd, interval_s
        self._sums = herd.buffer(f"intervals{interval_s}", durable=True)
        self._closed = herd.column("intervals.closed", -np.inf, durable=True)
        self._edge = herd.column("intervals.edge", -np.inf)
        self._lying = herd.column("intervals.lying", np.nan, durable=True)
        self._unsummed = 0

    def add_motion(self, spans: Rows) -> None:
        seconds = spans["seconds"]
        sound_s = np.where(motion.believable(spans["gravity_g"]), seconds, np.nan)
        sums = {"imu_s": sound_s, "activity": spans["activity"] * sound_s}
        sums |= {"sampled_s": seconds, "gravity_g": spans["gravity_g"] * seconds}
        self._add(spans, motion.SPAN_S, sums)

    def add_behavior(self, rows: Rows, length_s: float, verdicts: Predictions, source: Origin) -> None:
        sums = {f"{source}.{name}": _seconds(rows, verdicts, name) for name in BEHAVIORS}
        self._add(
            rows, length_s, sums | {f"{source}.s": np.where(verdicts.confidence > 0, rows["seconds"], np.nan)}
        )

    def add_posture(self, rows: Rows, length_s: float, verdicts: Predictions) -> None:
        lying_s = _seconds(rows, verdicts, "lying")
        known = np.flatnonzero(np.isfinite(lying_s))
        rows, lying = rows.take(known), (verdicts.total[known] == "lying").astype(float)
        lay_down = lying > grouped.shift(rows.who, lying, self._lying)
        self._add(rows, length_s, {"lying_s": lying_s[known]})
        self._add(rows, 1e-3, {"lying_bouts": lay_down.astype(float)})

    def add_track(self, track: Rows) -> None:
        track = track.take(np.isfinite(track["step_s"]))
        self._add(track, track["step_s"], {"track_s": track["step_s"], "distance_m": track["distance_m"]})

    def add_temperature(self, status: Rows) -> None:
        status = status.take(np.isfinite(status["temperature"]))
        sums = {"temperature": status["temperature"].astype(float), "temperatures": np.ones(len(status))}
        self._add(Rows(status.who, status.time + 1e-3), 1e-3, sums)

    def close(self, reached: Array, latest: Array) -> Rows:
        """The totals, timed at their start, of the intervals that end by `reached` (a time for each slot).

        With them come those that a clock left behind when it was set back, far beyond her `latest` reading.
        """
        edge = np.floor(reached / self.interval_s) * self.interval_s
        due = edge != self._edge[: len(edge)]
        if not due.any():
            return Rows()
        self._edge[: len(edge)] = edge
        sums = _summed(self._sums.pull(due))
        over = sums.time < edge[sums.who]
        abandoned = sums.time > latest[sums.who] + REPEATED_S
        self._sums.add(sums.take(~over & ~abandoned))
        totals = self._totals(sums.take(over))
        self._closed[totals.who] = totals.time + self.interval_s
        return Rows.concat([self._totals(sums.take(abandoned)), totals])

    def peek(self, wanted: Array) -> Rows:
        """The totals so far of the open intervals of the slots marked in `wanted`."""
        return self._totals(self._compact(wanted))

    def compact(self) -> None:
        """Keep one row for each open interval."""
        self._compact(np.ones(len(self._herd), bool))
        self._unsummed = 0

    def _compact(self, wanted: Array) -> Rows:
        sums = _summed(self._sums.pull(wanted))
        self._sums.add(sums)
        return sums

    def _add(self, rows: Rows, length_s: float | Array, sums: dict[str, Array]) -> None:
        """Add sums over the `length_s` before each row's time, shared among the intervals it touches."""
        if not len(rows):
            return
        begin = rows.time - length_s
        first = np.floor((begin + 1e-5) / self.interval_s)
        row, nth = grouped.expand((np.ceil(rows.time / self.interval_s) - first).astype(np.intp))
        start = (first[row] + nth) * self.interval_s
        overlap_s = np.minimum(rows.time[row], start + self.interval_s) - np.maximum(begin[row], start)
        share = overlap_s / (rows.time - begin)[row]
        parts = Rows(rows.who[row], start, {name: values[row] * share for name, values in sums.items()})
        closed = self._closed[parts.who]
        late = (start < closed) & (start >= closed - REPEATED_S)
        if late.any():
            known = np.isfinite(list(parts.columns.values())).any(axis=0)
            self._herd.counts["late_for_totals"] += int((late & known).sum())
            parts = parts.take(~late)
        self._sums.add(parts)
        self._unsummed += len(parts) + 20
        if self._unsummed > 20_000 + 4 * len(self._herd):
            self.compact()

    def _totals(self, sums: Rows) -> Rows:
        sums = sums.take((sums.get("sampled_s") > 0) | (sums.get("track_s") > 0))
        by_imu = sums.get("imu_s") > 0
        observed_s = np.where(
            by_imu,
            sums.get("imu_s"),
            np.where(sums.get("gnss.s") > 0, sums.get("gnss.s"), sums.get("track_s")),
        )
        # Time that was gone over twice, by a clock set back, must not add up to more than the interval.
        minutes = np.minimum(self.interval_s / np.fmax(observed_s, 1), 1) / 60
        totals = {
            f"{name}_min": np.where(sums.get("imu.s") > 0, sums.get(f"imu.{name}"), sums.get(f"gnss.{name}"))
            * minutes
            for name in BEHAVIORS
        }
        totals |= {
            "interval_s": np.full(len(sums), float(self.interval_s)),
            "coverage": np.nan_to_num(observed_s / self.interval_s).clip(max=1),
            "activity": sums.get("activity") / sums.get("imu_s"),
            "lying_min": sums.get("lying_s") * minutes,
            "lying_bouts": sums.get("lying_bouts"),
            "distance_m": sums.get("distance_m"),
            "temperature": sums.get("temperature") / sums.get("temperatures"),
            "gravity_g": sums.get("gravity_g") / sums.get("sampled_s"),
        }
        return Rows(sums.who, sums.time, totals)


def _seconds(rows: Rows, verdicts: Predictions, total: str) -> Array:
    return np.where(verdicts.offered.get(total, False), (verdicts.total == total) * rows["seconds"], np.nan)


def _summed(parts: Rows) -> Rows:
    """One row for each animal and interval. Sums run in time order, however the rows were batched."""
    first = grouped.starts(parts.who, parts.time)
    group = np.repeat(np.arange(len(first)), np.diff(first, append=len(parts)))
    sums = {}
    for name, values in parts.columns.items():
        known = np.flatnonzero(~np.isnan(values))
        total = np.bincount(group[known], values[known], len(first))
        sums[name] = np.where(np.bincount(group[known], minlength=len(first)), total, np.nan)
    return Rows(parts.who[first], parts.time[first], sums)
