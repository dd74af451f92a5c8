import time
from contextlib import closing

import numpy as np
import pytest

from herdgate.config import Config
from herdgate.core.herd.lists.cow import Calendar
from herdgate.core.history import HistoryRows, NamedRows
from herdgate.store.history import own_history
from herdgate.web.charts import chart_of
from herdgate.web.farm import FarmSource
from herdgate.web.trends import daily_trends, hourly_trends, last_day
from support.collar import T0

MATES = ["a", "b", "c"]


@pytest.fixture(autouse=True, params=[0.01, 11.9, 18.49, 18.51, 23.99])
def clock(request, monkeypatch):
    """It stands at this hour of UTC. The farm's midnight is at 18.5."""
    monkeypatch.setattr(time, "time", lambda: T0 + 3600 * request.param)


@pytest.fixture
def config(tmp_path):
    return Config(state_dir=tmp_path, timezone="Asia/Kolkata")  # its hours begin on UTC's half hours


def rows(animal, times, sensor="imu", **values):
    columns = {name: np.broadcast_to(np.array(value, float), len(times)) for name, value in values.items()}
    return NamedRows([animal] * len(times), np.array(times, float), columns, sensor)


def trends_of(config, stored, *days):
    with closing((history := own_history(config)).database):
        history.add_past([stored])
        farm = FarmSource(config, None).farm()
        return (daily_trends if days else hourly_trends)(farm, history, "Bella", MATES, *days)


@pytest.mark.parametrize("interval_s", [300, 900, 7200, 86400])
def test_any_interval_gives_the_same_hours(config, interval_s):
    times = np.arange(time.time() // 86400 * 86400 - 4 * 86400, time.time(), interval_s)
    totals = [
        rows(
            name,
            times,
            interval_s=interval_s,
            coverage=0.8,
            activity=50,
            ruminating_min=0.8 * rate * interval_s / 3600,
        )
        for name, rate in {"Bella": 15, "a": 21, "b": 24, "c": 45}.items()
    ]
    trends = trends_of(config, HistoryRows(totals=totals))
    assert trends["ruminating_min"].own[:-1] == pytest.approx(15)
    assert trends["ruminating_min"].group[:-1] == pytest.approx(24)
    assert trends["activity"].own[:-1] == pytest.approx(50)
    assert last_day(trends["ruminating_min"]).own == pytest.approx(360)
    assert not trends["grazing_min"].is_known


def test_silence_is_a_gap_and_never_a_zero(config):
    hour = time.time() // 3600 * 3600
    times = [*np.arange(hour - 60 * 3600, hour - 20 * 3600, 900), *np.arange(hour - 6 * 3600, hour, 900)]
    trend = trends_of(config, HistoryRows(totals=[rows("Bella", times, interval_s=900, activity=50)]))[
        "activity"
    ]
    assert np.nanmin(trend.own) == pytest.approx(50)
    assert np.isnan(last_day(trend).own)
    assert chart_of(trend, Calendar(hour, config.zone)).own.count("M") == 2


def test_days_against_the_week_before_and_her_index(config):
    calendar = Calendar(time.time(), config.zone)
    midnights = [calendar.midnight(day) for day in range(-12, 0)]
    minutes, coverage = [480] * 9 + [100, 400, 200], [1] * 9 + [0.2, 0.8, 1]
    days = [rows("Bella", midnights, ruminating_min=minutes, coverage=coverage)]
    noons = np.array(midnights) + 12 * 3600
    totals = [rows(name, noons, activity_index=np.arange(12) / 20) for name in ("Bella", *MATES)]
    trends = trends_of(config, HistoryRows(days=days, totals=totals), 30)
    np.testing.assert_allclose(trends["ruminating_min"].own[-4:], [480, np.nan, 500, 200])
    np.testing.assert_allclose(trends["ruminating_min"].usual[-10:], [np.nan] + [480] * 9)
    for line in trends["activity_index"].own, trends["activity_index"].group:
        np.testing.assert_allclose(line[-13:], [np.nan, *np.arange(12) / 20])
