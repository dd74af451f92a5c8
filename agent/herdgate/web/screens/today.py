"""Today: who needs a look, whom to inseminate, and the roll call."""

import time
from typing import NamedTuple

from starlette.responses import Response

from herdgate.web.alert_cards import alert_card
from herdgate.web.alerts import by_animal, open_alerts
from herdgate.web.guards import COOKIE_S
from herdgate.web.routes import get, post
from herdgate.web.visit import Visit

CARDS_A_PAGE = 12
GUIDE_COOKIE = "herdgate-guide"


class FirstSteps(NamedTuple):
    """How far a new farm has come."""

    has_heard: bool
    has_named: bool
    has_paddock: bool
    has_invited: bool


@get("/", role="viewer")
def show(visit: Visit) -> Response:
    farm = visit.farm
    alerts = open_alerts(farm)
    page = visit.paged(list(by_animal([each for each in alerts if each.needs_a_look]).values()), CARDS_A_PAGE)
    with farm.history() as history:
        cards = [alert_card(farm, hers, history) for hers in page.rows]
    return visit.page(
        "today.html",
        page=page,
        cards=cards,
        answered=[each for each in alerts if not each.needs_a_look],
        steps=_first_steps(visit),
    )


@post("/guide/hide", role="manager")
def hide_guide(visit: Visit) -> Response:
    """On this device. A farm may never want a paddock or a second person."""
    response = visit.done("The guide is hidden. Its steps are under Collars, Map and Settings")
    response.set_cookie(GUIDE_COOKIE, "hidden", max_age=int(COOKIE_S), httponly=True)
    return response


def _first_steps(visit: Visit) -> FirstSteps | None:
    """None for whoever needs no guide."""
    if not visit.device.may("manager") or GUIDE_COOKIE in visit.request.cookies:
        return None
    farm = visit.farm
    people = {each.name for each in visit.access.devices()}
    people |= {each.name for each in visit.access.invitations(time.time())}
    steps = FirstSteps(
        has_heard=bool(farm.stored.heard or farm.live.animals),
        has_named=bool(farm.book.animals),
        has_paddock=bool(farm.places),
        has_invited=len(people) > 1,
    )
    return None if all(steps) else steps
