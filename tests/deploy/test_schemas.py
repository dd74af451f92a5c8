"""The schemas and recipes of docs/topics.md, against what `replay` and `run` really publish."""

import json
import re
import subprocess

import pytest
from jsonschema import Draft202012Validator, ValidationError

from herdgate.simulation import Event, Simulator
from support.broker import Subscriber, wait_for
from support.command import herdgate, payloads, replay
from support.gateway import Gateway
from support.pushing import always
from support.schemas import FOLDER, STRUCTS, files, validate

PAGE = (FOLDER.parent / "topics.md").read_text()
SCHEMAS = {path.stem: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}
OF_ANIMALS = {"state", "position", "movement", "activity", "daily", "device", "alert", "alerts", "attention"}


def test_the_schemas_and_the_field_lists_are_those_of_the_structs():
    assert SCHEMAS.keys() == STRUCTS.keys()
    for schema in SCHEMAS.values():
        Draft202012Validator.check_schema(schema)
    for path, text in files().items():
        assert path.read_text() == text, f"{path.name} is out of date; run `make schemas`"


def test_a_wrong_payload_does_not_pass():
    payload = {
        "gateway": "barn",
        "time": "2026-06-01T00:00:00Z",
        "id": "1",
        "status": "online",
        "version": "1",
    }
    assert validate([{"topic": "barn/status", "payload": payload}]) == {"status"}
    for wrong in {"status": "up"}, {"time": "2026-06-01 00:00"}:
        with pytest.raises(ValidationError):
            validate([{"topic": "barn/status", "payload": payload | wrong}])


def test_what_replay_prints(tmp_path):
    midnight, events = Simulator(1).time, [Event.parse("battery:1@0"), Event.parse("silent:2@0.5")]
    (tmp_path / "imu.frames").write_bytes(Simulator(2, rate_hz=10, axes=3, fix_period_s=60).frames(1800))
    gnss = Simulator(2, start=midnight + 86400 - 3600, rate_hz=0, fix_period_s=60, events=events)
    (tmp_path / "gnss.frames").write_bytes(gnss.frames(4 * 3600))
    (tmp_path / "utc.toml").write_text('timezone = "UTC"')
    messages = replay(tmp_path / "imu.frames") + replay(
        tmp_path / "gnss.frames", "--config", tmp_path / "utc.toml"
    )
    assert validate(messages) == OF_ANIMALS | {"list", "paddocks"}


def test_what_a_gateway_a_feeder_and_the_recipes_publish(tmp_path, broker):
    herdgate("keygen", "--out", tmp_path / "farm")
    (tmp_path / "new.bundle").write_bytes(always("walking").data)
    settings = f'home_assistant = true\n[models]\ntrusted_keys = ["{tmp_path}/farm.pub"]'
    frames = Simulator(1, rate_hz=10, axes=3, fix_period_s=60, events=[Event.parse("battery:1@0")]).frames(
        3600
    )
    with (
        Subscriber(broker, "#") as seen,
        Gateway(tmp_path, broker, settings) as gateway,
        Gateway(tmp_path, broker, 'role = "feeder"', name="shed") as feeder,
    ):
        gateway.write(frames)
        feeder.write(frames)
        wait_for(
            lambda: payloads(seen.messages, "1/alert") and payloads(seen.messages, "shed/animal/1/activity")
        )
        signed = "--key", tmp_path / "farm.key", "--config", gateway.config
        herdgate("push", tmp_path / "new.bundle", *signed, "--gateway", "barn")

        recipes = re.findall(r"^(mosquitto_\w+) (.*)", PAGE.replace("daisy", "1"), re.MULTILINE)
        _, states, attention, snooze = (f"{program} -p {broker.port} {rest}" for program, rest in recipes)
        assert json.loads(subprocess.run(states, shell=True, capture_output=True).stdout.split(b"\n")[0])[
            "source"
        ]
        assert json.loads(subprocess.check_output(attention, shell=True))["animals"][0]["animal"] == "1"
        seen.client.publish(
            "herdgate/hill/animal/1/command", '{"action": "acknowledge", "verdict": true}', qos=1
        )
        subprocess.check_call(snooze, shell=True)
        wait_for(
            lambda: (
                payloads(seen.messages, "verdict") and payloads(seen.messages, "alerts")[-1]["snoozed_until"]
            )
        )
    assert validate(seen.messages) >= SCHEMAS.keys() - {"doctor", "daily", "movement"}
