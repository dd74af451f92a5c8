"""Drawing, changing and erasing one paddock, keep-out area or place to drink."""

import re

import shapely
from msgspec.structs import replace
from starlette.responses import Response

from herdgate.core.herd.drawings import PlaceKind, spelling
from herdgate.core.herd.records import Record
from herdgate.core.herd.whereabouts import LOCATED_S
from herdgate.core.herd.wording import MAX_NAME_LENGTH
from herdgate.files.places import Place
from herdgate.web.farm import Farm
from herdgate.web.formats import counted
from herdgate.web.groups import herd_groups
from herdgate.web.map_page import page_with_map
from herdgate.web.routes import get, post
from herdgate.web.shapes import KIND_WORDS, MAX_CORNERS_EDITED, parts_of, read_parts
from herdgate.web.visit import Refusal, Visit
from herdgate_bridge.columns.words import tidy


@get("/map/draw", role="manager")
def show(visit: Visit) -> Response:
    farm = visit.farm
    place = _place(farm, visit.query["place"]) if visit.query.get("place") else None
    parts = parts_of(place.parts) if place else []
    is_intricate = place and shapely.get_num_coordinates(place.shape) > MAX_CORNERS_EDITED
    groups = {
        name.casefold(): name for name in (*(place.groups if place else ()), *farm.book.groups()) if name
    }
    return page_with_map(
        visit,
        "place_draw.html",
        place=place,
        kind=place.kind if place else _kind(visit.query.get("kind", "paddock")),
        kinds=KIND_WORDS,
        parts_drawn=None if is_intricate else parts,
        at=_typed_position(visit.query.get("at", "")),
        groups=groups,
        is_lost=not (farm.places or any(each.position_at for each in farm.live.animals.values())),
    )


@post("/map/draw", role="manager")
def save(visit: Visit) -> Response:
    farm, name = visit.farm, tidy(visit.field("name"))
    old = _place(farm, visit.field("place")) if visit.field("place") else None
    kind = old.kind if old else _kind(visit.field("kind"))
    parts = old.parts if old and not visit.field("shape") else read_parts(visit.field("shape"), kind)
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise Refusal(f"Give it a name, of at most {MAX_NAME_LENGTH} letters")
    place = Place(kind, name, tuple(sorted({each.casefold() for each in visit.fields("group")})), parts)
    if any(each.key == place.key and each is not old for each in farm.places):
        raise Refusal(f"{name} is on the map already; give this one another name")
    records = [place.as_drawing().as_record(farm.now)]
    if old and old.key != place.key:
        records += [old.as_drawing().erased().as_record(farm.now), *_sent_again(farm, old, name)]
    said, places = f"Saved {name}", [place, *(each for each in farm.places if each is not old)]
    if kind == "paddock" and (outside := _count_outside(farm, places)):
        said += f". Now outside every paddock: {counted(outside, 'animal')}"
    return visit.done(said, undo=visit.append(records), to="/map")


@post("/map/erase", role="manager")
def erase(visit: Visit) -> Response:
    place = _place(visit.farm, visit.field("place"))
    added = visit.append([place.as_drawing().erased().as_record(visit.farm.now)])
    return visit.done(f"Erased {place.name}", undo=added, to="/map")


def _place(farm: Farm, key: str) -> Place:
    for place in farm.places:
        if place.key == key:
            return place
    raise Refusal("That is no longer on the map", 404)


def _kind(word: str) -> PlaceKind:
    for kind in KIND_WORDS:
        if kind == word:
            return kind
    raise Refusal("Choose a paddock, a keep-out area or water")


def _sent_again(farm: Farm, old: Place, name: str) -> list[Record]:
    """A group that was sent to a paddock stays held to it under its new name."""
    sent = [group.sent for group in herd_groups(farm) if group.sent and old.kind == "paddock"]
    return [replace(each, value=name) for each in sent if spelling(each.value) == spelling(old.name)]


def _count_outside(farm: Farm, places: list[Place]) -> int:
    """Those who are in no paddock now, and so will be reported as escaped."""
    located = [each for each in farm.live.animals.values() if farm.now - (each.position_at or 0) <= LOCATED_S]
    lon, lat = [each.longitude for each in located], [each.latitude for each in located]
    paddocks = [part for place in places if place.kind == "paddock" for part in place.parts]
    inside, _ = shapely.STRtree(paddocks).query(shapely.points(lon, lat), "intersects")
    return len(located) - len(set(inside.tolist()))


def _typed_position(text: str) -> tuple[float, float] | None:
    """From "47.05, 8.31", as a map app copies it."""
    found = re.fullmatch(r"\s*(-?[0-8]?\d(?:\.\d+)?)[\s,;]+(-?\d{1,3}(?:\.\d+)?)\s*", text[:100])
    return (float(found[1]), float(found[2])) if found else None
