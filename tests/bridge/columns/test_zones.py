from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from herdgate_bridge.columns.zones import local_time, wall_offsets_s, zone_named


@pytest.mark.parametrize("name", ["Europe/Zurich", "America/St_Johns", "Australia/Lord_Howe", "UTC"])
def test_local_time_and_back_agree_with_the_standard_library_all_year(name):
    zone = ZoneInfo(name)
    time = np.random.default_rng(0).permutation(1_767_225_600.0 + np.arange(0, 365 * 86400, 1777))
    moments = [datetime.fromtimestamp(each, zone) for each in time.tolist()]
    wall = local_time(time, name)
    assert wall.tolist() == [moment.replace(tzinfo=UTC).timestamp() for moment in moments]
    before, after = wall_offsets_s(wall, zone)
    assert (wall - np.where([moment.fold for moment in moments], after, before) == time).all()


def test_unknown_times_stay_unknown_and_none_is_too_far():
    wall = local_time(np.array([np.nan, 1e15, 0]), "Europe/Zurich")
    np.testing.assert_array_equal(wall, [np.nan, 1e15 + 3600, 3600])
    assert len(local_time(np.empty(0), "Europe/Zurich")) == 0


@pytest.mark.parametrize(("name", "hours"), [("CEST", 2), ("UTC-3:30", -3.5), ("Tokyo Standard Time", 9)])
def test_zones_by_their_other_names(name, hours):
    assert local_time(np.array([1e9]), zone_named(name)) == 1e9 + 3600 * hours
