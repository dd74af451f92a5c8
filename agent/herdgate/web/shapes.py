"""Places as the map's script has them: a list of parts, of rings, of corners, each a latitude and longitude.

A ring does not repeat its first corner, and a point is a ring of one.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np
import shapely
from msgspec import Meta

from herdgate.core.geo import LocalFrame
from herdgate.core.herd.drawings import PlaceKind
from herdgate.files.places import Place

MAX_CORNERS_SHOWN = 8000  # of the whole farm
MAX_CORNERS_EDITED = 500
MAX_SPAN_DEGREES = 2
DECIMALS = 6
KIND_WORDS: dict[PlaceKind, str] = {"paddock": "paddock", "keep_out": "keep-out area", "water": "water"}

Corner = tuple[Annotated[float, Meta(ge=-90, le=90)], Annotated[float, Meta(ge=-180, le=180)]]
Parts = list[list[list[Corner]]]


def parts_of(shapes: Sequence[Any]) -> Parts:
    parts = []
    for shape in shapes:
        rings = (
            [shape.coords]
            if shape.geom_type == "Point"
            else [ring.coords[:-1] for ring in shapely.get_rings(shape)]
        )
        parts.append([[(round(lat, DECIMALS), round(lon, DECIMALS)) for lon, lat in ring] for ring in rings])
    return parts


def read_parts(text: str, kind: PlaceKind) -> tuple[Any, ...]:
    """The shapes of what somebody has drawn. Raises ValueError, with the cure."""
    try:
        parts = msgspec.json.decode(text or "[]", type=Parts)
    except msgspec.DecodeError:
        raise ValueError("That shape cannot be read; draw it again") from None
    corners = [corner for part in parts for ring in part for corner in ring]
    if not corners:
        raise ValueError(
            "Tap the map where the water is" if kind == "water" else "Tap the map at each corner first"
        )
    if len(corners) > MAX_CORNERS_EDITED:
        raise ValueError(f"A drawing may have {MAX_CORNERS_EDITED} corners; import a file for more")
    if np.ptp(corners, axis=0).max() > MAX_SPAN_DEGREES:
        raise ValueError("That is far larger than a farm; zoom in, and draw it again")
    return tuple(_shape(part, kind) for part in parts if part)


def hectares(place: Place) -> float:
    lon, lat = shapely.get_coordinates(place.parts[0])[0]
    east_m, north_m = LocalFrame(lat, lon).to_meters(np.array(lat + 0.001), np.array(lon + 0.001))
    return float(place.shape.area * abs(east_m * north_m) * 1e6 / 10_000)


@lru_cache(maxsize=1)
def places_json(places: tuple[Place, ...]) -> bytes:
    """An intricate farm is simplified, or it would be slow to send and to draw."""
    shapes, tolerance = [place.parts for place in places], 1e-6
    while (
        tolerance < 1e-3
        and sum(shapely.get_num_coordinates(each).sum() for each in shapes) > MAX_CORNERS_SHOWN
    ):
        shapes, tolerance = [shapely.simplify(each, tolerance) for each in shapes], tolerance * 3
    return msgspec.json.encode({"places": [_shown(*pair) for pair in zip(places, shapes, strict=True)]})


def _shown(place: Place, shapes: Sequence[Any]) -> dict[str, Any]:
    about = [KIND_WORDS[place.kind].capitalize()]
    if area := hectares(place):
        about.append(f"{area:,.1f} ha")
    if place.groups:
        about.append(f"for {', '.join(place.groups)}")
    return {
        "key": place.key,
        "kind": place.kind,
        "name": place.name,
        "about": " · ".join(about),
        "is_paddock": place.kind == "paddock",
        "parts": parts_of(shapes),
    }


def _shape(rings: list[list[Corner]], kind: PlaceKind) -> Any:
    outer, *holes = ([(lon, lat) for lat, lon in ring] for ring in rings)
    if kind == "water" and len(outer) == 1:
        return shapely.Point(outer[0])
    if min(map(len, (outer, *holes))) < 3:
        raise ValueError("It needs at least three corners")
    polygon = shapely.Polygon(outer, holes)
    if not polygon.is_valid:
        raise ValueError("Its fence crosses itself; drag the corners so that they go round it in order")
    return polygon
