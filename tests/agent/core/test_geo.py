import numpy as np
import pytest

from herdgate.core.geo import LocalFrame, east_north, to_space

ORIGINS = [(46.85, 7.55), (-43.5, 172.6), (0, 0), (-16.8, 179.999), (66, -179.999)]


def test_a_thousandth_of_a_degree_at_60_north():
    east_m, north_m = LocalFrame(60, 10).to_meters(np.array([60.001]), np.array([10.001]))
    assert (east_m[0], north_m[0]) == pytest.approx((55.598, 111.195), abs=0.001)


@pytest.mark.parametrize("origin", ORIGINS)
def test_meters_come_back_from_degrees_across_the_date_line_too(origin):
    frame, meters = LocalFrame(*origin), np.random.default_rng(0).uniform(-5000, 5000, (2, 200))
    lat, lon = frame.to_degrees(*meters)
    assert (np.abs(lon) <= 180).all()
    np.testing.assert_allclose(frame.to_meters(lat, lon), meters, atol=1e-6)


@pytest.mark.parametrize("origin", ORIGINS)
def test_the_flat_map_and_the_touching_plane_agree_over_a_paddock(origin):
    meters = np.random.default_rng(0).uniform(-500, 500, (2, 200))
    points = to_space(*LocalFrame(*origin).to_degrees(*meters))
    np.testing.assert_allclose(east_north(points, to_space(*origin)), meters, atol=0.1)
