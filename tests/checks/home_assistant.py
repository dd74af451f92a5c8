"""A real gateway, mosquitto and Home Assistant. `home-assistant.sh` runs it."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from herdgate.simulation import Event, Simulator
from support.broker import wait_for
from support.gateway import Gateway

HERE = Path(__file__).parent
CARD = re.search(r"```jinja\n(.*?)```", (HERE.parents[1] / "docs" / "topics.md").read_text(), re.DOTALL)[1]


class HomeAssistant:
    def __init__(self, process):
        self._process = process

    def ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def entity(self, entity_id):
        return self.ask()["states"].get(entity_id, {"state": "unknown"})

    def known(self, entity_id):
        wait_for(lambda: self.entity(entity_id)["state"] not in ("unknown", "unavailable"), 120)
        return self.entity(entity_id)

    def notified(self, words):
        return wait_for(lambda: [each for each in self.ask()["notifications"] if words in each["title"]])

    def press(self, button):
        self.ask(call={"domain": "button", "service": "press", "service_data": {"entity_id": button}})


@pytest.fixture
def hass(tmp_path, broker):
    command = [os.environ["HASS_PYTHON"], "-P", HERE / "hass_process.py", tmp_path / "hass", str(broker.port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield HomeAssistant(process)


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

        gateway.kill()
        hass.notified("barn gateway is offline")
        assert hass.entity("sensor.1_behavior")["state"] == "unavailable"

        gateway.config.write_text(gateway.config.read_text().replace("= true", "= false"))
        gateway.start()
        wait_for(lambda: not hass.ask()["devices"])
    assert [each for each in hass.ask()["complaints"] if re.search("mqtt|template|automation", each)] == []
