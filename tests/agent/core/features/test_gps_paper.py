import math

import numpy as np
import pytest

from support.collar import T0
from support.features import fixes, names, steps, wander

PLACES = {"alps": (47, 8), "date line": (-16.8, 180), "far north": (78.2, 15.6), "pole": (89.9995, 0)}


def distance_m(a, b):
    """By the haversine."""
    (lat1, lon1), (lat2, lon2) = np.radians(a), np.radians(b)
    half = (
        math.sin((lat2 - lat1) / 2) ** 2 + math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    )
    return 2 * 6_371_008.8 * math.asin(math.sqrt(half))


def turning_angle(a, b, c):
    """By the law of cosines, which needs no north."""
    into, out, across = distance_m(a, b), distance_m(b, c), distance_m(a, c)
    return math.pi - math.acos((into**2 + out**2 - across**2) / (2 * into * out))


def from_the_paper(track, now, step_s):
    """Homburger et al. 2014, figure 1: a1, a2, b1, b2 and c, and their means, up to five minutes each way."""
    metrics = {}
    for lag in range(1, 300 // step_s + 1):
        before, after = range(now - lag, now), range(now, now + lag)
        kinds = {
            "cumulative": [sum(distance_m(track[n], track[n + 1]) for n in side) for side in (before, after)]
        }
        if lag > 1:
            kinds["linear"] = [distance_m(track[now], track[n]) for n in (now - lag, now + lag)]
        for kind, (backward, forward) in kinds.items():
            for way, value in (
                ("backward", backward),
                ("forward", forward),
                ("mean", (backward + forward) / 2),
            ):
                metrics[f"{kind}_{way}_{lag * step_s}s"] = value
        angles = [turning_angle(*track[n - 1 : n + 2]) for n in range(now - lag + 1, now + lag)]
        metrics[f"angle_{lag * step_s}s"] = sum(angles) / len(angles)
    return metrics


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("step_s", "distances", "angles"), [(20, 87, 15), (60, 27, 5)])
def test_the_metrics_are_those_of_a_plain_loop(place, step_s, distances, angles):
    given = fixes(wander(40) - wander(40)[20], np.arange(40) * step_s, *PLACES[place])
    rows = steps(given, sets=("paper",), step_s=step_s)
    assert sum(name.startswith("angle") for name in names(rows)) == angles
    assert len(names(rows)) == distances + angles
    track = list(zip(given["lat"], given["lon"], strict=True))
    for now in range(15, 25):
        assert rows.time[now] == T0 + now * step_s
        found = {name: rows[name][now] for name in names(rows)}
        assert found == pytest.approx(from_the_paper(track, now, step_s), abs=1e-3)


def test_a_longer_look_back_leaves_them_alone():
    given = fixes(wander(40), np.arange(40) * 60)
    plain, longer = steps(given, sets=("paper",)), steps(given, sets=("paper",), span_s=600, past_s=1800)
    for name in names(plain):
        np.testing.assert_array_equal(longer[name], plain[name])
