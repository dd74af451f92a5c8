"""Telling a record that the book has already from a new one."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from herdgate.core.herd.records import Record

REPEAT_S = 600  # the same record again within this time is one command, delivered or tapped twice
ONCE_A_DAY = {"calved", "heat", "inseminated", "pregnant", "open", "aborted", "dried_off", "left"}


class Repeats:
    """Tests records, one after another, against those given and those that it has let pass.

    A herd program's export has only the date of what somebody recorded at the time, and that is no second
    calving or insemination.
    """

    def __init__(self, records: Iterable[Record], zone: ZoneInfo) -> None:
        self._zone = zone
        self._alike: defaultdict[tuple[str, str, str, date], list[Record]] = defaultdict(list)
        for record in records:
            self._same_day(record).append(record)

    def __call__(self, record: Record) -> bool:
        alike = self._same_day(record)
        if any(self._repeats(record, earlier) for earlier in alike):
            return True
        alike.append(record)
        return False

    def _same_day(self, record: Record) -> list[Record]:
        day = datetime.fromtimestamp(record.time, self._zone).date()
        return self._alike[record.animal, record.group, record.event, day]

    def _repeats(self, new: Record, old: Record) -> bool:
        if new.event in ONCE_A_DAY and datetime.fromtimestamp(new.time, self._zone).time() == time():
            return new.value in ("", old.value) and new.note in ("", old.note)
        is_same_time = new.time in (old.time, old.time // 60 * 60)  # a table seldom keeps the seconds
        return is_same_time and (new.value, new.note) == (old.value, old.note)
