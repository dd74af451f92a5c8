"""Paddocks, keep-out areas and water, as shapes in meters."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from herdgate.core.geo import LocalFrame
from herdgate.core.herd.bounds import Bounds
from herdgate.core.herd.drawings import Drawing, key_of, spelling
from herdgate_bridge.readings import Array

MAX_UNIONS_KEPT = 256


class Area(NamedTuple):
    """A paddock, a keep-out area or a place to drink."""

    name: str
    group: str  # in lower case; empty for all
    keep_out: bool
    shape: Any
    water: bool = False


class Fences:
    """The farm as it is drawn. Polygons with the same name are parts of one paddock."""

    def __init__(self, areas: Sequence[Area]) -> None:
        """There must be at least one area. Their shapes are in longitude and latitude."""
        self.areas = areas
        lon, lat = shapely.get_coordinates(areas[0].shape)[0]
        self._frame = LocalFrame(lat=lat, lon=lon)
        areas = [
            area._replace(shape=shapely.make_valid(shapely.transform(area.shape, self._meters)))
            for area in areas
        ]
        self._keep_outs = [area for area in areas if area.keep_out]
        # The smallest come first, so that a paddock inside a boundary fence has its own name.
        self._paddocks = sorted(
            (area for area in areas if not (area.keep_out or area.water)), key=lambda area: area.shape.area
        )
        self._paddock_tree = shapely.STRtree([area.shape for area in self._paddocks])
        self._names = np.array([*(area.name for area in self._paddocks), None], object)
        self._water_tree = shapely.STRtree([area.shape for area in areas if area.water])
        self.has_water = any(area.water for area in areas)
        self.paddocks = sorted({area.name for area in self._paddocks})
        self._by_spelling = {spelling(name): name for name in self.paddocks}
        self._unions: dict[tuple[Bounds, bool], Any] = {}

    def count_corners(self) -> int:
        """The most corners that any group's fence has, which is what a check of a position costs."""
        fences = {(Bounds(area.group), area.keep_out) for area in self._paddocks + self._keep_outs}
        return max((shapely.get_num_coordinates(self._union(*each)) for each in fences), default=0)

    def applies(self, group: str) -> bool:
        return any(self._union(Bounds(group), keep_out) is not None for keep_out in (False, True))

    def named(self, words: str) -> str | None:
        """The paddock that a person means by these words, if one is drawn."""
        return self._by_spelling.get(spelling(words))

    def allows(self, bounds: Bounds, paddock: str) -> bool:
        """A group with no paddock of its own may be anywhere."""
        allowed = self._of(bounds, keep_out=False)
        return not allowed or any(area.name == paddock for area in allowed)

    def paddock_at(self, lat: Array, lon: Array) -> Array:
        """The name of the paddock that each position is in, or None."""
        rows, found = self._paddock_tree.query(self._points(lat, lon), "intersects")
        first = np.full(len(lat), len(self._paddocks))
        np.minimum.at(first, rows, found)
        return self._names[first]

    def near_water(self, lat: Array, lon: Array, within_m: float) -> Array:
        near = np.zeros(len(lat), bool)
        near[self._water_tree.query(self._points(lat, lon), "dwithin", within_m)[0]] = True
        return near

    def trespass_m(self, bounds: Bounds, keep_out: bool, lat: Array, lon: Array) -> Array:
        """How far each position is outside all her paddocks, or inside a keep-out area. 0 where it is not."""
        union, meters = self._union(bounds, keep_out), np.zeros(len(lat))
        if union is not None:
            points = self._meters(np.column_stack([lon, lat]))
            if (wrong := shapely.contains_xy(union, points) == keep_out).any():
                edge = union.boundary if keep_out else union
                meters[wrong] = shapely.distance(edge, shapely.points(points[wrong]))
        return meters

    def nearest(self, bounds: Bounds, keep_out: bool, lat: float, lon: float) -> str:
        """The name of the nearest such area."""
        point = self._points(np.array([lat]), np.array([lon]))[0]
        return min(self._of(bounds, keep_out), key=lambda area: area.shape.distance(point)).name

    def _of(self, bounds: Bounds, keep_out: bool) -> list[Area]:
        groups = ("", bounds.group.casefold())
        if keep_out:
            return [area for area in self._keep_outs if area.group in groups]
        return [
            area
            for area in self._paddocks
            if area.name in bounds.paddocks or (bounds.as_drawn and area.group in groups)
        ]

    def _union(self, bounds: Bounds, keep_out: bool) -> Any:
        if (bounds, keep_out) not in self._unions:
            if len(self._unions) >= MAX_UNIONS_KEPT:
                self._unions.clear()
            self._unions[bounds, keep_out] = _joined(self._of(bounds, keep_out))
        return self._unions[bounds, keep_out]

    def _points(self, lat: Array, lon: Array) -> Array:
        return np.asarray(shapely.points(self._meters(np.column_stack([lon, lat]))))

    def _meters(self, lon_lat: Array) -> Array:
        lon, lat = lon_lat.T
        return np.column_stack(self._frame.to_meters(lat, lon))


def redrawn(areas: Iterable[Area], drawings: Mapping[str, Drawing]) -> list[Area]:
    """The fences file's areas, with the herd book's drawings in place of those that have their keys."""
    result = [area for area in areas if key_of(area) not in drawings]
    for drawing in drawings.values():
        parts = shapely.get_parts(shapely.from_wkt(drawing.wkt)) if drawing.wkt else []
        result += [
            Area(drawing.name, group, drawing.kind == "keep_out", part, drawing.kind == "water")
            for part in parts
            for group in drawing.groups or ("",)
        ]
    return result


def _joined(areas: Iterable[Area]) -> Any:
    shapes = [area.shape.buffer(0) for area in areas]  # a buffer of 0 keeps only what has an area
    union = shapely.union_all(shapes) if shapes else None
    shapely.prepare(union)
    return union
