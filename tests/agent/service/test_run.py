"""`herdgate run` as a real process, between a pty and mosquitto."""

import resource

import numpy as np
import pandas as pd
import psutil
import pytest

from herdgate.files.config_file import load_config
from herdgate.simulation import Simulator
from herdgate.store.history import read_history
from support.broker import Subscriber, wait_for
from support.collar import imu_frame
from support.command import herdgate, payloads, replay
from support.gateway import Gateway, Terminal

LEAVES = ("state", "position", "activity")
CAPTURE = "[capture]\nenabled = true"


def herd(cows=3):
    return Simulator(cows, rate_hz=10, axes=3, fix_period_s=10)


def results(messages, animals=None):
    """By id. A repeat is no news."""
    found = [payload for leaf in LEAVES for payload in payloads(messages, leaf)]
    return {each["id"]: each for each in found if animals is None or each["animal"] in animals}


def expected(gateway, data, until):
    """What `replay` makes of the same bytes, less what it closes only because they end."""
    (path := gateway.folder / "all.frames").write_bytes(data)
    found = results(replay(path, "--config", gateway.config))
    ends = {
        name: pd.Timestamp(each["time"]).timestamp() + each.get("interval_s", 0)
        for name, each in found.items()
    }
    return {name: each for name, each in found.items() if ends[name] < until}


def assert_arrive(subscriber, wanted, animals=None):
    assert wanted
    wait_for(lambda: results(subscriber.messages).keys() >= wanted.keys())
    live, last = results(subscriber.messages, animals), max(each["time"] for each in wanted.values())
    assert {name: each for name, each in live.items() if each["time"] <= last} == wanted


def retained(broker, leaf):
    with Subscriber(broker) as late:
        return wait_for(lambda: payloads(late.messages, leaf))[0]


def real_frames(data):
    """Real clips of each behavior, as frames at the times at which they were recorded."""
    clips = [
        path
        for label in ("Grazing", "Walking", "Resting")
        for path in sorted((data / "wasp" / label).iterdir())[:8]
    ]
    frames = []
    for path in clips:
        _, _, cow, day, clock = path.stem.split("_")
        start = pd.Timestamp(day + clock, tz="UTC").timestamp()
        counts = (
            pd.read_csv(path)[[f"BNO055_A{axis}" for axis in "XYZ"]].dropna().to_numpy() / 9.81 * 8192
        ).round()
        counts = counts.clip(-32768, 32767)[:3000]
        frames += [(start + at / 10, int(cow), counts[at : at + 10]) for at in range(0, len(counts), 10)]
    frames.sort(key=lambda frame: frame[:2])
    return b"".join(imu_frame(cow, time, samples) for time, cow, samples in frames)


def test_a_real_recording_gives_the_same_states_live_as_in_replay_and_so_does_its_capture(
    tmp_path, broker, data
):
    recording = real_frames(data)
    with Subscriber(broker) as subscriber, Gateway(tmp_path, broker, CAPTURE) as gateway:
        for piece in np.array_split(np.frombuffer(recording, np.uint8), 5):
            gateway.write(piece.tobytes())
            gateway.settle(turns=1)
        gateway.stop()
        wait_for(lambda: payloads(subscriber.messages, "status")[-1]["status"] == "offline")
    live = {each["id"]: each for each in payloads(subscriber.messages, "state")}
    assert len(live) > 40 and len({each["behavior"] for each in live.values()} - {None}) >= 3
    (tmp_path / "real.frames").write_bytes(recording)
    for files in [tmp_path / "real.frames"], gateway.state_dir.glob("captures/*"):
        replayed = {
            each["id"]: each for each in payloads(replay(*files, "--config", gateway.config), "state")
        }
        assert replayed.items() >= live.items()
        # Only the end of a recording closes each cow's last window.
        rest = [each["animal"] for name, each in replayed.items() if name not in live]
        assert len(rest) == len(set(rest))


def test_sigterm_and_sighup_lose_nothing_even_mid_frame_with_the_broker_away(tmp_path, broker):
    simulator = herd()
    data = simulator.frames(1900)
    with Subscriber(broker) as subscriber, Gateway(tmp_path, broker) as gateway:
        broker.stop()
        gateway.write(data[:200_001])
        gateway.stop()
        gateway.start()
        gateway.write(data[200_001:400_003])
        gateway.reload()
        gateway.write(data[400_003:])
        broker.start()
        assert_arrive(subscriber, wanted := expected(gateway, data, simulator.time - 10))
        assert retained(broker, "status")["status"] == "online"
        wait_for(lambda: retained(broker, "1/state") == payloads(subscriber.messages, "1/state")[-1])
    assert retained(broker, "status")["status"] == "offline"
    with read_history(load_config(gateway.config)) as history:
        stored = [activity for rows in history.totals() for activity in rows["activity"].tolist()]
    assert sorted(stored) == sorted(each["activity"] for each in wanted.values() if "activity" in each)


def test_the_will_says_offline(tmp_path, broker):
    with Subscriber(broker) as subscriber, Gateway(tmp_path, broker) as gateway:
        wait_for(lambda: payloads(subscriber.messages, "health"))
        gateway.kill()
        wait_for(lambda: len(payloads(subscriber.messages, "status")) == 2)
    online, offline = payloads(subscriber.messages, "status")
    assert (online["status"], offline["status"]) == ("online", "offline") and online["id"] != offline["id"]


def test_a_reload_takes_a_good_configuration_and_keeps_the_old_for_a_bad_one(tmp_path, broker):
    simulator, second = herd(), Terminal(tmp_path / "second")
    with Subscriber(broker) as subscriber, Gateway(tmp_path, broker) as gateway:
        good = gateway.config.read_text()
        for bad in (
            "colour = 1\n" + good,
            good.replace('"state"', '"other"'),
            good + '[models]\nbundle = "no"',
        ):
            gateway.config.write_text(bad)
            gateway.reload()
        assert gateway.log.count("Not reloaded") == 3
        gateway.write(simulator.frames(60))
        wait_for(lambda: payloads(subscriber.messages, "hill/animal/1/state"))
        gateway.config.write_text(good.replace("hill", "dale", 1) + f'[[source]]\nport = "{second.path}"\n')
        gateway.reload()
        second.write(simulator.frames(120))
        wait_for(lambda: payloads(subscriber.messages, "dale/animal/1/state"))
        assert payloads(subscriber.messages, "hill/gateway/barn/status")[-1]["status"] == "offline"
    assert (gateway.notified("RELOADING=1"), gateway.notified("STOPPING=1")) == (4, 1)


def test_reloads_leave_no_memory_behind(tmp_path, broker):
    with Gateway(tmp_path, broker) as gateway:
        gateway.write(Simulator(300, rate_hz=10, axes=3).frames(30))
        process, resident_mb = psutil.Process(gateway.process.pid), []
        for _ in range(12):
            gateway.reload()
            gateway.settle(turns=1)
            resident_mb.append(process.memory_info().rss / 1e6)
    assert min(resident_mb[-3:]) - max(resident_mb[:3]) < 10


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("[mqtt]\nurl = 'mqtt://me:hunter2@127.0.0.1'", "password_file"),
        ("[mqtt]\nurl = '127.0.0.1:1883'", "mqtt://"),
        ("[mqtt]\nusername = 'me'\npassword_file = 'absent'", "absent"),
        ("[mqtt]\nurl = 'mqtts://127.0.0.1'\nca_file = 'herdgate.toml'", "PEM"),
        ("[[source]]\nport = 'pigeon://loft'", "socket://"),
        ("state_dir = 'herdgate.toml/state'", "state_dir"),
    ],
)
def test_a_bad_configuration_is_one_line_and_status_2(tmp_path, text, cure):
    (config := tmp_path / "herdgate.toml").write_text(
        text if "state_dir" in text else f"state_dir = 's'\n{text}"
    )
    (line,) = herdgate("run", "--config", config, status=2, timeout=120).stderr.splitlines()
    assert cure in line and "hunter2" not in line


def test_a_babbling_port_a_missing_one_and_a_flood_of_collars_leave_the_others_as_they_were(tmp_path, broker):
    simulator, noise, babbler = herd(), np.random.default_rng(0), Terminal(tmp_path / "babbler")
    ports = f'[[source]]\nport = "{babbler.path}"\n[[source]]\nport = "{tmp_path}/absent"'
    data = b""
    with Subscriber(broker) as subscriber, Gateway(tmp_path, broker, "max_collars = 500", ports) as gateway:
        for _ in range(4):
            data += (piece := simulator.frames(250))
            invented = noise.integers(100, 2**32, 1000).tolist()
            gateway.write(piece + b"".join(imu_frame(collar, simulator.time) for collar in invented))
            babbler.write(noise.bytes(200_000) + b"\xa5\x5a" * 20_000)
            gateway.settle(turns=1)
        assert_arrive(subscriber, expected(gateway, data, simulator.time - 10), {"1", "2", "3"})
    assert gateway.log.count("check `format`") == 1
    health = retained(broker, "health")
    assert health["counts"]["readings_without_room"] and health["animals"] <= 500
    assert [port["open"] for port in health["ports"]] == [True, True, False]
    assert health["ports"][1]["counts"]["skipped_bytes"] > 900_000


def test_a_damaged_database_is_reported_and_the_gateway_works(tmp_path, broker):
    gateway = Gateway(tmp_path, broker)
    gateway.state_dir.mkdir()
    (gateway.state_dir / "state.db").write_bytes(damaged := b"scratched" * 1000)
    with Subscriber(broker) as subscriber, gateway:
        gateway.write(herd().frames(60))
        wait_for(lambda: payloads(subscriber.messages, "state"))
        (alert,) = wait_for(lambda: payloads(subscriber.messages, "barn/alert"))
    (aside,) = gateway.state_dir.glob("state.db.damaged-*")
    assert aside.read_bytes() == damaged and aside.name in alert["reason"] and aside.name in gateway.log


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_full_disk_does_not_stop_publishing(tmp_path, broker, from_the_start):
    def no_room(pid=0):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (3000, resource.RLIM_INFINITY))

    simulator = herd()
    environment = {"PYTHONDONTWRITEBYTECODE": "1"}  # a .pyc that is cut short would break later imports
    gateway = Gateway(
        tmp_path, broker, CAPTURE, env=environment, preexec_fn=no_room if from_the_start else None
    )
    with Subscriber(broker) as subscriber, gateway:
        no_room(gateway.process.pid)
        gateway.write(data := simulator.frames(1000))
        assert_arrive(subscriber, expected(gateway, data, simulator.time - 10))
        (alert,) = wait_for(lambda: payloads(subscriber.messages, "barn/alert"))
        assert (alert["fault"], alert["status"]) == ("storage", "raised")
        resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    with read_history(load_config(gateway.config)) as history:
        assert sum(map(len, history.totals())) == 3


def test_it_imports_none_of_the_companions_libraries(tmp_path, broker):
    with Gateway(tmp_path, broker, env={"PYTHONPROFILEIMPORTTIME": "1"}) as gateway:
        gateway.write(herd().frames(1000))
        gateway.settle()
    imported = {line.split("|")[-1].strip() for line in gateway.log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"sklearn", "skl2onnx", "pandas", "matplotlib", "scipy.stats", "polars"}
