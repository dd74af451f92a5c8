"""The fields that a network server's codec has decoded, as standard values, by way of a mapping.

A mapping names a field by its path, with dots between the steps. In a list, a step is a place from 0, or
`key=value` for the first item that has that, or `*`, which makes each item a reading of its own.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from herdgate.plugins.batching import Values
from herdgate_bridge.columns.fix_marks import fix_marks, mark
from herdgate_bridge.columns.hemispheres import SIDES, is_negative
from herdgate_bridge.columns.mapping import TIMES, Mapping, Term, find
from herdgate_bridge.columns.names import standard_name
from herdgate_bridge.columns.times import parse_instant, parse_stamp

MAX_ITEMS = 100  # of a list that `*` goes through; no uplink has the bytes for more
MAX_NAMES_TOLD = 30
IN_WORDS = ("date", *TIMES, *(side for side, _ in SIDES.values()))


class FieldReader:
    """Reads one kind of device's fields."""

    def __init__(self, mapping: Mapping) -> None:
        self._mapping = mapping
        optional = [name for names in mapping.optional_columns.values() for name in names]
        self._named = [*mapping.headers(), *optional, *mapping.no_fix]
        self.unseen = [name for name in mapping.headers() if name not in mapping.detect]  # in any uplink yet
        self._layout = lru_cache(256)(self._resolve)
        self._marks = lru_cache(256)(lambda header: fix_marks(header, mapping))

    def read(self, fields: dict[str, Any]) -> Iterator[Values]:
        """The values of each reading. A `time` is in Unix seconds."""
        plain = {
            name: value for name, value in _leaves(fields, into_lists=False) if self._may_use(name, value)
        }
        for item in range(MAX_ITEMS):
            paths = {name: _follow(fields, name, item) for name in self._named if name not in plain}
            cells = plain | {name: value for name, value in paths.items() if _is_leaf(value)}
            yield self._values(cells, fields, item)
            if not any(_has_item(fields, name, item + 1) for name in paths):
                return

    def _may_use(self, name: str, value: Any) -> bool:
        """A word is never taken for a number by its name alone, as Dragino's `"LON": "ON"` would be."""
        is_number = math.isfinite(_number(value))
        return is_number or standard_name(name) in (None, *IN_WORDS) or name in self._named

    def _resolve(self, header: tuple[str, ...]) -> dict[str, list[Term]]:
        self.unseen = [name for name in self.unseen if find(header, name) is None]
        return self._mapping.resolve(header)

    def _values(self, leaves: dict[str, Any], fields: dict[str, Any], item: int) -> Values:
        header, cells = (*leaves,), [*leaves.values()]
        columns = self._layout(header)
        values = {
            name: sum(_number(cells[term.index]) * term.scale + term.offset for term in terms)
            for name, terms in columns.items()
        }
        if "time" in columns:
            date, time = (
                str(cells[columns[name][0].index]) if name in columns else "" for name in ("date", "time")
            )
            values["time"] = self._instant(date, time)
        for name, (side, _) in SIDES.items():
            if name in values and side in columns and is_negative(name, str(cells[columns[side][0].index])):
                values[name] = -abs(values[name])
        if "lat" in columns:
            beside_latitude = _follow(fields, header[columns["lat"][0].index].rpartition(".")[0], item)
            if self._is_marked(leaves) or (
                isinstance(beside_latitude, dict) and self._is_marked(beside_latitude)
            ):
                values["lat"] = values["lon"] = math.nan
        return values

    def _is_marked(self, fields: dict[str, Any]) -> bool:
        """Whether one of these says that the position is bad. One that is null says nothing."""
        cells = [*fields.values()]
        marks = self._marks((*fields,)).items()
        return any(_is_leaf(cells[index]) and mark(str(cells[index])) in words for index, words in marks)

    def _instant(self, date: str, time: str) -> float:
        """Trackers keep UTC, so that is the zone of a date and a time that name none."""
        if stamp := date and parse_stamp(f"{date} {time}", self._mapping.date_order):
            return stamp.day + stamp.clock - (0 if math.isnan(stamp.offset) else stamp.offset)
        return parse_instant(time)


def field_names(fields: dict[str, Any]) -> str:
    """For a person who is writing a mapping."""
    names = (name[:80] for name, _ in _leaves(fields, into_lists=True))
    return ", ".join(islice(names, MAX_NAMES_TOLD)) or "none"


def _is_leaf(value: Any) -> bool:
    return value is not None and not isinstance(value, dict | list)


def _leaves(value: Any, *, into_lists: bool, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) or (into_lists and isinstance(value, list)):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, into_lists=into_lists, path=f"{path}{step}.")
    elif not isinstance(value, list):
        yield path.removesuffix("."), value


def _follow(value: Any, path: str, item: int) -> Any:
    """What is at the end of a path, with `item` for its `*`; None if there is nothing."""
    for step in path.split("."):
        if isinstance(value, dict):
            value = value.get(step)
        elif not isinstance(value, list):
            return None
        elif "=" in step:
            key, _, wanted = step.partition("=")
            value = next(
                (each for each in value if isinstance(each, dict) and str(each.get(key)) == wanted), None
            )
        else:
            place = item if step == "*" else int(step) if step.isdecimal() else len(value)
            value = value[place] if place < len(value) else None
    return value


def _has_item(fields: dict[str, Any], path: str, item: int) -> bool:
    before, star, _ = path.partition(".*")
    return bool(star) and _follow(fields, before + star, item) is not None


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
