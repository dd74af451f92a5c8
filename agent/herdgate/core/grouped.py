"""Array steps on rows that are sorted by animal, then time, so that each animal's rows are together."""

from collections.abc import Iterator

import numpy as np

from herdgate_bridge.readings import Array

TIME_BITS = 44  # milliseconds until the 26th century


def key(who: Array, time: Array) -> Array:
    """One integer that sorts by animal, then by millisecond."""
    return (who << TIME_BITS) + np.rint(time * 1000).astype(np.int64)


def starts(*columns: Array) -> Array:
    """The rows at which any of the columns changes, beginning with the first."""
    changed = np.zeros(len(columns[0]), bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed.nonzero()[0]


def order_by_animal(who: Array) -> Array:
    """The order that brings each animal's rows together, and keeps them as they were among themselves."""
    fits_16_bits = (
        who.max(initial=0) <= np.iinfo(np.uint16).max
    )  # those get a radix sort, which is far quicker
    return np.argsort(who.astype(np.uint16) if fits_16_bits else who, kind="stable")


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
    stops = np.append(rows[1:], len(who))
    while len(rows):
        yield rows
        more = rows + 1 < stops
        rows, stops = rows[more] + 1, stops[more]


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
