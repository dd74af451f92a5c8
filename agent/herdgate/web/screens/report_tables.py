"""Tables to download as CSV, in the farm's time. `herdgate export` has the whole history."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import numpy as np
from starlette.responses import Response, StreamingResponse

from herdgate.core.durations import DAY_S
from herdgate.core.herd.records import EVENTS
from herdgate.files.places import paddock_names
from herdgate.web.collars import worn_collars
from herdgate.web.farm import Farm
from herdgate.web.months import Month
from herdgate.web.routes import get
from herdgate.web.visit import Refusal, Visit
from herdgate_bridge.columns.words import FORMULA
from herdgate_bridge.readings import TOTALS

ROWS_AT_ONCE, DAYS_AT_ONCE = 2000, 8

Rows = Iterator[Sequence[object]]  # the header comes first


class Table(NamedTuple):
    """One table that can be downloaded."""

    label: str
    rows: Callable[[Farm, Month], Rows]
    is_monthly: bool = False  # otherwise it is of today


@get("/reports/{name}.csv", role="viewer")
def download(visit: Visit) -> Response:
    if not (table := TABLES.get(name := visit.path["name"])):
        raise Refusal("There is no such table", 404)
    farm = visit.farm
    month = Month.asked(visit.query.get("month", ""), farm.calendar)
    of = month if table.is_monthly else farm.calendar.date_of(farm.now)
    headers = {"Content-Disposition": f'attachment; filename="{name}-{of}.csv"'}
    return StreamingResponse(_as_csv(table.rows(farm, month)), headers=headers, media_type="text/csv")


def _as_csv(rows: Rows) -> Iterable[str]:
    yield "\N{BYTE ORDER MARK}"  # without it, Excel garbles accents
    while some := list(islice(rows, ROWS_AT_ONCE)):
        text = io.StringIO()
        csv.writer(text).writerows([_cell(value) for value in row] for row in some)
        yield text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str) and FORMULA.match(value):
        return f"'{value}"
    return None if isinstance(value, float) and math.isnan(value) else value


def _local(farm: Farm, moment: float | None, layout: str = "%Y-%m-%d %H:%M") -> str:
    is_known = moment is not None and math.isfinite(moment)
    return datetime.fromtimestamp(moment or 0, farm.calendar.zone).strftime(layout) if is_known else ""


def _days(farm: Farm, month: Month) -> Rows:
    yield "date", "animal", "sensor", "coverage", *TOTALS
    for day in range(0, month.days + 1, DAYS_AT_ONCE):
        start = month.start + day * DAY_S
        # Each part of a response may be made by another thread, so the history is not held open across them.
        with farm.history() as history:
            batches = list(history.days(start, min(start + DAYS_AT_ONCE * DAY_S, month.end)))
        for rows in batches:
            columns = [rows.get(name).tolist() for name in ("coverage", *TOTALS)]
            names, times = np.array(rows.names, object), rows.time.tolist()
            dates = {time: farm.calendar.date_of(time + DAY_S / 2) for time in set(times)}
            yield from zip(
                map(dates.get, times), names[rows.who], names[rows["sensor"]], *columns, strict=True
            )


def _alerts(farm: Farm, month: Month) -> Rows:
    yield "raised", "animal", "subject", "kind", "fault", "severity", "reason", "cleared", "verdict"
    with farm.history() as history:
        episodes = history.episodes(None, month.start, month.end)
    for each in episodes:
        what = (each.animal, each.subject, each.kind, each.fault, each.severity, each.reason)
        verdict = {True: "right", False: "false alarm", None: ""}[each.verdict]
        yield _local(farm, each.raised), *what, _local(farm, each.cleared), verdict


def _records(farm: Farm, month: Month) -> Rows:
    yield "animal", "time", "event", "value", "note", "group", "made_by"
    start, end = month.start, month.end
    for each in farm.book.records:
        if each.event in EVENTS and start <= each.time < end:
            yield (
                each.animal,
                _local(farm, each.time),
                each.event,
                each.value,
                each.note,
                each.group,
                each.made_by,
            )


def _animals(farm: Farm, _month: Month) -> Rows:
    """It can be changed in a spreadsheet, and imported as a register."""
    yield "animal", "collar", "group", "sex", "status", "due", "last_calved", "last_inseminated"
    for animal in farm.animals.values():
        if animal.is_in_herd:
            facts = animal.facts
            dates = [
                _local(farm, each, "%Y-%m-%d") for each in (facts.due, facts.calved_at, facts.inseminated_at)
            ]
            marks = ("male" if facts.male else "", "pregnant" if facts.pregnant else "")
            for collar in animal.collar.split(", "):
                yield animal.name, collar, facts.group, *marks, *dates


def _lists(farm: Farm, _month: Month) -> Rows:
    yield "list", "animal", "group", "days", "reason"
    for name, listed in farm.lists.items():
        yield from ((name, each.animal, each.group, each.days, each.reason) for each in listed)


def _paddocks(farm: Farm, _month: Month) -> Rows:
    yield "paddock", "animal_hours", "grazing_hours", "rest_days", "groups", "animals"
    for each in farm.observed.use_of(paddock_names(farm.places)):
        yield (
            each.paddock,
            each.animal_hours,
            each.grazing_hours,
            each.rest_days,
            "; ".join(each.groups),
            len(each.animals),
        )


def _collars(farm: Farm, _month: Month) -> Rows:
    yield "collar", "animal", "battery_mv", "last_heard", "link", "faults"
    for animal, collar, live, faults in worn_collars(farm):
        yield collar, animal, live.battery_mv, _local(farm, live.last_heard), live.link, "; ".join(faults)


TABLES = {
    "days": Table("Each cow's days", _days, is_monthly=True),
    "alerts": Table("Alerts", _alerts, is_monthly=True),
    "records": Table("Records", _records, is_monthly=True),
    "animals": Table("Animals", _animals),
    "lists": Table("Lists", _lists),
    "paddocks": Table("Paddocks", _paddocks),
    "collars": Table("Collars", _collars),
}
