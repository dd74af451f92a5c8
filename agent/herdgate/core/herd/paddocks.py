"""Paddocks and keep-out areas, from GeoJSON, as shapes in meters."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry import shape

from herdgate.core.geo import LocalFrame
from herdgate_bridge.readings import Array

KEEP_OUT_WORDS = {"keepout", "exclusion", "nogo"}


class Area(NamedTuple):
    name: str
    group: str  # empty for all
    keep_out: bool
    shape: Any


class Fences:
    def __init__(self, geojson: bytes) -> None:
        """Raises ValueError, with the cure."""
        try:
            areas = list(_areas(json.loads(geojson)))
        except (
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            IndexError,
            shapely.errors.ShapelyError,
        ) as error:
            raise ValueError(f"not GeoJSON ({error}); export the polygons as a FeatureCollection") from None
        if not areas:
            raise ValueError("it has no polygon; draw each paddock as a polygon, not as a line")
        corners = shapely.get_coordinates([area.shape for area in areas])
        if not (np.abs(corners) <= (180, 90)).all():
            raise ValueError(
                "its coordinates are not longitude and latitude; export it in WGS 84 (EPSG:4326)"
            )
        self._frame = LocalFrame(lat=corners[0, 1], lon=corners[0, 0])
        self._areas = [
            area._replace(shape=shapely.make_valid(shapely.transform(area.shape, self._meters)))
            for area in areas
        ]
        self._unions: dict[tuple[str, bool], Any] = {}

    def applies(self, group: str) -> bool:
        return any(self._union(group, keep_out) is not None for keep_out in (False, True))

    def trespass_m(self, group: str, keep_out: bool, lat: Array, lon: Array) -> Array:
        """How far each position is outside all her paddocks, or inside a keep-out area. 0 where it is not."""
        union, meters = self._union(group, keep_out), np.zeros(len(lat))
        if union is not None:
            points = self._meters(np.column_stack([lon, lat]))
            if (wrong := shapely.contains_xy(union, points) == keep_out).any():
                edge = union.boundary if keep_out else union
                meters[wrong] = shapely.distance(edge, shapely.points(points[wrong]))
        return meters

    def nearest(self, group: str, keep_out: bool, lat: float, lon: float) -> str:
        """The name of the nearest such area."""
        point = shapely.points(self._meters(np.array([[lon, lat]])))[0]
        return min(self._of(group, keep_out), key=lambda area: area.shape.distance(point)).name

    def _of(self, group: str, keep_out: bool) -> list[Area]:
        return [
            area for area in self._areas if area.keep_out == keep_out and area.group in ("", group.casefold())
        ]

    def _union(self, group: str, keep_out: bool) -> Any:
        if (group, keep_out) not in self._unions:
            # A buffer of 0 keeps only what has an area.
            shapes = [area.shape.buffer(0) for area in self._of(group, keep_out)]
            self._unions[group, keep_out] = union = shapely.union_all(shapes) if shapes else None
            shapely.prepare(union)
        return self._unions[group, keep_out]

    def _meters(self, lon_lat: Array) -> Array:
        lon, lat = lon_lat.T
        return np.column_stack(self._frame.to_meters(lat, lon))


def _areas(document: dict[str, Any]) -> Iterator[Area]:
    for feature in document["features"] if document["type"] == "FeatureCollection" else [document]:
        geometry = feature["geometry"] if feature["type"] == "Feature" else feature
        said = {_plain(key): value for key, value in (feature.get("properties") or {}).items()}
        keep_out = _plain(said.get("keepout")) in ("true", "yes", "1")
        keep_out |= any(_plain(said.get(key)) in KEEP_OUT_WORDS for key in ("kind", "type"))
        name = str(said.get("name") or ("a keep-out area" if keep_out else "the paddock"))
        for part in shapely.get_parts(shape(geometry)) if geometry else ():
            if part.geom_type in ("Polygon", "MultiPolygon") and not part.is_empty:
                yield Area(name, str(said.get("group") or "").casefold(), keep_out, shapely.force_2d(part))


def _plain(word: object) -> str:
    return "".join(filter(str.isalnum, str(word).casefold()))
