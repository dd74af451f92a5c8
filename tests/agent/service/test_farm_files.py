"""Once a gateway has run, no edit to the farm's files stops it, and it says what is wrong."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from herdgate.files.bundle_file import DEFAULT_BUNDLE
from herdgate.files.last_good import LastGood
from herdgate.files.register_file import register_of
from herdgate.simulation import Event, Simulator
from support.broker import Subscriber, wait_for
from support.command import HERDGATE, payloads
from support.gateway import Gateway
from support.schemas import validate

REGISTER = "collar,animal,group,status\n1,Daisy,milkers,\n2,Bo,milkers,\n"
SETTINGS = 'register = "herd.csv"\nalerts.fences = "farm.geojson"'


def paddock(group):
    fences = Simulator.paddock()
    fences["features"][0]["properties"]["group"] = group
    return json.dumps(fences)


@pytest.fixture
def seen(broker):
    with Subscriber(broker) as subscriber:
        yield subscriber.messages


@pytest.fixture
def farm(tmp_path, broker):
    gateway = Gateway(tmp_path, broker, SETTINGS)
    gateway.register, gateway.fences = gateway.folder / "herd.csv", gateway.folder / "farm.geojson"
    gateway.register.write_text(REGISTER)
    gateway.fences.write_text(paddock("milkers"))
    return gateway


def alerts_of(seen, path):
    by_id = {each["id"]: each for each in payloads(seen, "alert") if each.get("subject") == str(path)}
    return list(by_id.values())


def await_reason(seen, path, words):
    return wait_for(lambda: [each for each in alerts_of(seen, path) if words in each["reason"]])[-1]


def await_escape_of_daisy(farm, seen):
    farm.write(Simulator(2, rate_hz=0, fix_period_s=10, events=[Event.parse("escape:1@0")]).frames(3600))
    wait_for(lambda: [each for each in payloads(seen, "Daisy/alert") if each["fault"] == "outside"])


def test_a_mistake_is_one_alert_that_follows_the_file_until_it_is_mended(farm, seen):
    with farm:
        farm.register.write_text(REGISTER + "3,Zoë,milkers,lamb\n")
        assert await_reason(seen, farm.register, "line 4: 'lamb'")["severity"] == "warning"
        farm.register.unlink()
        await_reason(seen, farm.register, "No such file")
        farm.reload()
        farm.register.write_text(REGISTER)
        await_reason(seen, farm.register, "in order again")
        assert "polars" not in Path(f"/proc/{farm.process.pid}/maps").read_text()
    alerts = alerts_of(seen, farm.register)
    assert [each["status"] for each in alerts] == ["raised", "raised", "cleared"]
    assert {(each["fault"], each["episode"]) for each in alerts} == {("bad_file", alerts[0]["episode"])}
    assert alerts_of(seen, farm.fences) == []
    assert "Not reloaded" not in farm.log
    wait_for(lambda: payloads(seen, "health")[-1]["file_error"] is None)
    validate(seen)


def test_it_starts_on_the_last_good_readings_and_reads_no_unchanged_file(farm, seen):
    with farm:
        farm.reload()
        farm.stop()
        farm.start().stop()
        assert farm.log.count("Read ") == 2
        farm.register.write_text(REGISTER.splitlines()[0])
        farm.fences.write_text("")
        farm.start()
        await_reason(seen, farm.register, "lists no animal")
        await_reason(seen, farm.fences, "not GeoJSON")
        await_escape_of_daisy(farm, seen)
    wait_for(lambda: "not GeoJSON" in (payloads(seen, "health")[-1]["file_error"] or ""))


def test_a_gateway_that_has_run_needs_no_kept_reading_and_one_bad_file_holds_back_no_other(farm, seen):
    with farm:
        farm.stop()
        shutil.rmtree(farm.state_dir / "last_good")
        farm.fences.write_text("[" * 100_000)
        farm.start()
        assert await_reason(seen, farm.fences, "no fence is watched")["severity"] == "critical"
        farm.register.write_text(REGISTER.replace("Daisy", "Dora"))
        wait_for(lambda: farm.log.count("Read ") == 4)
        farm.write(Simulator(2).frames(30))
        wait_for(lambda: payloads(seen, "Dora/state"))


def test_a_first_start_takes_a_bad_row_and_refuses_a_missing_file(farm, seen):
    farm.register.unlink()
    for _ in range(2):
        done = subprocess.run(
            [*HERDGATE, "run", "--config", farm.config], capture_output=True, text=True, timeout=60
        )
        assert (done.returncode, "herd.csv: No such file" in done.stderr) == (2, True)
    farm.register.write_text(REGISTER.replace("Daisy,milkers,", "Daisy,milkers,slod"))
    with farm:
        await_reason(seen, farm.register, "line 2: 'slod'")
        await_escape_of_daisy(farm, seen)


def test_a_fence_for_nobody_is_an_alert_until_the_register_has_its_group(farm, seen):
    farm.fences.write_text(paddock("heifers"))
    with farm:
        await_reason(seen, farm.fences, "home paddock fences nobody")
        farm.register.write_text(REGISTER.replace("milkers", "Heifers"))
        await_reason(seen, farm.fences, "in order again")


def test_other_spoiled_files_cannot_keep_a_gateway_down(tmp_path, broker, seen):
    settings = 'activity.fit = "fits.json"\nmodels.bundle = "own.bundle"'
    gateway = Gateway(tmp_path, broker, settings, 'format = "witmotion"\nmapping = "map.toml"')
    files = {"fits.json": b'{"scales": []}', "own.bundle": DEFAULT_BUNDLE.read_bytes(), "map.toml": b""}
    for name, data in files.items():
        (gateway.folder / name).write_bytes(data)
    with gateway:
        gateway.stop()
        for name in files:
            (gateway.folder / name).write_text("[oops")
        gateway.start()
        for name in files:
            await_reason(seen, gateway.folder / name, "its last good copy is used")
        gateway.stop()
        shutil.rmtree(gateway.state_dir / "last_good")
        gateway.config.write_text('models.trusted_keys = ["gone.pub"]\n' + gateway.config.read_text())
        gateway.start()
        await_reason(seen, gateway.folder / "map.toml", "its port is not read")
        await_reason(seen, gateway.folder / "gone.pub", "pushes that it signs are refused")
        gateway.config.write_text(gateway.config.read_text().replace('"gone.pub"', ""))
        for name, data in files.items():
            (gateway.folder / name).write_bytes(data)
        gateway.reload()
        for name in (*files, "gone.pub"):
            await_reason(seen, gateway.folder / name, "in order again")


@pytest.mark.parametrize(("ending", "wearer"), [('"format": 1}', "Bo"), ('"format": 2}', "1"), ('"for', "1")])
def test_a_kept_reading_of_format_1_opens_and_a_damaged_or_later_one_is_done_without(
    tmp_path, ending, wearer
):
    row = '{"line": 2, "animal": "Bo", "collar": "1", "status": ["gone"]}'
    (tmp_path / "last_good").mkdir()
    (tmp_path / "last_good" / "register.json").write_text(f'{{"contents": {{"rows": [{row}]}}, {ending}')
    contents = LastGood(tmp_path).reading("register").contents
    assert register_of(contents.rows if contents else ()).wearer("1", 0) == wearer


def test_a_spoiled_configuration_stands_on_attention_and_the_last_good_one_runs(farm, seen):
    good = farm.config.read_text()
    with farm:
        farm.stop()
        farm.config.write_text(good + '[[source]]\nport = "pigeon://hunter2"\n')
        farm.start()
        assert await_reason(seen, farm.config, "last good settings")["severity"] == "warning"
        wait_for(lambda: [each for each in payloads(seen, "attention") if "bad_file" in str(each["notices"])])
        await_escape_of_daisy(farm, seen)
        farm.config.write_text(good)
        farm.reload()
        await_reason(seen, farm.config, "in order again")
    assert "socket://" in farm.log
    assert "hunter2" not in str(payloads(seen, "alert"))
