import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdgate_bridge.errors import InputError
from herdgate_bridge.wire.frames import GNSS, IMU, STATUS, FrameDecoder, encode_frame
from herdgate_bridge.wire.source import Source
from support.collar import T0, decoded, gga, imu_frame, rmc, split


def decoder(fix_period_s=0, **source):
    return FrameDecoder(Source("port", **source), fix_period_s)


def test_the_layout_byte_for_byte():
    frame = encode_frame(STATUS, 7, 1000, struct.pack("<hH", -250, 3700), sequence=2)
    assert frame[:20].hex(" ") == "a5 5a 03 01 04 00 02 00 07 00 00 00 e8 03 00 00 00 00 00 00"
    assert decoded(decoder(), [frame], "status") == [
        {"collar": "7", "time": 1, "temperature": -2.5, "battery_mv": 3700}
    ]


def test_samples_come_in_units_and_at_their_own_times():
    sample = (8192, -4096, 0, 16384, 0, 0, 0, 0, -430)
    first, second = decoded(decoder(), [imu_frame(9, T0, [sample] * 2, sensors=7, period_us=56818)], "imu")
    assert [first[name] for name in ("ax", "ay", "gx", "mz")] == pytest.approx([1, -0.5, 1000, -43])
    assert (first["time"], second["time"]) == (T0, T0 + 0.056818)


def test_a_collar_that_changes_its_sensors_stays_in_order():
    frames = [imu_frame(1, T0 + n, [(n,) * 3 * (1 + n % 2)], sensors=1 + 2 * (n % 2)) for n in range(4)]
    rows = decoded(decoder(), [b"".join(frames)], "imu")
    assert [(row["time"] - T0, "gx" in row) for row in rows] == [(0, False), (1, True), (2, False), (3, True)]


noise = st.one_of(
    st.binary(max_size=40),
    st.just(b"\xa5\x5a\x01\x01\x00\x04"),
    st.just(b"\xa5"),
    st.integers(1, 90).map(lambda size: imu_frame(99, T0)[:size]),
)


@given(st.lists(noise, min_size=6, max_size=6), st.lists(st.integers(0, 2000), max_size=30))
def test_noise_and_splits_cost_no_good_frame(noises, cuts):
    frames = [imu_frame(n % 2, T0 + n) for n in range(6)]
    data = b"".join(before + frame for before, frame in zip(noises, frames, strict=True))
    noisy = decoder()
    assert decoded(noisy, split(data, cuts), "imu") == decoded(decoder(), frames, "imu")
    assert noisy.counts["skipped_bytes"] == sum(map(len, noises))


@pytest.mark.parametrize("payload", [b"", bytes(8), struct.pack("<IBBH", 1, 1, 4, 0) + bytes(7), bytes(14)])
def test_a_malformed_payload_is_counted(payload):
    reader = decoder()
    assert decoded(reader, [encode_frame(IMU, 1, 1, payload), encode_frame(STATUS, 1, 1, b"")], "imu") == []
    assert reader.counts["bad_frames"] == 2


def test_unknown_kinds_and_losses_are_counted_across_the_wrap():
    reader = decoder()
    frames = [imu_frame(1, T0 + n, sequence=number) for n, number in enumerate([65534, 65535, 2, 2])]
    decoded(reader, [frames[0], frames[1] + encode_frame(200, 2, 0, b"?") + frames[2], frames[3]], "imu")
    assert (reader.counts["lost_frames"], reader.counts["unknown_frames"]) == (2, 1)


def test_uptime_is_anchored_once_per_boot():
    reader = decoder()
    heard = [(500, T0), (501, T0 + 1.7), (440, T0 + 2), (502, T0 + 2.1), (3, T0 + 60), (4, T0 + 65)]
    times = [
        reader.feed(imu_frame(1, uptime, utc=False), arrival)[0].time[0] - T0 for uptime, arrival in heard
    ]
    assert times == [0, 1, -60, 2, 60, 61]


def test_uptime_without_arrival_asks_for_a_start():
    with pytest.raises(InputError, match="--start"):
        decoded(decoder(), [imu_frame(1, 5, utc=False)], "imu")


def test_the_frame_outranks_the_nmea_date():
    behind = T0 + 30 - 1024 * 7 * 86400
    frame = encode_frame(GNSS, 1, (T0 + 30) * 1000 + 400, rmc(behind) + gga(behind))
    assert [(fix["time"], fix["hdop"]) for fix in decoded(decoder(), [frame], "fix")] == [(T0 + 30, 0.9)]


def test_only_the_first_good_fix_of_each_period_is_parsed():
    seconds = range(T0 + 15, T0 + 65)
    frames = [encode_frame(GNSS, 1, s * 1000, rmc(s, status="V" if s == T0 + 40 else "A")) for s in seconds]
    assert [fix["time"] - T0 for fix in decoded(decoder(20), frames, "fix")] == [15, 20, 41, 60]


def test_in_a_file_a_late_collar_and_a_reboot_are_anchored_where_they_come():
    uptimes = [(1, 1000), (1, 1600), (2, 5), (1, 2200), (1, 45), (1, 46)]
    data = b"".join(imu_frame(collar, uptime, [(0, 0, 1)], utc=False) for collar, uptime in uptimes)
    assert [row["time"] - T0 for row in decoded(decoder(), [data], "imu", T0)] == [
        0,
        600,
        600,
        1200,
        1201,
        1202,
    ]


def test_a_frame_may_hold_several_fixes():
    frame = encode_frame(GNSS, 1, T0 * 1000, b"".join(rmc(T0 + 60 * n) for n in range(5)))
    assert [fix["time"] - T0 for fix in decoded(decoder(20), [frame], "fix")] == [0, 60, 120, 180, 240]
