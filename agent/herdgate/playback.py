"""Recordings as the batches that a gateway would have got: captures and tables, merged by time.

The reader of each kind of file is imported when one is met, since loading them all slows every command.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from herdgate.plugins.lorawan.servers import SERVERS, server_of
from herdgate.replay.batches import BATCH_S, Arrival, gathered
from herdgate.replay.streams import stream_arrivals
from herdgate.replay.tables import table_arrivals
from herdgate.store.capture_format import is_capture
from herdgate_bridge.failed_fixes import FailedFixes
from herdgate_bridge.readings import DECODED, Readings
from herdgate_bridge.summary import NO_FIX, Summary
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.nmea import is_nmea_log
from herdgate_bridge.wire.source import Source

if TYPE_CHECKING:
    from herdgate_bridge.tables.recording import TableRows

READ_BYTES = 1 << 23  # shared among the files
MIN_READ_BYTES = 1 << 18
SNIFFED_BYTES = 1 << 14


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
    encoding: str | None = None  # of tables; without it, their bytes tell
    # Of the files that have been read.
    summaries: dict[Path, Summary] = field(default_factory=dict, repr=False, compare=False)

    def arrivals(
        self, paths: Sequence[Path], on_step: Callable[[float], None] | None = None
    ) -> Iterator[Arrival]:
        """`on_step` is told where the clock of a gateway that made a capture was stepped."""
        captures = [path for path in paths if is_capture(path)]
        tables = [path for path in paths if self.is_table(path)]
        streams = [path for path in paths if path not in captures + tables]
        read_bytes = max(READ_BYTES // max(len(streams), 1), MIN_READ_BYTES)
        sources = [self._given_to_animal(path, read_bytes) for path in streams]
        if captures:
            sources.append(self._captures(captures, on_step))
        if tables:
            link = tables[0].name if len(tables) == 1 else "tables"
            sources.append(
                table_arrivals([self._table(path, link) for path in tables], in_step=bool(sources))
            )
        return sources[0] if len(sources) == 1 else _merged(sources)

    def is_table(self, path: Path) -> bool:
        return not is_capture(path) and self._wire_format(path) is None

    def rows(self, path: Path, **wanted: Any) -> Iterator["TableRows"]:
        """A table's rows, with its labels. `wanted` is passed on to `read_rows`."""
        return (rows for rows, _ in self._rows_and_readings(path, **wanted))

    def _wire_format(self, path: Path) -> str | None:
        ending = path.suffix.lower().removeprefix(".")
        if self.format or (ending in FORMATS and ending != "csv"):
            return self.format or ending
        if not path.is_file():  # what is read from a pipe is gone
            return None
        with path.open("rb") as file:
            head = file.read(SNIFFED_BYTES)
        return "nmea" if is_nmea_log(head) else server_of(head)

    def _rows_and_readings(self, path: Path, **wanted: Any) -> Iterator[tuple["TableRows", list[Readings]]]:
        from herdgate_bridge.tables.recording import read_rows

        summary = self.summaries[path] = Summary()
        for rows in read_rows(
            path,
            mapping=self.mapping,
            animal=self.animal,
            timezone=self.timezone,
            date_order=self.date_order,
            start=self.start,
            rate_hz=self.rate_hz,
            encoding=self.encoding,
            summary=summary,
            **wanted,
        ):
            summary.animals.update(rows.collars)
            yield rows, summary.note_readings(rows.readings())

    def _given_to_animal(self, path: Path, read_bytes: int) -> Iterator[Arrival]:
        """As in a table, `animal` outranks a stream's name for her, but a herd is never made into one."""
        name = self.animal if self.animal and self._names_one_other(path, read_bytes) else None
        for time, batch in self._decoded(path, read_bytes):
            yield time, [_renamed(readings, name) for readings in batch] if name else batch
        summary = self.summaries[path]
        if name:
            summary.animals = {name}
        elif self.animal and summary.animals - {self.animal}:
            summary.remarks.append("--animal is not used, since the file names its animals")

    def _names_one_other(self, path: Path, read_bytes: int) -> bool:
        """Reads ahead, which takes long only if the answer is yes."""
        if not path.is_file():
            return False
        ahead = replace(self, counts=Counter(), summaries={})
        for _ in ahead._decoded(path, read_bytes):
            if len(names := ahead.summaries[path].animals) > 1 or self.animal in names:
                return False
        return True

    def _decoded(self, path: Path, read_bytes: int) -> Iterator[Arrival]:
        return self._uplinks(path) if self._wire_format(path) in SERVERS else self._stream(path, read_bytes)

    def _captures(self, paths: list[Path], on_step: Callable[[float], None] | None) -> Iterator[Arrival]:
        from herdgate.replay.captures import read_captures

        counts: Counter[str] = Counter()
        self.summaries |= {path: Summary("a gateway's capture") for path in paths}
        summary = self.summaries[paths[0]]  # they are read as one
        if self.animal:
            summary.remarks.append("--animal is not used, since a capture names its animals")
        for time, batch in read_captures(paths, self.fix_period_s, counts, on_step):
            yield time, summary.note_readings(batch)
        self._note_counts(summary, counts)

    def _uplinks(self, path: Path) -> Iterator[Arrival]:
        from herdgate.replay.uplinks import read_uplinks

        server, counts = self._wire_format(path) or "", Counter[str]()
        summary = self.summaries[path] = Summary(f"uplinks of {server}")
        for time, batch in read_uplinks(path, server, self.mapping, self.start, counts, summary):
            yield time, summary.note_readings(batch)
        self._note_counts(summary, counts)

    def _stream(self, path: Path, read_bytes: int) -> Iterator[Arrival]:
        from herdgate_bridge.wire.text.decoder import LineDecoder

        source = Source(
            str(path),
            self._wire_format(path) or "",
            animal=self.animal,
            mapping=Path(self.mapping) if self.mapping else None,
            rate_hz=self.rate_hz,
            timezone=self.timezone,
        )
        decoder = FORMATS[source.format](source, self.fix_period_s)
        if self.date_order and isinstance(decoder, LineDecoder):
            decoder = LineDecoder(source, self.fix_period_s, self.date_order)
        summary = self.summaries[path] = Summary(f"the serial format {source.format}")

        def batches() -> Iterator[list[Readings]]:
            with path.open("rb") as file:
                while data := file.read(read_bytes):
                    yield decoder.feed(data, self.start)
            yield decoder.finish()

        for time, batch in stream_arrivals(map(summary.note_readings, batches())):
            yield time, [replace(readings, port=path.name) for readings in batch]
        if isinstance(decoder, LineDecoder) and decoder.layout:
            decoder.layout.describe(summary)
        self._note_counts(summary, decoder.counts)

    def _table(self, path: Path, link: str) -> Iterator[list[Readings]]:
        failed = FailedFixes()
        for rows, batch in self._rows_and_readings(path):
            batch += failed.among(rows, rows.collars, rows.provenance)
            yield [replace(readings, port=link) for readings in batch]

    def _note_counts(self, summary: Summary, counts: Counter[str]) -> None:
        self.counts += counts
        for name in sorted(counts.keys() - DECODED):
            summary.left_out[NO_FIX if name == "no_fix" else name.replace("_", " ")] += counts[name]


def _renamed(readings: Readings, animal: str) -> Readings:
    provenance = replace(readings.provenance, names="either")
    return replace(readings, who=np.zeros_like(readings.who), collars=[animal], provenance=provenance)


def _merged(sources: list[Iterator[Arrival]]) -> Iterator[Arrival]:
    in_time_order = heapq.merge(*map(_fixes_early, sources), key=itemgetter(0))
    return gathered(in_time_order, BATCH_S / 2)


def _fixes_early(arrivals: Iterator[Arrival]) -> Iterator[Arrival]:
    """A batch of fixes alone is let in a little early, since a window may look back on it."""
    for time, batch in arrivals:
        only_fixes = bool(batch) and all(readings.kind == "fix" for readings in batch)
        yield (time - BATCH_S if only_fixes else time), batch
