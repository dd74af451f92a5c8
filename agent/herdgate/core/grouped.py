"""Array steps on rows that are sorted by animal, then time, so that each animal's rows are together."""

from collections.abc import Iterator

import numpy as np

from herdgate_bridge.readings import Array

TIME_BITS = 44  # milliseconds until the 26th century
MIN_RUN_ROWS = 4


def key(who: Array, time: Array) -> Array:
    """One integer that sorts by animal, then by millisecond."""
    return (who << TIME_BITS) + np.rint(time * 1000).astype(np.int64)


def starts(first: Array, *others: Array) -> Array:
    """The rows at which any of the columns changes, beginning with the first."""
    changed = np.empty(len(first), bool)
    changed[:1] = True
    np.not_equal(first[1:], first[:-1], out=changed[1:])
    for column in others:
        changed[1:] |= column[1:] != column[:-1]
    return changed.nonzero()[0]


def stops(first: Array, size: int) -> Array:
    """Where the groups that begin at `first` end, among `size` rows."""
    stop = np.empty_like(first)
    stop[:-1], stop[-1:] = first[1:], size
    return stop


def order_by_animal(who: Array) -> Array:
    """The order that brings each animal's rows together, and keeps them as they were among themselves."""
    first = starts(who)
    if len(first) > len(who) / MIN_RUN_ROWS:
        return stable_order(who)
    # The rows come in runs, as a frame's samples do, and whole runs are much quicker to sort.
    runs = stable_order(who[first])
    length = (stops(first, len(who)) - first)[runs]
    return np.arange(len(who)) + (first[runs] + length - length.cumsum()).repeat(length)


def stable_order(numbers: Array) -> Array:
    """Numbers of 16 bits get a radix sort, which is far quicker."""
    return (numbers.astype(np.uint16) if numbers.max(initial=0) < 1 << 16 else numbers).argsort(kind="stable")


def present(who: Array) -> Array:
    """The animals that have rows, in order. The rows need not be sorted."""
    return np.bincount(who[starts(who)]).nonzero()[0]


def previous(who: Array, values: Array, earlier: Array) -> Array:
    """Each row's previous value among its animal's. For her first, that is in `earlier`, by slot."""
    return _previous(who, values, earlier, starts(who))


def carry(who: Array, values: Array, carried: Array) -> Array:
    """Like `previous`, and each animal's last value is written into `carried` for the next batch."""
    first = starts(who)
    before, last = _previous(who, values, carried, first), first - 1
    carried[who[last]] = values[last]
    return before


def turns(who: Array) -> Iterator[Array]:
    """Every animal's first row, then every second row, and so on: a recursion in time, done herd-wide."""
    rows = starts(who)
    stop = stops(rows, len(who))
    while len(rows):
        yield rows
        more = rows + 1 < stop
        rows, stop = rows[more] + 1, stop[more]


def find(keys: Array, wanted: Array) -> Array:
    """Where each wanted key is among the sorted keys, or -1."""
    if not len(keys):
        return np.full(wanted.shape, -1)
    index = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[index] == wanted, index, -1)


def expand(count: Array) -> tuple[Array, Array]:
    """For `count` copies of each row: the row that each copy is of, and its number from 0."""
    row = np.repeat(np.arange(len(count)), count)
    return row, np.arange(len(row)) - (np.cumsum(count) - count)[row]


def _previous(who: Array, values: Array, earlier: Array, first: Array) -> Array:
    before = np.empty_like(values)
    before[1:] = values[:-1]
    before[first] = earlier[who[first]]
    return before
