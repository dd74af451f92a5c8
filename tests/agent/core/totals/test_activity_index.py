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
