"""Captures as the readings that the service got from them, at the times that it got them."""

import gzip
import heapq
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from herdgate.config import Uplink
from herdgate.plugins.lorawan.reader import UplinkReader
from herdgate.replay.batches import GATHER_S, Arrival, gathered
from herdgate.service.decoding import Decoding
from herdgate.store.capture_format import (
    LENGTH,
    MAX_RECORD_BYTES,
    VERSION,
    CaptureRecord,
    Header,
    Port,
    Server,
    Turn,
    Uplinks,
)
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Readings, joined
from herdgate_bridge.serial_ports import Chunk
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source


class Decoded(NamedTuple):
    """The readings of one or more of the service's turns."""

    arrival: float
    batch: list[Readings]
    step_s: float = 0  # how far the clock stepped just before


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
        *(_batches(_run(run, fix_period_s, counts)) for run in runs), key=attrgetter("arrival")
    )
    for arrival, batch, step_s in merged:
        if step_s and on_step:
            on_step(step_s)
        yield arrival, batch


def _run(paths: list[Path], fix_period_s: float, counts: Counter[str]) -> Iterator[Decoded]:
    decoding, arrival = Decoding(fix_period_s), 0.0
    ports: list[Source] = []
    readers: dict[Uplink, UplinkReader] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for path in paths:
            ports, servers = [], []
            for record in _records(path, counts):
                if isinstance(record, Port):
                    ports.append(_source(record, path, Path(scratch)))
                elif isinstance(record, Server):
                    servers.append(_reader(record, path, Path(scratch), readers, counts))
                elif isinstance(record, Uplinks):
                    arrival = record.arrival
                    yield Decoded(arrival, _read_uplinks(record, servers, path))
                elif isinstance(record, Turn):
                    if record.step_s:
                        decoding.clock_stepped(record.step_s)
                    if not all(0 <= number < len(ports) for number, _, _ in record.chunks):
                        raise InputError(f"{path}: the capture is damaged; copy it again")
                    arrival = record.arrival
                    chunks = [Chunk(ports[number], data, cut) for number, data, cut in record.chunks]
                    yield Decoded(arrival, decoding.feed(chunks, arrival), record.step_s)
        yield Decoded(arrival, decoding.feed([Chunk(source, b"", cut=True) for source in ports], arrival))
    counts += decoding.total_counts()


def _batches(turns: Iterable[Decoded]) -> Iterator[Decoded]:
    """Turns are joined, but never across a step of the clock."""
    steps = 0

    def steps_so_far(turn: Decoded) -> int:
        nonlocal steps
        if turn.step_s:
            steps += 1
        return steps

    for _, between_steps in groupby(turns, steps_so_far):
        first = next(between_steps)
        if first.step_s:
            yield Decoded(first.arrival, [], first.step_s)
        arrivals = ((turn.arrival, turn.batch) for turn in chain([first], between_steps))
        for arrival, batch in gathered(arrivals, GATHER_S):
            yield Decoded(arrival, joined(batch))


def _read_uplinks(record: Uplinks, servers: list[UplinkReader], path: Path) -> list[Readings]:
    for number, message in record.messages:
        if not 0 <= number < len(servers):
            raise InputError(f"{path}: the capture is damaged; copy it again")
        servers[number].take(message, record.arrival)
    return [readings for server in servers for readings in server.readings()]


def _with_mapping(settings: dict[str, Any], mapping: bytes | None, scratch: Path) -> dict[str, Any]:
    if mapping is None:
        return settings
    copy = scratch / f"{zlib.crc32(mapping):08x}.toml"
    copy.write_bytes(mapping)
    return settings | {"mapping": copy}


def _reader(
    server: Server, path: Path, scratch: Path, known: dict[Uplink, UplinkReader], counts: Counter[str]
) -> UplinkReader:
    """The one that an earlier file of the run had, if any, since it remembers which uplinks are repeats."""
    settings = _with_mapping(server.settings, server.mapping, scratch)
    try:
        uplink = msgspec.convert(settings, Uplink, dec_hook=lambda _, value: Path(value))
        return known.setdefault(uplink, UplinkReader(uplink, counts))
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"{path}: {error}") from None


def _source(port: Port, path: Path, scratch: Path) -> Source:
    settings = _with_mapping(port.source, port.mapping, scratch)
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
