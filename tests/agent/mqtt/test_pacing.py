"""Brokers that put messages off, by a quota or by silence."""

import time

import pytest

from herdgate.messages import Message
from herdgate.mqtt import publisher as publisher_module
from support.broker import Subscriber, wait_for
from support.publishing import publishing, work
from support.throttle import QUOTA, SILENCE, TAKE, Throttle

WAYS = pytest.mark.parametrize(("refusal", "version"), [(QUOTA, "5"), (SILENCE, "5"), (SILENCE, "3.1.1")])


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    """No answer is given up for lost, however slow the machine, unless the test is about silence."""
    monkeypatch.setattr(publisher_module, "ANSWER_S", publisher_module.MAX_ANSWER_S)
    monkeypatch.setattr(publisher_module, "STEP_BACK_S", 0.3)


def expect_silence(monkeypatch, seconds):
    monkeypatch.setattr(publisher_module, "ANSWER_S", seconds)


def message(animal, leaf, number):
    return Message(f"herdgate/hill/animal/{animal}/{leaf}", {"n": number}, leaf == "state", leaf=leaf)


def numbers(subscriber, ending):
    return [each["payload"]["n"] for each in subscriber.messages if each["topic"].endswith(ending)]


@WAYS
def test_all_gets_through_a_rate_limit_and_the_newest_stays_retained(
    tmp_path, broker, monkeypatch, refusal, version
):
    if refusal == SILENCE:
        expect_silence(monkeypatch, 0.5)
    taken = []

    def hundred_a_second(_topic, _payload):
        if len(taken) >= 20 and time.monotonic() - taken[-20] < 0.2:
            return refusal
        taken.append(time.monotonic())
        return TAKE

    with (
        Subscriber(broker) as subscriber,
        Throttle(broker, hundred_a_second) as throttle,
        publishing(tmp_path, throttle.url, version=version) as (publisher, outbox),
    ):
        outbox.add(message(number % 3, leaf, number) for number in range(90) for leaf in ("alert", "state"))
        work(publisher, lambda: not len(outbox))
        wait_for(
            lambda: set(numbers(subscriber, "/alert")) == set(numbers(subscriber, "/state")) == {*range(90)}
        )
        assert 0 < throttle.turned_away < 250 and not publisher.counts["refused_by_broker"]
    with Subscriber(broker) as late:
        wait_for(lambda: sorted(numbers(late, "/state")) == [87, 88, 89])


@WAYS
def test_an_alert_that_is_put_off_holds_up_no_other_and_is_never_dropped(
    tmp_path, broker, monkeypatch, refusal, version
):
    if refusal == SILENCE:
        expect_silence(monkeypatch, 0.5)
    barred = {"herdgate/hill/animal/1/alert"}
    with (
        Subscriber(broker) as subscriber,
        Throttle(broker, lambda topic, _: refusal if topic in barred else TAKE) as throttle,
        publishing(tmp_path, throttle.url, version=version) as (publisher, outbox),
    ):
        outbox.add([message(1, "alert", 0)])
        for number in range(1, 4):
            work(publisher, lambda: throttle.turned_away >= number)  # noqa: B023
            outbox.add([message(2, "alert", number)])
            work(publisher, lambda: number in numbers(subscriber, "/alert"))  # noqa: B023
        barred.clear()
        work(publisher, lambda: not len(outbox) and 0 in numbers(subscriber, "/alert"))
    came = numbers(subscriber, "/alert")
    assert list(dict.fromkeys(came)) == [1, 2, 3, 0]
    # A late answer cannot be told from silence. Nothing else may make an alert go twice.
    late_answers = max(publisher.counts["put_off_by_broker"] - throttle.turned_away, 0)
    assert len(came) <= 4 + late_answers


def test_a_message_that_overtakes_an_older_one_of_its_topic_follows_it_again(tmp_path, broker):
    refusals = [QUOTA]
    with (
        Subscriber(broker) as subscriber,
        Throttle(
            broker, lambda topic, _: refusals.pop() if refusals and "/1/" in topic else TAKE
        ) as throttle,
        publishing(tmp_path, throttle.url) as (publisher, outbox),
    ):
        outbox.add([message(1, "state", 1), message(1, "state", 2)])
        work(publisher, lambda: len(numbers(subscriber, "/state")) == 3)
    assert numbers(subscriber, "/state") == [2, 1, 2]


def test_a_status_that_is_put_off_is_said_again(tmp_path, broker, monkeypatch):
    expect_silence(monkeypatch, 0.5)
    refusals = [QUOTA, SILENCE]
    with (
        Subscriber(broker) as subscriber,
        Throttle(broker, lambda *_: refusals.pop() if refusals else TAKE) as throttle,
        publishing(tmp_path, throttle.url) as (publisher, _),
    ):
        work(publisher, lambda: subscriber.messages)
        assert subscriber.messages[0]["payload"]["status"] == "online"


def test_a_routine_message_that_alone_is_always_put_off_is_given_up(tmp_path, broker, monkeypatch):
    monkeypatch.setattr(publisher_module, "MAX_TIMES_PASSED", 1)
    with (
        Throttle(broker, lambda topic, _: QUOTA if "/1/" in topic else TAKE) as throttle,
        publishing(tmp_path, throttle.url) as (publisher, outbox),
    ):
        outbox.add([message(1, "state", 1)])
        work(publisher, lambda: outbox.add([message(2, "activity", 1)]) or publisher.last_refusal)
        assert "animal/1/state: Quota exceeded" in publisher.last_refusal
