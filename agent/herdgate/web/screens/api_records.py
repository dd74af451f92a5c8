"""The JSON API: adding records."""

import re
from typing import Annotated, Any

import msgspec
from starlette.responses import JSONResponse, Response

from herdgate.core.herd.records import Record
from herdgate.core.herd.wording import make_record, read_time
from herdgate.messages import iso_time
from herdgate.web.farm import Farm
from herdgate.web.routes import post
from herdgate.web.visit import Refusal, Visit

MAX_RECORDS, MAX_BYTES = 1000, 500_000
TIME_OF_DAY = re.compile(r"\d\d?:\d\d")


class GivenRecord(msgspec.Struct, forbid_unknown_fields=True):
    """A record, by the names of a table's columns."""

    event: str
    animal: str | int | None = None
    time: str | None = None
    date: str | None = None
    value: str | int | None = None
    note: str | None = None
    group: str | None = None


Given = GivenRecord | Annotated[list[GivenRecord], msgspec.Meta(max_length=MAX_RECORDS)]


@post("/api/records", role="worker", max_bytes=MAX_BYTES)
def add(visit: Visit) -> Response:
    """One record or a list of them, all or none."""
    try:
        given = msgspec.json.decode(visit.body, type=Given)
    except msgspec.DecodeError as error:
        raise Refusal(f'{error}; send JSON such as {{"animal": "Bella", "event": "calved"}}') from None
    records = [_record(visit.farm, each) for each in (given if isinstance(given, list) else [given])]
    added = visit.record(records, new=visit.query.get("new") == "true")
    return JSONResponse({"records": [record_as_json(each) for each in added]}, 201 if added else 200)


def record_as_json(record: Record) -> dict[str, Any]:
    texts = {name: getattr(record, name) or None for name in ("animal", "event", "value", "note", "group")}
    return {"number": record.number, "time": iso_time(record.time), **texts, "made_by": record.made_by}


def _record(farm: Farm, given: GivenRecord) -> Record:
    when = given.time or given.date
    if given.date and given.time and TIME_OF_DAY.match(given.time):
        when = f"{given.date} {given.time}"
    return make_record(
        read_time(when, farm.calendar.zone) if when else farm.now,
        given.event,
        animal="" if given.animal is None else str(given.animal),
        value="" if given.value is None else str(given.value),
        note=given.note or "",
        group=given.group or "",
    )
