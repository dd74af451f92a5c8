import numpy as np
import pytest

from herdgate.core.features.gps_displacements import sun_height
from herdgate.core.geo import to_space
from support.features import fixes, matrix, steps, wander

RECIPE = {"sets": ("displacements",), "span_s": 1800}


def meters(rows, name):
    return np.exp(rows[f"moved_{name}"]) - 5


def test_a_steady_walk_has_the_distances_that_geometry_gives():
    minutes = np.arange(0, 301, 20)
    rows = steps(fixes(np.outer(minutes, [6, 8]), 60 * minutes), **RECIPE)
    names = ("before_120min", "after_5min", "across_30min", "to_last_fix", "last_leg")
    assert [meters(rows, name)[145] for name in names] == pytest.approx([1200, 50, 600, 350, 200], rel=1e-4)
    assert meters(rows, "least_30min") == pytest.approx(300, rel=1e-4)  # at the ends too
    assert rows["speed_m_s"][1:] == pytest.approx(1 / 6, rel=1e-4)


def test_a_track_of_under_half_an_hour_has_none():
    assert np.isnan(steps(fixes(wander(3), [0, 600, 1200]), **RECIPE)["moved_least_30min"]).all()


def test_they_change_nothing_in_the_other_sets():
    track = fixes(wander(200), np.random.default_rng(0).choice([51, 51, 51, 170, 900], 200).cumsum())
    alone = steps(track, sets=("medians", "paper"), span_s=1800)
    beside = steps(track, sets=("medians", "paper", "displacements"), span_s=1800)
    beside = beside.take(np.isfinite(beside["shift_120s"])).only(alone.columns)
    alone = alone.take(np.isin(alone.time, beside.time))
    assert len(alone) > 100
    np.testing.assert_array_equal(matrix(beside), matrix(alone))


@pytest.mark.parametrize(
    ("time", "lat", "lon", "degrees"),
    [
        ("2026-06-21T12:00", 51.5, 0, 62),
        ("2026-12-21T02:00", -34, 150, 79.4),
        ("2026-03-20T06:00", 0, -90, -90),
    ],
)
def test_the_sun_is_where_it_should_be(time, lat, lon, degrees):
    seconds = np.array([time], "datetime64[s]").astype(float)
    height = sun_height(to_space(np.array([lat]), np.array([lon])), seconds)
    assert np.degrees(np.arcsin(height)) == pytest.approx([degrees], abs=3)
