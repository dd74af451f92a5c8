"""The hourly rules use the herd book."""

import numpy as np
import pytest

from herdgate.core.herd.records import Record
from herdgate.messages import Command
from support.totals import HOUR, START, at, during, feed, gateway, heat, herd_totals, raised, said, scale


def hourly(days, **options):
    return herd_totals(days=days, interval_s=HOUR, **options)


def record(hours, event, animal="1", value=""):
    return Record(time=START + hours * HOUR, event=event, animal=animal, value=value)


def with_book(*records, **settings):
    pipeline = gateway(**settings)
    pipeline.use_records(records)
    return pipeline


def due_soon(*animals):
    return [record(0, "pregnant", animal, "2026-06-09") for animal in animals]


@pytest.mark.parametrize("event", ["treated", "calved", "moved", "open", "pregnant", "dried_off"])
def test_the_stir_after_an_event_is_no_heat(event):
    totals = heat(heat(hourly(10), [1, 2], start_h=160), 1, start_h=178)  # it outlasts the shortest wait
    messages = feed(with_book(record(144, event)), totals)
    assert raised(messages) == [("2", "heat")]
    assert any(
        "she has lately" in str(each["rules"]["heat"]["why"]) for each in said(messages, "alerts", "1")
    )


def test_a_heat_is_found_again_once_the_stir_is_over():
    totals = heat(heat(hourly(13), [1, 2]), [1, 2], start_h=276)
    messages = feed(with_book(record(144, "moved"), record(144, "treated", "2")), totals)
    assert [each["time"] > at(276) for each in said(messages, "alert") if each["status"] == "raised"] == [
        1,
        1,
    ]


def test_a_synchronized_cow_is_treated_to_come_into_heat():
    records = record(0, "moved", value="AI"), record(100, "treated")
    pipeline = with_book(*records, alerts={"synchronized": ["AI"]})
    assert raised(feed(pipeline, heat(hourly(8), 1))) == [("1", "heat")]


def test_a_late_record_ends_the_heat_that_it_explains_but_not_one_from_before_it():
    pipeline = gateway()
    feed(pipeline, heat(hourly(7), [1, 2]))
    pipeline.use_records([record(149, "treated"), record(166, "moved", "2")])
    [end] = said(pipeline.feed([], START + 168 * HOUR), "alert")
    assert (end["animal"], end["reason"]) == ("1", "it was no heat: she has lately been treated")


def test_a_heat_in_calf_is_a_possible_abortion_and_a_male_gets_none(tmp_path):
    (register := tmp_path / "register.csv").write_text(
        "animal,status,due\n1,pregnant,\n2,steer,\n3,pregnant,2026-04-01\n"
    )
    pipeline = with_book(record(0, "pregnant", "4", "2026-12-01"), register=str(register))
    alerts = {
        each["animal"]: each for each in said(feed(pipeline, heat(hourly(7, cows=16), [1, 2, 3, 4])), "alert")
    }
    told = {cow: (each["reason"][:17], each["breed_from"] is None) for cow, each in alerts.items()}
    assert told.pop("3")[1] is False  # she must have calved by now
    assert told == {"1": ("possible abortion", True), "4": ("possible abortion", True)}


@pytest.mark.parametrize(("hour", "event"), [(0, "pregnant"), (167, "inseminated")])
def test_a_pregnancy_or_an_insemination_takes_the_breeding_window_away_at_once(hour, event):
    pipeline = gateway()
    feed(pipeline, heat(hourly(7), [1, 2]))
    pipeline.use_records([record(hour, event)])
    [attention] = said(pipeline.feed([], START + 168 * HOUR), "attention")
    has_window = {
        each["animal"]: bool(each["breed_from"] or each["breed_until"]) for each in attention["animals"]
    }
    assert has_window == {"1": False, "2": True}


def test_a_calved_cow_gets_no_calving_alert_and_an_open_one_ends():
    totals = scale(hourly(9), [1, 2], 156, 36, lying_bouts=3, ruminating_min=0.4, grazing_min=0.4)
    pipeline = with_book(*due_soon("1", "2"), record(150, "calved"), record(180, "calved", "2"))
    begin, end = said(feed(pipeline, totals, step_s=6 * HOUR), "alert")
    assert (begin["animal"], begin["kind"], end["reason"]) == ("2", "calving", "she has calved")


@pytest.mark.parametrize(
    ("kind", "mistake", "changes"),
    [
        ("calving", "calved", {"lying_bouts": 3, "ruminating_min": 0.4, "grazing_min": 0.4}),
        ("health", "left", {"activity": 0.4}),
        ("heat", "treated", {"activity": 3}),
    ],
)
@pytest.mark.parametrize(("after_h", "is_back"), [(0.01, True), (12, True), (48, False)])
def test_an_alert_comes_back_when_the_record_that_ended_it_is_withdrawn(
    kind, mistake, changes, after_h, is_back
):
    standing = due_soon("1") if kind == "calving" else []
    pipeline = with_book(*standing)
    (begin,) = said(feed(pipeline, scale(hourly(7), 1, 148, 20, **changes)), "alert")
    pipeline.use_records([*standing, record(147 if kind == "heat" else 168, mistake)])
    assert said(pipeline.feed([], START + 168 * HOUR), "alerts", "1")[-1]["kinds"] == []

    pipeline.use_records(standing)
    messages = pipeline.feed([], START + (168 + after_h) * HOUR)
    again = [each for each in said(messages, "alert", "1") if each["kind"] == kind]
    same = ("status", "episode", "onset", "breed_from", "breed_until")
    assert [[each[name] for name in same] for each in again] == [[begin[name] for name in same]] * is_back
    pipeline.changed_lists(START + (168 + after_h) * HOUR)
    assert len(pipeline.observed.animals["1"].heats) == (kind == "heat" and is_back)


@pytest.mark.parametrize("answer", [Command("acknowledge", verdict=True), Command("snooze")])
def test_an_answered_alert_comes_back_as_it_was_and_is_not_raised_again(answer):
    pipeline, now = gateway(), START + 168 * HOUR
    feed(pipeline, scale(hourly(7), 1, 148, 20, activity=0.4))
    pipeline.obey("1", answer, now)
    before = pipeline.open_alerts(now)
    pipeline.use_records([record(168, "left")])
    messages = pipeline.feed([], now + 1)
    pipeline.use_records([])
    messages += pipeline.feed([], now + 2)
    assert [each["status"] for each in said(messages, "alert")] == ["cleared"]
    assert pipeline.open_alerts(now + 2) == before and len(before) == 1


def test_a_heat_from_before_a_move_outlasts_a_pause_that_is_undone():
    pipeline, now = with_book(record(166, "moved", value="heifers")), START + 168 * HOUR
    (begin,) = said(feed(pipeline, heat(hourly(7), 1)), "alert")
    messages = pipeline.obey("1", Command("pause"), now) + pipeline.obey("1", Command("resume"), now + 5)
    told = [(each["status"], each["episode"], each["breed_from"]) for each in said(messages, "alert")]
    assert told == [("cleared", begin["episode"], None), ("raised", begin["episode"], begin["breed_from"])]


def test_a_cow_who_goes_down_after_calving_is_still_found():
    totals = scale(hourly(8), 1, 150, 30, ruminating_min=0.3)
    totals.columns["lying_min"][during(totals, 1, 156, 20)] = 60
    [alert] = said(feed(with_book(record(150, "calved")), totals), "alert")
    assert (alert["kind"], alert["severity"]) == ("health", "critical")


@pytest.mark.parametrize("interval_h", [1, 24])
def test_a_drop_in_rumination_near_the_due_date_is_calving(interval_h):
    totals = herd_totals(days=10, interval_s=interval_h * HOUR, signals=["ruminating_min"])
    totals.columns["ruminating_min"][:] = 20 * interval_h
    totals = scale(totals, [1, 2], 192, 24, ruminating_min=0.6)
    assert sorted(raised(feed(with_book(*due_soon("1")), totals))) == [("1", "calving"), ("2", "health")]
    without = with_book(*due_soon("1"), alerts={"sensitivity": {"calving": 0}})
    assert sorted(raised(feed(without, totals))) == [("1", "health"), ("2", "health")]


def test_a_slight_rise_in_a_cow_in_calf_is_no_abortion():
    totals = scale(hourly(7, cows=16), [1, 2], 150, 15, activity=1.42)
    pipeline = with_book(record(0, "pregnant", "1", "2026-12-01"))
    assert raised(feed(pipeline, totals)) == [("2", "heat")]


def test_lying_bouts_that_come_by_chance_are_seldom_taken_for_calving():
    totals, cows = hourly(41, cows=12), [str(cow) for cow in range(1, 13)]
    totals.columns["lying_bouts"] = np.random.default_rng(0).poisson(0.3, len(totals)).astype(float)
    scale(totals, 1, 40 * 24, 15, lying_bouts=3, ruminating_min=0.5, activity=1.4)
    pipeline = with_book(*(record(0, "pregnant", cow, "2026-07-15") for cow in cows))
    alerts = raised(feed(pipeline, totals))
    assert ("1", "calving") in alerts
    assert len(alerts) < 10  # in 130 days near calving; counting all bouts in full gives twice as many


def test_a_cow_who_was_never_checked_is_watched_for_calving_unless_she_has_returned_to_heat():
    totals = scale(hourly(8, cows=16), [1, 2], 156, 15, lying_bouts=3, activity=2.5, ruminating_min=0.5)
    served = [record(-275 * 24, "inseminated", cow) for cow in "12"]
    pipeline = with_book(*served, record(-254 * 24, "heat", "2"))
    assert sorted(raised(feed(pipeline, totals))) == [("1", "calving"), ("2", "heat")]
