"""The month that a report is of."""

from datetime import date, datetime, timedelta
from typing import NamedTuple, Self

from herdgate.core.herd.lists.cow import Calendar


class Month(NamedTuple):
    """A month on the farm's calendar. As text it is like 2026-05."""

    first: date
    calendar: Calendar

    @classmethod
    def asked(cls, text: str, calendar: Calendar) -> Self:
        """The present one, unless the text names an earlier one."""
        present = calendar.date_of(calendar.now).replace(day=1)
        try:
            return cls(min(max(date.fromisoformat(f"{text}-01"), date(2000, 1, 1)), present), calendar)
        except ValueError:
            return cls(present, calendar)

    def __str__(self) -> str:
        return f"{self.first:%Y-%m}"

    @property
    def title(self) -> str:
        return f"{self.first:%B %Y}"

    @property
    def before(self) -> "Month":
        return Month((self.first - timedelta(days=1)).replace(day=1), self.calendar)

    @property
    def after(self) -> "Month":
        return Month((self.first + timedelta(days=31)).replace(day=1), self.calendar)

    @property
    def days(self) -> int:
        return (self.after.first - self.first).days

    @property
    def start(self) -> float:
        return datetime(self.first.year, self.first.month, 1, tzinfo=self.calendar.zone).timestamp()

    @property
    def end(self) -> float:
        return self.after.start
