"""A network server's uplink messages, saved one to a line, as the readings that a gateway would have got."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from herdgate.config import Uplink
from herdgate.plugins.lorawan.reader import UplinkReader
from herdgate.plugins.lorawan.servers import MAX_BYTES
from herdgate.replay.batches import GATHER_S, Arrival
from herdgate_bridge.errors import InputError
from herdgate_bridge.summary import Summary

MAX_GATHERED = 5000


def read_uplinks(
    path: Path, server: str, mapping: str | None, start: float, counts: Counter[str], summary: Summary
) -> Iterator[Arrival]:
    """A message without a time came with the one before it, and the first at `start`."""
    reader = UplinkReader(Uplink(cast(Any, server), mapping=Path(mapping) if mapping else None), counts)
    began, arrival, gathered = math.nan, start, 0
    with path.open("rb") as file:
        while line := file.readline(2 * MAX_BYTES):
            if b"{" not in line:
                continue
            message = line[line.index(b"{") :]  # `mosquitto_sub -v` puts the topic first
            if math.isfinite(sent := reader.sent_at(message)):
                arrival = sent
            if math.isnan(arrival):
                raise InputError(f"{path}: its first uplink has no time; say when it came with --start")
            if gathered >= MAX_GATHERED or not 0 <= arrival - began < GATHER_S:
                if batch := reader.readings():
                    yield began, batch
                began, gathered = arrival, 0
            reader.take(message, arrival)
            gathered += 1
    if batch := reader.readings():
        yield began, batch
    account = reader.report()
    if account.unread and not account.last_read:
        raise InputError(f"{path}: {account.last_fault}; give a --mapping, as in docs/collars.md")
    if account.absent_fields:
        summary.remarks.append(f"no uplink has the mapping's {', '.join(account.absent_fields)}")
