"""Tables with one state in each row, as an ear tag, an observer or `replay --states` writes them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import HOUR_S
from herdgate.playback import Playback
from herdgate_bridge.columns.zones import QUARTER_HOUR_S
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array, Rows
from herdgate_models.data.observations import Observations, Part, SourceFile, joined

MAX_STATES = 32
GAP_STEPS = 3  # where rows come at a pace, a wait of more than this many long steps is a gap
MAX_BOUT_S = 4 * HOUR_S  # where rows are changes, no state lasts longer
MAX_REPEATS = 0.1  # rows are changes unless more than this share repeat the state before


def read_state_minutes(paths: Sequence[Path], playback: Playback, column: str) -> Observations:
    """A row for each animal and quarter of an hour, with a column of minutes for each state in `column`."""
    parts: list[Part] = []
    numbers: dict[str, int] = {"": 0}
    for path in paths:
        for batch in playback.rows(path, text=[column]):
            words = batch.columns.get(column, [""] * len(batch))
            state = np.array([numbers.setdefault(word.casefold(), len(numbers)) for word in words])
            parts.append((Rows(batch.who, batch.time, {"state": state}), batch.collars, SourceFile(path, "")))
    if not 2 <= len(numbers) - 1 <= MAX_STATES:
        raise InputError(
            f"{paths[0]}: a budget needs 2 to {MAX_STATES} states, and the column {column} has "
            f"{len(numbers) - 1}; give --behaviors the column of states, or two columns of time or more"
        )
    rows = joined(parts).in_order()
    who, time, state, minutes = _pieces(rows, _lengths_s(rows))
    first = grouped.starts(who, time)
    rows.who, rows.time = who[first], time[first]
    rows.columns = {
        name: np.add.reduceat(np.where(state == numbers[name], minutes, 0), first)
        for name in sorted(numbers)[1:]  # a row without a state ends the one before, and counts for nothing
    }
    return rows


def _lengths_s(rows: Rows) -> Array:
    """A state lasts until her next row. Her last, and one before a gap, lasts as long as is usual."""
    step_s = np.diff(rows.time, append=np.inf)
    followed = np.diff(rows.who, append=-1) == 0
    if not followed.any():
        return np.ones(len(rows))
    repeats = np.diff(rows["state"], append=-1)[followed] == 0
    at_a_pace = repeats.mean() > MAX_REPEATS
    longest_s = GAP_STEPS * np.quantile(step_s[followed], 0.95) if at_a_pace else MAX_BOUT_S
    return np.where(followed & (step_s <= longest_s), step_s, np.median(step_s[followed]))


def _pieces(rows: Rows, lengths_s: Array) -> tuple[Array, Array, Array, Array]:
    """Each state cut at the quarter hours: the animal, the quarter's start, the state and its minutes."""
    end = rows.time + lengths_s
    first = rows.time // QUARTER_HOUR_S
    row, nth = grouped.expand((np.ceil(end / QUARTER_HOUR_S) - first).astype(np.intp))
    start = (first[row] + nth) * QUARTER_HOUR_S
    seconds = np.minimum(end[row], start + QUARTER_HOUR_S) - np.maximum(rows.time[row], start)
    order = np.argsort(grouped.key(rows.who[row], start), kind="stable")
    return rows.who[row][order], start[order], rows["state"][row][order], seconds[order] / 60
