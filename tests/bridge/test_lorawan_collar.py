"""The LoRaWanCollar example, on stand-ins for its board, its sensors and the network."""

import numpy as np
import pytest

from herdgate_bridge.wire.frames import TOTALS, encode_frame
from support.devices import START, Decoded
from support.firmware import make_library, on_gateway
from support.rak4631 import COUNTS_PER_G, compile_collar, counts, herd_samples, run_collar
from support.sender import most_in_a_day

HOUR, DAY = 3600, 86400
STILL = counts(np.tile([0, 0, 1], (10 * DAY, 1)))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return make_library(tmp_path_factory.mktemp("library"))


@pytest.fixture(scope="module")
def collar(library):
    return compile_collar(library, "-O1", "-ffast-math", "-fsanitize=undefined", "-fno-sanitize-recover")


def decode(packets):
    heard = [each for each in packets if each.heard and each.payload]
    return Decoded(
        "frames", b"".join(encode_frame(TOTALS, 1, int(1000 * up.time), up.payload) for up in heard)
    )


@pytest.mark.parametrize(("sensor_hz", "sky"), [(10, 1), (9.4, 0), (10.6, 1)])
def test_it_tells_what_the_gateway_would_whatever_the_sensors_clock_and_with_or_without_sky(
    collar, tmp_path, sensor_hz, sky
):
    (samples,) = herd_samples(1, START + 8 * HOUR, 0.25)
    heard = decode(
        run_collar(collar, tmp_path, samples, START, START + 4.2 * HOUR, sensor_hz=sensor_hz, sky=sky)
    )
    values = np.frombuffer(samples, "<i2").reshape(-1, 3) / (16 * COUNTS_PER_G)
    _, wanted = on_gateway(START + np.arange(1, len(values) + 1) / sensor_hz, values)
    totals = heard.totals.take(heard.totals.time > START)
    assert set(totals.time) == set(range(START + 900, START + 4 * HOUR, 900))
    assert (totals["coverage"] == 1).all()
    assert totals["activity"] == pytest.approx([wanted[start]["activity"] for start in totals.time], rel=0.02)
    for name in ("grazing_min", "ruminating_min", "resting_min"):
        assert totals[name] == pytest.approx([wanted[start][name] for start in totals.time], abs=1)
    assert len(heard.fix) == sky * len(heard.status)
    assert heard.fix["lat"] == pytest.approx(46.8, abs=2e-5)
    assert set(heard.status["battery_mv"]) == {3800} and np.isfinite(heard.status["behavior"][1:]).all()


@pytest.mark.parametrize(
    ("flags", "dbm", "room"),
    [
        ([], 14, 115),
        (["-DSPREADING_FACTOR=12"], 14, 51),
        (["-DREGION_US915", "-DSPREADING_FACTOR=10"], 20, 11),
    ],
)
def test_it_keeps_to_the_regions_rules_and_the_allowance(library, collar, tmp_path, flags, dbm, room):
    program = compile_collar(library, "-O1", *flags) if flags else collar
    packets = run_collar(program, tmp_path, 2 * STILL, START, START + 2 * DAY)
    assert {each.dbm for each in packets} == {dbm}
    assert max(len(each.payload) + each.asks for each in packets) <= room
    assert most_in_a_day(packets, lambda each: each.air_s) <= 30
    assert most_in_a_day(packets, lambda each: each.asks) <= 10
    totals = decode(packets).totals
    assert set(totals.time) >= set(range(START, START + 40 * HOUR, int(totals["interval_s"][0])))


def test_it_joins_ever_more_slowly_and_never_repeats_a_nonce(collar, tmp_path):
    packets = run_collar(collar, tmp_path, STILL, START, START + DAY, away=[(START, START + 8 * HOUR)])
    joins = [each for each in packets if each.kind == "join"]
    assert np.diff([each.time for each in joins]) / 60 == pytest.approx(
        [2, 4, 8, 16, 32, 64, 128, 180, 180], abs=0.2
    )
    assert set(decode(packets).totals.time) >= set(range(START, START + 23 * HOUR, 900))
    after_a_power_cut = run_collar(collar, tmp_path, STILL, START + DAY, START + DAY + HOUR)
    assert (after_a_power_cut[0].kind, after_a_power_cut[0].counter) == ("join", len(joins))


def test_it_restarts_before_its_clock_wraps_and_keeps_its_session(collar, tmp_path):
    *_, last, restart = run_collar(collar, tmp_path, b"", START, START + 50 * DAY)
    assert (restart.kind, round((restart.time - START) / DAY)) == ("restart", 40)
    first, *_ = run_collar(collar, tmp_path, b"", restart.time, restart.time + HOUR)
    assert (first.kind, first.counter) == ("uplink", last.counter + 1)
    assert run_collar(collar, tmp_path, b"", restart.time + HOUR, restart.time + 2 * HOUR)[0].kind == "join"
