"""The collars with their batteries and links, and the gateway's health."""

import math
from collections.abc import Callable
from typing import Any

from starlette.responses import Response

from herdgate.web.animal_search import as_typed
from herdgate.web.collars import WornCollar, spare_collars, worn_collars
from herdgate.web.gateway_checks import gateway_checks
from herdgate.web.routes import get
from herdgate.web.screens.collar_fit import show_fitting
from herdgate.web.visit import Visit

ORDERS: dict[str, tuple[str, Callable[[WornCollar], Any]]] = {
    "": ("Faults first", lambda each: not each.faults),
    "battery": ("Lowest battery", lambda each: each.live.battery_mv or math.inf),
    "heard": ("Longest unheard", lambda each: each.live.last_heard or 0),
}


@get("/collars", role="viewer")
def show(visit: Visit) -> Response:
    if visit.query.get("animal") and visit.device.may("worker"):
        return show_fitting(visit)
    farm, worn = visit.farm, worn_collars(visit.farm)
    sought = visit.query.get("q", visit.query.get("animal", "")).strip()
    found = [each for each in worn if as_typed(sought) in as_typed(f"{each.animal}\n{each.collar}")]
    _, order = ORDERS.get(visit.query.get("order", ""), ORDERS[""])
    limit_mv = farm.config.alerts.low_battery_mv
    return visit.page(
        "collar_list.html",
        page=visit.paged(sorted(found, key=order), size=25),
        sought=sought,
        orders=ORDERS,
        worn=len(worn),
        faulty=sum(bool(each.faults) for each in worn),
        low=sum((each.live.battery_mv or math.inf) < limit_mv for each in worn),
        spare=spare_collars(farm),
        checks=gateway_checks(farm),
    )
