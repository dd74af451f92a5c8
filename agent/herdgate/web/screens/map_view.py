"""The map: the herd as it is, one cow's track, and where they grazed."""

from datetime import date, datetime, time, timedelta

from starlette.responses import Response

from herdgate.core.durations import DAY_S
from herdgate.core.herd.names import UnknownName
from herdgate.files.places import paddock_names
from herdgate.web.groups import herd_groups
from herdgate.web.map_page import page_with_map
from herdgate.web.routes import get
from herdgate.web.visit import Visit

SPANS = {"1": "24 hours", "3": "3 days", "7": "7 days", "30": "30 days"}
EARLIEST = 365 * DAY_S  # a year that is still being typed must not be a fault


@get("/map", role="viewer")
def show(visit: Visit) -> Response:
    farm, query = visit.farm, visit.query
    view = "track" if query.get("animal") else query.get("view", "")
    view = view if view in ("track", "grazing") else "herd"
    days = query.get("days", "")
    days = days if days in SPANS else "7" if view == "grazing" else "1"
    animal, unknown = "", ""
    try:
        animal = farm.roll().animals.require(query["animal"][:200]) if query.get("animal") else ""
    except UnknownName as error:
        unknown = str(error)
    until = _end_of(visit, query.get("day", ""))
    return page_with_map(
        visit,
        "map_view.html",
        view=view,
        animal=animal,
        unknown=unknown,
        spans=SPANS,
        days=days,
        span={"since": int(until - int(days) * DAY_S), "until": int(until) + 1},
        groups=herd_groups(farm),
        paddocks=paddock_names(farm.places),
        has_positions=any(each.position_at for each in farm.live.animals.values()),
    )


def _end_of(visit: Visit, day: str) -> float:
    """Now, if no day is given."""
    try:
        midnight = datetime.combine(
            date.fromisoformat(day) + timedelta(days=1), time(), visit.farm.calendar.zone
        )
        return min(max(midnight.timestamp(), EARLIEST), visit.farm.now)
    except (ValueError, OverflowError):
        return visit.farm.now
