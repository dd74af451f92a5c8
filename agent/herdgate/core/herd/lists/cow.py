"""One animal as the lists see her at one time: her book and her collar's heats together."""

import math
from datetime import date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from herdgate.config import ListSettings
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.herd.book import CALVING_DAYS, SAME_HEAT_S, HerdBook
from herdgate.core.herd.lists.observed import Heat, ObservedAnimal


class Calendar(NamedTuple):
    """The time on the farm. Days are counted by local dates, as people count them."""

    now: float
    zone: ZoneInfo

    def date_of(self, time: float) -> date:
        return datetime.fromtimestamp(time, self.zone).date()

    def days_since(self, time: float) -> float:
        """Negative for a time ahead. NaN gives NaN, which passes no comparison."""
        return (self.date_of(self.now) - self.date_of(time)).days if math.isfinite(time) else math.nan

    def midnight(self, days_ahead: int) -> float:
        """The start of a day, counted from today."""
        day = date.fromordinal(self.date_of(self.now).toordinal() + days_ahead)
        return datetime(day.year, day.month, day.day, tzinfo=self.zone).timestamp()

    def say_day(self, time: float) -> str:
        day = self.date_of(time)
        return f"{day.day} {day:%b}"

    def say_time(self, time: float) -> str:
        return f"{self.say_day(time)} {datetime.fromtimestamp(time, self.zone):%H:%M}"


class Cow:
    """All that one animal's entries follow from. `observed` is None if she has never been heard."""

    def __init__(
        self,
        name: str,
        book: HerdBook,
        observed: ObservedAnimal | None,
        settings: ListSettings,
        calendar: Calendar,
    ) -> None:
        self.name, self.book, self.settings, self.calendar = name, book, settings, calendar
        self.was_heard, self.observed = observed is not None, observed or ObservedAnimal()
        self.facts, self._spell_start, self._next_record_at = book.spell(name, calendar.now)
        self.in_calf = self.was_in_calf(calendar.now)
        self.records = [record for record in book.records_of(name) if record.time <= calendar.now]
        window_s = settings.recorded_heat_h * HOUR_S
        seen = [record.time for record in self.records if record.event == "heat"]
        recorded = [Heat(time, time, time + window_s) for time in seen]
        self.heats = sorted([*recorded, *self.observed.heats], key=lambda heat: heat.time)

    @property
    def has_left(self) -> bool:
        return self.facts.left_at <= self.calendar.now

    @property
    def changes_at(self) -> float:
        """When time alone may next change her entries."""
        times = [self._next_record_at, self.facts.watched_until, *(heat.breed_until for heat in self.heats)]
        return min([self.calendar.midnight(1), *(time for time in times if time > self.calendar.now)])

    def was_in_calf(self, time: float) -> bool:
        """A due date says so too. Long after it she has calved, whether or not that was recorded."""
        facts = self.book.spell(self.name, time).facts if time < self._spell_start else self.facts
        return facts.pregnant if math.isnan(facts.due) else time <= facts.due + CALVING_DAYS[1] * DAY_S

    def heat_after(self, inseminated_at: float) -> Heat | None:
        """Her latest heat, if that is a later one than she was inseminated for."""
        return self.heats[-1] if self.heats and self.heats[-1].time > inseminated_at + SAME_HEAT_S else None
