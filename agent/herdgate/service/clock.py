"""Arrival time: the system's clock where the network sets it, and otherwise what the collars' fixes say.

The system's clock itself is never set. Every step of ours is reported, so that it is not taken for silence.

Each collar's fixes give an offset from the monotonic clock to UTC. It counts once it has stayed the same for
a few seconds, which a backlog's does not. The clock follows the offset that most collars agree on.

Invariant: no fix, and no saved time, moves the clock to another decade than the system's or this program's.
"""

import ctypes
import logging
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from herdgate.core.collar_clocks import PROGRAM_WRITTEN, is_of_this_era
from herdgate_bridge.readings import Readings

STEP_S = 2  # a smaller change of the system's clock is drift
AGREE_S = 3
STEADY_S = 8  # a receiver is believed once it has kept pace with real time for this long; a backlog does not
LATE_S = 120  # fixes this far behind may only have been slow to come
FORGET_S = 1800
MAX_COLLARS = 64
TIME_ERROR = 5

log = logging.getLogger(__name__)
_libc = ctypes.CDLL(None)


def synchronized() -> bool:
    """Whether the system's clock has been set from the network."""
    # With no modes set, the call only reads.
    state = _libc.adjtimex(ctypes.create_string_buffer(512)) if hasattr(_libc, "adjtimex") else 0
    return state != TIME_ERROR if state >= 0 else Path("/run/systemd/timesync/synchronized").exists()


class GnssOffset(NamedTuple):
    """One collar's fixes. Times are on the monotonic clock, and `offset` is from that to UTC."""

    offset: float
    since: float
    heard: float


class GatewayClock:
    """The monotonic clock plus an offset, which follows the best source of the time."""

    def __init__(
        self,
        system: Callable[[], float] = time.time,
        monotonic: Callable[[], float] = time.monotonic,
        synchronized: Callable[[], bool] = synchronized,
    ) -> None:
        self._system, self._monotonic, self._synchronized = system, monotonic, synchronized
        self._offset = self._system_offset = system() - monotonic()
        self._offsets: dict[str, GnssOffset] = {}
        self.source: Literal["network", "gnss", "system"] = "network" if self._trusted() else "system"

    def now(self) -> float:
        return self._monotonic() + self._offset

    def resume(self, saved: float) -> None:
        """A machine with no clock battery boots in the past: start no earlier than the last run ended."""
        if self.source != "network" and is_of_this_era(saved, self.now()):
            self._offset += max(saved - self.now(), 0)

    def hear(self, batch: Iterable[Readings]) -> None:
        if self.source == "network":
            return
        moment = self._monotonic()
        for fixes in batch:
            if fixes.kind == "fix":
                for who, stamp in dict(zip(fixes.who.tolist(), fixes.time.tolist(), strict=True)).items():
                    if not is_of_this_era(stamp, self._system()):
                        continue
                    collar, offset = fixes.collars[who], stamp - moment
                    known = self._offsets.get(collar)
                    if known and abs(offset - known.offset) <= AGREE_S:
                        self._offsets[collar] = known._replace(heard=moment)
                    elif known or len(self._offsets) < MAX_COLLARS:
                        self._offsets[collar] = GnssOffset(offset, moment, moment)

    def adjust(self) -> float:
        """Follow the best source. Returns the step that this made, or 0."""
        before, system_offset = self._offset, self._system() - self._monotonic()
        drift, self._system_offset = system_offset - self._system_offset, system_offset
        if self._trusted():
            self._offset, self.source = system_offset, "network"
        elif (gnss := self._gnss()) is not None:
            self.source = "gnss"
            if not -LATE_S < gnss - self._offset < AGREE_S:
                self._offset = gnss
        elif self.source != "gnss" and system_offset + self._monotonic() > PROGRAM_WRITTEN:
            self._offset, self.source = system_offset if abs(drift) > STEP_S else before + drift, "system"
        if abs(step_s := self._offset - before) <= STEP_S:
            return 0
        log.warning("The clock has stepped by %+.0f s, to follow %s time", step_s, self.source)
        return step_s

    def _trusted(self) -> bool:
        return self._system() > PROGRAM_WRITTEN and self._synchronized()

    def _gnss(self) -> float | None:
        """The offset that most of the collars agree on."""
        moment = self._monotonic()
        self._offsets = {name: each for name, each in self._offsets.items() if moment - each.heard < FORGET_S}
        offsets = [each.offset for each in self._offsets.values() if each.heard - each.since >= STEADY_S]
        if not offsets:
            return None
        middle = statistics.median_high(offsets)
        agreeing = sum(abs(offset - middle) <= 2 * AGREE_S for offset in offsets)
        # Old receivers are 1024 weeks behind, and a recording may be played in real time.
        believable = moment + middle > min(PROGRAM_WRITTEN, self.now() - LATE_S)
        return middle if believable and 2 * agreeing > len(self._offsets) else None


class GivenClock(GatewayClock):
    """A clock that is believed as it is, however fast it runs."""

    def __init__(self, now: Callable[[], float]) -> None:
        super().__init__()
        self.source, self._now = "network", now

    def now(self) -> float:
        return self._now()

    def adjust(self) -> float:
        return 0
