"""The geometry of charts."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from herdgate.core.herd.lists.cow import Calendar
from herdgate.web.charts import bands_of
from herdgate_bridge.readings import BEHAVIORS, Rows

HOURS = ("01:00", "06:00", "23:00")


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Zurich", "2026-06-01"),
        ("Europe/Zurich", "2026-03-29"),
        ("Europe/Zurich", "2026-10-25"),
        ("America/Santiago", "2026-09-06"),  # it has no midnight
    ],
)
def test_bands_stand_under_the_hour_that_the_clock_showed(zone, day):
    times = np.array(
        [datetime.fromisoformat(f"{day}T{hour}").replace(tzinfo=ZoneInfo(zone)).timestamp() for hour in HOURS]
    )
    columns = {f"{name}_min": np.full(len(times), 60.0 * (name == "grazing")) for name in BEHAVIORS}
    rows = Rows(np.zeros(len(times), int), times, columns | {"interval_s": np.full(len(times), 3600.0)})
    today, yesterday = bands_of(rows, Calendar(times[-1], ZoneInfo(zone)), days=2)
    assert today.paths["grazing"] == "M4.2 1H8.3M25.0 1H29.2M95.8 1H100.0"
    assert yesterday.paths["grazing"] == ""
