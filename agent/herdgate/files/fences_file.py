"""Paddocks, keep-out areas and water, from GeoJSON, KML or KMZ.

A file is taken whole or not at all, or the cows in a paddock that was left out would seem to have escaped.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from herdgate.core.herd.paddocks import Area, Fences
from herdgate.core.herd.wording import MAX_NAME_LENGTH
from herdgate.core.name_lists import some_names
from herdgate.files.contents import DrawnArea, FileContents
from herdgate.files.kml import KmlError, features_of, unpack_kmz
from herdgate_bridge.errors import InputError

MAX_BYTES = 16 << 20
MAX_CORNERS = 200_000  # as drawn, and also once every crossing of two lines has become one
MAX_NESTING = 8  # of collections of shapes
YES = {"true", "yes", "1"}
KEEP_OUT_WORDS = {"keepout", "exclusion", "nogo"}
WATER_KINDS = {"water", "waterpoint", "trough"}
WATER_IN_NAME = re.compile(
    r"water|trough|drinker|\b(tank|dam|pond|bore|well|spring)s?[\W\d]*$", re.IGNORECASE
)
UNNAMED = "the paddock"
EXPORT_CURE = "export the polygons as a FeatureCollection"
TOO_INTRICATE = f"it has over {MAX_CORNERS:,} corners and crossings; simplify the polygons"


def read_areas(path: Path) -> FileContents:
    """Raises InputError. Tangled polygons can take very long, so call this through reader.py."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: it is over {MAX_BYTES >> 20} MB; keep only the paddocks in it")
    try:
        features = _features(path, data)
        drawn = [list(_areas_of(feature)) for feature in features]
        areas = list(_named_apart(drawn))
        unused = sorted(_name_of(feature) for feature, own in zip(features, drawn, strict=True) if not own)
    except KmlError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply; {EXPORT_CURE}") from None
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"{path}: not GeoJSON ({str(error)[:200]}); {EXPORT_CURE}") from None
    if not areas:
        raise InputError(f"{path}: it has no polygon; draw each paddock as a polygon, not as a line")
    corners = shapely.get_coordinates([area.shape for area in areas])
    if not (np.abs(corners) <= (180, 90)).all():
        raise InputError(
            f"{path}: its coordinates are not longitude and latitude; export it in WGS 84 (EPSG:4326)"
        )
    if len(corners) > MAX_CORNERS or Fences(areas).count_corners() > MAX_CORNERS:
        raise InputError(f"{path}: {TOO_INTRICATE}")
    return FileContents(
        areas=[DrawnArea(each.name, each.group, each.keep_out, each.shape.wkb, each.water) for each in areas],
        remarks=[f"left out, as neither a polygon nor a water point: {some_names(unused)}"] if unused else [],
    )


def fences_of(areas: Sequence[DrawnArea]) -> Fences:
    return Fences(areas_of(areas))


def areas_of(areas: Sequence[DrawnArea]) -> list[Area]:
    return [
        Area(each.name, each.group, each.keep_out, shapely.from_wkb(each.wkb), each.water) for each in areas
    ]


def _features(path: Path, data: bytes) -> list[dict[str, Any]]:
    if data.startswith(b"PK"):
        return features_of(unpack_kmz(data, MAX_BYTES))
    if path.suffix.lower() in (".kml", ".kmz") or b"<kml" in data[:1024]:
        return features_of(data)
    document = json.loads(data)
    return list(document["features"]) if document["type"] == "FeatureCollection" else [document]


def _name_of(feature: dict[str, Any]) -> str:
    return _text(_properties(feature).get("name")) or "one without a name"


def _properties(feature: dict[str, Any]) -> dict[str, Any]:
    return {_plain(key): value for key, value in (feature.get("properties") or {}).items()}


def _named_apart(drawn: list[list[Area]]) -> Iterator[Area]:
    unnamed = [areas for areas in drawn if any(area.name == UNNAMED for area in areas)]
    if len(unnamed) > 1:  # with one name they would be one paddock
        for number, areas in enumerate(unnamed, start=1):
            areas[:] = [area._replace(name=f"unnamed paddock {number}") for area in areas]
    for areas in drawn:
        yield from areas


def _areas_of(feature: dict[str, Any]) -> Iterator[Area]:
    geometry = feature["geometry"] if feature["type"] == "Feature" else feature
    properties = _properties(feature)
    kinds = {_plain(properties.get(key)) for key in ("kind", "type")}
    keep_out = _plain(properties.get("keepout")) in YES or bool(kinds & KEEP_OUT_WORDS)
    is_water = bool(kinds & WATER_KINDS)
    name, group = _text(properties.get("name")), _text(properties.get("group")).casefold()
    parts = list(_parts(geometry)) if geometry else []
    polygons = [part for part in parts if part.geom_type == "Polygon"]
    for polygon in polygons:
        if keep_out:
            yield Area(name or "a keep-out area", group, True, polygon)
        else:
            yield Area(name or ("water" if is_water else UNNAMED), group, False, polygon, is_water)
    # Only of a point do these say that it is water: a paddock may have water, or be the "Water meadow".
    is_water |= _plain(properties.get("water")) in YES or bool(WATER_IN_NAME.search(name))
    if is_water and not polygons:
        yield from (
            Area(name or "water", group, False, part, True) for part in parts if part.geom_type == "Point"
        )


def _parts(geometry: dict[str, Any], depth: int = 0) -> Iterator[Any]:
    if depth > MAX_NESTING:
        raise RecursionError
    if geometry["type"] == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _parts(member, depth + 1)
        return
    for part in shapely.get_parts(shape(geometry)):
        if not part.is_empty:
            yield shapely.force_2d(part)


def _text(value: object) -> str:
    """A property as a name. JSON can hold half of a character, which no message could carry."""
    return str(value or "").strip()[:MAX_NAME_LENGTH].encode(errors="replace").decode()


def _plain(word: object) -> str:
    return "".join(filter(str.isalnum, str(word).casefold()))
