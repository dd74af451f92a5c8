"""Times and numbers as a farmer says them. These are the templates' filters."""

import math
from datetime import datetime
from urllib.parse import quote

from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.herd.lists.cow import Calendar

UNKNOWN = "–"
NEAR_DAYS = {-1: "tomorrow", 0: "today", 1: "yesterday"}

Moment = float | str | None  # Unix seconds, or ISO 8601


def seconds(moment: Moment) -> float:
    """NaN if it is unknown."""
    if isinstance(moment, str):
        return datetime.fromisoformat(moment).timestamp()
    return moment if moment is not None and math.isfinite(moment) else math.nan


def clock(calendar: Calendar, moment: Moment) -> str:
    time = seconds(moment)
    return UNKNOWN if math.isnan(time) else f"{datetime.fromtimestamp(time, calendar.zone):%H:%M}"


def day(calendar: Calendar, moment: Moment) -> str:
    """With its year, if that could be in doubt."""
    if isinstance(moment, str) and "T" not in moment:  # a bare date is the farm's
        moment = datetime.fromisoformat(moment).replace(tzinfo=calendar.zone).timestamp()
    if math.isnan(time := seconds(moment)):
        return UNKNOWN
    year = f" {calendar.date_of(time).year}" if abs(calendar.now - time) > 150 * DAY_S else ""
    return calendar.say_day(time) + year


def when(calendar: Calendar, moment: Moment) -> str:
    if math.isnan(time := seconds(moment)):
        return UNKNOWN
    days = calendar.days_since(time)
    date = f"{calendar.date_of(time):%a}" if 0 < days < 7 else day(calendar, time)
    return f"{NEAR_DAYS.get(int(days), date)} {clock(calendar, time)}"


def ago(calendar: Calendar, moment: Moment) -> str:
    passed_s = calendar.now - seconds(moment)
    if math.isnan(passed_s):
        return "never"
    if passed_s < 60:
        return "just now"
    if passed_s < HOUR_S:
        return f"{passed_s // 60:.0f} min ago"
    return f"{passed_s // HOUR_S:.0f} h ago" if passed_s < 2 * DAY_S else f"{passed_s // DAY_S:.0f} days ago"


def days_ago(calendar: Calendar, moment: Moment) -> str:
    days = calendar.days_since(seconds(moment))
    return UNKNOWN if math.isnan(days) else NEAR_DAYS.get(int(days), f"{days} days ago")


def duration(minutes: float | None) -> str:
    if minutes is None or not math.isfinite(minutes):
        return UNKNOWN
    hours, rest = divmod(round(minutes), 60)
    return f"{hours} h {rest:02}" if hours else f"{rest} min"


def number(value: float | None, decimals: int = 0) -> str:
    return UNKNOWN if value is None or not math.isfinite(value) else f"{value:,.{decimals}f}"


def percent(share: float | None) -> str:
    return UNKNOWN if share is None or not math.isfinite(share) else f"{share:.0%}"


def sentence(text: str | None) -> str:
    return text[:1].upper() + text[1:] if text else ""


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def animal_url(name: str) -> str:
    return f"/animals/{quote(name, safe='')}"
