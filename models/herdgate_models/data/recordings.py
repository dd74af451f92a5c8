"""Recordings, read once and kept in pieces that can be played again and again, however large they are."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from herdgate.core import grouped
from herdgate.core.behavior.manifest import Target
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.features import motion
from herdgate.core.features.tracks import FIX_PERIOD_S
from herdgate.core.herd.register import Register
from herdgate.playback import Playback
from herdgate_bridge.columns.names import standard_name
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import ACCELEROMETER, Array, Kind, Readings, Rows
from herdgate_bridge.tables.recording import TableRows
from herdgate_models.data.labels import TARGETS, Labels, even_runs, from_rows, guess_meaning, stretches
from herdgate_models.data.marks import (
    ON,
    STRAY,
    labels_of_marks,
    marked_headers,
    read_marks,
    stray_mark,
    usual_classes,
)
from herdgate_models.progress import progress

PIECE_S = HOUR_S  # files are merged by time this finely
BATCH_ROWS = 250_000
IN_MEMORY_BYTES = 64_000_000  # beyond this, the pieces go to a temporary file
SURVEYED_ROWS = 20_000  # of each batch


class _Piece(NamedTuple):
    """Up to an hour of one file's readings of one kind, as it lies in the spool."""

    hour: float
    start: float
    kind: Kind
    offset: int


class Recordings:
    """The samples, fixes and label columns of some tables and captures. `who` indexes `animals`."""

    def __init__(
        self, paths: Sequence[Path], playback: Playback | None = None, register: Register | None = None
    ) -> None:
        self.name = _named(paths)
        self.channels: set[str] = set()
        self.first, self.last = np.inf, -np.inf
        self._index: dict[str, int] = {}
        self._spool = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self._pieces: list[_Piece] = []
        self._steps_s: defaultdict[Kind, list[Array]] = defaultdict(list)
        self._labels: list[tuple[Target, Rows]] = []
        playback = replace(playback or Playback(), fix_period_s=FIX_PERIOD_S)
        register = register or Register()
        tables = [path for path in paths if playback.is_table(path)]
        self._tables, self._playback, self._register = tables, playback, register
        for path in progress(tables, "Reading", len(tables)):
            self._keep(str(path), self._table(path))
        # A gateway's captures are read together, since a frame or a collar's clock may span two of them.
        if captures := [path for path in paths if not playback.is_table(path)]:
            arrivals = playback.arrivals(captures)
            self._keep(
                _named(captures),
                ((now, register.identify(each)) for now, batch in arrivals for each in batch),
            )
        if not self._pieces:
            raise InputError(
                f"{self.name}: no IMU samples and no positions; give ax, ay, az in g, or lat, lon in degrees"
            )
        self._pieces.sort(key=lambda piece: (piece.hour, piece.start))
        self.animals = list(self._index)
        self.labels = self._gathered(self._labels)

    def __del__(self) -> None:
        self._spool.close()

    @cached_property
    def marked_labels(self) -> Labels:
        """Those of tables that have a column for each behavior. Such tables are read again for it."""
        parts, not_marks = [], set()
        for path in self._tables:
            if not (headers := marked_headers(path, self._playback)):
                continue
            for rows in self._rows(path, text=headers):
                columns = {header: read_marks(rows[header]) for header in headers}
                not_marks |= {header for header in headers if (columns[header] == STRAY).any()}
                if spoiled := usual_classes(sorted(not_marks)):
                    cell = rows[spoiled[0]][columns[spoiled[0]] == STRAY][0]
                    raise InputError(f"{path}: {stray_mark(spoiled[0], cell)}")
                parts.append(even_runs(Rows(self._numbered(rows.who, rows.collars), rows.time, columns)))
        runs = Rows.concat(parts)
        marks = {
            header: runs[header] == ON for header in runs.columns if header not in {*not_marks, "end", "rows"}
        }
        labels = labels_of_marks(marks, runs["rows"]) if usual_classes(marks) else {}
        return self._gathered(
            [
                (target, stretches(runs.who, runs.time, runs["end"], own, runs["rows"]))
                for target, own in labels.items()
            ]
        )

    def named_after_files(self) -> set[str]:
        """The animals who have the name of their file, since it gives no other."""
        return {
            name
            for path, summary in self._playback.summaries.items()
            if not any(column.name == "animal" for column in summary.used)
            for name in summary.animals
            if path.name.startswith(f"{name}.")
        }

    def period_s(self, kind: Kind) -> float | None:
        """The usual time between an animal's readings of one kind, if there are any."""
        steps_s = np.concatenate([np.empty(0), *self._steps_s[kind]])
        return float(np.median(steps_s)) if len(steps_s) else None

    def batches(self, kinds: Collection[Kind]) -> Iterator[list[Readings]]:
        """All readings of some kinds in order of time, each batch with its fixes first."""
        waiting: list[Readings] = []
        rows, last_hour = 0, None
        pieces = [piece for piece in self._pieces if piece.kind in kinds]
        for piece in progress(pieces, "Features", len(pieces)):
            # Where kinds come together, neither may run ahead of the other.
            if rows > BATCH_ROWS and (len(kinds) == 1 or piece.hour != last_hour):
                yield self._joined(waiting)
                waiting, rows = [], 0
            self._spool.seek(piece.offset)
            waiting.append(pickle.load(self._spool))
            rows, last_hour = rows + len(waiting[-1]), piece.hour
        yield self._joined(waiting)

    def _joined(self, pieces: list[Readings]) -> list[Readings]:
        """One `Readings` of each kind. All pieces number the animals alike, so none is renumbered."""
        kinds: tuple[Kind, ...] = ("fix", "imu")
        joined = {kind: Rows.concat(piece for piece in pieces if piece.kind == kind) for kind in kinds}
        return [
            Readings(rows.who, rows.time, rows.columns, kind=kind, collars=self.animals)
            for kind, rows in joined.items()
            if len(rows)
        ]

    def _keep(self, name: str, arrivals: Iterable[tuple[float | None, Readings]]) -> None:
        """Put the samples and fixes of one source into the spool, and check their unit."""
        gravities_g = [np.empty(0)]
        for arrival, readings in arrivals:
            if readings.kind not in ("imu", "fix") or not len(readings):
                continue
            readings = replace(readings, who=self._numbered(readings.who, readings.collars), collars=())
            gravities_g.append(self._survey(readings))
            # A capture keeps the order that it came in, wrong times and all.
            time = readings.time if arrival is None else np.full(len(readings), arrival)
            for start, stop in pairwise([*grouped.starts(np.floor(time / PIECE_S)), len(time)]):
                self._pieces.append(
                    _Piece(time[start] // PIECE_S, time[start], readings.kind, self._spool.tell())
                )
                pickle.dump(readings.take(slice(start, stop)), self._spool, pickle.HIGHEST_PROTOCOL)
        gravity_g = np.concatenate(gravities_g)
        if len(gravity_g) and not motion.believable(np.median(gravity_g, keepdims=True)):
            fault = motion.unit_fault(float(np.median(gravity_g)))
            raise InputError(f"{name}: {fault}; state the units in a mapping file (--mapping)")

    def _gathered(self, parts: list[tuple[Target, Rows]]) -> Labels:
        labels = Labels.gather(parts)
        for rows in labels.groups.values():
            rows.columns["animal"] = np.array(list(self._index), object)[rows.who]
        return labels

    def _rows(self, path: Path, text: Sequence[str] = ()) -> Iterator[TableRows]:
        """A table's rows, under the names of the animals who wore its collars."""
        for rows in self._playback.rows(path, text=text):
            worn = self._register.identify(Readings(rows.who, rows.time, kind="imu", collars=rows.collars))
            rows.who, rows.collars = worn.who, list(worn.collars)
            yield rows

    def _table(self, path: Path) -> Iterator[tuple[None, Readings]]:
        """A table's readings. Its labels are taken in the same pass."""
        for nth, rows in enumerate(self._rows(path)):
            if nth == 0 and self._is_notes(path, rows):
                raise InputError(
                    f"{path} is an observer's notes, not a recording; give it as --labels {path}"
                )
            for target, labels in from_rows(rows).items():
                self._labels.append((target, replace(labels, who=self._numbered(labels.who, rows.collars))))
            yield from ((None, readings) for readings in rows.readings())

    def _is_notes(self, path: Path, rows: TableRows) -> bool:
        """Whether a table has only intervals or changes, which as rows would label only their starts."""
        labels = [rows[target] for target in TARGETS if target in rows.columns]
        if not labels or rows.columns.keys() - {*TARGETS, "sequence"}:
            return False
        has_ends = any(standard_name(header) == "end" for header in self._playback.summaries[path].ignored)
        return has_ends or guess_meaning(rows.who, rows.time, labels) == "changes"

    def _numbered(self, who: Array, collars: Sequence[str]) -> Array:
        present = np.flatnonzero(np.bincount(who)).tolist()
        numbers = np.zeros(len(collars), np.intp)
        numbers[present] = [self._index.setdefault(collars[each], len(self._index)) for each in present]
        return numbers[who]

    def _survey(self, readings: Readings) -> Array:
        """Note what the readings have, and give the length of some of their accelerations."""
        self.first, self.last = min(self.first, readings.time.min()), max(self.last, readings.time.max())
        self.channels |= {name for name, column in readings.columns.items() if np.isfinite(column).any()}
        some = readings.take(slice(SURVEYED_ROWS))
        steps_s = np.diff(np.sort(grouped.key(some.who, some.time))) / 1000
        steps_s = steps_s[(steps_s > 0) & (steps_s < DAY_S)]
        # Every 50th step keeps the median, and bounds the memory that a long recording takes.
        first = min(len(steps_s) // 2, 25)
        self._steps_s[readings.kind].append(np.sort(steps_s)[first::50].copy())
        stride = len(readings) // 200 + 1
        lengths_g = np.linalg.norm([readings[axis][::stride] for axis in ACCELEROMETER], axis=0)
        return lengths_g[np.isfinite(lengths_g)]


def _named(paths: Sequence[Path]) -> str:
    return str(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
