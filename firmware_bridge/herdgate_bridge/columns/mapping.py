"""A mapping says what another layout's columns mean. Presets are the mappings that ship with herdgate."""

import math
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from herdgate_bridge.columns.names import USUAL, bare_key, heading, key, whose_names
from herdgate_bridge.columns.units import GROUPS, STANDARD, UNITS, conversion
from herdgate_bridge.columns.words import check_encoding
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import ACCELEROMETER, COLUMNS, SENSORS, Array
from herdgate_bridge.toml_file import read_toml

PRESETS = Path(__file__).with_name("presets")
TIMES = ("time", "start", "end")
# These only go with a reading. One that cannot be read is unknown, and stops nothing.
SIDE_COLUMNS = (*COLUMNS["fix"][1], *COLUMNS["status"][0])
COUNTS = "counts"  # a unit whose worth the user must give
PLAIN_AXES = re.compile(r"(?:axis)?([xyz])(?:axis)?")
Positive = Annotated[float, Meta(gt=0)]


class Term(NamedTuple):
    """One column's part in a value: its cell × scale + offset. A time's scale is NaN if no unit is stated."""

    index: int  # type: ignore[assignment]
    scale: float = 1
    offset: float = 0


class Bursts(Struct, frozen=True, forbid_unknown_fields=True):
    """The columns of a row that holds many accelerometer samples."""

    samples: str  # x y z x y z ...
    rate_hz: str
    axes: str = ""  # which axes a burst has, such as XYZ


class Mapping(Struct, frozen=True, forbid_unknown_fields=True):
    """What a layout's columns, units, labels and times mean, where the usual names do not say."""

    preset: str = ""  # the one that it is, or starts from
    columns: dict[str, str | list[str]] = {}  # a list is added up; "" leaves a usual name unread
    optional_columns: dict[str, list[str]] = {}  # those of them that a file has
    ignore: list[str] = []  # the file's columns that are not what their names suggest
    units: dict[str, str | Positive] = {}
    zero: dict[str, float] = {}  # the number in the file that becomes 0
    no_fix: dict[str, list[str | int | bool]] = {}  # by the file's column, the cells that mark a bad position
    bursts: Bursts | None = None
    encoding: str | None = None
    axes: tuple[str, str, str] = ("x", "y", "z")
    order: list[str] = []  # the header of lines that have none
    labels: dict[str, dict[str, str]] = {}
    timezone: str | None = None
    default_timezone: str | None = None  # unless the user gives one
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_format: str | None = None
    sensor: str = "table"
    activity: Literal["mean", "sum"] = "mean"
    interval_s: Positive | None = None
    stamped: Literal["start", "end"] = "start"
    file_name: str = ""  # a regular expression whose named groups stand in for text columns
    titles: dict[str, str] = {}  # lines above the header that give `animal`, `timezone` or `start`
    detect: list[str] = []  # the headers that a preset is known by
    detect_file: str = "*"  # and its file names, where the headers are too common
    detect_title: str = ""  # and a regular expression that a line above the header fits

    def __post_init__(self) -> None:
        for name in (self.columns.keys() | self.optional_columns.keys()) - USUAL.keys():
            raise ValueError(f"columns.{name} is no standard column; those are {', '.join(USUAL)}")
        for name, unit in self.units.items():
            member = next((column for column, group in GROUPS.items() if group == name), name)
            if member not in USUAL:
                raise ValueError(f"units.{name} is neither a standard column nor one of {', '.join(UNITS)}")
            is_special = unit in ("hhmmss", "hhmm", "days") if name == "time" else unit == COUNTS
            if not conversion(member, unit) and not is_special:
                raise ValueError(f"units.{name} cannot be {unit!r}; {_choice(member)}")
        for name in self.zero.keys() - USUAL.keys() - UNITS.keys():
            raise ValueError(f"zero.{name} is neither a standard column nor one of {', '.join(UNITS)}")
        if self.encoding is not None:
            check_encoding(self.encoding)
        if sorted(axis.lstrip("+-") for axis in self.axes) != ["x", "y", "z"]:
            raise ValueError('axes must have x, y and z once each, as in ["y", "-x", "z"]')
        try:
            re.compile(self.file_name)
        except re.error as error:
            raise ValueError(f"file_name is no regular expression: {error}") from None

    def headers(self) -> list[str]:
        """The file's own names that the mapping mentions."""
        return [name for names in self.columns.values() for name in _listed(names)] + self.detect

    def whose_names(self, header: str) -> Literal["collars", "either"]:
        """What the names under this header are of, once `labels.animal` has been applied to them."""
        return "either" if "animal" in self.labels else whose_names(header)

    def unit(self, name: str) -> str | float | None:
        return self.units.get(name) or self.units.get(GROUPS.get(name, "") if name != "interval_s" else "")

    def zero_of(self, name: str) -> float:
        return self.zero.get(name, self.zero.get(GROUPS.get(name, ""), 0))

    def whole_activity(self, activity: Array, coverage: Array) -> Array:
        """A sum over part of an interval is made up to the whole, so that a gap is not taken for rest."""
        if self.activity == "mean":
            return activity
        return activity / np.where((coverage > 0) & (coverage < 1), coverage, 1)

    def resolve(self, header: Sequence[str]) -> dict[str, list[Term]]:
        """The standard columns that `header` gives. One that the mapping names and it lacks is left out."""
        named = {name: [find(header, own) for own in _listed(owns)] for name, owns in self.columns.items()}
        places = {name: [at for at in found if at is not None] for name, found in named.items()}
        for name, owns in self.optional_columns.items():
            if present := [at for own in owns if (at := find(header, own)) is not None]:
                places.setdefault(name, present)
        taken = {at for found in places.values() for at in found} | self.ignored(header)
        free = {at: text for at, text in enumerate(header) if at not in taken}
        for at in sorted(free, key=lambda at: heading(free[at]).rank):
            if usual := heading(free[at]).name:
                places.setdefault(usual, [at])
        if (plain := self._plain_axes(free)).keys().isdisjoint(places):
            places |= plain
        terms = {
            name: self._terms(name, found, header)
            for name, found in places.items()
            if found and None not in named.get(name, ())
        }
        return self._with_axes_turned({name: own for name, own in terms.items() if own})

    def ignored(self, header: Sequence[str]) -> set[int]:
        return {at for name in self.ignore if (at := find(header, name)) is not None}

    def _plain_axes(self, free: dict[int, str]) -> dict[str, list[int]]:
        """Columns called just x, y and z are an accelerometer's, unless their unit is another's."""
        found = {match[1]: at for at, text in free.items() if (match := PLAIN_AXES.fullmatch(bare_key(text)))}
        if len(found) < 3:
            return {}
        unit = heading(free[found["x"]]).unit
        sensor = next((each for each in SENSORS if conversion(each[0], unit)), ACCELEROMETER)
        return {} if conversion("distance_m", unit) else {name: [found[name[1]]] for name in sensor}

    def _with_axes_turned(self, terms: dict[str, list[Term]]) -> dict[str, list[Term]]:
        turned = {}
        for sensor in "agm":
            for ours, theirs in zip("xyz", self.axes, strict=True):
                sign = -1 if theirs.startswith("-") else 1
                if parts := terms.pop(sensor + theirs[-1], None):
                    turned[sensor + ours] = [
                        Term(at, sign * scale, sign * offset) for at, scale, offset in parts
                    ]
        return terms | turned

    def _terms(self, name: str, indexes: list[int], header: Sequence[str]) -> list[Term]:
        terms = []
        for index in indexes:
            unit = self.unit(name) or heading(header[index]).unit
            if known := conversion(name, unit):
                terms.append(Term(index, *known))
            elif name in TIMES:
                terms.append(Term(index, math.nan))
            # Beside a position or a length, an unknown unit such as "m asl" is only a remark.
            elif not unit or GROUPS.get(name) in (None, "position", "length"):
                terms.append(Term(index))
            elif name in SIDE_COLUMNS and name not in self.columns:
                return []
            else:
                raise InputError(f"the column {header[index]!r} {_unknown_unit(name, str(unit))}")
        first = terms[0]
        return [first._replace(offset=first.offset - self.zero_of(name) * first.scale), *terms[1:]]


def find(header: Sequence[str], name: str) -> int | None:
    """Where a column is: as written, or else whatever its case and spaces, or else without its unit."""
    for form, wanted in ((str.strip, name), (key, key(name)), (bare_key, bare_key(name))):
        for index, text in enumerate(header):
            if wanted and form(text) == wanted:
                return index
    return None


def load_mapping(name: str | Path | None, found: str = "") -> Mapping:
    """The mapping in a file, or the preset of that name.

    A file that names no preset, and no columns but the animal's, adjusts the one that was `found`.
    """
    if name is None:
        return Mapping()
    try:
        return msgspec.convert(_settings(name, found), Mapping)
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: {error}; see the mapping keys in docs/files.md") from None


@cache
def presets() -> dict[str, Mapping]:
    return {name: load_preset(name) for name in _preset_names()}


def load_preset(name: str) -> Mapping:
    return msgspec.convert(_preset_settings(name), Mapping)


@cache
def _preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def _settings(name: str | Path, found: str) -> dict[str, Any]:
    if not Path(name).is_file():
        return _preset_settings(str(name))
    own = read_toml(Path(name)).settings
    columns = own.get("columns", {})
    only_adjusts = "order" not in own and isinstance(columns, dict) and columns.keys() <= {"animal"}
    return _on_top_of(str(own.pop("preset", found if only_adjusts else "")), own)


@cache
def _preset_settings(name: str) -> dict[str, Any]:
    if name.lower() not in _preset_names():
        known = ", ".join(_preset_names())
        raise InputError(f"{name} is neither a mapping file nor a preset; the presets are {known}")
    own = read_toml(PRESETS / f"{name.lower()}.toml").settings
    return _on_top_of(own.pop("preset", ""), own) | {"preset": name.lower()}


def _on_top_of(preset: str, own: dict[str, Any]) -> dict[str, Any]:
    settings = dict(_preset_settings(preset)) if preset else {}
    for setting, value in own.items():
        merges = isinstance(value, dict) and isinstance(settings.get(setting), dict)
        settings[setting] = settings[setting] | value if merges else value
    return settings


def _listed(names: str | list[str]) -> list[str]:
    return [name for name in ([names] if isinstance(names, str) else names) if name]


def _unknown_unit(name: str, unit: str) -> str:
    group = GROUPS[name]
    if unit == COUNTS:
        worth = f"the counts per {STANDARD.get(group, 'unit')}, which the device's manual gives"
        return f"is in counts; in a mapping, set units.{group} to {worth}"
    return f"has the unknown unit {unit!r}; in a mapping, set units.{group}: {_choice(name)}"


def _choice(name: str) -> str:
    first_words = {scale: word for word, scale in reversed(UNITS.get(GROUPS.get(name, ""), {}).items())}
    return "give " + ", ".join([*reversed(first_words.values()), "or a number of counts per unit"])
