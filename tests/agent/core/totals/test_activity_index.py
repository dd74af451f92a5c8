import numpy as np
import pytest
from scipy import stats

from herdgate_bridge.readings import Provenance
from support.collar import T0, leaf, new_pipeline, readings, through

VALUES = np.random.default_rng(0).gamma(2, 50, 200)


def totals(first, stop, sensor="tag"):
    rows = readings("totals", T0 + 900 * np.arange(first, stop), activity=VALUES[first:stop], interval_s=900)
    rows.provenance = Provenance(sensor, names="animals")
    return rows


def indexes(*batch, pipeline=None):
    return [total["activity_index"] for total in leaf(through(*batch, pipeline=pipeline), "activity")]


def test_the_index_is_null_until_learned_and_then_the_cdf_of_what_came_before():
    found = indexes(totals(0, 200))
    assert [index is None for index in found] == [True] * 48 + [False] * 152
    assert found[-1] == pytest.approx(
        stats.gamma.cdf(VALUES[-1], *stats.gamma.fit(VALUES[:-1], floc=0)),
        abs=2e-3,  # the older values have faded a little
    )


def test_each_sensor_has_its_own_fit():
    assert indexes(totals(0, 100), totals(100, 110, "other"))[100:] == [None] * 10


def test_the_fit_survives_a_crash():
    before = new_pipeline()
    before.feed([totals(0, 100)], T0 + 90_000)
    after = new_pipeline(snapshot=before.snapshot())
    assert indexes(totals(98, 200), pipeline=after) == indexes(totals(0, 200))[100:]


def series(values):
    rows = readings("totals", T0 + 900 * np.arange(len(values)), activity=values, interval_s=900)
    rows.provenance = Provenance("tag", names="animals")
    return rows


@pytest.mark.parametrize("absurd", [16_777_215, 6553.4, 1e-30])
@pytest.mark.parametrize("place", [0, 20, 100])
def test_an_absurd_value_leaves_the_fit_alone_whenever_it_comes(absurd, place):
    values = VALUES.copy()
    values[place] = absurd
    assert indexes(series(values))[150:] == pytest.approx(indexes(series(VALUES))[150:], abs=0.02)


def test_the_fit_follows_the_seasons():
    random = np.random.default_rng(0)
    barn, pasture = random.gamma(4, 10, 96 * 120), random.gamma(4, 25, 96 * 120)
    last_weeks = np.array(indexes(series(np.append(barn, pasture)))[-96 * 14 :])
    assert np.mean(last_weeks >= 0.9) == pytest.approx(0.1, abs=0.03)
    assert np.mean(last_weeks < 0.25) == pytest.approx(0.25, abs=0.04)
