"""Each paddock's use and rest, where the groups are, and moving one."""

from starlette.responses import Response

from herdgate.core.herd.wording import make_record
from herdgate.files.places import paddock_names
from herdgate.web.groups import herd_groups
from herdgate.web.routes import get, post
from herdgate.web.shapes import KIND_WORDS, hectares
from herdgate.web.visit import Refusal, Visit


@get("/paddocks", role="viewer")
def show(visit: Visit) -> Response:
    farm = visit.farm
    places = {place.name: place for place in farm.places if place.kind == "paddock"}
    # Those in use come first, then the longest rested, which are the next to graze.
    listed = sorted(
        farm.observed.use_of(list(places)),
        key=lambda each: (not each.groups and not each.animals, each.rest_days is None),
    )
    page = visit.paged(listed)
    return visit.page(
        "paddock_list.html",
        page=page,
        rows=[(each, places[each.paddock], hectares(places[each.paddock])) for each in page.rows],
        longest_rest=max((each.rest_days or 0 for each in listed), default=0),
        others=[place for place in farm.places if place.kind != "paddock"],
        kinds=KIND_WORDS,
        groups=herd_groups(farm),
        paddocks=paddock_names(farm.places),
    )


@post("/paddocks/move", role="worker")
def move(visit: Visit) -> Response:
    """With no paddock, the group may be in any again."""
    group = next((each for each in herd_groups(visit.farm) if each.label == visit.field("group")), None)
    if group is None or "paddock" not in visit.form:
        raise Refusal("Choose a group and a paddock")
    paddock = visit.field("paddock")
    added = visit.record([make_record(visit.farm.now, "paddock", value=paddock, group=group.name)])
    return visit.done(
        f"{group.label}: {f'moved to {paddock}' if paddock else 'may be in any paddock'}", undo=added
    )
