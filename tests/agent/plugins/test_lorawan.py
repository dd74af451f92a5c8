import json

import numpy as np
import pytest
from msgspec import to_builtins

from herdgate.config import Config, Uplink
from herdgate.files.load import load_pipeline
from herdgate.plugins.lorawan.uplinks import LoRaWan
from herdgate_bridge.errors import InputError
from support.broker import Broker, Subscriber, wait_for
from support.command import payloads
from support.devices import START, totals_payload, uplink
from support.gateway import Gateway
from support.schemas import validate
from support.sender import UNKNOWN, USUAL, Sender

EUI = "70b3d57ed0051a2f"
SERVERS = ["chirpstack", "things-stack"]
MAPPING = """
sensor = "acme"
interval_s = 3600
columns = {activity = "motion.index", ruminating_min = "r", lat = "gps.y", lon = "gps.x", battery_mv = "bat"}
units = {ruminating_min = "s", battery_mv = "V"}
"""


def heard(server, *uplinks, **settings):
    """What a pipeline publishes for these uplinks, by leaf; and what it counts."""
    pipeline = load_pipeline(Config())
    door, found = LoRaWan(Uplink(server, **settings), pipeline), {}
    for topic, message in uplinks:
        door.receive(topic, message, START)
        for each in pipeline.feed(door.readings(START), START):
            found.setdefault(each.leaf, []).append(to_builtins(each.payload))
    return found, +pipeline.herd.counts


@pytest.mark.parametrize("server", SERVERS)
def test_our_payload_gives_totals_position_and_battery_once(server):
    sent = [
        uplink(server, EUI, START + 900 * nth + 7, totals_payload(41.5), f_cnt=nth) for nth in range(1, 9)
    ]
    resent = uplink(server, EUI, START + 900 + 200, totals_payload(41.5), f_cnt=1)
    found, counts = heard(server, sent[0], resent, *sent[1:])
    wanted = {"animal": EUI, "time": "2026-06-01T00:00:00Z", "activity": 41.5, "ruminating_min": 15}
    assert found["activity"][0].items() >= (wanted | {"lying_min": None, "distance_m": 12}).items()
    assert len(found["activity"]) == len(found["position"]) == 8
    assert found["position"][0]["latitude"] == pytest.approx(46.8, abs=1e-5)
    assert found["device"][0].items() >= {"battery_mv": 3700, "temperature": 20, "link": server}.items()
    assert counts == {"repeated_readings": 1}


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("room", [11, 115])
def test_compact_uplinks_give_each_interval_once_and_her_state(server, room):
    sender = Sender(room=room, air_s_a_day=864)
    for time in range(START + 900, START + 9000, 300):
        if time % 900 == 0:
            sender.add(time - 900, **USUAL)
        sender.send(time, behavior=UNKNOWN if time > START + 8000 else 1, lying=1)
    sent = [uplink(server, EUI, up.time, up.payload, f_cnt=nth) for nth, up in enumerate(sender.uplinks())]
    found, counts = heard(server, *sent)
    assert len(found["activity"]) == 9 and counts.keys() == {"repeated_readings"}
    wanted = {"time": "2026-06-01T00:00:00Z", "model": "collar-1a2b", "sensor": "imu", "coverage": 1}
    assert found["activity"][0].items() >= (wanted | USUAL).items()
    wanted = {"behavior": "ruminating", "posture": "lying", "model": "collar-1a2b", "reason": None}
    details = {"confidence": 0.9, "window_s": 5} if room > 11 else {"confidence": None, "window_s": None}
    assert found["state"][0].items() >= (wanted | details).items()
    assert found["state"][-1].items() >= {"behavior": None, "reason": "her collar could not tell"}.items()
    assert found["position"][0]["longitude"] == pytest.approx(7.15, abs=2e-5)
    assert found["device"][0]["battery_mv"] == 3700
    validate([{"topic": f"a/b/{leaf}", "payload": each} for leaf in found for each in found[leaf]])


@pytest.mark.parametrize("server", SERVERS)
def test_decoded_fields_go_through_a_mapping(server, tmp_path):
    (mapping := tmp_path / "acme.toml").write_text(MAPPING)
    fields = {"motion": {"index": 0}, "r": 1500, "gps": {"y": "46.8", "x": 7.15}, "bat": 3.61, "mode": "ok"}
    found, _ = heard(server, uplink(server, EUI, START + 3610, b"\1", fields), mapping=mapping, collar="name")
    wanted = {"animal": "daisy", "time": "2026-06-01T00:00:00Z", "activity": 0, "ruminating_min": 25}
    assert found["activity"][0].items() >= (wanted | {"sensor": "acme", "interval_s": 3600}).items()
    assert (found["position"][0]["latitude"], found["device"][0]["battery_mv"]) == (46.8, 3610)


def test_a_mapping_of_totals_must_give_their_interval(tmp_path):
    (mapping := tmp_path / "acme.toml").write_text('columns = {activity = "index"}')
    with pytest.raises(InputError, match="interval_s"):
        heard("chirpstack", mapping=mapping)


def test_other_devices_and_broken_messages_make_no_cow():
    topic, trough = uplink("chirpstack", "01", START, bytes(24), {"temperature": 12})
    broken = [b"", b"[]", trough[:-9], json.dumps(json.loads(trough) | {"data": "?"}).encode()]
    found, counts = heard("chirpstack", *((topic, each) for each in [trough, *broken]))
    assert "activity" not in found and "device" not in found
    assert counts == {"unknown_uplinks": 1, "bad_uplinks": 4}


def test_both_servers_through_real_brokers_give_an_index_and_an_alert(tmp_path, broker):
    (fence := tmp_path / "fence.json").write_text(
        json.dumps(
            {
                "type": "Polygon",
                "coordinates": [[[7.14, 46.79], [7.16, 46.79], [7.16, 46.81], [7.14, 46.81], [7.14, 46.79]]],
            }
        )
    )
    with (
        Broker(tmp_path / "network") as network,
        Subscriber(broker) as farm,
        Subscriber(network, "none") as ttn,
    ):
        settings = f"""
            alerts.fences = "{fence}"
            [[uplink]]
            format = "chirpstack"
            [[uplink]]
            format = "things-stack"
            mqtt = {{url = "{network.url}", version = "3.1.1"}}
        """
        doors = {"chirpstack": (farm, "aa"), "things-stack": (ttn, "bb")}

        def send(server, nth, activity, lat=46.8):
            client, eui = doors[server]
            payload = totals_payload(activity, START + 900 * nth, lat)
            client.client.publish(*uplink(server, eui, START + 900 * nth + 905, payload, f_cnt=nth))

        def latest():
            return {each["animal"]: each for each in payloads(farm.messages, "activity")}

        with Gateway(tmp_path, broker, settings, None) as gateway:
            # Uplinks come at QoS 0, so the first is sent until the gateway is listening.
            wait_for(lambda: [send(server, 0, 50) for server in doors] and len(latest()) == 2)
            for nth, activity in enumerate(np.random.default_rng(0).gamma(4, 15, 96), 1):
                for server in doors:
                    send(server, nth, activity if nth < 96 else 400, 46.8 + 0.02 * (nth > 90))
            wait_for(lambda: [each["activity"] for each in latest().values()] == [400, 400])
            gateway.settle()
    assert [each["level"] for each in latest().values()] == ["active", "active"]
    assert len(payloads(farm.messages, "activity")) == 2 * 97
    alerts = [(each["animal"], each["kind"]) for each in payloads(farm.messages, "alert")]
    assert sorted(alerts) == [("aa", "geofence"), ("bb", "geofence")]
