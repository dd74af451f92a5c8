"""A collar with a wrong clock is timed by arrival, and raises one device alert."""

import json
from datetime import datetime

import numpy as np
import pytest

from herdgate.messages import Command
from support.collar import readings
from support.payloads import frame, receive
from support.totals import DAY, HOUR, START, at, gateway, raised, said

WRONG = {"1980": 315_964_800 - START, "2080": 3_471_292_800 - START}
INSIDE, OUTSIDE = 47.0005, 47.003


def fixes(pipeline, minutes, errors_s, lat=INSIDE):
    """A fix a minute from each collar, stamped with its error."""
    messages = []
    for now in START + 60 * np.array(minutes, float):
        batch = [
            readings("fix", [now + error_s], collar, lat=lat, lon=8.0005)
            for collar, error_s in errors_s.items()
        ]
        messages += pipeline.feed(batch, now)
    return messages


@pytest.fixture
def farm(tmp_path):
    ring = [[8, 47], [8.001, 47], [8.001, 47.001], [8, 47.001], [8, 47]]
    (tmp_path / "paddock.json").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    (tmp_path / "herd.csv").write_text(
        "collar,animal,from,until\n7,Old,,2026-01-31\n7,Daisy,2026-02-01,2027-01-01\n"
    )
    return gateway(register=str(tmp_path / "herd.csv"), alerts={"fences": str(tmp_path / "paddock.json")})


@pytest.mark.parametrize("year", WRONG)
def test_the_register_and_her_fence_hold(farm, year):
    messages = fixes(farm, range(10), {"7": WRONG[year]}) + fixes(
        farm, range(10, 20), {"7": WRONG[year]}, OUTSIDE
    )
    assert raised(messages) == [("Daisy", "wrong_clock"), ("Daisy", "outside")]
    assert year in said(messages, "alert")[0]["reason"]
    assert [each["time"] for each in said(messages, "position")] == [at(minute / 60) for minute in range(20)]


@pytest.mark.parametrize("year", WRONG)
def test_a_snooze_holds_and_ends(farm, year):
    fixes(farm, range(3), {"7": WRONG[year]})
    farm.obey("Daisy", Command("snooze", hours=0.5), START + 180)
    assert raised(fixes(farm, range(3, 30), {"7": WRONG[year]}, OUTSIDE)) == []
    assert raised(fixes(farm, range(30, 45), {"7": WRONG[year]}, OUTSIDE)) == [("Daisy", "outside")]


def test_the_alert_clears_when_the_clock_is_right_again(farm):
    messages = fixes(farm, range(5), {"7": WRONG["2080"]}) + fixes(farm, range(5, 10), {"7": 0})
    assert [each["status"] for each in said(messages, "alert")] == ["raised", "cleared"]
    assert len(said(messages, "position")) == 10


def test_a_clock_a_week_ahead_is_known_by_the_rest_of_the_herd():
    pipeline, herd = gateway(), dict.fromkeys("abcde", 0)
    messages = fixes(pipeline, range(3), herd) + fixes(pipeline, range(3, 9), herd | {"f": 7 * DAY})
    assert raised(messages) == [("f", "wrong_clock")]
    assert said(messages, "position", "f")[-1]["time"] == at(8 / 60)


@pytest.mark.parametrize("error_s", [-3 * 365 * DAY, -20 * DAY, 3 * DAY])
def test_a_whole_herd_that_is_off_the_gateways_clock_is_believed(error_s):
    messages = fixes(gateway(), range(9), dict.fromkeys("abcde", error_s))
    assert raised(messages) == []
    assert said(messages, "position")[0]["time"] == at(error_s / HOUR)


@pytest.mark.parametrize("year", WRONG)
def test_totals_stay_on_their_grid(year):
    pipeline, messages, error_s = gateway(), [], WRONG[year] + 420
    for start in range(START, START + 4 * HOUR, 900):
        messages += receive(pipeline, [frame(3, (start + error_s) // 900 * 900, 50)], start + 905)
    starts = [datetime.fromisoformat(each["time"]).timestamp() for each in said(messages, "activity")]
    assert starts == list(range(START, START + 4 * HOUR, 900))
    assert raised(messages) == [("3", "wrong_clock")]


@pytest.mark.parametrize("order", [1, -1])
def test_a_backlog_keeps_its_times_under_a_wrong_clock(order):
    pipeline, messages, error_s = gateway(), [], WRONG["1980"]
    for nth, start in enumerate(range(START, START + 2 * HOUR, 900)[::order]):
        now = START + 2 * HOUR + nth
        messages += receive(pipeline, [frame(3, start + error_s, 50, now + error_s, place=(47, 8))], now)
    assert sorted(each["time"] for each in said(messages, "activity")) == [at(n / 4) for n in range(8)]
    assert said(messages, "position")[-1]["time"] == at(2)


def test_a_feeder_raises_it_by_collar():
    messages = fixes(gateway(role="feeder"), range(5), {"7": WRONG["2080"]})
    assert [(each["fault"], each["subject"]) for each in said(messages, "alert")] == [("wrong_clock", "7")]
