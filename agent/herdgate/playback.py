"""Recordings as the batches that a gateway would have got: captures and tables, merged by time."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from herdgate import runs
from herdgate_bridge.formats import FORMATS
from herdgate_bridge.readings import Readings
from herdgate_bridge.source import Source

BATCH_S = 300  # the most time that one batch should span, so that silence is seen when it happens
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

    def arrivals(self, paths: Sequence[Path]) -> Iterator[Arrival]:
        # Fixes are let in a little early, since a window may look back on them.
        def turn(arrival: Arrival) -> float:
            return arrival[0] - BATCH_S * all(readings.kind == "fix" for readings in arrival[1])

        now = before = -math.inf
        for time, batch in heapq.merge(*map(self._file, paths), key=turn):
            now = max(now, time) if time > before - 3 * BATCH_S else time
            before = time
            yield now, batch

    def is_table(self, path: Path) -> bool:
        ending = path.suffix.lower().removeprefix(".")
        return self.format is None and (ending == "csv" or ending not in FORMATS)

    def _file(self, path: Path) -> Iterator[Arrival]:
        for time, batch in self._table(path) if self.is_table(path) else self._stream(path):
            yield time, [replace(readings, port=path.name) for readings in batch]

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
                    early, middle, late = np.quantile(
                        times[:: len(times) // 64 + 1], [0.25, 0.5, 0.75], method="lower"
                    )
                    growth = np.clip(BATCH_S / 2.5 / max(late - early, 1e-3), 0.5, 2)
                    size = int(np.clip(size * growth, *READ_BYTES))
                    yield float(middle), batch
        self.counts += decoder.counts

    def _table(self, path: Path) -> Iterator[Arrival]:
        from herdgate_bridge.tables.recording import read_readings  # loads the table library

        options = {"animal": self.animal, "timezone": self.timezone, "date_order": self.date_order}
        for batch in read_readings(path, mapping=self.mapping, **options):
            slices: dict[float, list[Readings]] = {}
            for readings in batch:
                known = readings.time + np.nan_to_num(readings["interval_s"])  # totals come at their end
                first = runs.starts(known // BATCH_S).tolist()
                for start, stop in zip(first, [*first[1:], len(known)], strict=True):
                    slices.setdefault(known[start] // BATCH_S * BATCH_S, []).append(
                        readings.take(slice(start, stop))
                    )
            yield from sorted(slices.items())
