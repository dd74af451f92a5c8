"""A real gateway, mosquitto and Home Assistant. `home-assistant.sh` runs it."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from herdgate.simulation import Event, Simulator
from support.broker import wait_for
from support.collar import low_battery
from support.gateway import Gateway

HERE = Path(__file__).parent
CARD = re.search(r"```jinja\n(.*?)```", (HERE.parents[1] / "docs" / "topics.md").read_text(), re.DOTALL)[1]


class HomeAssistant:
    """The process of hass_process.py, which keeps its folder over a restart."""

    def __init__(self, folder, broker):
        self._command = [os.environ["HASS_PYTHON"], "-P", HERE / "hass_process.py", folder, str(broker.port)]

    def start(self):
        self._process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        return self

    def stop(self, *_):
        self._process.communicate()

    __enter__, __exit__ = start, stop

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def alerts_sent(self):
        """The titles on each phone since the start."""
        phones = self.ask()["notifications"].values()
        return [[each["title"] for each in phone if "offline" not in each["title"]] for phone in phones]

    def ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def entity(self, entity_id):
        return self.ask()["states"].get(entity_id, {"state": "unknown"})

    def known(self, entity_id):
        wait_for(lambda: self.entity(entity_id)["state"] not in ("unknown", "unavailable"), 120)
        return self.entity(entity_id)

    def notified(self, words):
        return wait_for(
            lambda: [each for each in self.ask()["notifications"]["phone"] if words in each["title"]]
        )

    def press(self, button):
        self.ask(call={"domain": "button", "service": "press", "service_data": {"entity_id": button}})


@pytest.fixture
def hass(tmp_path, broker):
    with HomeAssistant(tmp_path / "hass", broker) as running:
        yield running


def test_a_herd_appears_and_its_alerts_reach_the_phone(tmp_path, broker, hass):
    print("Home Assistant", hass.ask()["version"])
    cows = Simulator(2, rate_hz=10, axes=3, fix_period_s=60, events=[Event.parse("battery:2@26")])
    with Gateway(tmp_path, broker, 'home_assistant = true\ntimezone = "UTC"') as gateway:
        gateway.write(cows.frames(25 * 3600 + 1800))
        assert hass.known("sensor.1_behavior")["state"] in ("grazing", "ruminating", "resting", "walking")
        assert hass.known("device_tracker.1")["latitude"] == pytest.approx(46.85, abs=0.01)
        assert 0 < float(hass.known("sensor.1_grazing_yesterday")["state"]) < 1440
        assert 0 <= float(hass.known("sensor.1_activity_index")["state"]) <= 1
        assert float(hass.known("sensor.1_battery")["state"]) > 3400
        assert hass.known("binary_sensor.2_alerts")["state"] == "off"
        assert hass.known("sensor.barn_gateway_model")["state"].startswith("default")
        assert hass.ask()["devices"] == ["1", "2", "barn gateway"]

        gateway.write(cows.frames(3 * 3600))
        assert "battery" in hass.notified("2: device")[0]["message"]
        assert hass.known("event.2_alert")["event_type"] == "device_raised"
        wait_for(lambda: hass.entity("binary_sensor.2_alerts")["state"] == "on")
        wait_for(lambda: hass.ask(template=CARD)["rendered"].startswith("- **2**: "))
        hass.press("button.2_snooze")
        wait_for(lambda: hass.entity("binary_sensor.2_alerts")["snoozed_until"])
        wait_for(lambda: hass.entity("sensor.barn_gateway_missing")["state"] == "1")
        assert hass.entity("sensor.barn_gateway_conception_rate")["state"] == "unknown"
        hass.press("button.1_record_calved")
        (fresh,) = wait_for(lambda: hass.entity("sensor.barn_gateway_fresh")["animals"])
        assert fresh["reason"].startswith("calved today")

        gateway.kill()
        hass.notified("barn gateway is offline")
        assert hass.entity("sensor.1_behavior")["state"] == "unavailable"

        gateway.config.write_text(gateway.config.read_text().replace("= true", "= false"))
        gateway.start()
        wait_for(lambda: not hass.ask()["devices"])
    assert [each for each in hass.ask()["complaints"] if re.search("mqtt|template|automation", each)] == []


def test_each_alert_reaches_each_phone_once_whoever_was_away(tmp_path, broker, hass):
    def only(*titles):
        wait_for(lambda: all(len(phone) >= len(titles) for phone in hass.alerts_sent()), 120)
        time.sleep(3)
        assert hass.alerts_sent() == [list(titles)] * 2

    with Gateway(tmp_path, broker, "home_assistant = true") as gateway:
        hass.known("binary_sensor.barn_gateway_status")
        gateway.write(low_battery(1))
        only("1: device")

        hass.stop()
        gateway.write(low_battery(2))
        gateway.settle()
        hass.start()
        only("2: device")

        broker.stop()
        hass.notified("barn gateway is offline")
        gateway.write(low_battery(3))
        gateway.settle()
        broker.start()
        only("2: device", "3: device")

        # All three lose their power, and the broker forgets the last alert.
        broker.save()
        gateway.write(low_battery(4))
        only("2: device", "3: device", "4: device")
        for each in hass, gateway, broker:
            each.kill()
        broker.start()
        hass.start()
        gateway.start()
        gateway.write(low_battery(5))
        only("5: device")

        # This is what a bridge says, as its will.
        hass.ask(call=publishing("herdgate/hill/gateway/barn/bridge", "1"))
        time.sleep(15)
        assert hass.entity("binary_sensor.barn_gateway_status")["state"] == "on"
        gateway.process.send_signal(signal.SIGSTOP)
        hass.ask(call=publishing("herdgate/hill/gateway/barn/bridge", "0"))
        wait_for(lambda: hass.entity("binary_sensor.barn_gateway_status")["state"] == "unavailable")
        gateway.process.send_signal(signal.SIGCONT)
        wait_for(lambda: hass.entity("binary_sensor.barn_gateway_status")["state"] == "on")
        assert [each for each in hass.ask()["complaints"] if re.search("template|automation", each)] == []


def publishing(topic, payload):
    data = {"topic": topic, "payload": payload, "retain": True}
    return {"domain": "mqtt", "service": "publish", "service_data": data}
