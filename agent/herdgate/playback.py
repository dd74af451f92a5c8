"""Recordings as the batches that a gateway would have got: captures and tables, merged by time."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from herdgate import runs
from herdgate.captures.reader import is_capture, read_captures
from herdgate_bridge.formats import FORMATS
from herdgate_bridge.readings import Readings, joined
from herdgate_bridge.source import Source

BATCH_S = 300  # the most time that one batch should span, so that silence is seen when it happens
BATCH_ROWS = 20_000  # more are not worth copying together
READ_BYTES = (4096, 1 << 21)

Arrival = tuple[float, list[Readings]]  # when a batch came, and the batch


@dataclass
class Playback:
    """How to read recordings that do not say it all themselves."""

    format: str | None = None  # of byte streams; without it, a file's ending tells
    animal: str | None = None
    mapping: str | None = None  # a file, or the name of a preset
    timezone: str | None = None  # of times that are written without one
    date_order: str | None = None
    start: float = math.nan  # for streams without times
    rate_hz: float | None = None
    fix_period_s: float = 0
    counts: Counter[str] = field(default_factory=Counter)  # what was skipped

    def arrivals(
        self, paths: Sequence[Path], on_step: Callable[[float], None] | None = None
    ) -> Iterator[Arrival]:
        """`on_step` is told where the clock of a gateway that made a capture was stepped."""
        others = [path for path in paths if not is_capture(path)]
        sources = [self._table(path) if self.is_table(path) else self._stream(path) for path in others]
        merged = heapq.merge(*sources, key=_turn)
        if captures := [path for path in paths if is_capture(path)]:
            recorded = read_captures(captures, self.fix_period_s, self.counts, on_step)
            return heapq.merge(recorded, _gathered(merged), key=lambda arrival: arrival[0])
        return _gathered(merged)

    def is_table(self, path: Path) -> bool:
        ending = path.suffix.lower().removeprefix(".")
        return self.format is None and not is_capture(path) and (ending == "csv" or ending not in FORMATS)

    def _stream(self, path: Path) -> Iterator[Arrival]:
        source = Source(
            str(path),
            self.format or path.suffix.lower().removeprefix("."),
            animal=self.animal,
            mapping=Path(self.mapping) if self.mapping else None,
            rate_hz=self.rate_hz,
            timezone=self.timezone,
        )
        decoder = FORMATS[source.format](source, self.fix_period_s)
        size, more = READ_BYTES[0], True
        with path.open("rb") as file:
            while more:
                data = file.read(size)
                more = bool(data)
                batch = decoder.feed(data, self.start) if more else decoder.finish()
                if batch:
                    # Quantiles, so that one mistimed frame does not move the clock.
                    times = max(batch, key=len).time
                    times = np.sort(times[:: len(times) // 64 + 1])
                    early, middle, late = (float(times[len(times) * quarter // 4]) for quarter in (1, 2, 3))
                    growth = min(max(BATCH_S / 2.5 / max(late - early, 1e-3), 0.5), 2)
                    size = min(max(int(size * growth), READ_BYTES[0]), READ_BYTES[1])
                    yield middle, [replace(readings, port=path.name) for readings in batch]
        self.counts += decoder.counts

    def _table(self, path: Path) -> Iterator[Arrival]:
        from herdgate_bridge.tables.recording import read_readings  # loads the table library

        for batch in read_readings(
            path,
            mapping=self.mapping,
            animal=self.animal,
            timezone=self.timezone,
            date_order=self.date_order,
            start=self.start,
        ):
            yield from heapq.merge(*map(_slices, batch), key=_turn)


def _slices(readings: Readings) -> Iterator[Arrival]:
    known = readings.time + np.nan_to_num(readings["interval_s"])  # totals come at their end
    for start, stop in pairwise([*runs.starts(known // BATCH_S).tolist(), len(known)]):
        yield float(known[start]), [readings.take(slice(start, stop))]


def _turn(arrival: Arrival) -> float:
    """Fixes are let in a little early, since a window may look back on them."""
    time, batch = arrival
    return time - BATCH_S * (len(batch) == 1 and batch[0].kind == "fix")


def _gathered(arrivals: Iterable[Arrival]) -> Iterator[Arrival]:
    """What several files have for the same few minutes, as one batch."""
    now, began, size = -math.inf, math.nan, 0
    parts: list[Readings] = []
    for time, batch in arrivals:
        turn = _turn((time, batch))
        if parts and turn // BATCH_S != began // BATCH_S:
            yield now, joined(parts)
            parts, size = [], 0
        if not parts:
            now, began = time if time < now - 3 * BATCH_S else max(now, turn), turn
        parts += batch
        size += sum(map(len, batch))
        if size >= BATCH_ROWS:
            yield now, joined(parts)
            parts, size = [], 0
    if parts:
        yield now, joined(parts)
