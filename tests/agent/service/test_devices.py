"""Each serial format, from a pty through the real service to a real broker."""

import os
import time
from itertools import count

import numpy as np
import pytest

from herdgate.simulation import Simulator
from support.broker import Subscriber, wait_for
from support.command import herdgate, payloads, replay
from support.devices import ARTEMIS_HEADER, START, Decoded, artemis_line, witmotion_ble, witmotion_cycle
from support.gateway import Gateway

BEHAVIORS = {"grazing", "ruminating", "resting", "walking"}
# By name: the source's settings, what the device sends first, and a sample's bytes.
DEVICES = {
    "wit": ('format = "witmotion"', b"", lambda sample, _: witmotion_cycle(sample)),
    "ble": ('format = "witmotion"', b"", lambda sample, _: witmotion_ble(sample)),
    "ola": (
        'format = "artemis"',
        ARTEMIS_HEADER,
        lambda sample, nth: artemis_line(sample, 946684800 + nth / 10),
    ),
    "uno": ('format = "csv"', b"MPU6050 ok\r\n", lambda sample, _: b"%.3f\t%.3f\t%.3f\r\n" % (*sample[:3],)),
    "esp": (
        'format = "csv"',
        b"\xff\0boot\n",
        lambda sample, nth: b"%d,%.3f,%.3f,%.3f\n" % (100 * nth, *sample[:3]),
    ),
}


@pytest.fixture(scope="module")
def herd():
    """Ten minutes of three cows at 10 Hz: as frames, and decoded."""
    frames = Simulator(3, start=START, rate_hz=10, axes=6, fix_period_s=0).frames(600)
    return frames, Decoded("frames", frames)


def samples_of(decoded):
    return decoded.axes("ax ay az gx gy gz")[decoded.imu["animal"] == "1"].astype(float)


def table(decoded, order):
    imu = decoded.imu.take(np.argsort(decoded.imu.time, kind="stable"))
    columns = [imu.time if name == "time" else imu[name] for name in order.split(",")]
    return [
        ",".join(map(str, row)).encode() + b"\n"
        for row in zip(*(each.tolist() for each in columns), strict=True)
    ]


def states(messages):
    return sorted((each["animal"], each["time"], each["behavior"]) for each in payloads(messages, "state"))


def test_devices_without_utc_in_real_time(tmp_path, broker, herd):
    samples, terminals = samples_of(herd[1]), {name: os.openpty() for name in DEVICES}
    sources = "".join(
        f'[[source]]\nport = "{os.ttyname(terminals[name][1])}"\nanimal = "{name}"\n{settings}\n'
        for name, (settings, _, _) in DEVICES.items()
    )
    with Subscriber(broker) as subscriber, Gateway(tmp_path, broker, sources, None) as gateway:
        gateway.settle()
        began = time.time()
        for nth in count():
            for name, (_, first, encode) in DEVICES.items():
                os.write(terminals[name][0], first * (nth == 0) + encode(samples[nth], nth))
            time.sleep(max(began + (nth + 1) / 10 - time.time(), 0))
            known = [each for each in payloads(subscriber.messages, "state") if each["behavior"] in BEHAVIORS]
            if {each["animal"] for each in known} == {*DEVICES}:
                break
            assert nth < 1200, known
    moments = np.array([each["time"].removesuffix("Z") for each in known], "datetime64[s]").astype(float)
    assert began < moments.min() <= moments.max() < time.time() + 5


def test_lines_give_the_states_of_frames_and_keep_their_header_over_a_restart(tmp_path, broker, herd):
    order = "gz,animal,az,time,ax,ay,gx,gy"
    lines = table(herd[1], order)
    (capture := tmp_path / "herd.frames").write_bytes(herd[0])
    wanted = [each for each in states(replay(capture)) if each[1] < "2026-06-01T00:10"]
    with Subscriber(broker) as subscriber, Gateway(tmp_path, broker, source='format = "csv"') as gateway:
        gateway.write(order.encode() + b"\n" + b"".join(lines[:9000]) + lines[9000][:20])
        gateway.settle()
        gateway.stop()
        gateway.start().settle()
        gateway.write(lines[9000][20:] + b"".join(lines[9001:]))
        wait_for(lambda: len(states(subscriber.messages)) >= len(wanted))
    assert states(subscriber.messages) == wanted


@pytest.mark.parametrize("name", DEVICES)
def test_a_bare_stream_replays_from_a_start_and_a_rate(tmp_path, herd, name):
    settings, first, encode = DEVICES[name]
    (capture := tmp_path / "daisy.log").write_bytes(
        first + b"".join(map(encode, samples_of(herd[1]), count()))
    )
    options = [capture, "--format", settings.split('"')[1]]
    found = states(replay(*options, "--start", "2026-06-01T00:00", "--rate", 10, "--all"))
    assert (found[-1][:2], len(found)) == (("daisy", "2026-06-01T00:10:00Z"), 120)
    assert {each[2] for each in found} <= BEHAVIORS
    assert "--start" in herdgate("replay", *options, status=2).stderr


def test_the_wrong_unit_gives_no_states_until_a_mapping_names_it(tmp_path, herd):
    lines = [
        b"%.1f,%.2f,%.2f,%.2f\n" % (START + nth / 10, *9.81 * each[:3])
        for nth, each in enumerate(samples_of(herd[1]))
    ]
    (capture := tmp_path / "sketch.log").write_bytes(b"".join(lines))
    messages = replay(capture, "--format", "csv")
    assert {each[2] for each in states(messages)} == {None}
    assert any("m/s²" in each["reason"] for each in payloads(messages, "alert"))
    (mapping := tmp_path / "sketch.toml").write_text('[units]\naccelerometer = "m/s2"')
    assert {each[2] for each in states(replay(capture, "--format", "csv", "--mapping", mapping))} <= BEHAVIORS


def test_an_unknown_format_is_refused(tmp_path):
    (config := tmp_path / "herdgate.toml").write_text('[[source]]\nport = "/dev/null"\nformat = "wit"\n')
    error = herdgate("run", "--config", config, status=2).stderr
    assert "herdgate.toml:3" in error
    assert "witmotion" in error
