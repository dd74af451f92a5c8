"""A file's date and time cells as Unix seconds."""

import math
from datetime import UTC, timedelta, timezone, tzinfo
from typing import NamedTuple

import numpy as np
import polars as pl

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_bridge.tables.cells import MISSING, BadCell, Decimals, distinct
from herdgate_bridge.tables.dates import EPOCH, SPREADSHEET_EPOCH, Calendar, ReadAgain
from herdgate_bridge.tables.mapping import Mapping
from herdgate_bridge.tables.zones import offsets_s, zone_named

DAY_S = 86400
STAMP = (
    r"(?x)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\ +)?"
    r"(?P<date>[0-9]{1,4}(?:[-/.]\ ?|\ )[0-9]{1,2}(?:[-/.]\ ?|\ )[0-9]{1,4}"
    r"  |[0-9]{1,4}[-/.\ ]*\pL{3,9}[-/.,\ ]*[0-9]{2,4}|\pL{3,9}[-/.\ ]+[0-9]{1,2}[-/,\ ]+[0-9]{2,4})?"
    r"(?:(?:^|[t\ ,:_.-]+)(?P<h>[0-9]{1,2}):(?P<m>[0-9]{1,2})(?::(?P<s>[0-9]{1,2}(?:[.,][0-9]+)?))?"
    r"\ *(?:(?P<half>[ap])\.?\ ?m\.?)?\ *(?P<zone>(?:[a-z]{1,4}\ ?)?(?:[+-][0-9]{1,2}(?::?[0-9]{2})?)?))?\.?$"
)
COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[t_ -]?([0-2]\d)([0-5]\d)([0-5]\d)(\D.*)?$"
ISO_SECONDS = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?$"


class Stamps(NamedTuple):
    """The parts of times, in seconds. What a cell does not say is NaN."""

    day: Array
    clock: Array
    offset: Array


class Times(NamedTuple):
    time: Array  # in an hour that came twice, its first coming
    again_s: Array  # how much later its second coming was; 0 at all other times


class Clock:
    """Reads the times of one file, and learns its date order on the way."""

    def __init__(
        self, mapping: Mapping, decimals: Decimals, zone: str | None, date_order: str | None, start: float
    ) -> None:
        self.calendar = Calendar(date_order or None, mapping.date_order)
        self._mapping, self._decimals, self._start = mapping, decimals, start
        self._given = zone or mapping.default_timezone
        self._first_offset_s: float | None = None
        self._unchanged: tzinfo | None = None

    def times(self, cells: pl.Series | None, dates: pl.Series | None, unit_s: float, stated: str) -> Times:
        """`cells` are times and `dates` their days; either may be absent. `stated` is the file's own zone."""
        if self._mapping.time_format and cells is not None:
            day, clock, offset = self._formatted(cells if dates is None else dates + " " + cells)
        elif cells is None:
            assert dates is not None
            day, clock, offset = self.days(dates)
        else:
            day, clock, offset = self._stamps(cells, unit_s, dated=dates is not None)
            undated = np.isnan(day) & np.isfinite(clock)
            if dates is not None and (undated.any() or np.isnan(clock).all()):
                day = np.where(undated, self.days(dates).day, day)
            if (undated := undated & np.isnan(day)).any():
                raise BadCell(undated, f"the time {_first(cells, undated)!r} has no date; add a date column")
        wall = day + np.nan_to_num(clock)
        local = np.isnan(offset) & np.isfinite(wall)
        if not local.any():
            return Times(wall - offset, np.zeros(len(wall)))
        zone = self._zone(stated) or (
            UTC if np.isnan(clock).all() else None
        )  # a bare date has no hour to miss
        if zone is None:
            raise BadCell(local, "its times state no zone; give --timezone, such as UTC or Europe/Zurich")
        before, after = offsets_s(zone, wall)
        if self._first_offset_s is None:
            self._first_offset_s = float(before[local][0])
        if (skipped := local & (before < after) & np.isfinite(clock)).any():
            steady = timezone(timedelta(seconds=self._first_offset_s))
            if stated and not self._mapping.timezone and zone is zone_named(stated):
                self._unchanged = steady  # a logger that counts through that hour never moved its clock
                raise ReadAgain
            raise BadCell(
                skipped,
                f"clocks in {zone} skipped this time; if this one was not moved, give a fixed zone, "
                f"such as --timezone Etc/GMT{-round(self._first_offset_s / 3600):+d} for {steady}",
            )
        return Times(wall - np.where(local, before, offset), np.where(local, before - after, 0).clip(0))

    def days(self, cells: pl.Series) -> Stamps:
        """The parts of a column that is known to hold dates."""
        if cells.str.contains(":").any():
            return self._spelled(cells)
        day = self._days(cells.str.strip_chars())
        return Stamps(day, np.full(len(day), np.nan), np.full(len(day), np.nan))

    def _zone(self, stated: str) -> tzinfo | None:
        for name in filter(None, (self._mapping.timezone, self._given)):
            if not zone_named(name):
                raise InputError(f"the time zone {name!r} is unknown; use a name like Europe/Zurich or UTC")
        # People write CET all year, so the user's own word outranks such an abbreviation.
        vague = stated.isalpha() and stated.lower() not in ("utc", "gmt")
        names = (self._mapping.timezone, "" if vague else stated, self._given, stated)
        return self._unchanged or next(filter(None, map(zone_named, filter(None, names))), None)

    def _stamps(self, cells: pl.Series, unit_s: float, dated: bool) -> Stamps:
        if cells.dtype == pl.String:
            first = cells.drop_nulls().head(1)
            if first.str.contains(ISO_SECONDS).any():
                return self._iso(cells, first.str.extract(ISO_SECONDS)[0] or "")
            if not first.str.contains(r"^\s*-?\d+([.,]\d+)?([eE]\+?\d+)?\s*$").any() or (
                first.str.contains(COMPACT).any()
            ):
                return self._spelled(cells)
        return self._counted(self._decimals.numbers(cells), unit_s, dated)

    def _iso(self, cells: pl.Series, zone: str) -> Stamps:
        """The common case, quickly: only each new minute is parsed as text."""
        tails = cells.str.slice(17).str.strip_suffix(zone)
        seconds = tails.cast(pl.Float64, strict=False)
        if (
            seconds.null_count() > cells.null_count()
            or not seconds.is_between(0, 61).all()
            or not cells.str.ends_with(zone).all()
        ):
            return self._spelled(cells)
        minutes = cells.str.head(17).rle().struct.unnest()
        try:
            day, clock, offset = self._spelled(minutes["value"] + "00" + zone)
        except BadCell:
            return self._spelled(cells)
        count = minutes["len"].to_numpy()
        return Stamps(day.repeat(count), clock.repeat(count) + seconds.to_numpy(), offset.repeat(count))

    def _spelled(self, cells: pl.Series) -> Stamps:
        which, values = distinct(cells)
        text = values.str.normalize("NFKC").str.to_lowercase().str.strip_chars()
        text = text.str.replace(COMPACT, "$1-$2-$3 $4:$5:$6$7")
        parts = text.str.extract_groups(STAMP).struct.unnest()
        hour, minute = (parts[name].cast(pl.Float64).to_numpy() for name in "hm")
        second = parts["s"].str.replace(",", ".").cast(pl.Float64).fill_null(0).to_numpy()
        halved = parts["half"].is_not_null().to_numpy()
        wrong = np.isnan(hour) & (parts["date"].is_null() & ~text.is_in(MISSING)).to_numpy()
        wrong |= (halved & (hour > 12)) | (minute > 59) | (second >= 61)
        hour = np.where(halved, hour % 12 + 12 * parts["half"].eq_missing("p").to_numpy(), hour)
        clock = 3600 * hour + 60 * minute + second
        try:
            if (wrong := wrong | (clock > DAY_S + 1)).any():
                bad = _first(values, wrong)
                raise BadCell(wrong, f"{bad!r} is not a date and time; write it like 2024-05-31T14:05:00Z")
            day = self._days(parts["date"])
        except BadCell as bad_value:
            raise BadCell(which == bad_value.row, str(bad_value)) from None
        day[day < -365 * 60 * DAY_S] = np.nan  # spreadsheets put a bare time on a day in 1899 or 1904
        nth, zones = distinct(parts["zone"])
        fixed = [zone.utcoffset(None) if (zone := name and zone_named(name)) else None for name in zones]
        offset = np.array([math.nan if lead is None else lead.total_seconds() for lead in fixed])[nth]
        return Stamps(day[which], clock[which], offset[which])

    def _days(self, cells: pl.Series) -> Array:
        which, values = distinct(cells)
        days = np.full(len(values), np.nan)
        for nth, text in enumerate(values):
            if self._mapping.units.get("time") == "hhmmss" and text.isdigit():
                text = text.zfill(6)  # a spreadsheet drops the zero of 010515
            try:
                if text.lower() not in MISSING:
                    days[nth] = self.calendar.day(text) * DAY_S
            except ValueError as error:
                raise BadCell(which == nth, str(error)) from None
        return days[which]

    def _counted(self, values: Array, unit_s: float, dated: bool) -> Stamps:
        unknown, zero = np.full(len(values), np.nan), np.zeros(len(values))
        known = np.isfinite(values)
        usual = float(np.median(values[known][:99])) if known.any() else 1e9
        if self._mapping.units.get("time") == "hhmmss":
            clock = values // 10000 * 3600 + values // 100 % 100 * 60 + values % 100
            stamps, wrong = Stamps(unknown, clock, unknown), (values < 0) | (clock > DAY_S)
        elif dated and usual * unit_s <= DAY_S:
            stamps, wrong = (
                Stamps(unknown, values * unit_s, unknown),
                (values < 0) | (values * unit_s > DAY_S),
            )
        elif usual * np.nan_to_num(unit_s, nan=1) >= 1e8 and not math.isfinite(self._start + unit_s):
            per_s = 1000 ** (math.log10(usual / 1e8) // 3) if math.isnan(unit_s) else round(1 / unit_s, 9)
            time = values / per_s
            stamps, wrong = Stamps(zero, time, zero), (time < 1e8) | (time > 1e10)
            if usual / per_s > 5e9 or _is_rounded(values[known]):
                wrong = known
        elif math.isfinite(self._start):
            time = values * np.nan_to_num(unit_s, nan=1)
            time += self._start * (usual * np.nan_to_num(unit_s, nan=1) < 1e8)
            stamps, wrong = Stamps(zero, time, zero), (time < 0) | (time > 1e10)
        elif self._mapping.units.get("time") == "days":
            days = values - (EPOCH - SPREADSHEET_EPOCH).days
            stamps, wrong = Stamps(zero, (days * DAY_S).round(3), unknown), (days < 0) | (days > 1e5)
        else:
            raise BadCell(
                known,
                f"the time {values[known][0]:.10g} is no date; if it counts from a start, give --start, "
                'and in a mapping units.time = "s" or "ms"; for a spreadsheet\'s serial dates, "days"',
            )
        if wrong.any():
            raise BadCell(wrong, f"{values[wrong][0]:.15g} is no time; write it like 2024-05-31T14:05:00Z")
        return stamps

    def _formatted(self, cells: pl.Series) -> Stamps:
        form = (self._mapping.time_format or "").replace(".%f", "%.f")
        try:
            parsed = cells.str.strip_chars().str.to_datetime(form, time_unit="us", strict=False)
        except pl.exceptions.PolarsError:
            parsed = cells.clear(len(cells)).cast(pl.Int64)
        if (wrong := (parsed.is_null() & cells.is_not_null()).to_numpy()).any():
            raise BadCell(
                wrong, f"{_first(cells, wrong)!r} does not fit the mapping's time_format; correct it"
            )
        zero = np.zeros(len(cells))
        return Stamps(zero, parsed.to_physical().to_numpy() / 1e6, zero + (0 if "z" in form else np.nan))


def _is_rounded(values: Array) -> bool:
    """Whether a spreadsheet has saved Unix milliseconds with six digits, as 1.71717E+12."""
    return len(values) > 2 and values[0] > 1e11 and not (values % 1e7).any()


def _first(cells: pl.Series, wrong: Array) -> str:
    return str(cells[int(np.argmax(wrong))])[:60]
