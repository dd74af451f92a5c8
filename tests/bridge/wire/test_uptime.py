"""Collars that count from their start, on a live link, for weeks."""

import struct

import numpy as np
import pytest

from herdgate_bridge.wire.frames import GNSS, STATUS, TOTALS, encode_frame
from support.collar import imu_frame, rmc
from support.devices import START, Decoded, totals_payload, witmotion_cycle

HOUR, DAY = 3600, 86400


def status_frame(uptime_s):
    return encode_frame(STATUS, 1, round(1000 * uptime_s), struct.pack("<hH", 2000, 3700), utc=False)


def errors_s(uptimes, sent, arrivals):
    """How far each status frame's time is from when it was sent."""
    reads = [(status_frame(uptime), START + at) for uptime, at in zip(uptimes, arrivals, strict=True)]
    return Decoded("frames", *reads).status.time - START - sent


def latencies_s(count):
    return np.random.default_rng(0).exponential(0.3, count)


@pytest.mark.parametrize(
    ("every_s", "drift", "bound_s"), [(900, 0.001, 8), (900, 0.02, 150), (4 * HOUR, 0.001, 120)]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_collar_that_seldom_sends_does_not_drift_in_a_month(every_s, drift, bound_s, sign):
    sent = np.arange(0, 30 * DAY, every_s)
    errors = errors_s(50 + sent * (1 + sign * drift), sent, sent + latencies_s(len(sent)))
    assert abs(errors).max() < bound_s


@pytest.mark.parametrize("speed", [0.995, 1.005])
def test_every_kind_of_frame_keeps_to_arrival_and_samples_never_overtake(speed):
    reads = []
    for tick in np.arange(0, 4 * HOUR, 2.5).tolist():
        data = imu_frame(1, tick, [(0, 0, 8192)] * 125, period_us=20_000, utc=False)
        end_ms, arrival = round(1000 * (tick + 2.5)), START + (tick + 2.5) / speed
        if end_ms % 900_000 == 0:
            data += status_frame(tick + 2.5) + encode_frame(TOTALS, 1, end_ms, totals_payload(50), utc=False)
            data += encode_frame(GNSS, 1, end_ms, rmc(arrival), utc=False)
        reads.append((data, arrival))
    decoded, end = Decoded("frames", *reads), START + 4 * HOUR / speed
    assert np.diff(decoded.imu.time).min() > 0.01
    assert abs(decoded.imu.time[-1] - end) < 7  # 72 s if it drifted
    # The very last status and fix are those in the totals, whose interval snaps to the quarter hour.
    assert abs(decoded.status.time[-2] - end) < 7
    assert abs(decoded.fix.time[-2] - end) < 7
    assert abs(decoded.totals["sent"][-1] - end) < 7


@pytest.mark.parametrize("speed", [0.995, 1.005])
@pytest.mark.parametrize(
    ("wire_format", "encode"),
    [
        ("csv", lambda tick: b"%d,0.1,0.2,0.9\n" % (1000 * tick)),
        ("witmotion", lambda tick: witmotion_cycle(np.ones(6), 946_684_800 + tick)),
    ],
)
def test_lines_and_packets_keep_to_arrival_too(wire_format, encode, speed):
    ticks = np.arange(1, 1801, 0.5).reshape(-1, 10)
    reads = [(b"".join(map(encode, some)), START + some[-1] / speed) for some in ticks]
    times = Decoded(wire_format, *reads).imu.time
    assert abs(times[-1] - reads[-1][1]) < 4


@pytest.mark.parametrize("every_s", [60, 900])
@pytest.mark.parametrize("drain_speed", [1.2, 2, 1000])
def test_a_backlog_is_not_taken_for_drift(every_s, drain_speed):
    sent = np.arange(0, 2.5 * DAY, every_s)
    drained = 16 * HOUR + (sent - 8 * HOUR) / drain_speed
    arrivals = np.where(sent < 8 * HOUR, sent, np.maximum(sent, drained))
    assert abs(errors_s(50 + sent, sent, arrivals)).max() < 0.01


def test_a_backlog_sent_newest_first_is_no_reboot():
    live, backlog = np.arange(0, DAY, 900), np.arange(DAY, 20 * DAY, 900)[::-1]
    sent = np.concatenate([live, backlog])
    arrivals = np.concatenate([live, backlog[0] + np.arange(len(backlog))])
    assert abs(errors_s(50 + sent, sent, arrivals)).max() < 0.01


def test_a_repeat_gets_the_time_of_its_first_copy_while_drift_is_worked_off():
    sent = np.arange(0, DAY, 900)
    again = np.append(sent, sent[40:])
    errors = errors_s(50 + 1.004 * again, again, np.append(sent, sent[-1] + np.arange(len(sent) - 40) + 1))
    assert errors[len(sent) :] == pytest.approx(errors[40 : len(sent)], abs=0.0015)


def test_a_reboot_that_nobody_saw_is_put_right_within_hours():
    sent = np.concatenate([np.arange(0, HOUR, 60), np.arange(2 * DAY, 3 * DAY, 60)])
    errors = errors_s(np.where(sent < HOUR, sent + 50, sent - DAY), sent, sent)
    assert abs(errors[sent > 2 * DAY + 7 * HOUR]).max() < 0.01


def test_a_first_frame_that_was_long_on_its_way_is_made_up_for():
    sent = np.arange(0, 6 * HOUR, 10)
    errors = errors_s(50 + sent, sent, np.maximum(sent, 600))
    assert (errors[0], abs(errors[-1]) < 2.1, np.diff(sent + errors).min() > 9) == (600, True, True)


def test_millis_wraps_after_49_days():
    sent = np.arange(0, DAY, 900)
    assert abs(errors_s((sent + 2**32 / 1000 - 40_000) % (2**32 / 1000), sent, sent)).max() < 0.01


@pytest.mark.parametrize("stamp", [315_964_800, 3_484_512_000], ids=["1980", "2080"])
def test_a_wrong_utc_stamp_is_passed_on(stamp):
    frames = imu_frame(1, stamp) + encode_frame(TOTALS, 1, 1000 * stamp, totals_payload(50))
    decoded = Decoded("frames", frames + encode_frame(GNSS, 1, 1000 * stamp, rmc(stamp)), arrival=START)
    assert (decoded.imu.time[0], decoded.totals.time[0], decoded.fix.time[-1]) == (stamp, stamp - 900, stamp)
    iso = f"{np.datetime64(stamp, 's')}Z"
    for good, wrong in [(START, stamp), (f"{stamp - 1}.5", stamp), ("2026-06-01T00:00:00Z", iso)]:
        lines = f"time,ax,ay,az\n{good},0,0,1\n{wrong},0,0,1\n".encode()
        assert Decoded("csv", lines, arrival=START).imu.time[1] == stamp


@pytest.mark.parametrize("header", ["time,ax,ay,az\n", ""])
@pytest.mark.parametrize("step", [100, 100_000], ids=["millis", "micros"])
def test_a_counter_as_large_as_unix_time_is_still_a_counter(header, step):
    lines = header + "".join(f"{2_000_000_000 + step * nth},0.1,0.2,0.9\n" for nth in range(40))
    times = Decoded("csv", lines.encode(), arrival=START).imu.time
    assert times - START == pytest.approx(np.arange(40) / 10, abs=1e-4)
