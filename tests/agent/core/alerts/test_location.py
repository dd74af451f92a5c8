import json

import numpy as np
import pytest

from herdgate.messages import Command
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Readings
from support.totals import HOUR, START, at, feed, gateway, raised, said

DEGREE_M = 111_195


def square(west_m, east_m, **properties):
    west, east, north = west_m / DEGREE_M + 30, east_m / DEGREE_M + 30, 200 / DEGREE_M
    ring = [[west, -north], [east, -north], [east, north], [west, north], [west, -north]]
    return {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }


@pytest.fixture
def fenced(tmp_path):
    areas = [
        square(-400, -200),
        square(-200, 0, name="Top field"),
        square(-360, -300, name="Pond", keep_out=True),
    ]
    (path := tmp_path / "farm.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": areas})
    )
    return gateway(alerts={"fences": str(path)})


def fixes(east_m, hdop=1.0, every_s=60.0, stagger_s=0):
    """From meters east, as (fixes, cows)."""
    east_m = np.array(east_m, float).reshape(len(east_m), -1)
    nth, who = np.indices(east_m.shape).reshape(2, -1)
    columns = {
        "lat": np.zeros(len(who)),
        "lon": 30 + east_m.ravel() / DEGREE_M,
        "hdop": np.full(len(who), hdop),
    }
    time = START + float(every_s) * nth + stagger_s * who
    return Readings(who, time, columns, kind="fix", collars=list("123456789"))


def test_an_escape_is_one_alert_with_the_place(fenced):
    begin, end = said(
        feed(fenced, fixes([-50] * 5 + [80] * 30 + [-3, 9] * 20 + [60] * 9 + [-50] * 5)), "alert"
    )
    assert (begin["fault"], begin["reason"]) == ("outside", "80 m outside Top field, for 2 min")
    assert end["status"] == "cleared"


@pytest.mark.parametrize("step_s", [60, HOUR])
def test_an_open_escape_says_where_she_has_got_to_and_for_how_long(fenced, step_s):
    messages = feed(fenced, fixes([-50] * 5 + [80] * 20 + [900] * 163), step_s)
    assert raised(messages) == [("1", "outside")]
    reasons = [each["reason"] for each in said(messages, "alerts") if each["reason"]]
    assert reasons[:3] == [f"{m} m outside Top field, for {n} min" for m, n in [(80, 2), (80, 12), (900, 22)]]
    assert len(set(reasons)) == 19 and reasons[-1] == "900 m outside Top field, for 3 h"
    assert said(messages, "attention")[-1]["animals"][0]["reason"] == reasons[-1]


@pytest.mark.parametrize(("paused_s", "is_back"), [(30, True), (HOUR, False)])
def test_an_escape_is_back_at_once_if_a_pause_is_soon_undone(fenced, paused_s, is_back):
    feed(fenced, fixes([-50] * 5 + [80] * 5))
    fenced.obey("1", Command("pause"), START + 600)
    assert raised(fenced.obey("1", Command("resume"), START + 600 + paused_s)) == [("1", "outside")] * is_back


def test_the_edge_a_lone_stray_fix_and_the_line_between_paddocks_raise_nothing(fenced):
    edge = np.random.default_rng(0).normal(0, 6, 600).tolist()
    assert raised(feed(fenced, fixes([*edge, 200, 0, -200, -200, -200, -200]))) == []


@pytest.mark.parametrize(("meters", "hdop"), [(200, 9), (30, 4)])
def test_a_poor_fix_raises_nothing(fenced, meters, hdop):
    assert raised(feed(fenced, fixes([meters] * 30, hdop))) == []


def test_a_keep_out_area(fenced):
    (alert,) = said(feed(fenced, fixes([-250] * 3 + [-330] * 10)), "alert")
    assert (alert["fault"], alert["reason"]) == ("keep_out", "30 m inside Pond, for 2 min")


@pytest.mark.parametrize("step_s", [60, 6 * HOUR])
def test_a_cow_left_behind_is_far_from_her_herd_and_those_that_moved_are_not(step_s):
    east_m = np.clip(np.arange(240) - 60, 0, 40)[:, None] * 60.0 + 10 * np.arange(8)
    east_m[:, 0] = 0
    messages = feed(gateway(), fixes(east_m), step_s)
    assert raised(messages) == [("1", "far_from_herd")]
    assert said(messages, "alert")[0]["reason"] == "2410 m from the nearest of her herd, for 30 min"
    assert said(messages, "alerts", "1")[-1]["reason"] == "2410 m from the nearest of her herd, for 2.5 h"


@pytest.mark.parametrize("step_s", [600, HOUR, 6 * HOUR])
def test_an_escape_far_from_the_herd_is_one_alert_however_it_is_batched(fenced, step_s):
    east_m = np.zeros((120, 1)) - 50 - 10 * np.arange(8)
    east_m[51:100, 0] = 2000
    alerts = said(feed(fenced, fixes(east_m, every_s=600), step_s), "alert")
    assert [(each["fault"], each["status"], each["time"]) for each in alerts] == [
        ("outside", "raised", at(53 / 6)),
        ("outside", "cleared", at(17)),
    ]


@pytest.mark.parametrize("staggered", [False, True])
@pytest.mark.parametrize("every_s", [1200, HOUR, 2 * HOUR, 4 * HOUR])
def test_sparse_fixes_show_a_stray_and_a_move_of_the_herd_is_none(every_s, staggered):
    east_m = np.zeros((40, 1)) + 10 * np.arange(8)
    east_m[10:20, 0] = -2000
    east_m[30:] += 3000
    readings = fixes(east_m, every_s=every_s, stagger_s=staggered * every_s // 8)
    begin, end = said(feed(gateway(), readings, step_s=60), "alert")
    assert (begin["animal"], begin["fault"], end["status"]) == ("1", "far_from_herd", "cleared")
    assert begin["onset"] == at((10 * every_s + 600) / HOUR)
    assert [each for each in said(feed(gateway(), readings), "alert") if each["kind"] != "device"] == [
        begin,
        end,
    ]


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("<kml/>", "no polygon"),  # KML is known by its content
        ("<html/>", "not GeoJSON"),
        ("[1]", "not GeoJSON"),
        ('{"type": "Point", "coordinates": [1, 2]}', "no polygon"),
        ('{"type": "Polygon", "coordinates": [[[5e5, 4e6], [6e5, 4e6], [6e5, 5e6], [5e5, 4e6]]]}', "WGS 84"),
    ],
)
def test_a_bad_fence_file_is_named_with_the_cure(tmp_path, text, cure):
    (path := tmp_path / "farm.geojson").write_text(text)
    with pytest.raises(InputError, match=f"farm.geojson.*{cure}"):
        gateway(alerts={"fences": str(path)})
