"""Batches of readings with their times of arrival, and how small ones are joined."""

from collections.abc import Iterable, Iterator

from herdgate_bridge.readings import Readings

BATCH_S = 300  # what a batch may span where it must keep in step with others
GATHER_S = 30  # the service's turns, or uplinks, are joined into batches of up to this long
MAX_GATHERED_ROWS = 100_000

Arrival = tuple[float, list[Readings]]  # when a batch came, and the batch


def gathered(arrivals: Iterable[Arrival], span_s: float) -> Iterator[Arrival]:
    """Join the batches that come within `span_s`, since each batch has a fixed cost.

    They take the first one's time, so a collar is never found silent in a batch that has it.
    """
    began, rows = 0.0, 0
    parts: list[Readings] = []
    for time, batch in arrivals:
        if parts and (rows > MAX_GATHERED_ROWS or not 0 <= time - began < span_s):
            yield began, parts
            parts, rows = [], 0
        if not parts:
            began = time
        parts += batch
        rows += sum(map(len, batch))
    if parts:
        yield began, parts
