"""Captures as the readings that the service got from them, at the times that it got them."""

import gzip
import heapq
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import msgspec

from herdgate.replay.arrivals import Arrival
from herdgate.service.decoding import Decoding
from herdgate.store.capture_format import (
    LENGTH,
    MAX_RECORD_BYTES,
    VERSION,
    CaptureRecord,
    Header,
    Port,
    Turn,
    is_capture,
)
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Readings, joined
from herdgate_bridge.serial_ports import Chunk
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source

__all__ = ["is_capture", "read_captures"]

GATHER_S = 30  # turns are joined into batches of up to this long, since each batch has a fixed cost


def read_captures(
    paths: Sequence[Path],
    fix_period_s: float,
    counts: Counter[str],
    on_step: Callable[[float], None] | None = None,
) -> Iterator[Arrival]:
    """The files of one run of the service go through the same decoders; runs are merged by time."""
    headers = {_header(path): path for path in paths}
    ordered = sorted(headers, key=lambda header: (header.run, header.number))
    runs = [[headers[each] for each in files] for _, files in groupby(ordered, lambda header: header.run)]
    merged = heapq.merge(
        *(_gathered(_run(run, fix_period_s, counts)) for run in runs), key=lambda each: each[0]
    )
    for arrival, batch, step_s in merged:
        if step_s and on_step:
            on_step(step_s)
        yield arrival, batch


Stepped = tuple[float, list[Readings], float]  # an arrival, and the clock's step before it


def _run(paths: list[Path], fix_period_s: float, counts: Counter[str]) -> Iterator[Stepped]:
    decoding, arrival = Decoding(fix_period_s), 0.0
    ports: list[Source] = []
    with tempfile.TemporaryDirectory() as scratch:
        for path in paths:
            ports = []
            for record in _records(path, counts):
                if isinstance(record, Port):
                    ports.append(_source(record, path, Path(scratch)))
                elif isinstance(record, Turn):
                    if record.step_s:
                        decoding.clock_stepped(record.step_s)
                    if not all(0 <= number < len(ports) for number, _, _ in record.chunks):
                        raise InputError(f"{path}: the capture is damaged; copy it again")
                    arrival = record.arrival
                    chunks = [Chunk(ports[number], data, cut) for number, data, cut in record.chunks]
                    yield arrival, decoding.feed(chunks, arrival), record.step_s
        yield arrival, decoding.feed([Chunk(source, b"", cut=True) for source in ports], arrival), 0
    counts += decoding.total_counts()


def _gathered(turns: Iterable[Stepped]) -> Iterator[Stepped]:
    """Joined turns take the first one's time, so a collar is never found silent in a batch that has it."""
    began, step_s, size = 0.0, 0.0, 0
    parts: list[Readings] = []
    for arrival, batch, stepped_s in turns:
        if (parts or step_s) and (stepped_s or not 0 <= arrival - began < GATHER_S or size > 100_000):
            yield began, joined(parts), step_s
            parts, step_s, size = [], 0, 0
        if not (parts or step_s):
            began, step_s = arrival, stepped_s
        parts += batch
        size += sum(map(len, batch))
    if parts:
        yield began, joined(parts), step_s


def _source(port: Port, path: Path, scratch: Path) -> Source:
    settings = dict(port.source)
    if port.mapping is not None:
        settings["mapping"] = mapping = scratch / f"{zlib.crc32(port.mapping):08x}.toml"
        mapping.write_bytes(port.mapping)
    try:
        source = msgspec.convert(settings, Source, dec_hook=lambda _, value: Path(value))
        FORMATS[source.format](source, 0)
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    return source


def _header(path: Path) -> Header:
    header = next(_records(path, Counter()), None)
    if not isinstance(header, Header):
        raise InputError(f"{path}: not a capture of herdgate's; for raw bytes, name their --format")
    if header.version > VERSION:
        raise InputError(f"{path}: it has format {header.version}; upgrade herdgate")
    return header


def _records(path: Path, counts: Counter[str]) -> Iterator[CaptureRecord]:
    """All that can be read. A file that is still being written, or was when the power failed, has no end."""
    decoder = msgspec.msgpack.Decoder(CaptureRecord)
    with gzip.open(path) as file:
        try:
            while prefix := file.read(LENGTH.size):
                size = int.from_bytes(prefix, "little")
                yield decoder.decode(file.read(size if size <= MAX_RECORD_BYTES else 0))
        except EOFError:
            pass
        except (gzip.BadGzipFile, zlib.error, msgspec.DecodeError):
            counts["damaged_captures"] += 1
