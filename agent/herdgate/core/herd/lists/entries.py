"""Who is on each list, and why: a function for each list, which looks at one animal."""

import math
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

from herdgate.core.durations import HOUR_S
from herdgate.core.herd.book import CALVING_DAYS, SAME_HEAT_S
from herdgate.core.herd.lists.cow import Cow
from herdgate.messages import ListedAnimal, iso_time

TOO_EARLY_S = 12 * HOUR_S  # an insemination longer before a heat began must be repeated
USUAL_DAYS = range(-14, -2)  # counted from calving; in the last two her rumination is already falling
CYCLING_HEATS = 3  # a whole pregnancy brings a false heat or two
MIN_USUAL_DAYS = 3
RUMINATION_STALE_DAYS = 2


class Entry(NamedTuple):
    """An animal on a list. The lowest `rank` comes first."""

    rank: float
    listed: ListedAnimal


def breed(cow: Cow) -> Entry | None:
    facts, calendar = cow.facts, cow.calendar
    days = calendar.days_since(facts.calved_at)
    if facts.male or cow.in_calf or days < cow.settings.wait_days:
        return None
    for heat in reversed(cow.heats):
        # A record that gives only its date is timed at midnight.
        served = facts.inseminated_at >= heat.time - TOO_EARLY_S or (
            calendar.days_since(facts.inseminated_at) == calendar.days_since(heat.time)
        )
        if calendar.now < heat.breed_until and not served:
            window = f"from {calendar.say_time(heat.breed_from)} until {calendar.say_time(heat.breed_until)}"
            times = {"breed_from": iso_time(heat.breed_from), "breed_until": iso_time(heat.breed_until)}
            return _entry(cow, heat.breed_until, f"in heat; inseminate {window}", days, **times)
    return None


def returns(cow: Cow) -> Entry | None:
    days = cow.calendar.days_since(cow.facts.inseminated_at)
    is_due_to_return = cow.settings.returns_from_days <= days <= cow.settings.returns_until_days
    if not (cow.facts.awaits_result and is_due_to_return):
        return None
    heat = cow.heat_after(cow.facts.inseminated_at)
    news = f"in heat again on {cow.calendar.say_day(heat.time)}" if heat else "watch for a heat"
    return _entry(cow, -days, f"inseminated {_ago(days)}; {news}", days)


def pregnancy_check(cow: Cow) -> Entry | None:
    facts, calendar = cow.facts, cow.calendar
    days = calendar.days_since(facts.inseminated_at)
    if cow.in_calf and cow.heats:
        seen = cow.heats[-1].time
        is_recent = calendar.days_since(seen) <= cow.settings.recheck_days
        if is_recent and not facts.checked_at >= seen and cow.was_in_calf(seen):
            return _entry(cow, -math.inf, f"pregnant, but in heat on {calendar.say_day(seen)}", days)
    if _may_have_held(cow) and days > cow.settings.check_after_days:
        return _entry(cow, -days, f"inseminated {_ago(days)}, with no heat or check since", days)
    return None


def not_cycling(cow: Cow) -> Entry | None:
    facts, watched_since = cow.facts, cow.observed.watched_since
    days = cow.calendar.days_since(facts.calved_at)
    if not days > cow.settings.cycling_by_days or watched_since is None:
        return None
    if cow.in_calf or cow.facts.awaits_result or math.isfinite(facts.dried_off_at):
        return None
    signs = [facts.calved_at, facts.inseminated_at, *(heat.time for heat in cow.heats)]
    if any(time >= watched_since for time in signs):
        return None
    reason = f"calved {_ago(days)}, and no heat in her last {cow.settings.no_heat_days} watched days"
    return _entry(cow, -days, reason, days)


def calving(cow: Cow) -> Entry | None:
    due, doubt = cow.book.expected_calving(cow.facts), ", if she held" if cow.facts.awaits_result else ""
    days = -cow.calendar.days_since(due)
    if not days <= cow.settings.calving_days:
        return None
    later_heats = sum(heat.time > cow.facts.inseminated_at + SAME_HEAT_S for heat in cow.heats)
    if doubt and (-days > CALVING_DAYS[1] or later_heats >= CYCLING_HEATS):
        return None
    when = f"due in {_days(days)}" if days > 0 else f"{_days(-days)} overdue"
    when = {0: "due today", 1: "due tomorrow"}.get(int(days), when)
    return _entry(cow, due, when + doubt, days, due=cow.calendar.date_of(due).isoformat())


def fresh(cow: Cow) -> Entry | None:
    days = cow.calendar.days_since(cow.facts.calved_at)
    if not days <= cow.settings.fresh_days:
        return None
    latest, usual = _rumination_min(cow)
    recovery = round(latest / usual, 2) if latest is not None and usual else None
    reason = f"calved {_ago(days)}"
    if latest is not None:
        reason += f"; ruminates {latest} min a day"
    if recovery is not None:
        reason += f", {recovery:.0%} of her usual before calving"
    return _entry(cow, days, reason, days, rumination_min=latest, recovery=recovery)


def missing(cow: Cow) -> Entry | None:
    observed, calendar = cow.observed, cow.calendar
    if calendar.now >= cow.facts.watched_until:
        return None
    if not cow.was_heard:
        return _entry(cow, -math.inf, "never heard", math.nan)
    if (since := observed.unheard_since) is not None:
        reasons = [f"not heard since {calendar.say_time(since)}", *observed.faults]
        return _entry(cow, since, "; ".join(reasons), calendar.days_since(since))
    return _entry(cow, math.inf, "; ".join(observed.faults), math.nan) if observed.faults else None


ANIMAL_LISTS: dict[str, Callable[[Cow], Entry | None]] = {
    "breed": breed,
    "returns": returns,
    "pregnancy-check": pregnancy_check,
    "not-cycling": not_cycling,
    "calving": calving,
    "fresh": fresh,
    "missing": missing,
}


def _may_have_held(cow: Cow) -> bool:
    return cow.facts.awaits_result and not cow.heat_after(cow.facts.inseminated_at)


def _rumination_min(cow: Cow) -> tuple[int | None, float | None]:
    """On her latest whole day, if that is recent and she had calved by its end; and before she calved."""
    observed, calendar = cow.observed, cow.calendar
    first = observed.rumination_day - len(observed.rumination_min) + 1
    by_day = {day: each for day, each in enumerate(observed.rumination_min, first) if each is not None}
    calved, today = (calendar.date_of(time).toordinal() for time in (cow.facts.calved_at, calendar.now))
    lately = [
        by_day[day] for day in range(max(calved, today - RUMINATION_STALE_DAYS), today + 1) if day in by_day
    ]
    before = [by_day[calved + day] for day in USUAL_DAYS if calved + day in by_day]
    usual = statistics.median(before) if len(before) >= MIN_USUAL_DAYS else None
    return lately[-1] if lately else None, usual


def _entry(cow: Cow, rank: float, reason: str, days: float, **details: Any) -> Entry:
    known_days = None if math.isnan(days) else int(days)
    return Entry(rank, ListedAnimal(cow.name, cow.facts.group or None, reason, known_days, **details))


def _days(count: float) -> str:
    return "1 day" if count == 1 else f"{count:.0f} days"


def _ago(days: float) -> str:
    return f"{_days(days)} ago" if days else "today"
