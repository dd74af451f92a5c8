"""Fitting a collar to a cow, swapping hers, or taking it off."""

from starlette.responses import Response

from herdgate.core.herd.collars import collar_key
from herdgate.core.herd.names import UnknownName
from herdgate.core.herd.wording import make_record
from herdgate.web.collars import has_past_of_its_own, spare_collars, wearer_of, worn_collars
from herdgate.web.routes import get, post
from herdgate.web.visit import Refusal, Visit


@get("/collars/fit", role="worker")
def show_fitting(visit: Visit) -> Response:
    """It begins from a cow, or else from a collar."""
    farm = visit.farm
    if name := visit.query.get("animal"):
        if name not in farm.animals:
            raise Refusal("There is no such animal", 404)
        if farm.animals[name].is_in_book:
            return visit.page("collar_swap.html", animal=farm.animals[name], spare=spare_collars(farm))
    herd = [each.name for each in farm.animals.values() if each.is_in_herd]
    worn = {each.animal: each for each in worn_collars(farm)}
    collar = visit.query.get("collar") or (name or "").removeprefix("collar ")
    return visit.page(
        "collar_fit.html",
        collar=collar,
        has_past=has_past_of_its_own(farm, collar),
        herd=herd,
        without=[name for name in herd if name not in worn],
        faulty=[each for each in worn.values() if each.faults],
    )


@post("/collars/fit", role="worker")
def fit(visit: Visit) -> Response:
    farm, name, collar = visit.farm, visit.field("animal"), visit.field("collar")
    if not (name and collar):
        raise Refusal("Give the collar's number and the cow's name")
    record = make_record(farm.now, "collar", animal=name, value=collar)
    try:
        record = farm.roll().check(record, new=bool(visit.field("new")))
    except UnknownName as error:
        raise Refusal(f"{error}. If the name is right, tick “She is new”") from None
    name, register, records = record.animal, farm.book.register, [record]
    if group := visit.field("group"):
        has_group = farm.book.spell(name, farm.now).facts.group
        records.append(
            make_record(farm.now, "moved" if has_group else "registered", animal=name, group=group)
        )
    said = f"{name} now wears collar {collar}"
    if former := [each for each in register.collars_of(name, farm.now) if each != collar_key(collar)]:
        said += f", in place of {', '.join(former)}"
    if (wearer := wearer_of(farm, collar)) and wearer != name:
        said += f". {wearer} no longer has it"
    return visit.done(said, undo=visit.record(records, new=True), to="/collars")


@post("/collars/remove", role="worker")
def remove(visit: Visit) -> Response:
    name = visit.field("animal")
    added = visit.record([make_record(visit.farm.now, "collar", animal=name)])
    return visit.done(f"{name} has no collar now", undo=added, to="/collars")
