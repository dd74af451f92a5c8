import numpy as np
import pandas as pd
import pytest

from herdgate_bridge.readings import Rows
from herdgate_models.data.extraction import extract, extract_near
from herdgate_models.training import Library, automatic_recipe
from support.labelled import START, cow, saved


@pytest.mark.parametrize("source", ["imu", "gnss"])
def test_readings_far_from_any_label_are_passed_over_and_change_no_feature(tmp_path, source):
    how = {"rate_hz": 0.05, "bout_s": 7200, "rounds": 5, "fix_period_s": 120}  # 50 hours
    table = pd.concat([cow(1, **how), cow(2, **how)]).drop(columns="posture")
    watched = (table.animal == "cow1") & table.time.between(START + 24 * 3600, START + 26 * 3600)
    library = Library(saved(table.assign(behavior=table.behavior.where(watched)), tmp_path / "herd.csv"))
    dataset, features = library.dataset(library.given), automatic_recipe(library).features

    everything = list(extract(dataset.recordings, features, source))
    around = list(extract(dataset.recordings, features, source, around=dataset.labels))
    assert len(Rows.concat(around)) < len(Rows.concat(everything)) / 3
    expected, rows = (
        extract_near(dataset.labels, iter(everything), features, source),
        dataset.rows(features, source),
    )
    assert len(rows) > 100
    np.testing.assert_array_equal(rows.time, expected.time)
    for name, column in expected.columns.items():
        np.testing.assert_allclose(rows[name], column, rtol=1e-5, atol=1e-6, err_msg=name)
