import os
import threading
from contextlib import contextmanager, suppress

import pytest

from herdgate.commands.doctor import host
from herdgate.commands.doctor.broker import Health, PortHealth
from herdgate.commands.doctor.ports import check_source
from herdgate.config import Config, ModelSettings, MqttSettings, StoreSettings
from herdgate.plugins.model_updates.installed_models import InstalledModels, PushOutcome, PushRecord
from herdgate.simulation import Simulator
from herdgate.simulation.terminal import fake_port
from herdgate_bridge.serial_ports import Port
from herdgate_bridge.wire.source import Source
from support.broker import Subscriber, wait_for
from support.collar import T0, rmc
from support.command import herdgate, payloads
from support.gateway import Gateway
from support.schemas import validate

FRAMES = Simulator(2, rate_hz=10, axes=3).frames(3)
RMC = b"".join(rmc(T0 + second) for second in range(3))


@contextmanager
def sending(data):
    """A port on which `data` comes ten times a second."""
    stop = threading.Event()

    def send():
        while not stop.wait(0.1):
            with suppress(BlockingIOError):
                os.write(port.fileno(), data)

    with fake_port() as (path, port):
        os.set_blocking(port.fileno(), False)
        os.write(port.fileno(), data)
        sender = threading.Thread(target=send)
        sender.start()
        try:
            yield str(path)
        finally:
            stop.set()
            sender.join()


@pytest.mark.parametrize(
    ("data", "verdict", "words"),
    [
        (FRAMES, "ok", "frames from 2 collar(s)"),
        (RMC, "FAIL", 'set format = "nmea"'),
        (b"ax,ay,az\n" + b"0.1,0.2,0.9\n" * 30, "FAIL", 'set format = "csv"'),
        (b"\xf8\x80\x00" * 100, "FAIL", "check `baud`"),
        (b"", "FAIL", "nothing arrived"),
    ],
    ids=["frames", "nmea", "csv", "noise", "silence"],
)
def test_it_tells_what_a_port_sends(data, verdict, words):
    with sending(data) as port:
        finding = check_source(Source(port), 1, None)[0]
    assert finding.verdict == verdict
    assert words in finding.text + finding.cure


def test_a_port_that_the_service_reads_is_judged_by_its_health():
    with sending(FRAMES) as path, Port(Source(path)):
        health = Health(2, 0, "ok", None, [PortHealth(path, True, 10_368, {"frames": 100, "bad_frames": 9})])
        texts = [finding.text for finding in check_source(Source(path), 1, health)]
        assert "another program" in check_source(Source(path), 1, None)[0].text
    assert texts == [
        "the service reads frames from it; 10368 B/s, 90% of 115200 baud",
        "the link is nearly full",
        "9 damaged messages",
    ]


def test_it_warns_of_an_open_secret_and_a_small_disk(tmp_path):
    (tmp_path / "secret").touch()
    (tmp_path / "secret").chmod(0o644)
    mqtt = MqttSettings(username="me", password_file=tmp_path / "secret")
    findings = host.check_permissions(
        Config(state_dir=tmp_path / "new", mqtt=mqtt, store=StoreSettings(1e12))
    )
    assert [(each.verdict, each.subject) for each in findings] == [
        ("ok", "permissions"),
        ("warn", "permissions"),
        ("warn", "disk"),
    ]
    assert not (tmp_path / "new").exists()


def test_a_missing_key_is_a_failure(tmp_path):
    config = Config(state_dir=tmp_path, models=ModelSettings(trusted_keys=(tmp_path / "farm.pub",)))
    [finding] = host.check_model(config)
    assert finding.verdict == "FAIL"
    assert "farm.pub" in finding.text


@pytest.mark.parametrize(("action", "verdicts"), [("push", ["warn"]), ("rollback", [])])
def test_a_refused_push_is_a_warning_and_a_rollback_too_many_is_none(tmp_path, action, verdicts):
    config = Config(state_dir=tmp_path)
    InstalledModels(config).save(PushRecord(outcome=PushOutcome("refused", action)))
    assert [each.verdict for each in host.check_model(config) if each.verdict != "ok"] == verdicts


def test_a_sound_gateway_passes_and_a_broken_one_is_told_what_to_do(tmp_path, broker):
    config = tmp_path / "herdgate.toml"
    with sending(FRAMES) as port, Subscriber(broker) as seen:
        config.write_text(f'state_dir = "state"\n[mqtt]\nurl = "{broker.url}"\n[[source]]\nport = "{port}"')
        report = herdgate("doctor", "--config", config, "--seconds", 1).stdout
        validate(wait_for(lambda: seen.messages))
    for subject in "broker", f"port {port}", "permissions", "disk", "clock", "model":
        assert f"  {subject}: " in report
    config.write_text(config.read_text().replace(port, str(tmp_path / "unplugged")))
    broker.stop()
    report = herdgate("doctor", "--config", config, status=1).stdout
    assert "→ check `url`, and that the broker is running" in report
    assert "unplugged: it does not exist\n      → " in report


def test_it_takes_nothing_from_a_running_service(tmp_path, broker):
    with Subscriber(broker) as seen, Gateway(tmp_path, broker) as gateway:
        gateway.write(Simulator(1).frames(11))
        wait_for(lambda: payloads(seen.messages, "state") and payloads(seen.messages, "health"))
        report = herdgate("doctor", "--config", gateway.config).stdout
    assert "ok    service: online" in report
    assert "nothing arrived" not in report
