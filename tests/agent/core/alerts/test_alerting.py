"""From raw frames to alerts, and through a real gateway and broker."""

import json
import math

from herdgate.simulation import Event, Simulator
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source
from support.broker import Subscriber, wait_for
from support.command import payloads
from support.gateway import Gateway
from support.totals import HOUR, gateway, raised


def test_each_simulated_event_is_exactly_one_alert_and_a_herd_move_is_none(tmp_path):
    events = ["move@122", "heat:1@128", "sick:2@126", "escape:3@130", "drop:4@131.4"]
    herd = Simulator(7, rate_hz=10, axes=3, fix_period_s=120, events=[Event.parse(each) for each in events])
    (fences := tmp_path / "paddock.geojson").write_text(json.dumps(herd.paddock()))
    pipeline, decoder = gateway(alerts={"fences": str(fences)}), FORMATS["frames"](Source("test"), 0)
    alerts = []
    for _ in range(150 * 3):
        now = herd.time
        alerts += raised(pipeline.feed(decoder.feed(herd.frames(HOUR // 3), math.nan), now))
    assert sorted(alerts, key=str) == [
        ("1", "heat"),
        ("2", "health"),
        ("3", "outside"),
        ("4", "fallen_off"),
    ]


def test_commands_and_an_edited_register_reach_a_running_gateway(tmp_path, broker):
    (register := tmp_path / "register.csv").write_text("collar,animal\n1,Daisy\n2,Bo\n")
    herd = Simulator(2, events=[Event.parse("battery:1@0"), Event.parse("battery:2@0")])
    with Subscriber(broker) as seen, Gateway(tmp_path, broker, f'register = "{register}"') as running:
        running.write(herd.frames(150))
        wait_for(lambda: len(payloads(seen.messages, "alert")) == 2)
        command = '{"action": "acknowledge", "verdict": true}'
        seen.client.publish("herdgate/hill/animal/Daisy/command", command, qos=1)
        wait_for(lambda: payloads(seen.messages, "verdict"))

        register.write_text("collar,animal,status\n1,Daisy,\n2,Bo,slod\n")
        wait_for(lambda: "'slod'" in running.log)
        register.write_text("collar,animal,status\n1,Daisy,\n2,Bo,sold\n")
        wait_for(lambda: payloads(seen.messages, "Bo/alert")[-1]["status"] == "cleared")
        wait_for(lambda: payloads(seen.messages, "attention")[-1]["count"] == 0)
        assert payloads(seen.messages, "Daisy/alerts")[-1]["open"][0]["verdict"] is True
