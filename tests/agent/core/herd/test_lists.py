"""The lists, from records and from what the collars have shown."""

import random

import msgspec
import pytest

from herdgate.core.herd.records import Record
from herdgate.messages import Command
from support.totals import DAY, HOUR, START, at, during, feed, gateway, heat, herd_totals, scale

NOON = START + 12 * HOUR


def records(**cows):
    """Each cow's records as `event:days ago[:value]`."""
    parts = ((cow, *each.split(":"), "") for cow, story in cows.items() for each in story.split())
    return [
        Record(animal=cow, event=event, time=NOON - float(days) * DAY, value=value)
        for cow, event, days, value, *_ in parts
    ]


def lists(pipeline, now):
    pipeline.changed_lists(now)
    standing = [each for each in pipeline.standing_messages() if each.leaf == "list"]
    return {each.topic.split("/")[-1]: msgspec.to_builtins(each.payload) for each in standing}


def reasons(pipeline, name, now):
    return {each["animal"]: each["reason"] for each in lists(pipeline, now)[name]["animals"]}


def with_book(settings=None, **cows):
    pipeline = gateway(lists=settings or {})
    pipeline.use_records(records(**cows))
    return pipeline


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("calved:45 heat:0.2", {"breed": "in heat; inseminate from 1 Jun 07:12 until 2 Jun 07:12"}),
        ("heat:0.2", {"breed": "in heat; inseminate from 1 Jun 07:12 until 2 Jun 07:12"}),
        ("calved:44 heat:0.2", {}),
        ("calved:50 heat:1.1", {}),
        ("calved:50 heat:0.2 inseminated:0.1", {}),
        ("calved:50 heat:0.2 inseminated:0.5", {}),  # a bare date is its midnight
        ("inseminated:1.2 heat:0.2", {"breed": "in heat; inseminate from 1 Jun 07:12 until 2 Jun 07:12"}),
        ("calved:50 heat:-1", {}),
        ("inseminated:17", {}),
        ("inseminated:18", {"returns": "inseminated 18 days ago; watch for a heat"}),
        ("inseminated:24 heat:3", {"returns": "inseminated 24 days ago; in heat again on 29 May"}),
        ("inseminated:25", {}),
        ("inseminated:21 inseminated:1", {}),
        ("inseminated:32", {}),
        (
            "inseminated:33 heat:32.7",
            {"pregnancy-check": "inseminated 33 days ago, with no heat or check since"},
        ),
        ("inseminated:40 heat:19", {}),
        ("inseminated:40 open:2", {}),
        ("inseminated:40 pregnant:2", {}),
        ("inseminated:40 heat:19 pregnant:2", {}),
        ("inseminated:90 pregnant:50 heat:0.2", {"pregnancy-check": "pregnant, but in heat on 1 Jun"}),
        ("inseminated:90 pregnant:50 heat:5 pregnant:1", {}),
        ("inseminated:90 pregnant:50 heat:15", {}),
        ("inseminated:268 pregnant:200", {}),
        ("inseminated:269 pregnant:200", {"calving": "due in 14 days"}),
        ("inseminated:330 pregnant:200", {"calving": "47 days overdue"}),
        ("pregnant:200:2026-06-01", {"calving": "due today"}),
        ("inseminated:280 pregnant:200 aborted:30", {}),
        ("inseminated:280 pregnant:200 left:3:sold", {}),
        (
            "inseminated:282",
            {
                "calving": "due tomorrow, if she held",
                "pregnancy-check": "inseminated 282 days ago, with no heat or check since",
            },
        ),
        ("inseminated:282 heat:260", {}),
        ("inseminated:280 pregnant:200 calved:0.1", {"fresh": "calved today"}),
        ("calved:21", {"fresh": "calved 21 days ago"}),
        ("calved:22", {}),
        ("calved:100", {}),  # nobody has watched her
    ],
)
def test_where_her_records_put_her(story, expected):
    found = lists(with_book(daisy=story), NOON)
    del found["missing"]
    assert {name: each["animals"][0]["reason"] for name, each in found.items() if each["count"]} == expected


def test_the_numbers_are_settings():
    cows = {"a": "calved:35 heat:1.5", "b": "inseminated:29", "c": "inseminated:262 pregnant:100"}
    settings = {"wait_days": 35, "recorded_heat_h": 48, "check_after_days": 28, "returns_until_days": 30}
    found = lists(with_book(settings | {"calving_days": 21, "fresh_days": 40}, **cows), NOON)
    del found["missing"]
    listed = {name: each["animals"][0]["animal"] for name, each in found.items() if each["count"]}
    assert listed == {"breed": "a", "fresh": "a", "returns": "b", "pregnancy-check": "b", "calving": "c"}


def test_the_due_date_follows_the_farms_gestation():
    pipeline = with_book({"gestation_days": 279}, daisy="inseminated:270 pregnant:200")
    assert reasons(pipeline, "calving", NOON) == {"daisy": "due in 9 days"}


def test_days_are_the_farms_dates_and_only_what_changed_is_published():
    pipeline = gateway(timezone="Pacific/Auckland")
    pipeline.use_records(records(daisy="inseminated:17.2"))
    assert len(pipeline.changed_lists(NOON - 60)) >= 7  # a minute to midnight there
    assert pipeline.changed_lists(NOON - 1) == []
    (message,) = pipeline.changed_lists(NOON)
    assert (message.topic, message.retain) == ("herdgate/farm/gateway/barn/list/returns", True)
    assert message.payload.animals[0].days == 18
    assert gateway(role="feeder").changed_lists(NOON) == []


def test_a_heat_alert_lists_her_until_she_is_inseminated_or_it_is_called_false():
    pipeline, now = gateway(), START + 168 * HOUR
    feed(pipeline, heat(herd_totals(cows=12, days=7), [1, 2, 3]))
    assert set(reasons(pipeline, "breed", now)) == {"1", "2", "3"}
    pipeline.obey("1", Command("acknowledge", verdict=False), now)
    pipeline.obey("3", Command("acknowledge"), now)
    pipeline.use_records([Record(animal="2", event="inseminated", time=now)])
    (listed,) = lists(pipeline, now)["breed"]["animals"]
    assert listed["animal"] == "3"
    assert at(150) < listed["breed_from"] < listed["breed_until"] < at(190)
    restarted = gateway(pipeline.snapshot())
    assert set(reasons(restarted, "breed", now)) == {"2", "3"}
    assert not reasons(restarted, "breed", START + 190 * HOUR)


def test_a_heat_that_a_late_record_explains_is_no_heat():
    pipeline, now = gateway(), START + 168 * HOUR
    feed(pipeline, heat(herd_totals(cows=12, days=7), [1]))
    assert reasons(pipeline, "breed", now)
    pipeline.use_records([Record(animal="1", event="treated", time=START + 149 * HOUR)])
    pipeline.feed([], now)
    assert not reasons(pipeline, "breed", now)


def test_the_register_says_who_is_in_calf_male_or_gone(tmp_path):
    rows = "animal,status,due\ndue,,2026-09-01\nbull,bull,\nsold,sold,\npaused,paused,\n"
    (tmp_path / "herd.csv").write_text(rows)
    pipeline = gateway(register=str(tmp_path / "herd.csv"))
    pipeline.use_records(records(**dict.fromkeys(("due", "bull", "sold", "paused"), "heat:0.2")))
    assert list(reasons(pipeline, "breed", NOON)) == ["paused"]
    assert list(reasons(pipeline, "pregnancy-check", NOON)) == ["due"]
    assert list(reasons(pipeline, "missing", NOON)) == ["bull", "due"]


def test_not_cycling_counts_only_the_days_on_which_a_heat_would_have_been_seen():
    totals = heat(herd_totals(cows=10, days=18, interval_s=3600), [2, 3], 12 * 24)
    totals = totals.take(~during(totals, [4], 7 * 24, 8 * 24))
    settings, now = {"no_heat_days": 10}, START + 18 * DAY
    pipeline = gateway(lists=settings)
    feed(pipeline, totals)
    pipeline = gateway(pipeline.snapshot(), lists=settings)
    pipeline.obey("3", Command("acknowledge", verdict=False), now)
    stories = dict.fromkeys("1234", "calved:70") | {"5": "calved:40", "6": "calved:70 heat:-15"}
    stories |= {"7": "calved:70 inseminated:5", "8": "calved:99 inseminated:30 open:-10"}
    pipeline.use_records(records(**stories))
    found = reasons(pipeline, "not-cycling", now)
    assert list(found) == ["8", "1", "3"]
    assert found["1"] == "calved 88 days ago, and no heat in her last 10 watched days"


def test_fresh_tells_how_far_her_rumination_has_come_back():
    pipeline = gateway()
    feed(pipeline, scale(herd_totals(days=12, interval_s=3600), [1], 8 * 24, 96, ruminating_min=0.7))
    pipeline.use_records(records(**{"1": "calved:-8", "2": "calved:2"}))
    slow, unknown = lists(pipeline, START + 12 * DAY)["fresh"]["animals"]
    assert slow["recovery"] == pytest.approx(0.7, abs=0.06)
    assert f"ruminates {slow['rumination_min']} min a day, {slow['recovery']:.0%} of" in slow["reason"]
    assert (unknown["recovery"], unknown["rumination_min"]) == (None, pytest.approx(456, abs=40))
    assert lists(pipeline, START + 16 * DAY)["fresh"]["animals"][0]["rumination_min"] is None


def test_missing_has_the_unheard_even_when_no_alert_of_their_own_does():
    totals, pipeline = herd_totals(days=2), with_book(rose="note:3", gone="left:3:sold")
    feed(pipeline, totals.take(~during(totals, [2], 40, 8)), HOUR)
    assert reasons(pipeline, "missing", START + 2 * DAY) == {
        "rose": "never heard",
        "2": "not heard since 2 Jun 16:00",
    }
    assert len(reasons(pipeline, "missing", START + 4 * DAY)) == 9


@pytest.mark.parametrize("is_clean", [True, False])
def test_a_stop_of_the_gateway_does_not_move_the_time_since_which_she_is_unheard(is_clean):
    totals, pipeline = herd_totals(days=2), gateway()
    feed(pipeline, totals.take(~during(totals, [2], 40, 8)), HOUR)
    pipeline = gateway(snapshot=pipeline.snapshot(everything=is_clean))
    pipeline.resume(3 * HOUR)
    assert reasons(pipeline, "missing", START + 2 * DAY + 3 * HOUR) == {"2": "not heard since 2 Jun 16:00"}


def test_the_rates():
    pipeline = with_book(
        held_at_once="calved:150 inseminated:90 inseminated:89.5 pregnant:50",
        held_second_time="calved:150 inseminated:90 inseminated:69 pregnant:30",
        found_open="calved:150 inseminated:60 open:25",
        served_again="calved:150 inseminated:31 inseminated:10",
        first_service="calved:70 inseminated:3",
        overlooked="calved:70",
        too_fresh="calved:60 inseminated:3",
        waiting="calved:150 inseminated:30",
        sold="calved:150 inseminated:80 open:40 left:5:sold",
    )
    assert lists(pipeline, NOON)["breed"]["rates"] == {
        **{"submission_rate": 0.5, "eligible": 4, "submitted": 2},
        **{"conception_rate": 0.4, "inseminations": 5, "held": 2, "failed": 3},
    }


def test_without_pregnancy_checks_the_conception_rate_is_unknown_and_not_zero():
    rates = lists(with_book(a="inseminated:90 inseminated:69", b="inseminated:80"), NOON)["breed"]["rates"]
    assert (rates["conception_rate"], rates["failed"]) == (None, 1)


@pytest.mark.parametrize("seed", range(3))
def test_lists_kept_up_to_date_are_those_made_afresh(seed):
    rng, book, kept, now = random.Random(seed), [], gateway(), NOON
    events = ("calved", "heat", "inseminated", "inseminated", "pregnant", "open", "aborted")
    for _ in range(60):
        now += rng.choice([60, 5 * HOUR, DAY, 9 * DAY, -DAY])
        if rng.random() < 0.8:
            time = now - rng.choice([-HOUR, 0, 20 * DAY, 280 * DAY])
            book = [*book, Record(animal=rng.choice("abcde"), event=rng.choice(events), time=time)]
            if rng.random() < 0.2:
                book.pop(rng.randrange(len(book)))
            kept.use_records(book)
        fresh = gateway()
        fresh.use_records(book)
        one, other = (
            {name: (each.get("animals"), each.get("rates")) for name, each in lists(pipeline, now).items()}
            for pipeline in (kept, fresh)
        )
        assert one == other
