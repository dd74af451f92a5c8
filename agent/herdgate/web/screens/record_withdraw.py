"""Undoing records."""

from starlette.responses import Response

from herdgate.web.routes import post
from herdgate.web.visit import Refusal, Visit

MAX_BYTES = 1_000_000  # an import is undone as a whole


@post("/records/withdraw", role="worker", max_bytes=MAX_BYTES)
def withdraw(visit: Visit) -> Response:
    asked = set(" ".join(visit.fields("number")).split())
    records = [record for record in visit.farm.stored.records if str(record.number) in asked]
    if not records or len(records) < len(asked):
        raise Refusal("The book has no such record")
    device = visit.device
    if not device.may("manager") and any(record.made_by != device.name for record in records):
        raise Refusal("Only a manager can take back what somebody else has recorded", 403)
    visit.withdraw(visit.farm.stored.with_their_answers(records))
    return visit.done("Undone")
