"""Of the copies of an interval's totals that feeders send, the one with the highest coverage wins.

Invariants:
- Each animal's intervals leave oldest first, and each once. A copy that comes after that, or after a later
  interval has left, is late: it is not held, and the pipeline's ledger decides whether it is news.
- A whole interval that follows the last one cannot be bettered, and leaves at once. Any other waits.
- An open copy, of an interval that its feeder has not closed, starts only a long wait.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from msgspec import Struct

from herdgate.config import HubSettings
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.state import HerdState

WHOLE = 0.999
POOR = 0.5  # with less coverage, another feeder likely has more
OPEN_WAIT_S = HOUR_S  # beyond the interval's own length
AHEAD_S = HOUR_S
MAX_HELD = 2000  # for one animal: three weeks of quarter hours
Key = TypeVar("Key")


class Copy(Struct):
    """One feeder's totals of one interval."""

    feeder: str
    model: str | None
    values: dict[str, float]
    due: float = 0  # on arrival time

    @property
    def coverage(self) -> float:
        return self.values["coverage"]


class Stream(Struct):
    """One animal's totals from one sensor."""

    animal: str
    sensor: str
    held: dict[int, Copy] = {}  # by start, in milliseconds
    start_ms: int = 0  # of the last interval that left
    end_ms: int = 0
    feeder: str = ""  # that it came from


class Streams(Struct):
    """All of them, as they are saved."""

    streams: list[Stream] = []


def forget_oldest(entries: dict[Key, Any], time_of: Callable[[Key], float]) -> None:
    """A quarter go at once, so that a stream of invented numbers does not have them sorted for each."""
    for key in sorted(entries, key=time_of)[: len(entries) // 4 + 1]:
        del entries[key]


class BestCopies:
    """Holds each interval's totals while a better copy may still come."""

    def __init__(self, settings: HubSettings, herd: HerdState) -> None:
        self._settings, self._max_streams = settings, herd.capacity
        self._saved = herd.record("hub.copies", Streams).streams
        self._streams = {(each.animal, each.sensor): each for each in self._saved}
        self._waiting = {key: stream for key, stream in self._streams.items() if stream.held}
        self._awaited: dict[str, tuple[bool, float]] = {}  # by feeder: whether it is online, and until when
        self._quiet_until = -math.inf

    def __len__(self) -> int:
        return sum(len(stream.held) for stream in self._waiting.values())

    def offer(self, animal: str, sensor: str, start: float, copy: Copy, is_open: bool, now: float) -> bool:
        """Returns whether the copy is held. One that is not should be passed on at once."""
        key, start_ms = (animal, sensor), round(start * 1000)
        if key not in self._streams:
            if len(self._streams) >= self._max_streams and not self._make_room():
                return False
            self._streams[key] = Stream(animal, sensor)
            self._saved.append(self._streams[key])
        stream = self._streams[key]
        if start <= now + AHEAD_S < stream.start_ms / 1000 - DAY_S:  # her clock was wrong, and has been set
            stream.start_ms = stream.end_ms = 0
        if start_ms <= stream.start_ms:
            return False
        copy.due = now + (copy.values["interval_s"] + OPEN_WAIT_S if is_open else self._settings.wait_s)
        rival = stream.held.setdefault(start_ms, copy)
        best = stream.held[start_ms] = copy if copy.coverage > rival.coverage else rival
        best.due = min(copy.due, rival.due)
        self._waiting[key] = stream
        return True

    def _make_room(self) -> bool:
        """Forget some of the streams that hold nothing. Returns whether there were any."""
        if len(self._waiting) < len(self._streams):
            idle = {key: stream for key, stream in self._streams.items() if not stream.held}
            forget_oldest(idle, lambda key: self._streams[key].start_ms)
            self._streams = idle | self._waiting
            self._saved[:] = self._streams.values()
        return len(self._streams) < self._max_streams

    def hold_on(self, now: float) -> None:
        """The broker may be about to deliver what it has queued, so nothing's wait ends just yet."""
        self._quiet_until = now + self._settings.wait_s

    def feeder_is(self, feeder: str, online: bool, now: float) -> None:
        if self._awaited.get(feeder, (True, 0))[0] != online and len(self._awaited) < self._max_streams:
            wait_s = self._settings.wait_s if online else HOUR_S * self._settings.offline_wait_h
            self._awaited[feeder] = online, now + wait_s

    def winners(self, now: float) -> Iterator[tuple[Stream, float, Copy]]:
        """The totals that leave now, each with its start."""
        for key, stream in [*self._waiting.items()]:
            starts = sorted(stream.held)
            due = [start for start in starts if stream.held[start].due <= now and now >= self._quiet_until]
            last_due, model = max(due, default=0), stream.held[starts[0]].model
            for start in starts:
                copy = stream.held[start]
                follows = start <= stream.end_ms
                is_doubtful = not follows or copy.coverage < POOR
                awaited = is_doubtful and now < self._awaited.get(stream.feeder, (True, 0))[1]
                ready = (follows and copy.coverage >= WHOLE) or (start <= last_due and not awaited)
                # The pipeline batches totals by model, so another model's wait for the next call.
                if copy.model != model or not (ready or len(stream.held) > MAX_HELD):
                    break
                stream.start_ms, stream.end_ms = start, start + round(1000 * copy.values["interval_s"])
                stream.feeder = copy.feeder
                yield stream, start / 1000, stream.held.pop(start)
            if not stream.held:
                del self._waiting[key]
