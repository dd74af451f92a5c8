import math
from functools import cache
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import to_builtins

from herdgate.core.features.tracks import FIX_PERIOD_S
from herdgate.simulation import Simulator
from herdgate_bridge.wire.frames import FrameDecoder
from herdgate_bridge.wire.source import Source
from support.collar import T0, imu_frame, leaf, new_pipeline, readings, shaking, split, through

ROUTINE = ("state", "position", "movement", "activity", "device")


@cache
def seconds():
    simulator = Simulator(3, start=T0 + 7 * 3600 - 200, rate_hz=10)
    return [simulator.frames(1) for _ in range(1200)]


def by_topic(pieces, pipeline=None, fix_period_s=FIX_PERIOD_S, finish=True):
    pipeline = pipeline or new_pipeline(everything=False)
    decoder = FrameDecoder(Source("port"), fix_period_s)
    messages = [message for piece in pieces for message in pipeline.feed(decoder.feed(piece, math.nan), T0)]
    topics = {}
    for message in messages + (pipeline.finish() if finish else []):
        if message.leaf in ROUTINE and message.animal in "123":
            topics.setdefault(message.topic, []).append(to_builtins(message.payload))
    return topics


@cache
def undisturbed():
    return by_topic([b"".join(seconds())])


@settings(max_examples=8)
@given(st.lists(st.integers(0, 10**7), min_size=20, max_size=200))
def test_how_the_bytes_were_split_changes_nothing(cuts):
    assert len(undisturbed()) == 12
    assert by_topic(split(b"".join(seconds()), cuts)) == undisturbed()


def test_leaving_fixes_unparsed_changes_nothing():
    assert by_topic(seconds(), fix_period_s=0) == undisturbed()


def test_repeats_change_nothing():
    doubled = [piece * 2 + seconds()[max(n - 7, 0)] for n, piece in enumerate(seconds())]
    assert by_topic(doubled) == undisturbed()


def test_a_mistimed_frame_changes_nothing():
    pieces = [*seconds()[:502], imu_frame(2, T0 + 10**8), imu_frame(1, 10**6), *seconds()[502:]]
    assert by_topic(pieces) == undisturbed()


def test_a_flood_of_collars_is_bounded_and_forgotten():
    pipeline = new_pipeline(everything=False, max_collars=50)
    flood = b"".join(imu_frame(1000 + number, T0) for number in range(500))
    assert by_topic([*seconds()[:9], flood, b"".join(seconds()[9:])], pipeline) == undisturbed()
    assert pipeline.herd.counts["readings_without_room"] == 10 * (503 - 50)
    messages = pipeline.feed([shaking(T0, 20, animal="new")], T0 + 700)
    assert [message.animal for message in messages if message.leaf == "state"][:1] == ["new"]


def test_a_clean_stop_loses_nothing():
    before = new_pipeline(everything=False)
    first = by_topic([b"".join(seconds()[:613])], before, finish=False)
    after = new_pipeline(everything=False, snapshot=before.snapshot(everything=True))
    second = by_topic([b"".join(seconds()[613:])], after)
    assert {topic: first.get(topic, []) + second.get(topic, []) for topic in first | second} == undisturbed()


def test_a_crash_loses_only_the_open_window():
    before = new_pipeline()
    before.feed([shaking(T0, 403)], T0)
    after = new_pipeline(snapshot=before.snapshot())
    [total] = leaf(through(shaking(T0 + 405, 495), pipeline=after), "activity")
    assert total["coverage"] == pytest.approx(895 / 900, abs=1e-3)


def test_a_clock_set_back_starts_a_new_segment():
    messages = through(shaking(T0 + 2 * 86400, 100), shaking(T0, 100))
    assert len(leaf(messages, "state")) == 40
    assert [total["time"][:10] for total in leaf(messages, "activity")] == ["2026-06-03", "2026-06-01"]


def test_a_steady_state_is_published_once_a_minute_and_staggered():
    pipeline = new_pipeline(everything=False)
    batch = [shaking(T0, 600, size_g=0, animal=f"cow {number}") for number in range(30)]
    states = leaf(pipeline.feed(batch, T0), "state")
    assert {state["behavior"] for state in states} == {"resting"}
    assert 10 <= sum(state["animal"] == "cow 0" for state in states) <= 11
    assert len({state["time"][17:19] for state in states}) >= 10


def test_names_are_safe_in_topics():
    message = next(each for each in through(shaking(T0, 10, animal="Zoë/#+ 07")) if each.leaf == "state")
    assert (message.topic, message.retain) == ("herdgate/farm/animal/Zo%C3%AB%2F%23%2B%2007/state", True)
    assert message.payload.animal == "Zoë/#+ 07"


def test_old_frames_sent_again_publish_no_interval_twice():
    messages = through(shaking(T0, 7500), shaking(T0 + 60, 2), shaking(T0 + 7500, 1500))
    assert [total["coverage"] for total in leaf(messages, "activity")] == [1] * 10


def test_both_streams_set_back_make_whole_intervals():
    def hour(start_s):
        return [shaking(start_s, 3600), readings("fix", start_s + np.arange(0, 3600, 20), lat=47, lon=8)]

    pipeline = new_pipeline()
    messages = pipeline.feed(hour(T0 + 9 * 86400), T0) + pipeline.feed(hour(T0), T0) + pipeline.finish()
    totals = leaf(messages, "activity")
    assert len({total["id"] for total in totals}) == 8
    assert [(total["coverage"], total["distance_m"]) for total in totals] == [(1, 0)] * 8


def test_an_empty_cell_costs_one_sample():
    samples, pipeline = shaking(T0, 60, size_g=0.005), new_pipeline()
    samples.columns["ax"][::50] = np.nan
    assert all(state["behavior"] for state in leaf(through(samples, pipeline=pipeline), "state"))
    assert pipeline.herd.counts["incomplete_samples"] == 12


def minute_by_minute(samples_of):
    pipeline, messages = new_pipeline(everything=False), []
    for start in range(T0, T0 + 3 * 3600, 60):
        fixes = readings("fix", start + np.arange(0, 60, 20), lat=47, lon=8)
        messages += pipeline.feed([*samples_of(start), fixes], start + 60)
    return messages


@pytest.mark.parametrize("unfit", ["slow", "gyroscope"])
def test_position_stands_in_for_an_imu_that_the_model_cannot_use(unfit):
    def samples_of(start):
        gyroscope = readings("imu", start + np.arange(600) / 10, gx=0, gy=0, gz=0)
        return [shaking(start, 60, rate_hz=1) if unfit == "slow" else gyroscope]

    messages = minute_by_minute(samples_of)
    assert {(state["source"], state["behavior"]) for state in leaf(messages, "state")[30:]} == {
        ("gnss", "resting")
    }
    assert leaf(messages, "activity")[4]["resting_min"] == 15


def test_states_stay_in_order_through_an_outage_of_the_imu():
    messages = minute_by_minute(lambda start: [] if 600 <= start - T0 < 7200 else [shaking(start, 60)])
    states = leaf(messages, "state")
    assert [source for source, _ in groupby(state["source"] for state in states)] == ["imu", "gnss", "imu"]
    assert [state["time"] for state in states] == sorted(state["time"] for state in states)
