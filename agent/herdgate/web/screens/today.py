"""Today: who needs a look, whom to inseminate, and the roll call."""

from typing import NamedTuple

from starlette.responses import Response

from herdgate.core.durations import DAY_S
from herdgate.web.alert_cards import alert_card
from herdgate.web.alerts import by_animal, open_alerts
from herdgate.web.routes import get
from herdgate.web.visit import Visit

CARDS_A_PAGE = 12
GUIDE_S = 3 * DAY_S  # a farm may never want a paddock or a second person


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


def _first_steps(visit: Visit) -> FirstSteps | None:
    """None for whoever needs no guide."""
    farm, device = visit.farm, visit.device
    has_named = bool(farm.book.animals)
    if not device.may("manager") or (has_named and farm.now - device.signed_in_at > GUIDE_S):
        return None
    people = {each.name for each in visit.access.devices()}
    people |= {each.name for each in visit.access.invitations(farm.now)}
    steps = FirstSteps(
        bool(farm.stored.heard or farm.live.animals), has_named, bool(farm.places), len(people) > 1
    )
    return None if all(steps) else steps
