import numpy as np
import pytest

from herdgate_bridge.wire.clocks.pace import Pace
from herdgate_bridge.wire.clocks.uptime import UncheckedUptime
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source
from support.devices import START, witmotion_ble


def timed(clock, ticks, sent, reads):
    """The times that a clock gives to samples that are sent at `sent` and picked up at `reads`."""
    times, given = np.full(len(ticks), np.nan), 0
    counts = np.searchsorted(sent, reads, "right")
    for arrival, count, before in zip(reads, counts, [0, *counts], strict=False):
        if count > before:
            stamps = clock.times(ticks[given:count], START + arrival) - START
            times[given:count] = stamps
            given += int((stamps != np.inf).sum())
    return times[:given]


def reads(seconds, every_s=0.25):
    return np.cumsum(np.random.default_rng(1).uniform(0.5, 1.5, int(seconds / every_s)) * every_s)


@pytest.mark.parametrize("rate_hz", [0.5, 9.7, 20.3, 100])
@pytest.mark.parametrize("said", [None, 1.03, 2])
def test_times_follow_arrival_without_drift_whatever_rate_was_said(rate_hz, said):
    sent = np.cumsum(np.linspace(1, 1.004, int(3600 * rate_hz)) / rate_hz)  # it slows as it warms
    times = timed(Pace(said and said * rate_hz), sent, sent, reads(3590))
    settled = slice(int(300 * rate_hz), len(times))
    assert len(times) > 0.98 * len(sent)
    assert np.diff(times).min() > 0
    assert abs(times - sent[: len(times)])[settled].max() < 0.4
    assert np.diff(times[settled]) * rate_hz == pytest.approx(1, abs=0.02)


def test_a_backlog_keeps_its_times_and_a_gap_stays_a_gap():
    sent = np.arange(0, 400, 0.05)
    sent = sent[(sent < 200) | (sent > 260)]
    picked_up = np.where(
        (sent > 100) & (sent < 130), 130 + (sent - 100) / 300, np.maximum(sent, 130.1 * (sent >= 130))
    )
    times = timed(Pace(None), sent, picked_up, np.sort([*reads(390), *np.arange(130, 130.1, 0.01)]))
    assert abs(times - sent[: len(times)]).max() < 0.4


def test_a_radio_that_sends_in_bursts():
    sent = np.arange(0, 600, 0.1)
    picked_up = (sent // 5 + 1) * 5 + sent % 5 / 10
    times = timed(Pace(None), sent, picked_up, reads(590, 0.1))
    assert len(times) > 5500
    assert abs(times - sent[: len(times)]).max() < 1.5
    assert np.diff(times) == pytest.approx(0.1, rel=0.06)


def test_a_recording_poured_in_keeps_the_rate_that_was_said():
    sent = np.arange(0, 3000, 0.1)
    times = timed(Pace(10), sent, sent / 300, np.arange(0, 16, 0.1))
    assert times == pytest.approx(sent, abs=0.01)


@pytest.mark.parametrize("speed", [0.995, 1.005])
def test_a_counter_does_not_drift(speed):
    sent = np.arange(0, 7200, 0.5)
    times = timed(UncheckedUptime(), 40 + sent * speed, sent, reads(7000, 1))
    assert abs(times - sent[: len(times)]).max() < 3.5
    assert np.diff(times) == pytest.approx(0.5, rel=0.02)


def test_a_counter_that_is_torn_garbled_or_starts_again():
    sent = np.concatenate([np.arange(0, 20, 0.1), np.arange(30, 40, 0.1)])
    ticks = np.where(sent < 25, 1234 + sent, sent - 29)
    ticks[0], ticks[50], ticks[80] = 34, 2239, 2
    times = timed(UncheckedUptime(), ticks, sent, np.arange(0.001, 41, 0.1))
    assert np.flatnonzero(np.isnan(times)).tolist() == [0, 50, 80]
    assert np.nanmax(abs(times - sent)) < 0.25


@pytest.mark.parametrize(
    ("wire_format", "encode"),
    [
        ("csv", lambda nth: b"%d,0.1,0.2,0.9\n" % (100 * nth)),
        ("csv", lambda nth: b"0.1,0.2,0.9\n"),
        ("witmotion", lambda nth: witmotion_ble(np.ones(6))),
    ],
)
@pytest.mark.parametrize("stepped_at", [5, 150])
def test_times_move_with_the_gateways_clock(wire_format, encode, stepped_at):
    decoder, times = FORMATS[wire_format](Source("port"), 0), []
    for nth in range(300):
        if nth == stepped_at:
            decoder.clock_stepped(86400)
        for readings in decoder.feed(encode(nth), START + nth / 10 + 86400 * (nth >= stepped_at)):
            times += (readings.time - START - 86400 * (nth >= stepped_at)).tolist()
    assert len(times) > 295
    assert times == pytest.approx(np.arange(len(times)) / 10, abs=0.5)
