"""Whose readings they are, and numbers that are nobody's."""

from dataclasses import replace

import numpy as np
import pytest

from herdgate.core.waiting_room import MAX_STRANGERS
from herdgate_bridge.readings import Provenance
from support.payloads import frame, receive
from support.totals import DAY, START, at, feed, gateway, herd_totals, raised, said


def two_days(pipeline, invented=0):
    """Six cows, and a seventh from the second day. Before she comes, noise invents numbers."""
    random, messages = np.random.default_rng(0), []
    for start in range(START, START + 2 * DAY, 900):
        cows = range(1, 7 if start < START + DAY else 8)
        if start == START + DAY - 1800:
            noise = [frame(10_000 + number, start, 3000) for number in range(invented)]
            messages += receive(pipeline, noise, start + 899)
        messages += receive(pipeline, [frame(cow, start, random.gamma(4, 20)) for cow in cows], start + 900)
    return [each for each in messages if len(each.animal or "") < 5]  # without the invented ones' own


def test_invented_numbers_raise_nothing_move_nothing_and_lock_nobody_out():
    pipeline = gateway(max_collars=200)
    assert two_days(pipeline, invented=500) == two_days(gateway(max_collars=200))
    assert pipeline.established.sum() == 7
    assert not pipeline.take_history().episodes


def test_a_listed_cow_gets_a_slot_before_the_noise_around_her(tmp_path):
    (register := tmp_path / "herd.csv").write_text("collar,animal\n99999,Daisy\n")
    frames = [frame(collar, START, 50) for collar in (*range(1, 100), 99999)]
    messages = receive(gateway(max_collars=10, register=str(register)), frames, START + 900)
    assert len(said(messages, "activity", "Daisy")) == 1


def test_a_collar_that_has_been_heard_twice_is_watched():
    pipeline = gateway()
    for start in START, START + 900:
        receive(pipeline, [frame(5, start, 50)], start + 900)
    assert raised(pipeline.feed([], START + DAY)) == [("5", "silent")]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("collars", ["collar 1", "1", "2"]),
        ("either", ["1", "2", "2"]),
        ("animals", ["1", "2", "3"]),
    ],
)
def test_totals_say_whether_they_name_collars_or_animals(tmp_path, names, expected):
    (register := tmp_path / "herd.csv").write_text("collar,animal\n2,1\n3,2\n")
    totals = replace(herd_totals(cows=3, days=1), provenance=Provenance("tag", names=names))
    found = [
        said(feed(gateway(register=str(register)), totals.take(totals.who == number)), "activity")[0][
            "animal"
        ]
        for number in range(3)
    ]
    assert found == expected


def test_floods_of_invented_numbers_take_few_slots_and_cost_a_real_collar_nothing():
    pipeline, messages = gateway(), []
    for nth, count in enumerate([5000, 1, 5000]):
        start = START + 900 * nth
        noise = [frame(10**6 * (nth + 1) + number, start, 3000) for number in range(count)]
        messages += receive(pipeline, [*noise, frame(7, start, 50)], start + 900)
    assert len(pipeline.herd) == MAX_STRANGERS + 1
    assert [each["time"] for each in said(messages, "activity", "7")] == [at(0), at(0.25), at(0.5)]


def test_a_large_herd_that_starts_at_once_loses_nothing():
    pipeline, messages, cows = gateway(), [], range(MAX_STRANGERS + 500)
    for start in START, START + 900:
        messages += receive(pipeline, [frame(cow, start, 50) for cow in cows], start + 900)
    assert len(said(messages, "activity")) == 2 * len(cows)
    assert pipeline.established.all()


def test_room_can_be_made_again_and_again():
    pipeline = gateway(max_collars=40)
    for nth, count in enumerate([40, 1, 40, 3, 40]):
        receive(
            pipeline, [frame(100 * nth + number, START, 50) for number in range(count)], START + 900 + nth
        )
    assert set(pipeline.herd.slots) == {str(400 + number) for number in range(40)}
