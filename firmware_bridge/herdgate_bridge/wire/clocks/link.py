"""The clocks of a link of text lines or WitMotion packets, and the samples that wait for a time."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Rows
from herdgate_bridge.wire.clocks import HELD
from herdgate_bridge.wire.clocks.pace import Pace
from herdgate_bridge.wire.clocks.uptime import UncheckedUptime
from herdgate_bridge.wire.clocks.wall import NEVER_SET_S, WallClock
from herdgate_bridge.wire.source import MAX_COLLARS, Source

MAX_HELD = 100_000


class LinkClocks:
    """A clock for each collar. With `counting`, the rows' `time` is a counter; else it is ignored."""

    def __init__(self, source: Source, counts: Counter[str], *, counting: bool) -> None:
        self.stepped_s = 0.0  # how far the gateway's clock has jumped
        self._source, self._counts, self._counting = source, counts, counting
        self._clock = lru_cache(MAX_COLLARS)(
            lambda _: UncheckedUptime() if counting else Pace(source.rate_hz)
        )
        self._held: dict[str, Rows] = {}
        self._held_rows = self._offered_rows = 0
        self._has_timed = False

    def stamp(
        self, rows: Rows, collars: Sequence[str], arrival: float, wall: WallClock | None = None
    ) -> Rows:
        """The rows that now have a time, held ones among them. `who` indexes `collars` in both.

        With `wall`, the rows' `time` is a local date and time, which is believed if it has been set.
        """
        if wall is None:
            return self._by_arrival(rows, collars, arrival)
        is_set = rows.time > NEVER_SET_S
        believed = rows.take(is_set)
        believed.time = wall.times(believed, collars, arrival)
        return Rows.concat([self._by_arrival(rows.take(~is_set), collars, arrival), believed])

    def finish(self) -> None:
        self._drop_held()
        if self._offered_rows > 1 and not (self._has_timed or self._counting):
            raise InputError(
                f"{self._source.port}: it carries no times and its rate could not be measured; "
                "give the samples per second with --rate (rate_hz in a [[source]])"
            )

    def _by_arrival(self, rows: Rows, collars: Sequence[str], arrival: float) -> Rows:
        if not len(rows):
            return Rows()
        if math.isnan(arrival):
            cure = "--start, or give its clock's --timezone" if self._counting else "--start and --rate"
            raise InputError(f"{self._source.port}: it carries no UTC time; say when it began with {cure}")
        if self._held_rows > MAX_HELD:
            self._drop_held()
        if len(collars) > 1:
            rows = rows.take(np.argsort(rows.who, kind="stable"))
        bounds = np.searchsorted(rows.who, np.arange(len(collars) + 1)).tolist()
        times, released = np.empty(len(rows)), []
        for who, collar in enumerate(collars):
            own = slice(bounds[who], bounds[who + 1])
            if own.start == own.stop:
                continue
            held = self._held.pop(collar, None)
            ticks = rows.time[own] if held is None else np.append(held.time, rows.time[own])
            stamps = self._clock(collar).times(ticks, arrival - self.stepped_s) + self.stepped_s
            times[own] = stamps if held is None else stamps[len(held) :]
            if held is not None:
                self._held_rows -= len(held)
                released.append(Rows(np.full(len(held), who), stamps[: len(held)], held.columns))
            if stamps[-1] == HELD:
                self._held[collar] = Rows.concat([held or Rows(), rows.take(own)]).take(stamps == HELD)
                self._held_rows += len(self._held[collar])
        rows = Rows.concat([*released, Rows(rows.who, times, rows.columns)])
        timed = np.isfinite(rows.time)
        self._counts["untimed_readings"] += int(np.isnan(rows.time).sum())
        self._offered_rows += len(times)
        self._has_timed |= bool(timed.any())
        return rows.kept(timed)

    def _drop_held(self) -> None:
        self._counts["untimed_readings"] += self._held_rows
        self._held, self._held_rows = {}, 0
