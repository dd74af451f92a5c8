import numpy as np
import pytest

from support.features import fixes, matrix, names, steps, wander

LONG = {"sets": ("medians",), "span_s": 1800, "past_s": 3600}
MINUTES = np.arange(120) * 60


def test_a_steady_walk_has_the_metrics_that_geometry_gives():
    rows = steps(fixes(np.outer(np.arange(120), [6, 8]), MINUTES), **LONG)
    at = {name: rows[name][70] for name in names(rows)}
    assert np.exp([at["distance_before_3600s"], at["away_after_3600s"]]) - 2 == pytest.approx(
        [305, 155], rel=1e-4
    )
    assert np.exp([at["shift_240s"], at["median_leg_900s"]]) - 2 == pytest.approx([50, 10], rel=1e-4)
    assert at["within_10m_after_120s"] == pytest.approx((1 / 2 + 1 / 5) / 2, rel=1e-4)
    assert at["straightness_480s"] == pytest.approx(10 / 12, rel=1e-4)


def test_one_wild_fix_moves_no_median():
    meters = np.zeros((120, 2))
    meters[70] = 200
    rows = steps(fixes(meters, MINUTES), **LONG)
    for name in ("distance_before_900s", "away_after_240s", "shift_480s"):
        assert np.exp(rows[name]) - 2 == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("place", [(-16.8, 180), (78.2, 15.6), (0.0001, -90)], ids=str)
def test_they_are_the_same_anywhere(place):
    there, here = (matrix(steps(fixes(wander(120), MINUTES, *each), **LONG)) for each in (place, (47, 8)))
    assert there == pytest.approx(here, abs=2e-3)


def test_the_known_side_stands_in_at_ends_and_gaps():
    kept = np.r_[0:50, 70:120]
    rows = steps(fixes(np.outer(kept, [6, 8]), MINUTES[kept]), **LONG)
    assert len(rows) == 100
    assert np.isfinite(matrix(rows)).all()
    assert np.exp(rows["median_leg_1800s"]) - 2 == pytest.approx(10, rel=1e-3)
    assert rows["straightness_1800s"] == pytest.approx(10 / 12, rel=1e-3)


def test_a_short_track_has_only_its_short_spans():
    rows = steps(fixes(wander(6), MINUTES[:6]), **LONG)
    assert np.isfinite(rows["shift_240s"]).all()
    assert np.isnan(rows["shift_900s"]).all()
