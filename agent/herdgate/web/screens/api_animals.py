"""The JSON API: animals and lists. Times are UTC in ISO 8601, and what is unknown is null."""

import math
from typing import Any

import msgspec
from starlette.responses import Response

from herdgate.core.live import LiveAlert
from herdgate.messages import iso_time
from herdgate.web.alerts import by_animal, open_alerts
from herdgate.web.animal_search import FILTERS, ORDERS, search
from herdgate.web.animals import Animal
from herdgate.web.book_words import status_of
from herdgate.web.farm import Farm
from herdgate.web.routes import get
from herdgate.web.screens.animal_show import known_name
from herdgate.web.screens.api_records import record_as_json
from herdgate.web.visit import Refusal, Visit, json_response

DAYS = 30


@get("/api/animals", role="viewer")
def animals(visit: Visit) -> Response:
    for name, choices in ("show", FILTERS), ("sort", ORDERS):
        if visit.query.get(name) and visit.query[name] not in choices:
            raise Refusal(f"`{name}` must be one of {', '.join(choices)}")
    farm = visit.farm
    alerts = by_animal(open_alerts(farm))
    found = [_in_brief(farm, each, alerts.get(each.name, [])) for each in search(farm, visit.query)]
    return _answer(farm, count=len(found), animals=found)


@get("/api/animals/{name:path}", role="viewer")
def animal(visit: Visit) -> Response:
    farm = visit.farm
    name = known_name(farm, visit.path["name"])
    facts, live = farm.animals[name].facts, farm.live_of(name)
    alerts = [each for each in open_alerts(farm) if each.animal == name]
    return _answer(
        farm,
        **_in_brief(farm, farm.animals[name], alerts),
        latitude=live.latitude,
        longitude=live.longitude,
        position_at=_time(live.position_at),
        activity_index=live.activity_index,
        battery_mv=live.battery_mv,
        calved_at=_time(facts.calved_at),
        inseminated_at=_time(facts.inseminated_at),
        due=farm.calendar.date_of(facts.due) if math.isfinite(facts.due) else None,
        open=[_alert(each) for each in alerts],
        rules=live.rules,
        days=_days(farm, name),
        records=[record_as_json(each) for each in farm.book.records_of(name)],
    )


@get("/api/lists/{name}", role="viewer")
def one_list(visit: Visit) -> Response:
    farm, name = visit.farm, visit.path["name"]
    if name == "paddocks":
        return _answer(farm, count=len(farm.observed.paddocks), paddocks=farm.observed.paddocks)
    if name == "attention":
        wanting = by_animal([each for each in open_alerts(farm) if each.needs_a_look])
        first = [_alert(hers[0]) for hers in wanting.values()]
        return _answer(farm, count=len(first), animals=first, notices=farm.live.notices)
    if name not in farm.lists:
        raise Refusal(
            f"there is no such list; there are {', '.join(farm.lists)}, paddocks and attention", 404
        )
    rates = {"rates": farm.breeding_rates} if name == "breed" else {}
    return _answer(farm, count=len(farm.lists[name]), animals=farm.lists[name], **rates)


def _answer(farm: Farm, **fields: Any) -> Response:
    return json_response({"time": _time(farm.live.time), "watching": farm.is_watching, **fields})


def _in_brief(farm: Farm, animal: Animal, alerts: list[LiveAlert]) -> dict[str, Any]:
    live = farm.live_of(animal.name)
    return {
        "animal": animal.name,
        "group": animal.facts.group or None,
        "collar": animal.collar or live.collar,
        "status": status_of(animal, farm),
        "behavior": live.behavior,
        "paddock": live.paddock,
        "last_heard": _time(live.last_heard),
        "alerts": [each.kind for each in alerts],
    }


def _alert(alert: LiveAlert) -> dict[str, Any]:
    return msgspec.structs.asdict(alert) | {"snoozed_until": _time(alert.snoozed_until)}


def _days(farm: Farm, name: str) -> list[dict[str, Any]]:
    with farm.history() as history:
        rows = history.days_of(name, farm.calendar.midnight(-DAYS))
    columns = {column: values.tolist() for column, values in rows.columns.items()}  # NaN is encoded as null
    columns["sensor"] = [rows.names[each] for each in columns["sensor"]]
    columns = {"date": [farm.calendar.date_of(time) for time in rows.time.tolist()], **columns}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _time(moment: float | None) -> str | None:
    return iso_time(moment // 1) if moment is not None and math.isfinite(moment) else None
