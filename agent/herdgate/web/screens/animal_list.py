"""Animals: search, filter and sort, and tick several to record for."""

from starlette.responses import Response

from herdgate.web.alerts import by_animal, open_alerts
from herdgate.web.animal_search import FILTERS, ORDERS, groups_of, search
from herdgate.web.book_words import say_group_and_status, say_status
from herdgate.web.routes import get
from herdgate.web.visit import Visit


@get("/animals", role="viewer")
def show(visit: Visit) -> Response:
    farm = visit.farm
    page, alerts = visit.paged(search(farm, visit.query), 60), by_animal(open_alerts(farm))
    rows = [(each, farm.live_of(each.name), alerts.get(each.name, [])) for each in page.rows]
    return visit.page(
        "animal_list.html",
        page=page,
        rows=rows,
        say_status=say_status,
        say_group_and_status=say_group_and_status,
        groups={group: group for group in groups_of(farm)},
        filters=FILTERS,
        orders={name: label for name, (label, _) in ORDERS.items()},
        unheard=set(farm.unheard),
    )
