"""The breeding lists, each with the record that it most often leads to."""

from typing import NamedTuple

from starlette.responses import Response

from herdgate.web.routes import get
from herdgate.web.visit import Visit


class BreedingList(NamedTuple):
    """How one list is put to people."""

    title: str
    when_empty: str
    taps: dict[str, str]  # the label of each event's button


LISTS = {
    "breed": BreedingList("To inseminate", "Nobody is listed as in heat.", {"inseminated": "Inseminated"}),
    "calving": BreedingList("Due to calve", "Nobody is due soon.", {"calved": "Calved"}),
    "pregnancy-check": BreedingList(
        "To check for pregnancy", "No check is due.", {"pregnant": "In calf", "open": "Not in calf"}
    ),
    "returns": BreedingList(
        "May return to heat", "Nobody was inseminated about three weeks ago.", {"heat": "In heat"}
    ),
    "not-cycling": BreedingList(
        "Not cycling", "Nobody is known to be overdue for a heat.", {"heat": "In heat"}
    ),
    "fresh": BreedingList("Freshly calved", "Nobody has calved lately.", {}),
}


@get("/breeding", role="viewer")
def show(visit: Visit) -> Response:
    farm, name = visit.farm, visit.query.get("list", "")
    if name in LISTS:
        page = visit.paged(farm.lists[name], size=100)
        return visit.page("breeding_one.html", name=name, kind=LISTS[name], page=page)
    cows = [each.facts for each in farm.animals.values() if each.is_in_herd and not each.facts.male]
    in_calf = sum(facts.pregnant or facts.due > farm.now for facts in cows)
    return visit.page(
        "breeding_list.html", lists=LISTS, rates=farm.breeding_rates, cows=len(cows), in_calf=in_calf
    )
