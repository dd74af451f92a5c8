"""Date and time cells, in any spelling, as days, clock times and offsets."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from herdgate_bridge.columns.dates import EPOCH, SPREADSHEET_EPOCH, Calendar
from herdgate_bridge.columns.mapping import Mapping
from herdgate_bridge.columns.numbers import is_number
from herdgate_bridge.columns.times import COMPACT, DAY_S, RECENT_UNIX_S, STAMP, UNIX_S, unix_ticks_per_s
from herdgate_bridge.columns.words import MISSING, is_missing
from herdgate_bridge.columns.zones import fixed_offset_s
from herdgate_bridge.readings import Array
from herdgate_bridge.tables.cells import BadCell, Decimals, distinct

CURE = "write it like 2024-05-31T14:05:00Z"
UNIT_QUESTION = (
    'may be a clock time, a day or a count; in a mapping, set units.time to "hhmmss" or "hhmm", to "days" '
    'for a spreadsheet\'s dates and times, or to what it counts: "h", "s", "ms" or "us"'
)
DAY_ZERO_QUESTION = (
    "counts days; give the date of day 0 with --start or, if a column has it, "
    "set columns.day_zero in a mapping"
)
CLOCK_UNITS = {"hhmmss": 1, "hhmm": 100}  # and what makes each into the first
NEAR_ZERO = 1000  # a count that begins above this may as well be a clock time, a day, or milliseconds
FIRST_SERIAL_DAY = 20_000  # 1954 in a spreadsheet; a lesser number counts days from an event

DAY_NUMBER = r"^\s*[-+−]?\d{1,4}(\.0*)?\s*$"
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d|)")
DATE_AND_CLOCK = re.compile(r"\w+[-/.]\w+[-/.]\w+ \d+:")


class Stamps(NamedTuple):
    """The parts of times, in seconds. What a cell does not say is NaN."""

    day: Array
    clock: Array
    offset: Array


class StampReader:
    """Reads a file's columns of dates and times, by the quickest way that their spelling allows."""

    def __init__(
        self, mapping: Mapping, decimals: Decimals, calendar: Calendar, start: Callable[[], float]
    ) -> None:
        """`start` gives the Unix time of zero, or NaN. It is asked only if the times count from there."""
        self._format, self._unit = mapping.time_format, mapping.units.get("time")
        self._decimals, self._calendar, self._start = decimals, calendar, start
        self._began_near_zero = False

    def times(
        self, cells: pl.Series, dates: pl.Series | None, unit_s: float, day_zero: Array | None = None
    ) -> Stamps:
        """`dates` gives the day of each time that has none. `unit_s` is NaN unless the file states it.

        `day_zero` is each row's wall time of day 0, NaN if unknown, where days may be counted from an event.
        """
        if self._format:
            return self._formatted(cells if dates is None else dates + " " + cells, self._format)
        first = ""
        if cells.dtype == pl.String:
            first = next((cell for cell in cells.head(99) if cell and not is_missing(cell)), "")
        counted = cells.dtype != pl.String or (is_number(first) and not re.match(COMPACT, first))
        if counted:
            day, clock, offset = self._counted(
                self._decimals.numbers(cells), unit_s, dates is not None, day_zero
            )
        else:
            day, clock, offset = self._written(cells, first)
        undated = np.isnan(day) & ~np.isnan(clock)
        if dates is not None and undated.any():
            beside = self.dates(dates, day_zero)
            day = np.where(undated, beside.day, day)
            if counted:  # an "hour" beside a full time says less than it
                clock = np.where(beside.clock > 0, beside.clock, clock)
                offset = beside.offset
            else:  # a date that comes with this very clock time lends it its offset
                offset = np.where(np.isnan(offset) & (abs(beside.clock - clock) < 60), beside.offset, offset)
        _refuse(undated & np.isnan(day), cells, "has no date; write one with it or in a date column")
        return Stamps(day, clock, offset)

    def dates(self, cells: pl.Series, day_zero: Array | None = None) -> Stamps:
        """A column that is known to hold dates, with or without times."""
        if cells.str.contains(":", literal=True).any():
            return self._written(cells, cells[0] or "")
        unknown = np.full(len(cells), np.nan)
        if day_zero is not None and cells.drop_nulls().head(99).str.contains(DAY_NUMBER).any():
            days = self._decimals.numbers(cells)
            _refuse(~np.isnan(days) & np.isnan(day_zero), days, DAY_ZERO_QUESTION)
            return Stamps((day_zero // DAY_S + days) * DAY_S, unknown, unknown)
        return Stamps(self._days(cells), unknown, unknown)

    def _written(self, cells: pl.Series, first: str) -> Stamps:
        """The first cell suggests a quick way, which gives up if another cell is spelled otherwise."""
        return self._iso(cells, first) or self._date_then_clock(cells, first) or self._spelled(cells)

    def _date_then_clock(self, cells: pl.Series, first: str) -> Stamps | None:
        """Dates and clock times each repeat far more than their pairs do."""
        if not DATE_AND_CLOCK.match(first):
            return None
        dates, clocks = cells.str.splitn(" ", 2).struct.unnest()
        try:
            day, (second_day, clock, offset) = self._days(dates), self._spelled(clocks)
        except BadCell:
            return None
        valid = np.isnan(second_day).all() and not (day < 0).any()
        return Stamps(day, clock, offset) if valid else None

    def _iso(self, cells: pl.Series, first: str) -> Stamps | None:
        """The common case, quickly: a herd's rows share their times, and a minute is parsed once."""
        if not (match := ISO.fullmatch(first)):
            return None
        between, zone = match.groups()
        shared = cells.rle().struct.unnest()
        text = pl.col("value").str
        minute = text.head(17).str.to_datetime(f"%Y-%m-%d{between}%H:%M:", time_unit="ms", strict=False)
        second = text.slice(17).str.strip_suffix(zone).cast(pl.Float64, strict=False)
        parts = shared.select(minute=minute.to_physical(), second=second, zoned=text.ends_with(zone))
        minute_s, second_s = parts["minute"].to_numpy() / 1000, parts["second"].to_numpy()
        valid = (minute_s > 0) & (second_s >= 0) & (second_s < 61)
        if valid.sum() < len(shared) - shared["value"].null_count() or not parts["zoned"].all():
            return None
        count, day = shared["len"].to_numpy(), minute_s // DAY_S * DAY_S
        clock = minute_s - day + second_s
        return Stamps(day.repeat(count), clock.repeat(count), np.full(len(cells), fixed_offset_s(zone)))

    def _spelled(self, cells: pl.Series) -> Stamps:
        which, values = distinct(cells)
        text = pl.first().str.normalize("NFKC").str.to_lowercase().str.strip_chars()
        parts = (
            values.to_frame()
            .lazy()
            .select(text.str.replace(COMPACT, "$1 $2:$3:$4$5"))
            .select(parts=pl.first().str.extract_groups(STAMP), filled=~pl.first().is_in(MISSING))
            .unnest("parts")
            .with_columns(
                pl.col("h", "m").cast(pl.Float64),
                pl.col("s").str.replace("[,:]", ".").cast(pl.Float64).fill_null(0),
                pl.col("half").replace_strict({"a": 0.0, "p": 12.0}, default=None),
                filled=pl.col("filled") & pl.col("date").is_null(),
            )
            .collect()
        )
        hour, minute, second, half, undated = (parts[name].to_numpy() for name in (*"hms", "half", "filled"))
        clock = 3600 * np.where(np.isnan(half), hour, hour % 12 + half) + 60 * minute + second
        wrong = (np.isnan(hour) & undated) | (clock > DAY_S + 1) | (minute > 59) | (second >= 61)
        _refuse((wrong | ((half == 0) & (hour > 12)))[which], cells, f"is not a date and time; {CURE}")
        dated = parts["date"].null_count() < len(parts)
        day = self._days(parts["date"].gather(which)) if dated else np.full(len(cells), np.nan)
        day[day < -60 * 365 * DAY_S] = np.nan  # spreadsheets put a bare time on a day in 1899 or 1904
        nth, zones = distinct(parts["zone"])
        return Stamps(day, clock[which], np.array([fixed_offset_s(zone) for zone in zones])[nth][which])

    def _days(self, cells: pl.Series) -> Array:
        which, values = distinct(cells)
        days = np.full(len(values), np.nan)
        for nth, text in enumerate(map(str.strip, values.to_list())):
            if self._unit in CLOCK_UNITS and text.isdigit():
                text = text.zfill(6)  # a spreadsheet drops the zero of 010515
            try:
                if not is_missing(text):
                    days[nth] = self._calendar.day(text) * DAY_S
            except ValueError as error:
                raise BadCell(which == nth, str(error)) from None
        return days[which]

    def _counted(self, values: Array, unit_s: float, dated: bool, day_zero: Array | None) -> Stamps:
        unknown, known = np.full(len(values), np.nan), ~np.isnan(values)
        if not known.any():
            return Stamps(unknown, unknown, unknown)
        usual = float(np.median(values[known][:99]))
        unit_s = DAY_S if self._unit == "days" else unit_s
        if self._unit in CLOCK_UNITS or (dated and usual * unit_s <= DAY_S):
            if self._unit in CLOCK_UNITS:
                clock = _clock_s(values * CLOCK_UNITS[str(self._unit)])
            else:
                clock = (values * unit_s).round(6)
            _refuse((clock < 0) | (clock > DAY_S), values, "is no time of day; correct it")
            return Stamps(unknown, clock, unknown)
        if self._unit == "days" and usual < FIRST_SERIAL_DAY and day_zero is not None:
            _refuse(known & np.isnan(day_zero), values, DAY_ZERO_QUESTION)
            time, offset = (day_zero + values * DAY_S).round(3), unknown
        elif self._unit == "days":
            time, offset = ((values - (EPOCH - SPREADSHEET_EPOCH).days) * DAY_S).round(3), unknown
        else:
            per_s = (unix_ticks_per_s(usual) or 1) if math.isnan(unit_s) else round(1 / unit_s, 9)
            time, offset = values / per_s, np.zeros(len(values))
            if usual / per_s < UNIX_S[0]:
                self._began_near_zero |= not dated and values[known][0] < NEAR_ZERO
                _refuse(known & (math.isnan(unit_s) and not self._began_near_zero), values, UNIT_QUESTION)
                start = self._start()
                if unix_ticks_per_s(usual, RECENT_UNIX_S) and math.isnan(start):
                    cure = "if it is Unix time, correct its unit; if it counts from zero, give --start"
                    _refuse(known, values, f"is no date in the column's unit; {cure}")
                _refuse(
                    known & math.isnan(start),
                    values,
                    "is no date; give --start, the time that it counts from",
                )
                time = time + start
            elif usual > 1e11 and known.sum() > 2 and not (time[known] % 1e4).any():  # as in 1.71568E+12
                _refuse(known, values, "was rounded by a spreadsheet; export the file again")
        _refuse((time < UNIX_S[0]) | (time > UNIX_S[1]), values, f"is no time; {CURE}")
        return Stamps(np.where(np.isnan(time), np.nan, 0), time, offset)

    def _formatted(self, cells: pl.Series, form: str) -> Stamps:
        try:
            text = cells.str.strip_chars()
            parsed = text.str.to_datetime(form.replace(".%f", "%.f"), time_unit="us", strict=False)
            time = parsed.to_physical().to_numpy() / 1e6
        except pl.exceptions.PolarsError:
            time = np.full(len(cells), np.nan)
        filled = cells.is_not_null().to_numpy()
        _refuse(np.isnan(time) & filled, cells, "does not fit the mapping's time_format; correct one of them")
        return Stamps(
            np.where(np.isnan(time), np.nan, 0),
            time,
            np.full(len(time), 0 if re.search(r"%:?[zs]", form) else np.nan),
        )


def _clock_s(hhmmss: Array) -> Array:
    """Seconds since midnight, or -1 for digits that no clock shows."""
    hours, minutes, seconds = hhmmss // 10000, hhmmss // 100 % 100, hhmmss % 100
    return np.where((minutes > 59) | (seconds >= 61), -1, 3600 * hours + 60 * minutes + seconds)


def _refuse(wrong: Array, cells: pl.Series | Array, complaint: str) -> None:
    if wrong.any():
        cell = cells[int(np.argmax(wrong))]
        raise BadCell(
            wrong, f"{cell[:60]!r} {complaint}" if isinstance(cell, str) else f"{cell:.15g} {complaint}"
        )
