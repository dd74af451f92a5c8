"""The farm's timetable, and the form in which a season's story is told."""

from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from herdgate.core.durations import DAY_S
from herdgate.core.herd.records import Record

MILKERS, DRY = "milkers", "dry"
MILKINGS_H = (5, 15.5)  # when the milkers are fetched, in local time
VET_EVERY_DAYS, VET_H = 14, 10


class Happening(NamedTuple):
    """Something that really happened, whether or not anybody noticed. Without `animal`, it is the herd's."""

    event: str
    start: float
    end: float
    animal: str = ""
    strength: float = 1  # how plainly it shows


class Written(NamedTuple):
    """A record, and when somebody got round to making it."""

    at: float
    record: Record


class Season(NamedTuple):
    """The time that is simulated, on the farm's clock."""

    start: float
    days: int
    zone: ZoneInfo

    @property
    def end(self) -> float:
        return self.start + self.days * DAY_S

    def hour_of(self, time: float) -> float:
        local = datetime.fromtimestamp(time, self.zone)
        return local.hour + local.minute / 60

    def date_number(self, time: float) -> int:
        return datetime.fromtimestamp(time, self.zone).toordinal()

    def at_hour(self, time: float, hour: float, days_later: int = 0) -> float:
        """That hour of the local day which has `time`, or of a later one."""
        midnight = datetime.fromtimestamp(time, self.zone).replace(hour=0, minute=0, second=0, microsecond=0)
        return (midnight + timedelta(days=days_later, hours=hour)).timestamp()

    def next_milking(self, time: float) -> float:
        times = (self.at_hour(time, hour, day) for day in (0, 1) for hour in MILKINGS_H)
        return next(each for each in times if each >= time)

    def next_vet_visit(self, time: float) -> float:
        """On a later day than `time`."""
        return self.at_hour(time, VET_H, VET_EVERY_DAYS - self.date_number(time) % VET_EVERY_DAYS)
