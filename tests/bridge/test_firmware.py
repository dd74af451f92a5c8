"""The C header and the sketches, compiled and run, with their bytes fed to the decoder."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from herdgate_bridge.wire.frames import encode_frame
from support.command import payloads, replay
from support.devices import START, Decoded

LIBRARY = Path(__file__).parents[2] / "firmware_bridge/arduino/herdgate"
BOARD = Path(__file__).parents[1] / "support/arduino"
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Werror", "-pedantic", "-fsanitize=undefined"]
STRICT += ["-fno-sanitize-recover", f"-I{LIBRARY / 'src'}"]
SENTENCE = "$GPRMC,000001.00,A,4807.038,N,01131.000,E,0.0,0.0,010626,,,A*5E"
PROGRAM = rf"""
#include <stdio.h>
#include <herdgate.h>
#define SEND(call) fwrite(frame, 1, call, stdout)
int main(void) {{
    uint8_t frame[200], payload[HG_TOTALS_BYTES];
    uint64_t ms = {START:.0f}000;
    hg_collar collar = {{4000000000UL, 1, 65535}};
    hg_imu imu = {{50000, HG_ACCELEROMETER | HG_GYROSCOPE | HG_MAGNETOMETER, 4, 500}};
    int16_t counts[18] = {{0, -4096, 8192, 16384, 0, -32768, 100, -200, 300, 8192}};
    SEND(hg_imu_frame(frame, sizeof frame, &collar, ms, &imu, counts, 2));
    SEND(hg_imu_frame(frame, 67, &collar, ms, &imu, counts, 2)); /* one byte short */
    SEND(hg_frame(frame, sizeof frame, &collar, HG_GNSS, ms + 1000, "{SENTENCE}\r\n", {len(SENTENCE) + 2}));
    SEND(hg_status_frame(frame, sizeof frame, &collar, ms, -1250, 3700));

    hg_activity activity = {{0, 0}};
    hg_totals totals = hg_totals_of(&activity, 15);
    hg_totals_payload(payload, &totals);
    SEND(hg_frame(frame, sizeof frame, &collar, HG_TOTALS, ms + 903000, payload, sizeof payload));
    totals.start_s = {START:.0f} + 900;
    totals.observed_s = 720, totals.activity = 123.44f, totals.lying_bouts = 2, totals.distance_m = 1e6f;
    totals.minutes[HG_RUMINATING] = 9, totals.minutes[HG_WALKING] = 0, totals.minutes[HG_LYING] = 15;
    totals.lat_e7 = -438765432, totals.lon_e7 = 1799999999, totals.fix_age_min = 3;
    totals.temperature = -7.5f, totals.battery_mv = 3641;
    hg_totals_payload(payload, &totals);
    SEND(hg_frame(frame, sizeof frame, &collar, HG_TOTALS, ms + 86400000, payload, sizeof payload));
    return 0;
}}
"""


def run(program, data=b""):
    return subprocess.run([program], input=data, capture_output=True, check=True).stdout


def sketch(folder, name, *flags):
    source = LIBRARY / "examples" / name / f"{name}.ino"
    command = ["c++", "-std=c++17", *STRICT, f"-I{BOARD}", *flags, "-x", "c++", source, "-o", folder / name]
    subprocess.run(command, check=True)
    return folder / name


@pytest.fixture(scope="module")
def decoded(tmp_path_factory):
    program = tmp_path_factory.mktemp("c") / "collar"
    subprocess.run(["cc", "-std=c99", *STRICT, "-xc", "-", "-o", program], input=PROGRAM.encode(), check=True)
    return Decoded("frames", run(program))


@pytest.fixture(scope="module")
def receiver(tmp_path_factory):
    return sketch(tmp_path_factory.mktemp("receiver"), "Receiver")


def test_frames_of_every_kind(decoded):
    assert decoded.counts == {"frames": 5}
    assert set(decoded.imu["animal"]) == {"4000000000"}
    assert decoded.imu.time.tolist() == [START, START + 0.05]
    assert decoded.axes("ax ay az gx gy gz mx my mz")[0] == pytest.approx(
        [0, -0.5, 1, 250, 0, -500, 10, -20, 30]
    )
    assert decoded.fix["lat"][0] == pytest.approx(48.1173)
    assert (decoded.status["temperature"][0], decoded.status["battery_mv"][0]) == (-12.5, 3700)


def test_totals_that_know_nothing_say_so(decoded):
    known = {name: column[0] for name, column in decoded.totals.columns.items() if column[0] == column[0]}
    assert known == {"animal": "4000000000", "interval_s": 900, "coverage": 0, "sent": START + 903}
    assert decoded.totals.time[0] == START


def test_totals_sent_a_day_late_keep_their_time_and_values(decoded):
    wanted = {"coverage": 0.8, "activity": 123.4, "ruminating_min": 9, "walking_min": 0, "lying_min": 15}
    wanted |= {"grazing_min": np.nan, "lying_bouts": 2, "distance_m": 65534, "temperature": -7.5}
    assert {name: decoded.totals[name][1] for name in wanted} == pytest.approx(wanted, nan_ok=True)
    assert (decoded.totals.time[1], decoded.fix.time[1]) == (START + 900, START + 1800 - 180)
    assert (decoded.fix["lat"][1], decoded.fix["lon"][1]) == pytest.approx((-43.8765432, 180), abs=2.2e-5)
    assert decoded.status["battery_mv"][1] == 3640


def test_a_totals_frame_of_another_version_is_counted():
    decoded = Decoded("frames", encode_frame(4, 1, 1000 * int(START), b"\xc2" + bytes(23)))
    assert (len(decoded.totals), decoded.counts["bad_totals"]) == (0, 1)


def test_the_collars_own_activity_is_what_the_gateway_makes_of_its_samples(tmp_path, receiver):
    random = np.random.default_rng(0)
    spread = np.repeat(random.gamma(1, 0.08, 360), 50)[:, None]
    samples = random.normal([0.2, -0.5, 0.84], spread, (18_000, 3))
    samples[9000:12_000] *= 0.1  # the sensor fails for five minutes
    sensor = (samples * 8192).clip(-32768, 32767).astype(">i2").tobytes()
    activities = []
    for send_samples, start in ((0, "2026-06-01T00:15"), (1, "2026-06-01T00:00")):
        air = run(sketch(tmp_path, "Collar", f"-DSEND_SAMPLES={send_samples}"), sensor)
        (capture := tmp_path / "barn.frames").write_bytes(run(receiver, b"\x1e" + b"\xa5\x5a" * 15 + air))
        activities.append(payloads(replay(capture, "--start", start), "activity"))
    assert [each["time"] for each in activities[0]] == ["2026-06-01T00:00:00Z", "2026-06-01T00:15:00Z"]
    for on_collar, on_gateway in zip(*activities, strict=True):
        assert on_collar["activity"] == pytest.approx(on_gateway["activity"], abs=0.06)
        assert on_collar["coverage"] == pytest.approx(on_gateway["coverage"], abs=0.003)
        assert (on_collar["animal"], on_collar["sensor"]) == (on_gateway["animal"], on_gateway["sensor"])
    assert activities[0][1]["coverage"] == pytest.approx(2 / 3, abs=0.003)
