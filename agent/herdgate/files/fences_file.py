"""Paddocks and keep-out areas, from GeoJSON.

A file is taken whole or not at all, or the cows in a paddock that was left out would seem to have escaped.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from herdgate.core.herd.paddocks import Area, Fences
from herdgate.files.contents import DrawnArea, FileContents
from herdgate_bridge.errors import InputError

MAX_BYTES = 16 << 20
MAX_CORNERS = 200_000  # as drawn, and also once every crossing of two lines has become one
MAX_NESTING = 8  # of collections of shapes
MAX_NAME_LENGTH = 200
KEEP_OUT_WORDS = {"keepout", "exclusion", "nogo"}
EXPORT_CURE = "export the polygons as a FeatureCollection"
TOO_INTRICATE = f"it has over {MAX_CORNERS:,} corners and crossings; simplify the polygons"


def read_areas(path: Path) -> FileContents:
    """Raises InputError. Tangled polygons can take very long, so call this through reader.py."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: it is over {MAX_BYTES >> 20} MB; keep only the paddocks in it")
    try:
        areas = list(_areas(json.loads(data)))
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
        areas=[DrawnArea(each.name, each.group, each.keep_out, each.shape.wkb) for each in areas]
    )


def fences_of(areas: Sequence[DrawnArea]) -> Fences:
    return Fences([Area(each.name, each.group, each.keep_out, shapely.from_wkb(each.wkb)) for each in areas])


def _areas(document: dict[str, Any]) -> Iterator[Area]:
    for feature in document["features"] if document["type"] == "FeatureCollection" else [document]:
        geometry = feature["geometry"] if feature["type"] == "Feature" else feature
        properties = {_plain(key): value for key, value in (feature.get("properties") or {}).items()}
        keep_out = _plain(properties.get("keepout")) in ("true", "yes", "1")
        keep_out |= any(_plain(properties.get(key)) in KEEP_OUT_WORDS for key in ("kind", "type"))
        name = _text(properties.get("name")) or ("a keep-out area" if keep_out else "the paddock")
        for polygon in _polygons(geometry) if geometry else ():
            yield Area(name, _text(properties.get("group")).casefold(), keep_out, polygon)


def _polygons(geometry: dict[str, Any], depth: int = 0) -> Iterator[shapely.Polygon]:
    if depth > MAX_NESTING:
        raise RecursionError
    if geometry["type"] == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _polygons(member, depth + 1)
        return
    for part in shapely.get_parts(shape(geometry)):
        if part.geom_type == "Polygon" and not part.is_empty:
            yield shapely.force_2d(part)


def _text(value: object) -> str:
    """A property as a name. JSON can hold half of a character, which no message could carry."""
    return str(value or "").strip()[:MAX_NAME_LENGTH].encode(errors="replace").decode()


def _plain(word: object) -> str:
    return "".join(filter(str.isalnum, str(word).casefold()))
