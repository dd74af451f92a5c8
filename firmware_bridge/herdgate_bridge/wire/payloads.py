"""What a collar that makes its own totals sends, in an uplink or a frame: either form of the payload."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from herdgate_bridge.readings import Readings, Rows
from herdgate_bridge.wire.compact import read_compact
from herdgate_bridge.wire.compact_layout import MARKS
from herdgate_bridge.wire.spans import records_at
from herdgate_bridge.wire.totals import MARK, PAYLOAD, read_totals

COMPACT_MARKS = tuple(MARKS.values())


def is_ours(payload: bytes) -> bool:
    """Whether an uplink looks like a collar's payload, and not like that of another device on the network."""
    if len(payload) == PAYLOAD.itemsize and payload[0] == MARK:
        return True
    return len(payload) > 0 and payload[0] in COMPACT_MARKS


def read_payloads(
    buffer: bytes, payloads: Rows, collars: Sequence[str], counts: Counter[str]
) -> list[Readings]:
    """The readings in payloads that have `at` and `length` in the buffer, timed when they were sent."""
    data = np.frombuffer(buffer, np.uint8)
    is_compact = np.isin(data[payloads["at"]], COMPACT_MARKS) & (payloads["length"] > 0)
    is_plain = ~is_compact & (payloads["length"] >= PAYLOAD.itemsize)
    counts["bad_totals"] += int((~is_compact & ~is_plain).sum())
    batch = []
    if len(plain := payloads.take(is_plain)):
        records = records_at(buffer, plain["at"], PAYLOAD)
        batch += read_totals(records, plain.who, plain.time, collars, counts)
    if is_compact.any():
        batch += read_compact(buffer, payloads.take(is_compact), collars, counts)
    return batch
