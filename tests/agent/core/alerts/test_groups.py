"""What a group does together is one alert, what it does daily is none, and the odd cow is still found."""

import json
from pathlib import Path

import pytest

from herdgate.core.herd.records import Record
from support.command import herdgate
from support.pasture import HOME, NORTH, ROAD, YARD, Herd, alerts, farm, faults, field, play
from support.totals import DAY, HOUR, START, said

CASES = Path(__file__).parents[3] / "golden" / "herds"
PADDOCK = field(HOME, name="Home")
TWO_PADDOCKS = (PADDOCK, field(NORTH, name="North"))
LANE = ((0, -250), (500, -250), YARD)
LEARNED_H = 48
BEFORE_CLOCK_CHANGE = 1_792_627_200  # 2026-10-22T00:00Z; Europe's clocks go back on the 25th


def milked(herd, cows=None, way=(YARD,), hours=(5, 15), wander_h=0.0, **how):
    for start_h in herd.milkings(hours, wander_h):
        herd.go(cows, start_h, start_h + 2, *way, **how)
    return herd


def out_of_range(herd, cows=None, hours=(5, 15), wander_h=0.0, **how):
    for start_h in herd.milkings(hours, wander_h):
        herd.hush(cows, start_h, start_h + 2, **how)
    return herd


def sent_to(paddock, hour):
    return [Record(time=START + hour * HOUR, event="paddock", group="milkers", value=paddock)]


@pytest.mark.parametrize(
    ("file", "of_group", "hers"),
    [
        ("milking.csv.gz", "group_silent", ("m3", "silent", "2026-05-07T10:37:30Z")),
        ("parlor.csv.gz", "group_outside", ("m4", "outside", "2026-05-06T10:15:00Z")),
    ],
)
def test_milking_is_learned_in_two_days_and_then_only_the_odd_cow_is_told(file, of_group, hers):
    printed = herdgate("replay", CASES / file, "--config", CASES / "farm.toml").stdout
    payloads = [json.loads(line)["payload"] for line in printed.splitlines() if '"status":"raised"' in line]
    *learning, last = [
        (each.get("animal") or each["subject"], each["fault"], each["time"]) for each in payloads
    ]
    assert [each[:2] for each in learning] == [("milkers", of_group)] * 4
    assert learning[-1][2] < "2026-05-03"
    assert last == hers


# Silence.


@pytest.mark.parametrize(
    ("cows", "milkers", "every_s", "how"),
    [
        (8, 5, 60, {}),
        (30, 20, 300, {"trickle_h": 0.6, "wander_h": 0.75}),
        (12, 12, 600, {"hours": (4, 12, 20)}),
        (20, 20, 300, {"trickle_h": 0.7, "hours": (11, 23)}),
        (12, 9, 1800, {"wander_h": 0.5}),
    ],
)
def test_a_daily_silence_is_learned_and_one_who_stays_silent_is_found(tmp_path, cows, milkers, every_s, how):
    herd = out_of_range(Herd(cows, 5, every_s, staggered=True), range(1, milkers + 1), **how)
    last_h = 72 + how.get("hours", (5,))[0]
    messages = play(farm(tmp_path), herd.hush([2], last_h + 1, 999).reports())
    assert faults(messages, LEARNED_H + 3) == [("2", "silent")]
    assert alerts(messages)[-1][2] < last_h + 5.5
    assert [who for who, _ in faults(messages)].count(None) <= 2 * len(how.get("hours", (5, 15)))
    assert len(faults(messages)) <= 7


def test_a_part_of_a_herd_that_has_no_groups_is_learned_too(tmp_path):
    messages = play(farm(tmp_path), out_of_range(Herd(12), range(1, 5)).reports())
    assert faults(messages)
    assert faults(messages, LEARNED_H) == []


@pytest.mark.parametrize(("milkers", "fault"), [(8, "group_silent"), (12, "port_quiet")])
def test_a_silence_at_another_hour_or_one_that_goes_on_is_raised(tmp_path, milkers, fault):
    cows = range(1, milkers + 1)
    herd = out_of_range(Herd(12, 5, 300), cows).hush(cows, 82, 84).hush(cows, 101, 110)
    (first, second) = alerts(play(farm(tmp_path), herd.reports(), live=True), LEARNED_H)
    assert first[:2] == second[:2] == (None, fault)
    assert first[2] == pytest.approx(82.5, abs=0.1)
    assert second[2] == pytest.approx(104.5, abs=0.4)


def test_a_long_outage_teaches_nothing(tmp_path):
    herd = Herd(12, 5).hush(range(1, 10), 5, 80).hush(range(1, 10), 101, 103)
    assert faults(play(farm(tmp_path), herd.reports())) == [(None, "group_silent")] * 2


@pytest.mark.parametrize("timezone", ["Europe/Berlin", "UTC"])
def test_a_routine_crosses_a_clock_change(tmp_path, timezone):
    herd = Herd(12, 6, start=BEFORE_CLOCK_CHANGE)
    for start_h in herd.milkings(wander_h=0.4):
        herd.hush(range(1, 10), start_h + (start_h > 73), start_h + (start_h > 73) + 2)
    messages = play(farm(tmp_path, timezone=timezone), herd.reports())
    assert len(faults(messages, 0, BEFORE_CLOCK_CHANGE)) == 4


def test_a_usual_silence_stands_on_attention(tmp_path):
    pipeline, reports = farm(tmp_path), out_of_range(Herd(12, 3), range(1, 9)).reports()
    during = said(play(pipeline, reports, (0, 54.5), live=True), "attention")[-1]
    assert (during["count"], during["all_clear"]) == (0, False)
    assert [each["reason"] for each in during["notices"]] == ["not heard: 1, 2, 3, 4, 5 and 3 more"]
    assert said(play(pipeline, reports, (54.5, 57), live=True), "attention")[-1]["all_clear"]


def test_a_gateway_that_was_down_during_milking_raises_nothing(tmp_path):
    pipeline, reports = farm(tmp_path), out_of_range(Herd(12, 3), range(1, 9)).reports()
    play(pipeline, reports, (0, 54.1), live=True)
    pipeline = farm(tmp_path, snapshot=pipeline.snapshot())
    pipeline.clock_stepped(5 * HOUR)
    assert faults(play(pipeline, reports, (59, 72), live=True)) == []


# Fences.


@pytest.mark.parametrize(
    ("cows", "every_s", "staggered", "how"),
    [
        (6, 3600, True, {}),
        (30, 600, True, {"wander_h": 0.75, "walk_h": 0.3, "trickle_h": 0.25}),
        (12, 60, True, {"way": LANE, "walk_h": 0.25, "trickle_h": 0.1}),
        (20, 120, False, {"way": LANE, "walk_h": 0.2, "trickle_h": 0.6, "hours": (6, 17)}),
    ],
)
def test_the_walk_to_milking_is_learned(tmp_path, cows, every_s, staggered, how):
    messages = play(
        farm(tmp_path, PADDOCK), milked(Herd(cows, 3, every_s, staggered=staggered), **how).fixes()
    )
    assert faults(messages, LEARNED_H) == []
    assert faults(messages).count((None, "group_outside")) == 4
    assert len(faults(messages)) <= 8  # the first cow down a new lane may well have escaped


@pytest.mark.parametrize("every_s", [300, 1800])
def test_a_yard_out_of_range_and_an_unrecorded_move_raise_nothing_for_any_one_cow(tmp_path, every_s):
    herd = Herd(24, 4, every_s)
    for start_h in herd.milkings(wander_h=0.3):
        for cow in herd.cows:
            end_h = start_h + 1.3 + cow / 20
            herd.go([cow], start_h, end_h, YARD, walk_h=0.35).hush([cow], start_h + 0.3, end_h - 0.3)
    herd.place[(herd.hours > 78) & ~herd.place.any(axis=2)] = NORTH
    pipeline = farm(tmp_path, *TWO_PADDOCKS, groups=["milkers"] * 24)
    pipeline.use_records(sent_to("Home", -48))
    messages = play(pipeline, herd.fixes())
    assert {who for who, _ in faults(messages)} == {None}
    assert faults(messages, LEARNED_H) == [(None, "group_outside")]


def test_a_cow_has_time_to_reach_her_new_group(tmp_path):
    paddocks = field(HOME, name="Home", group="milkers"), field(NORTH, name="North", group="dry")
    pipeline = farm(tmp_path, *paddocks, groups=["milkers"] * 6 + ["dry"])
    pipeline.use_records(
        [Record(time=START + 5 * HOUR, event="moved", animal=cow, value="dry") for cow in "12"]
    )
    assert alerts(play(pipeline, Herd(6, 0.5).go([1], 7, 99, NORTH).fixes())) == [("2", "outside", 8)]


@pytest.mark.parametrize(
    ("moved_h", "to", "then", "ends"),
    [
        (5, "dry", NORTH, True),
        (9.9, "dry", NORTH, True),
        (5, "milkers", NORTH, False),
        (5, "dry", ROAD, False),
    ],
)
def test_a_cow_with_another_group_is_told_as_that_until_a_record_explains_it(
    tmp_path, moved_h, to, then, ends
):
    paddocks = field(HOME, name="Home", group="milkers"), field(NORTH, name="North", group="dry")
    pipeline = farm(tmp_path, *paddocks, groups=["milkers"] * 6 + ["dry"] * 2)
    fixes = Herd(8, 0.5).go([7, 8], 0, 99, NORTH).go([1], 5, 99, NORTH).go([1], 9, 99, then).fixes()
    (alert,) = said(play(pipeline, fixes, (0, 10)), "alert")
    assert (alert["animal"], alert["fault"]) == ("1", "outside")
    assert alert["reason"].startswith("with group dry in North for 30 min, ")
    pipeline.use_records([Record(time=START + moved_h * HOUR, event="moved", animal="1", value=to)])
    told = [(each["status"], each["reason"]) for each in said(pipeline.feed([], START + 10 * HOUR), "alert")]
    assert told == [("cleared", "she is where group dry may be, as the herd book now has it")] * ends
    assert alerts(play(pipeline, fixes, (10, 12))) == []


def test_a_late_record_of_their_paddock_ends_a_groups_alert(tmp_path):
    pipeline = farm(tmp_path, *TWO_PADDOCKS, groups=["milkers"] * 6)
    fixes = Herd(6, 0.5).go(None, 5, 99, NORTH).fixes()
    pipeline.use_records(sent_to("Home", -48))
    assert faults(play(pipeline, fixes, (0, 7))) == [(None, "group_outside")]
    pipeline.use_records(sent_to("Home", -48) + sent_to("North", 5))
    told = [(each["status"], each["reason"]) for each in said(play(pipeline, fixes, (7, 12)), "alert")]
    assert told == [("cleared", "they are in North, as the herd book now has it")]


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """Plays a third day of a herd that is milked, to a gateway that has learned that and has restarted."""
    folder = tmp_path_factory.mktemp("learned")
    pipeline = farm(folder, PADDOCK)
    play(pipeline, milked(Herd(12, 2, 60), range(1, 12)).fixes())
    snapshot = pipeline.snapshot()

    def third_day(change):
        herd = change(milked(Herd(12, 3, 60), range(1, 12)))
        return alerts(play(farm(folder, PADDOCK, snapshot=snapshot), herd.fixes(), (48, 60)))

    return third_day


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda herd: herd, []),
        (lambda herd: herd.go([3], 58, 99, ROAD), [("3", "outside", 58.03)]),
        (lambda herd: herd.go([3], 52.5, 99, ROAD), [("3", "outside", 52.53)]),
        (lambda herd: herd.go([3], 53, 99, ROAD), [("3", "outside", 53.12)]),
        (lambda herd: herd.go([3], 53, 99, YARD), [("3", "outside", 55.53)]),
        (lambda herd: herd.go([3], 53, 55, HOME), [("3", "left_behind", 53.53)]),
        (lambda herd: herd.go(None, 58, 99, YARD), [(None, "group_outside", 58.03)]),
        (lambda herd: herd.go(None, 53, 99, ROAD), [(None, "group_outside", 53.5)]),
        (lambda herd: herd.go(None, 53, 99, YARD), [(None, "group_outside", 56.52)]),
    ],
    ids=[
        "as usual, without the dry cow",
        "one escapes",
        "one escapes just before milking",
        "one goes elsewhere",
        "one stays in the yard",
        "one stays in the paddock",
        "all break out to the yard",
        "all break out at milking time",
        "all stay in the yard",
    ],
)
def test_what_is_not_the_routine_is_found(learned, change, expected):
    assert learned(change) == expected


def test_a_few_who_break_out_each_have_an_alert(tmp_path):
    herd = Herd(20, 0.25, 60).go([1, 2, 3], 2, 4, ROAD)
    assert alerts(play(farm(tmp_path, PADDOCK), herd.fixes())) == [(cow, "outside", 2.1) for cow in "123"]


def test_a_group_in_a_keep_out_area_is_one_alert(tmp_path):
    pipeline = farm(tmp_path, field(HOME, 300), field(NORTH, 80, name="Bog", keep_out=True))
    messages = play(pipeline, Herd(12, 0.25, 60).go(None, 2, 4, NORTH).fixes(), live=True)
    assert alerts(messages) == [(None, "group_keep_out", 2.03)]
    assert alerts(messages, status="cleared") == [(None, "group_keep_out", 4.02)]
    told = [notice["reason"] for each in said(messages, "attention") for notice in each["notices"]]
    assert told[0].endswith("inside Bog, for 2 min") and told[-1].endswith("inside Bog, for 112 min")


def test_a_group_that_settles_in_another_groups_paddock_is_followed(tmp_path):
    paddocks = field(HOME, name="Home", group="milkers"), field(NORTH, name="North", group="beef")
    herd = Herd(12, 2).go(range(2, 13), 10, 99, NORTH).go([2], 30, 99, HOME)
    messages = play(farm(tmp_path, *paddocks, groups=["milkers"] * 12 + ["beef"]), herd.fixes())
    assert faults(messages) == [(None, "group_outside"), ("1", "outside"), ("2", "outside")]
    begin, end = said(messages, "alert")[:2]
    assert "outside Home, in North" in begin["reason"]
    assert end["reason"] == "group milkers has settled in North, and is now watched there"


def test_a_move_between_its_own_paddocks_is_said_once_and_the_cow_left_there_is_found(tmp_path):
    messages = play(farm(tmp_path, *TWO_PADDOCKS), Herd(12, 2).go(range(2, 13), 10, 99, NORTH).fixes())
    assert alerts(messages) == [(None, "settled", 14.17), ("1", "left_behind", 14.17)]
    assert said(messages, "alerts", "1")[-1]["reason"] == "in Home for 37.5 h, while the herd is in North"


def test_a_night_paddock_is_news_only_once(tmp_path):
    herd = Herd(12, 4)
    for start_h in herd.milkings([18]):
        herd.go(None, start_h, start_h + 12, NORTH)
    assert faults(play(farm(tmp_path, *TWO_PADDOCKS), herd.fixes())) == [(None, "settled")]


@pytest.mark.parametrize("recorded_h", [24, 33, 34.5])
def test_a_record_moves_a_group(tmp_path, recorded_h):
    pipeline = farm(tmp_path, *TWO_PADDOCKS, groups=["milkers"] * 12)
    pipeline.use_records(sent_to("north", recorded_h))
    messages = play(pipeline, Herd(12, 2).go(range(2, 13), 34, 99, NORTH, trickle_h=0.5).fixes())
    assert faults(messages) == [("1", "outside")]
    assert "outside North, in Home" in said(messages, "alert")[0]["reason"]


def test_a_group_that_is_not_where_a_record_says_is_one_alert(tmp_path):
    pipeline = farm(tmp_path, *TWO_PADDOCKS, groups=["milkers"] * 12)
    pipeline.use_records(sent_to("North", 10))
    assert alerts(play(pipeline, Herd(12, 1).fixes())) == [(None, "group_outside", 13.5)]


def test_a_groups_alert_ends_with_its_fences(tmp_path):
    pipeline = farm(tmp_path, PADDOCK)
    play(pipeline, Herd(12, 0.25).go(None, 2, 99, ROAD).fixes())
    pipeline = farm(tmp_path, snapshot=pipeline.snapshot())
    assert alerts(pipeline.feed([], START + 6 * HOUR), status="cleared") == [(None, "group_outside", 6)]


def test_batching_and_a_restart_change_nothing(tmp_path):
    herd = Herd(8, 3, 1200, staggered=True)
    herd.hours = herd.hours * 12 // 1 / 12  # two cows at a time, to keep the test quick
    milked(herd, range(1, 8), wander_h=0.5, walk_h=0.4, trickle_h=0.7)
    out_of_range(herd, range(2, 8), hours=(10,), wander_h=0.5, trickle_h=0.7)
    fixes = herd.go([3], 53, 57, ROAD).go(None, 66, 99, NORTH).hush([4], 58, 65).fixes()
    whole = play(farm(tmp_path, *TWO_PADDOCKS), fixes)
    pipeline = farm(tmp_path, *TWO_PADDOCKS)
    live = play(pipeline, fixes, (0, 30), live=True)
    restarted = farm(tmp_path, *TWO_PADDOCKS, snapshot=pipeline.snapshot(everything=True))
    live += play(restarted, fixes, (30, 3 * DAY), live=True)
    assert {("3", "outside"), ("4", "silent"), (None, "settled")} <= set(faults(whole))
    assert sorted(said(live, "alert"), key=str) == sorted(said(whole, "alert"), key=str)
