"""From a running gateway to a new machine, through one file."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from herdgate.core.herd.records import Record
from herdgate.files.bundle_file import load_bundle
from herdgate.files.config_file import load_config
from herdgate.plugins.model_updates.installed_models import InstalledModels
from herdgate.store.records import RecordStore
from herdgate.store.store import Store
from support.broker import Broker, Subscriber, wait_for
from support.collar import low_battery
from support.command import herdgate, payloads
from support.gateway import Gateway
from support.history import read, totals_row, write_version_1
from support.phone import Phone
from support.totals import START, feed, gateway, herd_totals

SETTINGS = """# The hill farm
farm = "hill"
timezone = "UTC"
state_dir = "state"
register = "herd.csv"

[mqtt]
username = "barn"
password_file = "password"
"""
NOTE = Record(time=START, event="note", animal="Daisy", note="lame")


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The folder of a gateway that has run, with `farm.backup` in it."""
    folder = tmp_path_factory.mktemp("old")
    (folder / "herdgate.toml").write_text(SETTINGS)
    (folder / "herd.csv").write_text("collar,animal\n1,Daisy\n")
    (folder / "password").write_text("hunter2")
    config, pipeline = load_config(folder / "herdgate.toml"), gateway()
    feed(pipeline, herd_totals(days=2, interval_s=3600))
    with Store(config) as store:
        store.add_history(pipeline.take_history())
        store.checkpoint(pipeline.snapshot(), START)
        RecordStore(config.state_dir).add([NOTE])
        models = InstalledModels(config)
        models.save(models.put(load_bundle(None)))
        done = herdgate("backup", "farm.backup", "--config", "herdgate.toml", cwd=folder)
    assert f"secret (--with-secrets takes it along): {folder / 'password'}" in done.stdout
    return folder


def restore(backup, folder, *options, status=0):
    return herdgate("restore", backup, "--config", folder / "herdgate.toml", *options, status=status)


def test_a_new_machine_gets_everything_but_the_secrets(old, tmp_path):
    assert (old / "farm.backup").stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(old / "farm.backup") as archive:
        assert not any(b"hunter2" in archive.read(name) for name in archive.namelist())
    new = tmp_path / "new"
    assert f"before you start the service: {new / 'password'}" in restore(old / "farm.backup", new).stdout
    for name in ("herdgate.toml", "herd.csv"):
        assert (new / name).read_bytes() == (old / name).read_bytes()
    found = []
    for config in (load_config(folder / "herdgate.toml") for folder in (old, new)):
        with Store(config) as store:
            book, models = RecordStore(config.state_dir).read(), InstalledModels(config)
            models.current()
            found.append((store.load(), read(store.history.totals()), book.records, models.record.stack))
    assert found[0] == found[1]
    assert all(found[0])


def test_a_running_gateway_moves_with_its_snoozes_and_tells_nothing_twice(tmp_path, broker):
    def command(animal, **fields):
        before = len(payloads(seen.messages, "answer"))
        seen.client.publish(f"herdgate/hill/animal/{animal}/command", json.dumps(fields), qos=1)
        wait_for(lambda: len(payloads(seen.messages, "answer")) > before)
        assert payloads(seen.messages, "answer")[-1]["status"] == "done"

    def told():
        return [each["animal"] for each in payloads(seen.messages, "alert") if each["fault"] == "low_battery"]

    (tmp_path / "herd.csv").write_text("collar,animal\n1,Daisy\n2,Bella\n3,Clover\n4,Dot\n")
    with Phone(503) as phone, Subscriber(broker) as seen:
        settings = f'register = "../herd.csv"\n[[notify]]\nurl = "{phone.url}"'
        with Gateway(tmp_path, broker, settings) as first:
            first.write(low_battery(1))
            wait_for(lambda: told() == ["Daisy"] and "Cannot notify" in first.log)
            command("Bella", action="pause")
            command("Clover", action="snooze", kind="device")
            done = herdgate("backup", tmp_path / "farm.backup", "--config", first.config)
            assert "It holds secrets" in done.stdout
            assert "stop it first" in restore(tmp_path / "farm.backup", first.folder, status=2).stderr
        shutil.rmtree(first.folder)
        (tmp_path / "herd.csv").unlink()
        second = Gateway(tmp_path, broker, name="new")
        assert "Kept this machine's port" in restore(tmp_path / "farm.backup", second.folder).stdout
        assert second.config.stat().st_mode & 0o777 == 0o600
        with second:
            phone.status = 200
            second.write(b"".join(low_battery(collar) for collar in (1, 2, 3, 4)))
            phone.wait(1)
            wait_for(lambda: "Dot" in told())
            second.settle()
        assert (told(), phone.titles) == (["Daisy", "Dot"], ["Dot: battery low"])
        recent = payloads(seen.messages, "recent_alerts")[-1]["alerts"]
        assert [(each["animal"], each["open"]) for each in recent] == [("Daisy", True), ("Dot", True)]


@pytest.mark.parametrize("seen_fresh_install", [True, False])
def test_a_new_broker_gets_no_old_alert_or_verdict_and_a_new_alert_once(tmp_path, broker, seen_fresh_install):
    with Subscriber(broker) as seen, Gateway(tmp_path / "old", broker) as first:
        first.write(low_battery(1))
        wait_for(lambda: payloads(seen.messages, "alert"))
        seen.client.publish(
            "herdgate/hill/animal/1/command", '{"action": "acknowledge", "verdict": true}', qos=1
        )
        wait_for(lambda: payloads(seen.messages, "verdict"))
        first.reload()  # it saves the state, in which both have now been delivered
        herdgate("backup", tmp_path / "b", "--config", first.config)
    with (
        Broker(tmp_path / "new") as other,
        Subscriber(other) as seen,
        Gateway(tmp_path / "new", other) as second,
    ):
        wait_for(lambda: payloads(seen.messages, "recent_alerts"))
        second.stop()
        if not seen_fresh_install:  # the new alert then comes while the gateway waits for what is retained
            seen.client.publish("herdgate/hill/gateway/barn/recent_alerts", b"", qos=1, retain=True)
            seen.catch_up()
        seen.messages.clear()
        restore(tmp_path / "b", second.folder)
        second.start()
        second.write(low_battery(1) + low_battery(2))
        wait_for(lambda: len(payloads(seen.messages, "recent_alerts")[-1]["alerts"]) == 2)
        assert [each["animal"] for each in payloads(seen.messages, "alert")] == ["2"]
        assert not payloads(seen.messages, "verdict")


def test_newer_data_needs_consent_and_is_then_kept_aside(old, tmp_path):
    restore(old / "farm.backup", tmp_path)
    restore(old / "farm.backup", tmp_path)
    RecordStore(tmp_path / "state").add([NOTE])
    with Store(load_config(tmp_path / "herdgate.toml")) as store:
        store.history.add_past([totals_row(START + 9 * 86400, activity=1)])
    (tmp_path / "herd.csv").write_text("collar,animal\n1,Newer\n")
    before = files_in(tmp_path)
    refusal = restore(old / "farm.backup", tmp_path, status=2).stderr
    assert "herd book (1) and totals up to 2026-06-10" in refusal
    assert files_in(tmp_path) == before
    assert "before-restore" in restore(old / "farm.backup", tmp_path, "--replace").stdout
    assert set(before.values()) <= set(files_in(tmp_path).values())
    assert len(RecordStore(tmp_path / "state").read().records) == 1


def test_an_installed_machine_keeps_its_broker_ports_and_state_folder(old, tmp_path):
    own = 'state_dir = "data"\n[mqtt]\nurl = "mqtt://localhost:1"\n[[source]]\nport = "receiver"\n'
    (tmp_path / "herdgate.toml").write_text(own)
    restore(old / "farm.backup", tmp_path)
    config = load_config(tmp_path / "herdgate.toml")
    assert (config.farm, config.register, config.mqtt.url) == (
        "hill",
        tmp_path / "herd.csv",
        "mqtt://localhost:1",
    )
    assert (config.source[0].port, config.state_dir) == ("receiver", tmp_path / "data")
    assert (tmp_path / "data" / "records.db").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_root_gives_the_state_to_its_owner_and_lets_it_read_the_secrets(old, tmp_path):
    herdgate("backup", tmp_path / "all.backup", "--config", old / "herdgate.toml", "--with-secrets")
    (state := tmp_path / "state").mkdir()
    os.chown(state, 1234, 5678)
    restore(tmp_path / "all.backup", tmp_path)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in state.rglob("*")} == {(1234, 5678)}
    status = (tmp_path / "password").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (0, 5678, 0o640)
    assert (tmp_path / "password").read_text() == "hunter2"


def with_manifest(members, **changes):
    return members | {
        "herdgate-backup.json": json.dumps(json.loads(members["herdgate-backup.json"]) | changes)
    }


def packed(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path.read_bytes()


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_name_and_zone_that_came_from_the_old_machine_are_written_down(old, tmp_path):
    members = members_of(old / "farm.backup") | {"herdgate.toml": SETTINGS.replace('timezone = "UTC"', "")}
    packed(tmp_path / "b", with_manifest(members, gateway="old-pi", timezone="Pacific/Auckland"))
    restore(tmp_path / "b", tmp_path)
    config = load_config(tmp_path / "herdgate.toml")
    assert (config.gateway, config.timezone) == ("old-pi", "Pacific/Auckland")


def test_a_port_that_both_machines_have_keeps_its_format(old, tmp_path):
    ports = '[[source]]\nport = "a"\nformat = "nmea"\n[[source]]\nport = "b"\n'
    packed(tmp_path / "b", members_of(old / "farm.backup") | {"herdgate.toml": SETTINGS + ports})
    (tmp_path / "herdgate.toml").write_text('state_dir = "state"\nsource = [{port = "c"}, {port = "a"}]')
    restore(tmp_path / "b", tmp_path)
    sources = load_config(tmp_path / "herdgate.toml").source
    assert [(each.port, each.format) for each in sources] == [("a", "nmea"), ("c", "frames")]


def test_a_bad_file_is_refused_and_changes_nothing(old, tmp_path):
    good, members = (old / "farm.backup").read_bytes(), members_of(old / "farm.backup")
    path, middle, book = tmp_path / "bad.backup", len(good) // 2, members["state/records.db"]
    escaping = {"setting": ["register"], "member": "files/0", "place": "../herd.csv", "is_secret": False}
    cases = [
        ("cut short", good[:middle]),
        ("cut short", good[:-1]),
        ("damaged", good[:middle] + bytes(50) + good[middle + 50 :]),
        ("Nor is it", b""),
        ("Nor is it", packed(path, {"photo.jpg": "cow"})),
        ("upgrade herdgate", packed(path, with_manifest(members, format=2))),
        ("upgrade herdgate", packed(path, members | {"state/records.db": book[:63] + b"\x63" + book[64:]})),
        ("records.db", packed(path, members | {"state/records.db": "not a database"})),
        ("times its size", packed(path, members | {"state/history.db": bytes(80 << 20)})),
        ("does not belong", packed(path, members | {"state/../../outside": "x"})),
        ("leaves the", packed(path, with_manifest(members, files=[escaping]))),
        ("leaves the", packed(path, with_manifest(members, state_place=str(tmp_path / "outside")))),
        ("that it lists", packed(path, {name: members[name] for name in list(members)[:-1]})),
    ]
    (folder := tmp_path / "new").mkdir()
    (folder / "herdgate.toml").write_text('state_dir = "state"\n')
    for reason, data in cases:
        path.write_bytes(data)
        before = files_in(tmp_path)
        assert reason in restore(path, folder, status=2).stderr
        assert files_in(tmp_path) == before


def test_a_failed_backup_spares_the_last_one_and_no_other_file_is_overwritten(old, tmp_path):
    shutil.copytree(old, tmp_path, dirs_exist_ok=True)
    (tmp_path / "state" / "records.db").write_bytes(b"spoiled" * 1000)
    before, options = files_in(tmp_path), ("--config", tmp_path / "herdgate.toml")
    assert "records.db" in herdgate("backup", tmp_path / "farm.backup", *options, status=2).stderr
    assert "not a backup" in herdgate("backup", tmp_path / "herd.csv", *options, status=2).stderr
    assert files_in(tmp_path) == before


def test_a_history_of_version_1_travels_and_stays_as_it_is(tmp_path):
    (config := tmp_path / "herdgate.toml").write_text('timezone = "UTC"\nstate_dir = "state"\n')
    with write_version_1(tmp_path / "state") as service:
        herdgate("backup", tmp_path / "b", "--config", config)
        assert service.execute("PRAGMA user_version").fetchone() == (1,)
    restore(tmp_path / "b", tmp_path / "new")
    with Store(load_config(tmp_path / "new" / "herdgate.toml")) as store:
        assert len(read(store.history.totals())) == 3 * 96 * 2


def test_the_state_of_the_first_release_comes_through_whole(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "released" / "state", tmp_path / "state")
    (config := tmp_path / "herdgate.toml").write_text('timezone = "UTC"\nstate_dir = "state"\n')
    herdgate("backup", tmp_path / "b", "--config", config)
    restore(tmp_path / "b", tmp_path / "new")
    found = []
    for each in map(load_config, (config, tmp_path / "new" / "herdgate.toml")):
        with Store(each) as store:
            found.append((store.load(), store.history.episodes(), InstalledModels(each).current().id))
    assert found[0] == found[1]
    assert all(found[0])
