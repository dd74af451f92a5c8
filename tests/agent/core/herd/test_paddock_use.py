import pytest

from support.pasture import HOME, NORTH, ROAD, Herd, alerts, farm, faults, field, play, spot
from support.totals import HOUR, START, at, feed, herd_totals, said

TROUGH = (80, 80)
FARM = (
    field(HOME, name="Home"),
    field(NORTH, name="North"),
    field(ROAD, name="Hay"),
    spot(TROUGH, kind="water"),
)


def listed(pipeline, hour):
    (payload,) = said(pipeline.changed_lists(START + hour * HOUR), "paddocks")
    return {each.pop("paddock"): each for each in payload["paddocks"]}


def drinking(every_s, thirsty=(), cows=6):
    """They drink every 6 hours for two days, but the thirsty ones not between hours 4 and 38."""
    herd = Herd(cows, 2, every_s)
    for hour in range(3, 48, 6):
        herd.go(
            [cow for cow in herd.cows if cow not in thirsty or not 4 < hour < 38], hour, hour + 0.1, TROUGH
        )
    herd.scatter[herd.place.any(axis=2)] = 0
    return herd


def test_hours_rest_and_who_is_in_each_paddock(tmp_path):
    herd = Herd(10, 4, 1800).go(None, 24, 99, NORTH).go([1], 70, 72, HOME).go(None, 80, 80.5, HOME)
    pipeline = farm(tmp_path, *FARM, groups=["milkers"] * 10)
    play(pipeline, herd.fixes(), (0, 50))
    pipeline = farm(tmp_path, *FARM, groups=["milkers"] * 10, snapshot=pipeline.snapshot())
    play(pipeline, herd.fixes(), (50, 96))
    paddocks = listed(pipeline, 96.5)
    assert list(paddocks) == ["Hay", "Home", "North"]
    assert [each["animal_hours"] for each in paddocks.values()] == [0, 247, 708]
    assert [each["rest_days"] for each in paddocks.values()] == [None, 3, 0]
    assert [len(each["animals"]) for each in paddocks.values()] == [0, 0, 10]
    assert paddocks["North"]["groups"] == ["milkers"]
    assert 0 < paddocks["North"]["grazing_hours"] < 708  # told from their fixes
    assert paddocks["Hay"]["grazing_hours"] is None
    assert listed(pipeline, 31 * 24)["Home"]["animal_hours"] == 7


def test_the_time_in_which_she_is_unheard_is_not_counted(tmp_path):
    play(pipeline := farm(tmp_path, *FARM), Herd(1, 1).hush(None, 10, 20).fixes())
    assert listed(pipeline, 24)["Home"]["animal_hours"] == 14


@pytest.mark.parametrize("totals_first", [False, True])
@pytest.mark.parametrize("interval_s", [300, 3600])
def test_grazing_goes_to_the_paddock_that_she_was_in(tmp_path, totals_first, interval_s):
    fixes = Herd(3, 1.1, 2 * HOUR).go(None, 6, 99, NORTH).fixes()  # too seldom to tell grazing by
    totals = herd_totals(3, 1, interval_s)
    totals.columns["grazing_min"][:] = interval_s / 60 / 2
    pipeline = farm(tmp_path, *FARM)
    for readings in (totals, fixes, totals) if totals_first else (fixes, totals):
        feed(pipeline, readings)
    assert [each["grazing_hours"] for each in listed(pipeline, 27).values()] == [None, 9, 27]


def test_unnamed_paddocks_are_told_apart_and_one_inside_a_boundary_keeps_its_name(tmp_path):
    pipeline = farm(tmp_path, field(HOME, 900, name="Farm"), field(HOME), field(NORTH))
    messages = play(pipeline, Herd(3, 0.01).go([2], 0, 9, NORTH).go([3], 0, 9, ROAD).fixes())
    assert [each["paddock"] for each in said(messages, "position")] == [
        "unnamed paddock 1",
        "unnamed paddock 2",
        "Farm",
    ]


def test_a_cow_who_does_not_come_to_water_is_found(tmp_path):
    messages = play(pipeline := farm(tmp_path, *FARM), drinking(300, thirsty=[2]).fixes())
    assert alerts(messages) == [("2", "not_at_water", 23.33)]
    assert said(messages, "alert")[0]["reason"] == "not at water for 20.2 h; 5 of 6 in the herd have been"
    reasons = [each["reason"] for each in said(messages, "alerts", "2") if each["reason"]]
    assert reasons[-1].startswith("not at water for 35.9 h")
    assert alerts(messages, status="cleared") == [("2", "not_at_water", 39)]
    assert listed(pipeline, 48)["Home"]["last_at_water"]["2"] == at(45 + 1 / 12)


@pytest.mark.parametrize(
    "herd",
    [
        drinking(900, [2]),
        drinking(300, [2, 3, 4, 5]),
        drinking(300, [2]).hush([2], 19, 19.7).hush([2], 30, 30.7),
    ],
    ids=["fixes are too sparse", "most drink elsewhere", "she may have gone while unheard"],
)
def test_nothing_is_said_where_it_cannot_be_told(tmp_path, herd):
    assert "not_at_water" not in [fault for _, fault in faults(play(farm(tmp_path, *FARM), herd.fixes()))]
