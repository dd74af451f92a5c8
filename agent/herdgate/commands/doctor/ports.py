"""Is anything readable arriving on a port, in which format, and how full is the link?"""

import errno
import glob
import grp
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from herdgate.commands.doctor.broker import Health, PortHealth
from herdgate.commands.doctor.finding import Finding
from herdgate.commands.doctor.host import user_name
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import DECODED
from herdgate_bridge.serial_ports import Port, expand
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source

MAX_BYTES = 2_000_000
ENOUGH_BYTES = 5000  # to hold a whole message of any format
UNDERSTOOD = (*DECODED, "no_fix", "undated_fixes")
CROWDED = 0.8  # of the baud rate; collars send in bursts, so a fuller link loses some
BITS_PER_BYTE = 10  # with the start and stop bits
UNREADABLE = (
    "check `baud` against the receiver's own setting, then the wiring; docs/collars.md lists the formats"
)


class Decoded(NamedTuple):
    """What one format's decoder makes of the bytes that were heard."""

    messages: int  # not readings, which a stream without times gives only after some seconds
    collars: int
    counts: Counter[str]


def check_source(source: Source, seconds: float, health: Health | None) -> list[Finding]:
    if not (sources := expand(source)):
        return [Finding("FAIL", f"port {source.port}", "no port matches", plugged_in())]
    return [finding for each in sources for finding in _check_port(each, seconds, health)]


def plugged_in() -> str:
    ports = sorted(glob.glob("/dev/serial/by-id/*"))  # noqa: PTH207
    return f"set `port` under [[source]] to one of: {', '.join(ports)}" if ports else "plug the receiver in"


def _check_port(source: Source, seconds: float, health: Health | None) -> Iterator[Finding]:
    subject = f"port {source.port}"
    try:
        reads = _listen(source, seconds)
    except OSError as error:
        served = [each for each in health.ports if each.port == source.port and each.open] if health else []
        if error.errno == errno.EAGAIN and served:
            yield from _by_the_service(subject, source, served[0])
        else:
            yield _unopened(subject, source, error)
        return
    if not reads:
        cure = "check the receiver's power and cable; for collars that send seldom, give more --seconds"
        yield Finding("FAIL", subject, f"nothing arrived in {seconds:g} s", cure)
        return
    size = sum(len(data) for data, _ in reads)
    ours = _decode(source, reads)
    # What waited in the port before it was opened says nothing of the rate.
    fresh = size - len(reads[0][0]) if len(reads) > 1 else size
    took_s = reads[-1][1] - reads[0][1] if size >= MAX_BYTES else seconds
    bytes_per_s = fresh / max(took_s, 1e-3)
    rate = _rate(source, bytes_per_s)
    if ours.messages:
        yield Finding("ok", subject, f"{source.format} from {ours.collars} collar(s); {rate}")
        yield from _strain(subject, source, bytes_per_s, ours.counts)
        return
    others = {name: _decode(replace(source, format=name), reads).messages for name in FORMATS}
    if others[best := max(others, key=others.__getitem__)]:
        yield Finding(
            "FAIL", subject, f"it sends {best}, not {source.format}; {rate}", f'set format = "{best}"'
        )
    else:
        yield Finding("FAIL", subject, f"{size} bytes arrived, in no known format; {rate}", UNREADABLE)


def _listen(source: Source, seconds: float) -> list[tuple[bytes, float]]:
    reads, size = [], 0
    with Port(source) as port:
        end = time.monotonic() + seconds
        while (left_s := end - time.monotonic()) > 0 and size < MAX_BYTES:
            if data := port.read(min(left_s, 0.5)):
                reads.append((data, time.time()))
                size += len(data)
    return reads


def _decode(source: Source, reads: list[tuple[bytes, float]]) -> Decoded:
    decoder, batch = FORMATS[source.format](source, 0), []
    with suppress(InputError):
        for data, arrival in reads:
            batch += decoder.feed(data, arrival)
        batch += decoder.finish()
    collars = {readings.collars[who] for readings in batch for who in set(readings.who.tolist())}
    return Decoded(sum(decoder.counts[name] for name in UNDERSTOOD), len(collars) or 1, decoder.counts)


def _by_the_service(subject: str, source: Source, port: PortHealth) -> Iterator[Finding]:
    """Two readers would each get half of the bytes, so the service's own figures stand in."""
    rate = _rate(source, port.bytes_per_s or 0)
    look = "stop the service and run this again, to see what the port sends"
    if port.bytes_per_s and any(port.counts.get(name) for name in UNDERSTOOD):
        yield Finding("ok", subject, f"the service reads {source.format} from it; {rate}")
        yield from _strain(subject, source, port.bytes_per_s, Counter(port.counts))
    elif port.counts.get("bytes", 0) > ENOUGH_BYTES and port.bytes_per_s:
        yield Finding("FAIL", subject, f"the service finds no {source.format} in it; {rate}", look)
    else:
        yield Finding("warn", subject, "the service has it open, but its last report shows no readings", look)


def _unopened(subject: str, source: Source, error: OSError) -> Finding:
    if error.errno in (errno.EAGAIN, errno.EBUSY):
        cure = "if that is the service, look again in a minute; otherwise stop it"
        return Finding("warn", subject, "another program is reading it", cure)
    if error.errno == errno.ENOENT:
        return Finding("FAIL", subject, "it does not exist", plugged_in())
    if error.errno == errno.EACCES:
        cure = "give it to the group dialout with a udev rule"
        with suppress(OSError, KeyError):
            if (group := grp.getgrgid(Path(source.port).stat().st_gid)).gr_gid:
                cure = f"run: sudo adduser {user_name()} {group.gr_name}"
        return Finding("FAIL", subject, f"{user_name()} may not open it", cure)
    return Finding("FAIL", subject, os.strerror(error.errno) if error.errno else str(error), "check `port`")


def _fullness(source: Source, bytes_per_s: float) -> float | None:
    """Native USB and networks take no notice of the baud rate."""
    if "://" in source.port or Path(source.port).resolve().name.startswith("ttyACM"):
        return None
    return bytes_per_s * BITS_PER_BYTE / source.baud


def _rate(source: Source, bytes_per_s: float) -> str:
    fullness = _fullness(source, bytes_per_s)
    return f"{bytes_per_s:.0f} B/s" + ("" if fullness is None else f", {fullness:.0%} of {source.baud} baud")


def _strain(subject: str, source: Source, bytes_per_s: float, counts: Counter[str]) -> Iterator[Finding]:
    if (_fullness(source, bytes_per_s) or 0) > CROWDED:
        cure = "raise `baud` at both ends, sample more slowly, or share the collars among more ports"
        yield Finding("warn", subject, "the link is nearly full", cure)
    if counts["no_fix"] and not counts["fixes"]:
        yield Finding(
            "warn", subject, "no receiver has a fix", "give the antennas open sky and a few minutes"
        )
    damaged = sum(count for name, count in counts.items() if name.startswith("bad_"))
    if damaged > 2 + 0.02 * sum(counts[name] for name in UNDERSTOOD):
        yield Finding("warn", subject, f"{damaged} damaged messages", "check the cable and the radio's range")
