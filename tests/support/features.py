"""Readings through a fresh extractor, and tracks made to order."""

import numpy as np

from herdgate.core.admission import Admission
from herdgate.core.features.extractor import Extractor
from herdgate.core.features.gps import ABOUT_STEP
from herdgate.core.features.imu import ABOUT_WINDOW
from herdgate.core.features.recipe import GpsRecipe, ImuRecipe, Recipe
from herdgate.core.geo import EARTH_RADIUS_M, to_space
from herdgate.core.state import HerdState
from herdgate_bridge.readings import ACCELEROMETER, Rows
from support.collar import T0, readings


def extracted(recipe, batches, part):
    herd = HerdState(8)
    extractor = Extractor(herd, recipe, every_step=True)
    extracts = [each for batch in batches for each in extractor.feed(Admission(herd).admit(batch, T0), T0)]
    rows = Rows.concat(getattr(each, part) for each in [*extracts, *extractor.finish()])
    return rows.take(np.lexsort([rows.time, rows.who]))


def windows(*batches, **recipe):
    return extracted(Recipe(imu=ImuRecipe(**recipe)), batches, "windows")


def steps(*batches, **recipe):
    return extracted(Recipe(gps=GpsRecipe(**recipe)), batches, "steps")


def names(rows):
    return [name for name in rows.columns if name not in ABOUT_WINDOW + ABOUT_STEP]


def matrix(rows):
    return np.column_stack([rows[name] for name in names(rows)])


def samples(values, rate_hz=10, start_s=T0, channels=ACCELEROMETER):
    """`values` is (samples, channels)."""
    times = start_s + np.arange(len(values)) / rate_hz
    return readings("imu", times, **dict(zip(channels, np.transpose(values), strict=True)))


def restless(count, seed=0):
    """Lopsided noise about a slanting gravity."""
    return np.random.default_rng(seed).gamma(2, 0.05, (count, 3)) + np.array([0.3, -0.7, 0.5])


def wander(count, seed=0):
    """Meters east and north."""
    return np.random.default_rng(seed).normal(0, 8, (count, 2)).cumsum(axis=0)


def fixes(meters, times, lat=47.0, lon=8.0):
    """A track laid on the globe about a place, keeping its shape."""
    up = to_space(np.array(lat), np.array(lon))
    east = np.array([-np.sin(np.radians(lon)), np.cos(np.radians(lon)), 0])
    x, y, z = (up + np.asarray(meters) @ [east, np.cross(up / EARTH_RADIUS_M, east)]).T
    place = {"lat": np.degrees(np.arctan2(z, np.hypot(x, y))), "lon": np.degrees(np.arctan2(y, x))}
    return readings("fix", T0 + np.asarray(times), **place)
