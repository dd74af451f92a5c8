"""Bought trackers, whose fields are written here as their makers' decoders name them."""

import gzip
import json

import pytest
from msgspec import to_builtins

from herdgate.config import Config, Uplink
from herdgate.files.load import load_pipeline
from herdgate.plugins.lorawan.uplinks import LoRaWan
from support.broker import Broker, Subscriber, wait_for
from support.command import herdgate, payloads, replay
from support.devices import START, uplink
from support.gateway import Gateway
from support.sender import USUAL, Sender

PLACE = (46.8021, 8.2043)
LGT_92 = {"ALARM_status": "FALSE", "BatV": 3.91, "LON": "ON", "MD": "Disable", "latitude": 46.8021}
LGT_92 |= {"longitude": 8.2043}
TRACKER_D = {
    "Latitude": 46.8021,
    "Longitud": 8.2043,
    "BatV": 3.91,
    "LON": "OFF",
    "Tem": 0,
    "Date": 0,
    "Time": 0,
}
NEWER_TRACKER_D = {"latitude": 46.8021, "longitude": 8.2043, "battery": 3.91, "led": "ON", "speed": 3}
OYSTER = {"type": "position", "latitudeDeg": 46.8021, "longitudeDeg": 8.2043, "batV": 3.91, "speedKmph": 0}
OYSTER |= {"fixFailed": False, "manDown": None}


def t1000(time, **measured):
    ids = {"events": "4200", "lon": "4197", "lat": "4198", "temperature": "4097", "battery": "3000"}
    return [
        {"measurementId": ids[name], "timestamp": 1000 * time, "measurementValue": value}
        for name, value in ({"events": []} | measured).items()
    ]


def heard(*decoded, **settings):
    """By leaf, what is published of uplinks ten minutes apart; and the plugin's account of them."""
    pipeline = load_pipeline(Config(), keep_history=True)
    door, found = LoRaWan(Uplink("things-stack", **settings), pipeline), {}
    for nth, fields in enumerate(decoded, 1):
        now = START + 600 * nth
        door.receive(*uplink("things-stack", "a1", now, b"\1", fields, f_cnt=nth), now)
        for each in pipeline.feed(door.readings(now), now):
            found.setdefault(each.leaf, []).append(to_builtins(each.payload))
    return found, door.health()["uplinks"][0], pipeline


def places(found):
    return [(each["latitude"], each["longitude"]) for each in found.get("position", [])]


def mapping_file(folder, text):
    (path := folder / "tracker.toml").write_text(text)
    return path


@pytest.mark.parametrize(
    ("preset", "fields"),
    [("dragino", LGT_92), ("dragino", TRACKER_D), ("dragino", NEWER_TRACKER_D), ("digital-matter", OYSTER)],
)
def test_a_preset_gives_position_and_battery(preset, fields):
    found, account, _ = heard(fields, preset=preset)
    assert places(found) == [PLACE] and found["position"][0]["time"] == "2026-06-01T00:10:00Z"
    assert (found["device"][0]["battery_mv"], found["device"][0]["temperature"]) == (3910, None)
    assert (account.last_read, account.absent_fields) == ("a1: position, battery", [])


def test_a_word_is_not_taken_for_the_longitude(tmp_path):
    mapping = mapping_file(tmp_path, 'columns = {battery_mv = "BatV"}\nunits = {battery_mv = "V"}')
    assert places(heard(LGT_92, mapping=mapping)[0]) == [PLACE]


def test_a_mapped_field_that_no_uplink_has_is_reported(tmp_path, caplog):
    mapping = mapping_file(tmp_path, 'columns = {battery_mv = "Volts"}')
    assert heard(LGT_92, mapping=mapping)[1].absent_fields == ["Volts"]
    assert "Volts" in caplog.text
    assert heard(LGT_92, LGT_92 | {"Volts": 3900}, LGT_92, mapping=mapping)[1].absent_fields == []


@pytest.mark.parametrize(
    ("lon", "lat", "fields"),
    [
        ("location.coordinates.0", "location.coordinates.1", {"location": {"coordinates": PLACE[::-1]}}),
        ("m.0.1.measurementValue", "m.0.2.measurementValue", {"m": [t1000(0, lon=PLACE[1], lat=PLACE[0])]}),
    ],
)
def test_a_mapping_reaches_into_lists(tmp_path, lon, lat, fields):
    mapping = mapping_file(tmp_path, f'columns = {{lon = "{lon}", lat = "{lat}"}}')
    short = {"location": {"coordinates": []}, "m": [7]}
    assert places(heard(fields, short, mapping=mapping)[0]) == [PLACE]


def test_each_report_of_a_sensecap_has_its_own_time_and_one_without_a_fix_is_still_heard():
    reports = [t1000(START + 100 * nth, lon="-8.2", lat=46.8, temperature=21.5, battery=90) for nth in (1, 3)]
    heartbeat = {"valid": True, "messages": [t1000(START + 1100, battery=90)]}
    found, account, pipeline = heard({"valid": True, "messages": reports}, heartbeat, preset="sensecap")
    assert [each["time"][11:] for each in found["position"]] == ["00:01:40Z", "00:05:00Z"]
    assert places(found) == [(46.8, -8.2)] * 2
    assert (found["device"][0]["temperature"], found["device"][0]["battery_mv"]) == (21.5, None)
    assert (account.unread, account.last_read) == (0, "a1: a failed fix")
    assert pipeline.last_heard.tolist() == [START + 1200]


def test_a_repeated_old_position_after_a_failed_fix_is_no_position():
    found, _, _ = heard(OYSTER, OYSTER | {"fixFailed": True}, preset="digital-matter")
    assert len(found["position"]) == 1


def test_fixes_that_a_dragino_stored_keep_their_time_and_do_not_move_her_back():
    stored = [
        {"Latitude": 46.7, "Longitud": 8.1, "Date": "2026-5-31", "Time": f"7:{minute}:3"} for minute in (5, 9)
    ]
    assert heard(stored[0], preset="dragino")[0]["position"][0]["time"] == "2026-05-31T07:05:03Z"
    assert places(heard(TRACKER_D, *stored, TRACKER_D, preset="dragino")[0]) == [PLACE] * 2


def test_another_device_makes_no_cow_and_its_fields_are_listed():
    found, account, _ = heard({"levels": [{"cm": 12}]}, preset="sensecap")
    assert "device" not in found and "(levels.0.cm)" in account.last_fault


@pytest.mark.parametrize("server", ["chirpstack", "things-stack"])
def test_saved_messages_replay(tmp_path, server):
    sent = [uplink(server, "a1", START + 600 * nth, b"\1", LGT_92, f_cnt=nth) for nth in range(3)]
    (saved := tmp_path / "uplinks.jsonl").write_text(
        "".join(f"{topic} {up.decode()}\n\n" for topic, up in sent)
    )
    positions = payloads(replay(saved, "--mapping", "dragino"), "position")
    assert [each["time"][11:] for each in positions] == ["00:00:00Z", "00:10:00Z", "00:20:00Z"]
    assert "ALARM_status, BatV" in herdgate("replay", saved, status=2).stderr


def test_doctor_says_what_is_read_and_a_capture_replays_it(tmp_path, broker):
    sender = Sender()
    for start in range(START, START + 7200, 900):
        sender.add(start, **USUAL)
        sender.send(start + 900)
    ours = [
        uplink("chirpstack", "b2", up.time, up.payload, f_cnt=nth) for nth, up in enumerate(sender.uplinks())
    ]
    mapping = mapping_file(tmp_path, 'preset = "dragino"\ncolumns.hdop = "Quality"')
    with (
        Broker(tmp_path / "network") as network,
        Subscriber(broker) as farm,
        Subscriber(network, "none") as ttn,
    ):
        settings = f"""
            capture.enabled = true
            [[uplink]]
            format = "chirpstack"
            [[uplink]]
            format = "things-stack"
            mapping = "{mapping}"
            mqtt = {{url = "{network.url}", username = "cows@ttn"}}
        """
        gateway = Gateway(tmp_path, broker, settings, None)

        def doctor():
            report = herdgate("doctor", "--config", gateway.config, "--seconds", 0.2).stdout
            return [line for line in report.splitlines() if " uplinks: " in line]

        assert ["none came" in line for line in doctor()] == [True, True]
        with gateway:
            bought = uplink("things-stack", "a1", START, b"\1", LGT_92)
            wait_for(lambda: ttn.client.publish(*bought) and payloads(farm.messages, "position"))
            for each in ours:
                farm.client.publish(*each)
            wait_for(lambda: len(payloads(farm.messages, "activity")) == 8)
            report = doctor()
    assert report[0].startswith("ok    uplinks: chirpstack: 5 came since the service started")
    assert report[0].endswith("b2: totals, position, state, battery")
    assert report[1].endswith("a1: position, battery") and report[2].endswith("no uplink has had: Quality")

    mapping.unlink()
    (capture,) = (gateway.state_dir / "captures").iterdir()
    assert b"cows@ttn" not in gzip.decompress(capture.read_bytes())
    replayed = replay(capture)
    for leaf in ("activity", "position", "device"):
        live, again = (
            {json.dumps(each | {"id": ""}) for each in payloads(messages, leaf)}
            for messages in (farm.messages, replayed)
        )
        assert live == again != set()
