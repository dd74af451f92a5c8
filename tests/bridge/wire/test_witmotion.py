import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.devices import START, Decoded, motion, pieces, witmotion_ble, witmotion_cycle, witmotion_packet

SAMPLES = motion(200)
REPLAY = {"arrival": START, "rate_hz": 20}


def test_the_packet_in_the_makers_layout():
    decoded = Decoded("witmotion", bytes.fromhex("55 51 00 00 00 fc 00 08 c4 09 77"), **REPLAY)
    assert decoded.axes("ax ay az temperature").tolist() == [[0, -0.5, 1, 25]]


@pytest.mark.parametrize("encode", [witmotion_cycle, witmotion_ble])
@pytest.mark.parametrize("size", [1, 7, 100_000])
def test_both_frames_however_they_are_split(encode, size):
    data = b"\x12\x55\x00" + b"".join(map(encode, SAMPLES[:40]))
    decoded = Decoded("witmotion", *pieces(data, size), **REPLAY)
    np.testing.assert_allclose(decoded.axes(), SAMPLES[:40, :3], atol=3e-4)
    np.testing.assert_allclose(decoded.axes("gx gy gz"), SAMPLES[:40, 3:], atol=0.04)
    np.testing.assert_allclose(decoded.imu.time - START, np.arange(40) / 20, atol=1e-6)
    assert decoded.counts["skipped_bytes"] == 3
    assert np.isnan(decoded.imu["mx"]).all()
    assert decoded.status.time.tolist() == [START, START + 1] * (encode is witmotion_cycle)


@pytest.mark.parametrize("encode", [witmotion_cycle, witmotion_ble])
@given(st.dictionaries(st.integers(1, 199), st.integers(2, 9)), st.integers(20, 500))
def test_a_torn_packet_gives_no_reading_and_costs_none_after_it(encode, torn, size):
    torn = {nth: length for nth, length in torn.items() if nth % 3 == 0}
    data = b"".join(encode(sample)[: torn.get(nth)] for nth, sample in enumerate(SAMPLES))
    decoded = Decoded("witmotion", *pieces(data, size), **REPLAY)
    np.testing.assert_allclose(decoded.axes(), np.delete(SAMPLES[:, :3], [*torn], axis=0), atol=3e-4)


def test_a_torn_packet_whose_sum_happens_to_fit_gives_way():
    good = witmotion_cycle(SAMPLES[0])
    torn = next(
        each for byte in range(256) if sum((each := bytes([0x55, 0x51, byte])) + good[:7]) & 0xFF == good[7]
    )
    decoded = Decoded("witmotion", torn + good, **REPLAY)
    np.testing.assert_allclose(decoded.axes(), SAMPLES[:1, :3], atol=3e-4)


@given(
    st.lists(
        st.sampled_from(
            [b"U", b"Ua", b"UQ", b"\0" * 9, witmotion_ble(SAMPLES[0]), witmotion_cycle(SAMPLES[1])]
        )
    ),
    st.integers(1, 50),
)
def test_any_bytes_give_the_same_result_however_they_are_split(parts, size):
    data = b"".join(parts)
    assert (
        Decoded("witmotion", *pieces(data, size), **REPLAY).plain()
        == Decoded("witmotion", data, **REPLAY).plain()
    )


def test_the_sensors_clock_spaces_the_samples():
    times = START + np.array([0, 0.1, 0.2, 0.5, 0.6])
    data = b"".join(map(witmotion_cycle, SAMPLES, times))
    assert Decoded("witmotion", data, timezone="UTC").imu.time == pytest.approx(times, abs=1e-4, rel=0)
    assert Decoded("witmotion", data, arrival=START + 50).imu.time == pytest.approx(
        times + 50, abs=1e-4, rel=0
    )


def test_a_clock_that_stands_at_zero_is_left_out():
    data = b"".join(witmotion_packet(0x50, 0, 0, 0, 0) + witmotion_cycle(sample) for sample in SAMPLES)
    assert len(Decoded("witmotion", data, **REPLAY).imu) == 200


def test_a_mapping_turns_the_axes_and_gives_other_ranges(tmp_path):
    (mapping := tmp_path / "wit.toml").write_text(
        'axes = ["y", "-x", "z"]\nunits = {accelerometer = 4096, magnetometer = 10}'
    )
    decoded = Decoded("witmotion", witmotion_cycle(np.array([1, 0.5, 2, 0, 0, 0])), mapping=mapping, **REPLAY)
    assert decoded.axes("ax ay az mx my mz").tolist() == [[0.25, -0.5, 1, 20, -10, 30]]
