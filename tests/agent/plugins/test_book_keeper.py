"""The herd book of a real gateway, written from the command line and by MQTT."""

import json

import pytest

from herdgate.core.herd.records import Record
from herdgate.store.records import RecordStore
from support.broker import Subscriber, wait_for
from support.collar import low_battery
from support.command import herdgate, payloads
from support.gateway import Gateway
from support.schemas import validate


@pytest.fixture
def seen(broker):
    with Subscriber(broker) as subscriber:
        yield subscriber


@pytest.fixture
def gateway(tmp_path, broker, seen):
    (tmp_path / "herd.csv").write_text("collar,animal\n1,Daisy\n2,Bella\n")
    with Gateway(tmp_path, broker, 'register = "../herd.csv"') as gateway:
        wait_for(lambda: payloads(seen.messages, "health"))
        gateway.settle()
        yield gateway


def send(seen, animal, command):
    before = len(payloads(seen.messages, "answer"))
    seen.client.publish(f"herdgate/hill/animal/{animal}/command", json.dumps(command), qos=1)
    wait_for(lambda: len(payloads(seen.messages, "answer")) > before)
    return payloads(seen.messages, "answer")[-1]


def alerts(seen, fault):
    return [
        (each.get("animal"), each["status"])
        for each in payloads(seen.messages, "alert")
        if each["fault"] == fault
    ]


def test_a_running_service_acts_on_what_another_process_records(gateway, seen):
    herdgate("record", "Daisy", "collar", 9, "--time", "2020-01-01", "--config", gateway.config)
    gateway.settle()
    gateway.write(low_battery(9))
    wait_for(lambda: alerts(seen, "low_battery") == [("Daisy", "raised")])
    episode = next(each["episode"] for each in payloads(seen.messages, "alert") if each.get("animal"))
    verdict = Record(time=0, event="acknowledged", animal="Daisy", value="false", alert=episode)
    RecordStore(gateway.state_dir).add([verdict])
    wait_for(lambda: [each["verdict"] for each in payloads(seen.messages, "verdict")] == [False])
    herdgate("record", "Daisy", "sold", "--config", gateway.config)
    wait_for(lambda: ("Daisy", "cleared") in alerts(seen, "low_battery"))


def test_every_command_is_answered_and_a_repeat_is_one_record(gateway, seen):
    treated = {"action": "record", "event": "treated", "value": "penicillin", "request": "a"}
    first = send(seen, "daisy", treated)
    assert (first["status"], first["record"], first["request"]) == ("done", 1, "a")
    gateway.kill()
    gateway.start().wait_until_connected()  # the broker brings the first again, and that is answered too
    seen.catch_up()
    assert send(seen, "Daisy", treated)["record"] == 1
    unknown = send(seen, "Dasy", treated)
    assert (unknown["status"], "nearest: Daisy" in unknown["reason"]) == ("unknown_animal", True)
    assert send(seen, "Daisy", {"action": "record", "event": "clved"})["status"] == "refused"
    assert send(seen, "Zoë", {"action": "record", "event": "collar", "value": 7, "new": True})["record"] == 2
    assert [each.animal for each in RecordStore(gateway.state_dir).read().records] == ["Daisy", "Zoë"]
    validate([each for each in seen.messages if each["topic"].endswith("/answer")])


def test_a_pause_outlasts_a_lost_state_until_it_is_withdrawn(gateway, seen):
    assert send(seen, "Daisy", "pause")["status"] == "done"
    gateway.stop()
    (gateway.state_dir / "state.db").unlink()
    gateway.start()
    gateway.write(low_battery(1) + low_battery(2))
    wait_for(lambda: alerts(seen, "low_battery"))
    gateway.settle()
    assert alerts(seen, "low_battery") == [("Bella", "raised")]
    herdgate("record", "--withdraw", 1, "--config", gateway.config)
    gateway.settle()
    gateway.write(low_battery(1))
    wait_for(
        lambda: (
            [each["paused"] for each in payloads(seen.messages, "alerts") if each["animal"] == "Daisy"][-1:]
            == [False]
        )
    )


def test_a_damaged_or_lost_book_is_an_alert_until_it_is_put_back(gateway, seen):
    send(seen, "Daisy", {"action": "record", "event": "calved"})
    gateway.settle()
    path = gateway.state_dir / "records.db"
    good = path.read_bytes()
    path.write_bytes(b"not a database" * 100)
    wait_for(lambda: alerts(seen, "herd_book"))
    assert "is damaged" in send(seen, "Bella", {"action": "record", "event": "calved"})["reason"]
    assert send(seen, "Bella", "pause")["status"] == "done"
    path.write_bytes(good)
    wait_for(lambda: alerts(seen, "herd_book")[-1] == (None, "cleared"))
    wait_for(
        lambda: [each.event for each in RecordStore(gateway.state_dir).read().records] == ["calved", "paused"]
    )
    gateway.settle()
    path.unlink()
    wait_for(lambda: "has lost records" in payloads(seen.messages, "alert")[-1]["reason"])
