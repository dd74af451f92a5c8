from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from herdgate.core.snapshot import unpack
from herdgate_bridge.readings import Provenance, Readings
from support.totals import (
    DAY,
    HOUR,
    START,
    at,
    during,
    feed,
    gateway,
    heat,
    herd_totals,
    raised,
    said,
    scale,
    sick,
)


@pytest.mark.parametrize("interval_s", [300, 900, 2700, 7200])
def test_a_heat_and_a_sick_cow_raise_one_alert_each_at_any_interval(interval_s):
    messages = feed(gateway(), sick(heat(herd_totals(days=8, interval_s=interval_s), 1), 2))
    assert raised(messages) == [("1", "heat"), ("2", "health")]
    assert at(149) <= said(messages, "alert", "1")[0]["onset"] <= at(152)


def test_reasons_give_the_numbers_and_episodes_clear():
    messages = feed(gateway(), scale(herd_totals(days=10), 3, 150, 30, ruminating_min=0.5))
    begin, end = said(messages, "alert")
    hours, change = begin["figures"]["hours"], begin["figures"]["rumination_change"]
    assert begin["reason"] == f"rumination {-change:.0%} below her usual for {hours} h; herd normal"
    assert change == pytest.approx(-0.5, abs=0.06)
    assert (end["status"], end["episode"]) == ("cleared", begin["episode"])


@pytest.mark.parametrize("factor", [3, 0.3])
def test_a_change_in_the_whole_herd_is_one_alert_and_none_for_a_cow(factor):
    totals = scale(herd_totals(), None, 150, 24, activity=factor, ruminating_min=0.5)
    assert raised(feed(gateway(), totals)) == [(None, "herd")]


def test_a_lone_cow_is_compared_with_herself():
    messages = feed(gateway(), heat(herd_totals(cows=1, days=8, signals=["activity"]), 1))
    assert raised(messages) == [("1", "heat")]
    assert said(messages, "alert")[0]["reason"].endswith("no group to compare with")


def test_nothing_is_raised_in_the_first_five_days():
    messages = feed(gateway(), heat(herd_totals(days=6), 1, start_h=80))
    assert raised(messages) == []
    rules = [each["rules"]["heat"] for each in said(messages, "alerts", "1")]
    assert [(each["status"], each["until"]) for each in rules] == [("learning", at(120)), ("active", None)]


def test_an_illness_is_not_learned_so_recovery_is_no_heat():
    messages = feed(gateway(), sick(herd_totals(days=14), 1, hours=120))
    assert raised(messages) == [("1", "health")]
    assert said(messages, "alert")[1]["time"] > at(270)


@pytest.mark.parametrize(("cows", "alert"), [(1, ("1", "health")), (None, (None, "herd"))])
def test_a_gap_does_not_clear_an_episode_that_still_holds(cows, alert):
    totals = herd_totals(days=17, interval_s=HOUR, signals=["activity", "ruminating_min"])
    totals = scale(totals, cows, 150, 90, activity=0.35)
    gaps = during(totals, cows, 180, 8) | during(totals, cows, 198, 8)
    alerts = [each for each in said(feed(gateway(), totals.take(~gaps)), "alert") if each["kind"] != "device"]
    assert [(each.get("animal"), each["kind"]) for each in alerts] == [alert, alert]
    assert (alerts[1]["reason"].endswith("usual"), alerts[1]["time"] > at(240)) == (True, True)


def test_an_episode_whose_signal_has_gone_ends_after_three_days_and_says_so():
    totals = scale(herd_totals(days=11, interval_s=HOUR), 1, 150, 999, ruminating_min=0.3)
    _, end = said(feed(gateway(), scale(totals, 1, 170, 999, ruminating_min=np.nan)), "alert")
    assert (end["reason"], end["time"]) == ("she can no longer be judged", at(181 + 72))


def test_a_lasting_rise_becomes_her_usual():
    messages = feed(gateway(), scale(herd_totals(days=16, interval_s=HOUR), 1, 150, 999, activity=2))
    assert [each["status"] for each in said(messages, "alert")] == ["raised", "cleared"]


def test_less_rumination_helps_a_weak_heat():
    weak = scale(herd_totals(days=8), [1, 2], 150, 15, activity=1.47)
    assert raised(feed(gateway(), scale(weak, 2, 150, 15, ruminating_min=0.5))) == [("2", "heat")]


def test_a_synchronized_group_skips_the_group_comparison(tmp_path):
    (register := tmp_path / "register.csv").write_text(
        "animal,group\n" + "".join(f"{n},AI\n" for n in range(1, 9))
    )
    pipeline = gateway(register=str(register), alerts={"synchronized": ["ai"]})
    alerts = raised(feed(pipeline, heat(herd_totals(days=8), None)))
    assert sorted(animal for animal, kind in alerts if kind == "heat") == list("12345678")


def test_the_usual_follows_the_farms_clock_across_a_change():
    zone, start = ZoneInfo("Europe/Zurich"), datetime.fromisoformat("2026-10-18T00:00Z").timestamp()

    def clock(times):
        return np.array([(t + datetime.fromtimestamp(t, zone).utcoffset().seconds) / HOUR for t in times])

    pipeline = gateway(timezone=zone.key)
    messages = feed(pipeline, herd_totals(cows=1, days=9, start=start, clock=clock))
    state = {name: unpack(data) for name, data in pipeline.snapshot().items() if "column/scores.tag" in name}
    seen, usual = (state[f"column/scores.tag.{ring}"][0, 0] for ring in ("seen", "expected"))
    assert np.abs(seen / usual - 1).mean() < 0.1
    long_day = next(each for each in said(messages, "daily") if each["date"] == "2026-10-25")
    assert (long_day["time"], long_day["coverage"]) == ("2026-10-24T22:00:00Z", 1)
    assert long_day["lying_min"] == pytest.approx(25 * 28, rel=0.06)


def test_intervals_under_half_coverage_are_skipped():
    totals = sick(herd_totals(days=8), 1)
    totals.columns["coverage"] = np.where(during(totals, 1, 150, 48), 0.4, 1)
    assert raised(feed(gateway(), totals)) == []


@pytest.mark.parametrize("gap_h", [7, 10])
def test_a_gap_in_every_day_hides_neither_a_heat_nor_a_sick_cow(gap_h):
    totals = sick(heat(herd_totals(days=10, signals=["activity"]), 1, start_h=192), 2, start_h=192)
    messages = feed(gateway(), totals.take(totals.time % DAY < (24 - gap_h) * HOUR))
    assert sorted(each for each in raised(messages) if each[0]) == [("1", "heat"), ("2", "health")]
    assert said(messages, "alerts", "3")[-1]["rules"]["heat"]["status"] == "active"


@pytest.mark.parametrize("gap_h", [7, 12, 20])
def test_a_gap_of_some_hours_hides_neither_the_heat_nor_the_illness_that_follows(gap_h):
    totals = scale(heat(herd_totals(days=8), 1, start_h=168), 2, 168, 24, ruminating_min=0.3)
    messages = feed(gateway(), totals.take(~during(totals, [1, 2], 167 - gap_h, gap_h)))
    alerts = {each["kind"]: each["time"] for each in said(messages, "alert")}
    assert at(168) < alerts["heat"] <= at(176)
    assert at(168) < alerts["health"] <= at(180)


def test_a_cow_back_from_days_away_is_not_in_heat_and_her_rules_say_why():
    totals = heat(herd_totals(days=10), 1, start_h=186)
    messages = feed(gateway(), totals.take(~during(totals, 1, 150, 42)))
    assert ("1", "heat") not in raised(messages)
    told = said(messages, "alerts", "1")
    blind = [each for each in told if each["rules"]["heat"]["status"] == "unavailable"]
    assert (blind[0]["time"], told[-1]["time"]) == (at(193), at(210))
    assert {each["rules"]["heat"]["why"] for each in blind} == {"too few of her last 24 hours were observed"}
    assert blind[0]["rules"]["health"]["status"] == "unavailable"
    assert told[-1]["rules"]["heat"] == {"status": "active", "until": None, "why": None}


def test_minutes_count_by_the_time_observed():
    totals = scale(herd_totals(days=8), 1, 150, 48, ruminating_min=0.55, grazing_min=0.55, lying_min=0.55)
    totals.columns["coverage"] = np.where(during(totals, 1, 150, 48), 0.55, 1)
    assert raised(feed(gateway(), totals)) == []


def test_implausible_rumination_is_left_out_and_that_is_said():
    totals = scale(
        scale(herd_totals(days=8), None, 0, 999, ruminating_min=1.6), 1, 150, 48, ruminating_min=0.3
    )
    messages = feed(gateway(), totals)
    assert raised(messages) == []
    assert "over 650 min a day" in said(messages, "alerts", "1")[-1]["rules"]["health"]["why"]


def test_a_cow_down_and_a_fever():
    totals = herd_totals(days=8)
    totals.columns["lying_min"][during(totals, 1, 150, 12)] = 15
    totals.columns["temperature"] = (
        30 + 5 * np.sin(totals.time / DAY * 2 * np.pi) + 2.0 * during(totals, 2, 150, 24)
    )
    alerts = {each["animal"]: each for each in said(feed(gateway(), totals), "alert")[::-1]}
    assert sorted(alerts) == ["1", "2"]
    assert (alerts["1"]["reason"][:12], alerts["1"]["severity"]) == ("down for 8 h", "critical")
    assert alerts["2"]["reason"].startswith("temperature 2.0 °C above her usual")


def thermometers(cows, interval_s):
    rows = herd_totals(cows, days=9, interval_s=interval_s, signals=[])
    temperature = np.random.default_rng(0).normal(38.6, 0.1, len(rows)) + 2.3 * during(rows, 1, 150, 30)
    return Readings(rows.who, rows.time, {"temperature": temperature}, kind="status", collars=rows.collars)


@pytest.mark.parametrize("interval_s", [600, HOUR, 2 * HOUR])
def test_a_fever_is_found_from_temperature_alone(interval_s):
    messages = feed(gateway(), thermometers(8, interval_s), step_s=6 * HOUR)
    assert [each for each in raised(messages) if each[0]] == [("1", "health")]
    rules = said(messages, "alerts", "2")[-1]["rules"]
    assert (rules["health"]["status"], rules["heat"]["why"]) == ("active", "her collar gives no activity")


def test_a_fever_is_found_on_a_collar_that_has_only_position_beside_it():
    status, pipeline, messages = thermometers(8, HOUR), gateway(), []
    place = {"lat": np.full(len(status), 46.0), "lon": 7 + 1e-4 * status.who}
    fixes = Readings(status.who, status.time, place, kind="fix", collars=status.collars)
    for rows in np.split(np.arange(len(status)), 9 * 24):
        messages += pipeline.feed([fixes.take(rows), status.take(rows)], status.time[rows[0]])
    assert raised(messages) == [("1", "health")]


def test_a_lone_thermometer_says_that_it_needs_a_group():
    health = said(feed(gateway(), thermometers(1, HOUR)), "alerts")[-1]["rules"]["health"]
    assert (health["status"], health["why"]) == ("unavailable", "she has no group to compare with")


def test_calving_is_only_for_a_cow_that_is_due(tmp_path):
    (register := tmp_path / "register.csv").write_text("animal,due date\n1,2026-06-10\n2,2026-12-01\n")
    totals = scale(herd_totals(days=8), [1, 2, 3], 160, 12, lying_bouts=3, ruminating_min=0.8)
    assert raised(feed(gateway(register=str(register)), totals)) == [("1", "calving")]


def test_sensitivity_raises_and_silences_a_rule():
    totals = sick(scale(herd_totals(days=8), 1, 150, 15, activity=1.4), 2)
    assert raised(feed(gateway(), totals)) == [("2", "health")]
    assert raised(feed(gateway(alerts={"sensitivity": {"heat": 1.6, "health": 0}}), totals)) == [
        ("1", "heat")
    ]


@pytest.mark.parametrize(("value", "fault"), [(0, "fallen_off"), (83, "stuck")])
def test_a_dropped_or_stuck_collar_is_never_a_sick_cow(value, fault):
    totals = herd_totals(days=10, signals=["activity"])
    totals.columns["activity"][during(totals, 1, 150, 60)] = value
    messages = feed(gateway(), totals)
    assert raised(messages) == [("1", fault)]
    reasons = [each["reason"] for each in said(messages, "alerts", "1") if each["reason"]]
    assert "for 60 h" in reasons[-1]
    assert said(messages, "alert")[-1]["status"] == "cleared"
    reasons = [each["rules"]["health"]["why"] for each in said(messages, "alerts", "1")]
    assert "her collar is off, stuck or erratic" in reasons


@pytest.mark.parametrize("sensor", ["tag", "imu"])
@pytest.mark.parametrize("chewing", ["ruminating_min", "grazing_min"])
def test_a_still_cow_who_chews_is_sick_and_has_her_collar_on(chewing, sensor):
    totals = scale(herd_totals(days=9, signals=["activity", chewing]), 1, 150, 44, activity=0)
    totals.provenance = Provenance(sensor, names="either")
    assert raised(feed(gateway(), totals)) == [("1", "health")]
    assert raised(feed(gateway(), scale(totals, 1, 150, 44, **{chewing: 0}))) == [("1", "fallen_off")]


@pytest.mark.parametrize("signal", ["activity", "ruminating_min", "grazing_min", "temperature"])
def test_negative_totals_are_unknown_and_counted(signal):
    totals, pipeline = herd_totals(days=8, interval_s=HOUR), gateway()
    totals.columns["temperature"] = np.full(len(totals), -5.0)
    totals.columns[signal][during(totals, 1, 150, 2)] = -999
    messages = feed(pipeline, totals)
    assert (raised(messages), pipeline.herd.counts["negative_totals"]) == ([], 2)
    totals.columns[signal][during(totals, 1, 150, 2)] = np.nan
    assert said(messages, "daily") == said(feed(gateway(), totals), "daily")


def test_corrupt_values_are_a_device_alert_and_no_heat():
    totals = herd_totals(days=9, signals=["activity"])
    for hour in (130, 150, 170):
        totals.columns["activity"][during(totals, 1, hour, 0.25)] = 60_000
    assert raised(feed(gateway(), totals)) == [("1", "erratic")]


def test_a_change_of_model_is_no_change_in_the_cows():
    totals, pipeline = scale(herd_totals(days=8), [1, 2], 144, 999, ruminating_min=0.5), gateway()
    before, after = (
        totals.take(totals.time < START + 6 * DAY),
        heat(totals, 3).take(totals.time >= START + 6 * DAY),
    )
    before.provenance, after.provenance = (Provenance("tag", model, "either") for model in ("old", "new"))
    messages = feed(pipeline, before) + feed(pipeline, after)
    assert raised(messages) == [("3", "heat")]
    assert "while it is learned" in said(messages, "alerts", "1")[-1]["rules"]["health"]["why"]


def test_a_herd_that_is_stirred_after_an_outage_has_no_heats():
    totals = scale(herd_totals(days=8), None, 168, 10, activity=2.5)
    assert "heat" not in dict(raised(feed(gateway(), totals.take(~during(totals, None, 158, 10))))).values()
