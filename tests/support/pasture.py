"""A made-up herd on a flat map in meters, and the fixes or reports that its collars would send."""

import json
from dataclasses import replace

import numpy as np

from herdgate.replay.tables import table_arrivals
from herdgate_bridge.readings import Readings
from support.totals import DAY, HOUR, START, gateway, said

DEGREE_M = 111_195
HOME, NORTH, YARD, ROAD = (0, 0), (0, 200), (500, 0), (-400, 0)


def degrees(east_m, north_m):
    return [30 + east_m / DEGREE_M, north_m / DEGREE_M]


def field(center, half_m=100, **properties):
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]
    ring = [degrees(center[0] + half_m * east, center[1] + half_m * north) for east, north in corners]
    return {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }


def spot(center, **properties):
    return {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": "Point", "coordinates": degrees(*center)},
    }


def farm(folder, *features, groups=None, snapshot=None, **settings):
    """A gateway with these fences. `groups` has the group of each cow, from cow 1 on."""
    if features:
        (path := folder / "farm.geojson").write_text(
            json.dumps({"type": "FeatureCollection", "features": features})
        )
        settings["alerts"] = {"fences": str(path)}
    if groups:
        rows = (f"{number},{group}" for number, group in enumerate(groups, start=1))
        (path := folder / "herd.csv").write_text("\n".join(["animal,group", *rows]))
        settings["register"] = str(path)
    return gateway(snapshot, **settings)


class Herd:
    """Cows named from 1, who graze around `HOME` until they are sent elsewhere. Times are in hours."""

    def __init__(self, cows=12, days=4, every_s=900, *, staggered=False, seed=0, start=START):
        self.random, self.start, self.cows = np.random.default_rng(seed), start, np.arange(1, cows + 1)
        offsets = np.arange(cows) * every_s // cows * staggered
        self.hours = (np.arange(0, days * DAY, every_s)[:, None] + offsets) / HOUR
        self.place = np.zeros((*self.hours.shape, 2))
        self.scatter = self.random.uniform(-40, 40, self.place.shape)
        self.heard = np.ones(self.hours.shape, bool)

    def go(self, cows, start_h, end_h, *way, trickle_h=0.0, walk_h=0.0):
        """They walk along `way` to its last point, and back. With `trickle_h`, one after another."""
        for cow in self.cows if cows is None else cows:
            leaves, returns = np.array([start_h, end_h]) + self.random.uniform(0, trickle_h, 2)
            hours = self.hours[:, cow - 1]
            away = (hours >= leaves) & (hours < returns)
            along = np.minimum(hours[away] - leaves, returns - hours[away]) / walk_h if walk_h else 1
            stops = np.array([HOME, *way], float)
            for axis in (0, 1):
                self.place[away, cow - 1, axis] = np.interp(
                    along, np.linspace(0, 1, len(stops)), stops[:, axis]
                )
        return self

    def hush(self, cows, start_h, end_h, trickle_h=0.0):
        for cow in self.cows if cows is None else cows:
            leaves, returns = np.array([start_h, end_h]) + self.random.uniform(0, trickle_h, 2)
            self.heard[:, cow - 1] &= (self.hours[:, cow - 1] < leaves) | (self.hours[:, cow - 1] >= returns)
        return self

    def milkings(self, hours=(5, 15), wander_h=0.0):
        """When each begins."""
        days = range(int(self.hours.max() // 24) + 1)
        return [24 * day + hour + self.random.uniform(-wander_h, wander_h) for day in days for hour in hours]

    def fixes(self):
        lon, lat = degrees(*(self.place + self.scatter)[self.heard].T)
        return self._readings("fix", lat=lat, lon=lon)

    def reports(self):
        return self._readings("status", battery_mv=np.full(self.heard.sum(), 3900.0))

    def _readings(self, kind, **columns):
        time = self.start + np.rint(self.hours[self.heard] * HOUR)
        return Readings(
            np.nonzero(self.heard)[1], time, columns, kind=kind, collars=list(map(str, self.cows)), port="a"
        )


def play(pipeline, readings, hours=(0, np.inf), *, live=False):
    """The messages of a replay or, if `live`, of each reading as it comes."""
    hour = (readings.time - readings.time[0]) / HOUR
    readings = readings.take((hour >= hours[0]) & (hour < hours[1]))
    if live:
        parts = np.split(np.arange(len(readings)), np.flatnonzero(np.diff(readings.time)) + 1)
        batches = [(readings.time[rows[0]], [readings.take(rows)]) for rows in parts]
    else:
        batches = table_arrivals([iter([[replace(readings)]])], in_step=False)
    return [message for now, batch in batches for message in pipeline.feed(batch, float(now))]


def alerts(messages, after_h=0, start=START, status="raised"):
    """Who had which alert, and at which hour. A group's has None for who."""
    found = []
    for each in said(messages, "alert"):
        hour = (np.datetime64(each["time"][:-1], "s").astype(int) - start) / HOUR
        if each["status"] == status and hour >= after_h:
            found.append((each.get("animal"), each["fault"], round(float(hour), 2)))
    return found


def faults(messages, after_h=0, start=START):
    return [(who, fault) for who, fault, _ in alerts(messages, after_h, start)]
