"""Paddocks and keep-out areas, as shapes in meters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from herdgate.core.geo import LocalFrame
from herdgate_bridge.readings import Array


class Area(NamedTuple):
    """A paddock or a keep-out area."""

    name: str
    group: str  # in lower case; empty for all
    keep_out: bool
    shape: Any


class Fences:
    """Where each group may be: in any of its paddocks, and in none of its keep-out areas."""

    def __init__(self, areas: Sequence[Area]) -> None:
        """There must be at least one area. Their shapes are in longitude and latitude."""
        lon, lat = shapely.get_coordinates(areas[0].shape)[0]
        self._frame = LocalFrame(lat=lat, lon=lon)
        self._areas = [
            area._replace(shape=shapely.make_valid(shapely.transform(area.shape, self._meters)))
            for area in areas
        ]
        self._unions: dict[tuple[str, bool], Any] = {}

    def count_corners(self) -> int:
        """The most corners that any group's fence has, which is what a check of a position costs."""
        fences = {(area.group, area.keep_out) for area in self._areas}
        return max(shapely.get_num_coordinates(self._union(*each)) for each in fences)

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
