"""From raw frames to alerts, and through a real gateway and broker."""

import json
import math

import pytest

from herdgate.simulation import Event, Simulator
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source
from support.broker import Subscriber, wait_for
from support.command import payloads
from support.gateway import Gateway
from support.payloads import frame, receive
from support.totals import DAY, HOUR, START, at, feed, gateway, herd_totals, raised, said, sick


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


@pytest.mark.parametrize("batch_s", [300, 1500])
def test_her_state_is_unknown_while_her_collar_is_off(batch_s):
    herd = Simulator(1, rate_hz=10, axes=3, fix_period_s=0, events=[Event.parse("drop:1@1+5")])
    pipeline, decoder, messages = gateway(), FORMATS["frames"](Source("test"), 0), []
    for _ in range(30_000 // batch_s):
        now = herd.time
        messages += pipeline.feed(decoder.feed(herd.frames(batch_s), math.nan), now)
    [alert] = said(messages, "alert")
    off = [each for each in said(messages, "state") if alert["time"] < each["time"] < at(6)]
    assert len(off) > 50
    assert {(each["behavior"], each["reason"]) for each in off} == {(None, "her collar has likely come off")}
    assert {
        each["resting_min"] for each in said(messages, "activity") if alert["time"] <= each["time"] < at(6)
    } == {None}
    assert any(each["behavior"] for each in said(messages, "state") if each["time"] > at(6))


def test_what_stands_can_be_published_again_from_the_saved_state_alone():
    pipeline = gateway()
    messages = feed(pipeline, sick(herd_totals(days=8), 2))
    messages += receive(pipeline, [frame(9, START + 8 * DAY, 50, place=(47, 8))], START + 8 * DAY + 900)
    retained = {each.topic: each for each in messages if each.retain}
    pipeline = gateway(pipeline.snapshot())
    again = pipeline.standing_messages() + pipeline.latest_messages()
    assert {each.topic: each for each in again} == retained


def test_an_alert_that_a_later_release_does_not_know_is_cleared_and_the_rest_stand():
    pipeline = gateway()
    feed(pipeline, sick(herd_totals(days=8), [2, 3]))
    snapshot = pipeline.snapshot()
    snapshot["record/alerts.episodes"] = snapshot["record/alerts.episodes"].replace(b"health", b"ailing", 1)
    messages = gateway(snapshot).feed([], START + 8 * DAY)
    assert [(each["kind"], each["status"]) for each in said(messages, "alert")] == [("ailing", "cleared")]
    assert said(messages, "attention")[-1]["count"] == 1
