"""The flat tables that `replay` writes in place of its messages."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from herdgate.messages import Message
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import TOTALS
from herdgate_bridge.tables.writing import TableWriter

# For each leaf, the fields that follow `time`. Totals begin as an export's do, so they are read as such.
FIELDS = {
    "state": ("animal", "behavior", "confidence", "posture", "reason", "source", "model", "window_s"),
    "activity": (
        *("animal", "sensor", "model", "interval_s", "coverage", *TOTALS),
        *("temperature", "gravity_g", "activity_index", "level"),
    ),
}
TEXT_FIELDS = ("animal", "behavior", "posture", "reason", "source", "model", "sensor", "level")
ROWS_AT_ONCE = 50_000


class MessageTable(TableWriter):
    """A table with a row for each message of one leaf."""

    def __init__(self, path: Path, leaf: str) -> None:
        super().__init__(path)
        self.path, self.count = path, 0
        self._leaf = leaf
        self._waiting: list[Any] = []

    def add(self, messages: Iterable[Message]) -> None:
        self._waiting += [each.payload for each in messages if each.leaf == self._leaf]
        if len(self._waiting) >= ROWS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        """Write the rows that wait. A table without any still gets its header."""
        payloads, self._waiting = self._waiting, []
        if self.count and not payloads:
            return
        self.count += len(payloads)
        seconds = {
            text: datetime.fromisoformat(text).timestamp() for text in {each.time for each in payloads}
        }
        columns: dict[str, Any] = {"time": np.array([seconds[each.time] for each in payloads])}
        for name in FIELDS[self._leaf]:
            values = [getattr(each, name) for each in payloads]
            columns[name] = _coded(values) if name in TEXT_FIELDS else np.array(values, float)
        self.write(columns)


def check_targets(targets: Sequence[Path], inputs: Iterable[Path]) -> None:
    taken = {path.resolve() for path in inputs}
    for path in targets:
        if path.suffix.lower() not in ("", ".csv", ".parquet"):
            raise InputError(
                f"{path}: a table is written as CSV or Parquet; end its name in .csv or .parquet"
            )
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice, and would be written over; give the table another name")
        taken.add(path.resolve())


def _coded(words: list[str | None]) -> tuple[Any, list[str]]:
    """As numbers and the words that they stand for. The empty word keeps a column of nulls a text column."""
    numbers = {"": 0}
    return np.array([numbers.setdefault(word or "", len(numbers)) for word in words], np.intp), list(numbers)
