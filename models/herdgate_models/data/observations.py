"""A herd's totals or positions, from tables, from the agent's messages, or from raw recordings replayed."""

import gzip
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import msgspec
import numpy as np

from herdgate.core import grouped
from herdgate.core.herd.names import natural_order
from herdgate.messages import Message, iso_time
from herdgate.playback import Playback
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import OWN_SENSOR, TOTALS, Array, Rows
from herdgate_bridge.unpacking import open_unpacked

Leaf = Literal["activity", "position"]
# For each leaf: its columns, and the payload's field for each.
FIELDS: dict[Leaf, dict[str, str]] = {
    "activity": {name: name for name in (*TOTALS, "interval_s", "coverage")},
    "position": {"lat": "latitude", "lon": "longitude"},
}
MESSAGE = re.compile(rb'^[^{\n,;]*\{.*"(?:time|topic)"\s*:', re.MULTILINE)


class SourceFile(NamedTuple):
    """The file that some rows came from, and the sensor that they are of."""

    path: Path
    sensor: str


@dataclass(kw_only=True)
class Observations(Rows):
    """Rows of one file after another. `who` indexes `animals`, and the column `source` `sources`."""

    animals: list[str]
    sources: list[SourceFile]

    def in_order(self) -> "Observations":
        """By animal, then time, and without repeats: messages are delivered twice, and exports overlap."""
        order = np.argsort(grouped.key(self.who, self.time), kind="stable")
        return self.take(order[grouped.starts(self.who[order], self.time[order])])

    def refuse_negative(self, columns: dict[str, Array]) -> None:
        for name, values in columns.items():
            if len(negative := np.flatnonzero(values < 0)):
                row = negative[0]
                number = self.get("line")[row]
                line = f", line {number:.0f}" if number > 0 else ""
                raise InputError(
                    f"{self.sources[self['source'][row]].path}{line}: the column {name} is negative in "
                    f"{len(negative):,} of {len(self):,} rows, first {values[row]:g} for "
                    f"{self.animals[self.who[row]]} at {iso_time(float(self.time[row]))}; use a column that "
                    "starts at zero, such as a count or a time, or empty those cells if they mean no reading"
                )


Part = tuple[Rows, Sequence[str], SourceFile]


def read_observations(
    paths: Sequence[Path],
    playback: Playback,
    leaf: Leaf,
    extra: Sequence[str] = (),
    *,
    as_written: bool = False,
) -> Observations:
    """The columns of a leaf, and those named in `extra`, as far as the files have them."""
    fields = FIELDS[leaf] | {name: name for name in extra}
    parts: list[Part] = []
    raw = []
    for path in paths:
        if not playback.is_table(path):
            raw.append(path)
        elif holds_messages(path):
            parts += _from_payloads(_payloads(path, leaf), fields, path)
        else:
            batches = playback.rows(path, extra=extra, as_written=as_written)
            first = next(batches)
            if first.columns.keys() & fields.keys() or first.columns.keys().isdisjoint(["ax", "lat"]):
                parts += [
                    (each.only([*fields, "line"]), each.collars, SourceFile(path, each.provenance.sensor))
                    for each in chain([first], batches)
                ]
            else:
                raw.append(path)
    if raw:
        parts += _from_payloads(_replayed(raw, playback, leaf), fields, raw[0])
    if not any(len(rows) for rows, _, _ in parts):
        raise InputError(
            f"{paths[0]}: no rows or `{leaf}` messages found; give a table, or what `replay` prints"
        )
    rows = joined(parts)
    if as_written:
        return _in_written_order(rows)
    for name in rows.columns.keys() & TOTALS.keys():  # a stray -999 stands for no reading
        rows.columns[name] = np.where(rows[name] < 0, np.nan, rows[name])
    return rows


def _in_written_order(rows: Observations) -> Observations:
    """By file and line. A file's rows may have been read one sensor after another."""
    paths = list(dict.fromkeys(source.path for source in rows.sources))
    file = np.array([paths.index(source.path) for source in rows.sources])[rows["source"]]
    line = rows.get("line")
    goes_back = (file[1:] < file[:-1]) | ((file[1:] == file[:-1]) & (line[1:] < line[:-1]))
    return rows.take(np.lexsort((line, file))) if goes_back.any() else rows


def holds_messages(path: Path) -> bool:
    with _opened(path) as file:
        return bool(MESSAGE.search(file.read(1 << 16)))


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    if not path.is_file():
        raise InputError(f"{path}: a pipe cannot be read twice; save what it gives to a file first")
    try:
        with open_unpacked(path) as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {error}; copy or compress it again") from None


def _payloads(path: Path, leaf: Leaf) -> Iterator[dict[str, Any]]:
    """From lines as `replay` prints them, or as `mosquitto_sub` does, with the topic in front or without."""
    has_field = re.compile(b"|".join(f'"{name}"'.encode() for name in FIELDS[leaf].values()))
    with _opened(path) as file:
        for number, line in enumerate(file, 1):
            if not has_field.search(line):
                continue
            front, brace, rest = line.partition(b"{")
            try:
                message = msgspec.json.decode(brace + rest)
                payload = message.get("payload", message)
                topic = str(message.get("topic") or front.decode().strip() or payload.get("id", ""))
                # A bare payload's id has the topic's levels in it.
                of_leaf = "/" not in topic or leaf in topic.split("/")[-2:]
                is_daily = "date" in payload
                if "animal" in payload and of_leaf and not is_daily:
                    time = datetime.fromisoformat(payload["time"]).timestamp()
                    yield payload | {"time": time, "line": number}
            except (ValueError, KeyError, TypeError, AttributeError, msgspec.DecodeError):
                if line.endswith(b"\n"):  # a subscriber may be stopped in the middle of its last line
                    raise InputError(f"{path}, line {number}: not a whole message; delete the line") from None


def _replayed(paths: Sequence[Path], playback: Playback, leaf: Leaf) -> Iterator[dict[str, Any]]:
    from herdgate.files.config_file import load_config
    from herdgate.files.load import load_pipeline  # only raw recordings need the model

    pipeline = load_pipeline(load_config(None), None, everything=leaf == "position")

    def messages() -> Iterator[Message]:
        for now, batch in playback.arrivals(paths):
            yield from pipeline.feed(batch, now)
        yield from pipeline.finish()

    for message in messages():
        if message.leaf == leaf and message.payload:
            payload = msgspec.to_builtins(message.payload)
            yield payload | {"time": datetime.fromisoformat(payload["time"]).timestamp()}


def _from_payloads(payloads: Iterable[dict[str, Any]], fields: dict[str, str], path: Path) -> Iterator[Part]:
    fields = fields | {"line": "line"}
    animals: dict[str, int] = {}
    who: defaultdict[str, list[int]] = defaultdict(list)  # by sensor, as the cells are
    cells: defaultdict[str, list[list[Any]]] = defaultdict(list)
    for payload in payloads:
        sensor = payload.get("sensor") or OWN_SENSOR
        who[sensor].append(animals.setdefault(str(payload["animal"]), len(animals)))
        cells[sensor].append([payload["time"], *map(payload.get, fields.values())])
    for sensor in cells:
        try:
            time, *columns = np.array(cells[sensor], float).T
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{path}: a message has something else where a number belongs: {error}"
            ) from None
        rows = Rows(np.array(who[sensor], np.intp), time, dict(zip(fields, columns, strict=True)))
        yield rows, list(animals), SourceFile(path, sensor)


def joined(parts: Sequence[Part]) -> Observations:
    """The parts as one table, with their animals numbered in natural order."""
    animals = sorted({name for _, names, _ in parts for name in names}, key=natural_order)
    place = {name: number for number, name in enumerate(animals)}
    sources = {
        source: number for number, source in enumerate(dict.fromkeys(source for _, _, source in parts))
    }
    rows = Rows.concat(
        Rows(
            np.array([place[name] for name in names], np.intp)[rows.who],
            rows.time,
            rows.columns | {"source": np.full(len(rows), sources[source], np.int32)},
        )
        for rows, names, source in parts
    )
    return Observations(rows.who, rows.time, rows.columns, animals=animals, sources=[*sources])


def interval_lengths(rows: Observations) -> Array:
    """Each row's `interval_s`, or else the usual spacing of the rows in its file; NaN if there is none."""
    interval_s = rows["interval_s"].astype(float)
    for source in np.unique(rows["source"][np.isnan(interval_s)]):
        own = rows["source"] == source
        order = np.argsort(grouped.key(rows.who[own], rows.time[own]), kind="stable")
        steps_s = np.diff(rows.time[own][order])[np.diff(rows.who[own][order]) == 0]
        if (steps_s > 0).any():
            interval_s[own & np.isnan(interval_s)] = np.quantile(steps_s[steps_s > 0], 0.5, method="lower")
    return interval_s


def within_dates(day: Array, first: date | None, last: date | None) -> Array:
    """Whether each day, counted from 1970, is from `first` through `last`."""
    ordinal = day + date(1970, 1, 1).toordinal()
    return (ordinal >= (first or date.min).toordinal()) & (ordinal <= (last or date.max).toordinal())
