"""A mapping says what another layout's columns mean. Presets are the mappings that ship with herdgate."""

import math
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from herdgate_bridge.columns.names import USUAL, bare_key, heading, key, whose_names
from herdgate_bridge.columns.units import GROUPS, UNITS, conversion
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import ACCELEROMETER
from herdgate_bridge.toml_file import read_toml

PRESETS = Path(__file__).with_name("presets")
TIMES = ("time", "start", "end")
Positive = Annotated[float, Meta(gt=0)]


class Term(NamedTuple):
    """One column's part in a value: its cell × scale + offset. A time's scale is NaN if no unit is stated."""

    index: int  # type: ignore[assignment]
    scale: float = 1
    offset: float = 0


class Mapping(Struct, frozen=True, forbid_unknown_fields=True):
    """What a layout's columns, units, labels and times mean, where the usual names do not say."""

    columns: dict[str, str | list[str]] = {}  # a list is added up; "" leaves a usual name unread
    units: dict[str, str | Positive] = {}
    axes: tuple[str, str, str] = ("x", "y", "z")
    order: list[str] = []  # the header of lines that have none
    labels: dict[str, dict[str, str]] = {}
    timezone: str | None = None
    default_timezone: str | None = None  # unless the user gives one
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_format: str | None = None
    sensor: str = "table"
    interval_s: Positive | None = None
    stamped: Literal["start", "end"] = "start"
    file_name: str = ""  # a regular expression whose named groups stand in for text columns
    titles: dict[str, str] = {}  # lines above the header that give `animal` or `timezone`
    detect: list[str] = []  # the headers that a preset is known by
    detect_file: str = "*"  # and its file names, where the headers are too common

    def __post_init__(self) -> None:
        for name in self.columns.keys() - USUAL.keys():
            raise ValueError(f"columns.{name} is no standard column; those are {', '.join(USUAL)}")
        for name, unit in self.units.items():
            member = next((column for column, group in GROUPS.items() if group == name), name)
            if member not in USUAL:
                raise ValueError(f"units.{name} is neither a standard column nor one of {', '.join(UNITS)}")
            if not conversion(member, unit) and not (name == "time" and unit in ("hhmmss", "days")):
                raise ValueError(f"units.{name} cannot be {unit!r}; {_choice(member)}")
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

    def resolve(self, header: Sequence[str]) -> dict[str, list[Term]]:
        """The standard columns that `header` gives. One that the mapping names and it lacks is left out."""
        named = {name: [find(header, own) for own in _listed(owns)] for name, owns in self.columns.items()}
        places = {name: [at for at in found if at is not None] for name, found in named.items()}
        taken = {at for found in places.values() for at in found}
        headings = [(heading(text), at) for at, text in enumerate(header) if at not in taken]
        for said, index in sorted(headings, key=lambda pair: pair[0].rank):
            if said.name:
                places.setdefault(said.name, [index])
        plain = [at for axis in "xyz" if (at := find(header, axis)) is not None and at not in taken]
        if len(plain) == 3 and places.keys().isdisjoint(ACCELEROMETER):
            places |= {name: [at] for name, at in zip(ACCELEROMETER, plain, strict=True)}
        terms = {
            name: [self._term(name, at, header[at]) for at in found]
            for name, found in places.items()
            if found and None not in named.get(name, ())
        }
        return self._with_axes_turned(terms)

    def _with_axes_turned(self, terms: dict[str, list[Term]]) -> dict[str, list[Term]]:
        turned = {}
        for sensor in "agm":
            for ours, theirs in zip("xyz", self.axes, strict=True):
                sign = -1 if theirs.startswith("-") else 1
                if parts := terms.pop(sensor + theirs[-1], None):
                    turned[sensor + ours] = [term._replace(scale=sign * term.scale) for term in parts]
        return terms | turned

    def _term(self, name: str, index: int, header: str) -> Term:
        unit = self.unit(name) or heading(header).unit
        if known := conversion(name, unit):
            return Term(index, *known)
        if name in TIMES:
            return Term(index, math.nan)
        # Beside a position or a length, an unknown unit such as "m asl" is only a remark.
        if unit and GROUPS.get(name) not in (None, "position", "length"):
            raise InputError(
                f"the unit of the column {header!r} is unknown; "
                f"in a mapping, set units.{GROUPS[name]}: {_choice(name)}"
            )
        return Term(index)


def find(header: Sequence[str], name: str) -> int | None:
    """Where a column is: as written, or else whatever its case and spaces, or else without its unit."""
    for form, wanted in ((str.strip, name), (key, key(name)), (bare_key, bare_key(name))):
        for index, text in enumerate(header):
            if wanted and form(text) == wanted:
                return index
    return None


def load_mapping(name: str | Path | None) -> Mapping:
    """The mapping in a file, or the preset of that name."""
    if name is None:
        return Mapping()
    try:
        return msgspec.convert(_settings(name), Mapping)
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: {error}; see the mapping keys in docs/files.md") from None


@cache
def presets() -> dict[str, Mapping]:
    return {path.stem: load_mapping(path) for path in sorted(PRESETS.glob("*.toml"))}


def _settings(name: str | Path) -> dict[str, Any]:
    own = {}
    if Path(name).is_file():
        own = read_toml(Path(name)).settings
        own.pop("activity", None)  # released mappings may have this key, which never had an effect
        if "preset" not in own:
            return own
        name = str(own.pop("preset"))
    known = {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}
    if str(name).lower() not in known:
        raise InputError(f"{name} is neither a mapping file nor a preset; the presets are {', '.join(known)}")
    settings = _settings(known[str(name).lower()])
    for setting, value in own.items():
        merges = isinstance(value, dict) and isinstance(settings.get(setting), dict)
        settings[setting] = settings[setting] | value if merges else value
    return settings


def _listed(names: str | list[str]) -> list[str]:
    return [name for name in ([names] if isinstance(names, str) else names) if name]


def _choice(name: str) -> str:
    first_words = {scale: word for word, scale in reversed(UNITS.get(GROUPS.get(name, ""), {}).items())}
    return "give " + ", ".join([*reversed(first_words.values()), "or a number of counts per unit"])
