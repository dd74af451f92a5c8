"""Degrees to meters and back, on a spherical Earth.

A point in space is meters from the Earth's center. Between such points, the date line and the poles need
no care, so tracks are kept that way. A `LocalFrame` is a flat map of one farm, for shapes and plots.
"""

import math
from typing import NamedTuple

import numpy as np

from herdgate_bridge.readings import Array

EARTH_RADIUS_M = 6_371_008.8


def to_space(lat: Array, lon: Array) -> Array:
    """Degrees to points in space, with x, y and z on a new last axis."""
    lat, lon = np.radians(lat), np.radians(lon)
    return EARTH_RADIUS_M * np.stack(
        [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1
    )


def east_north(points: Array, origin: Array) -> tuple[Array, Array]:
    """How many meters east and north of `origin` points in space are, on the plane that touches it.

    The two arguments broadcast, so each row of points may have an origin of its own.
    """
    x, y, z = np.moveaxis(origin, -1, 0)
    lon, lat = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
    dx, dy, dz = np.moveaxis(points - origin, -1, 0)
    outward = dx * np.cos(lon) + dy * np.sin(lon)
    return dy * np.cos(lon) - dx * np.sin(lon), dz * np.cos(lat) - outward * np.sin(lat)


class LocalFrame(NamedTuple):
    """A flat map in meters east and north of an origin, which is given in degrees.

    A degree of longitude is as long all over the map as it is at the origin. Five kilometers north or
    south of an origin at 50 degrees, that is wrong by a meter in a kilometer.
    """

    lat: float
    lon: float

    def to_meters(self, lat: Array, lon: Array) -> tuple[Array, Array]:
        """East and north."""
        east_m = np.radians(_wrapped(lon - self.lon)) * EARTH_RADIUS_M * math.cos(math.radians(self.lat))
        return east_m, np.radians(lat - self.lat) * EARTH_RADIUS_M

    def to_degrees(self, east_m: Array, north_m: Array) -> tuple[Array, Array]:
        """Latitude and longitude."""
        lon = self.lon + np.degrees(east_m / EARTH_RADIUS_M) / math.cos(math.radians(self.lat))
        return self.lat + np.degrees(north_m / EARTH_RADIUS_M), _wrapped(lon)


def _wrapped(lon: Array) -> Array:
    """The same longitudes, between -180 and 180."""
    return lon - 360 * np.round(lon / 360)
