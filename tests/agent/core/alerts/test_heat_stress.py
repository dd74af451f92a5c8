import json

import numpy as np
import pytest

from herdgate.config import AirSettings, Config
from herdgate.core.alerts.rules.heat_stress import temperature_humidity_index
from herdgate.plugins.air_sensor import AirSensor
from herdgate_bridge.errors import InputError
from support.broker import Subscriber, wait_for
from support.command import payloads
from support.gateway import Gateway
from support.totals import DAY, HOUR, START, at, during, feed, gateway, herd_totals, raised, said, scale


def weather(days, usual_c, rise_c, hours, intake, swing_c=6):
    totals = scale(herd_totals(days=days, interval_s=HOUR), None, 168, hours, grazing_min=intake)
    day = swing_c * np.sin(totals.time / DAY * 2 * np.pi)
    totals.columns["temperature"] = usual_c + day + rise_c * during(totals, None, 168, hours)
    return scale(totals, None, 168, hours, ruminating_min=intake)


@pytest.mark.parametrize(
    ("usual_c", "rise_c", "swing_c", "hours"), [(19, 9, 6, 48), (19, 9, 6, 400), (38.6, 0.8, 0.1, 48)]
)
def test_a_hot_spell_is_one_alert_for_as_long_as_it_lasts(usual_c, rise_c, swing_c, hours):
    totals = weather(10 + hours // 24, usual_c, rise_c, hours, 0.65, swing_c)
    begin, end = said(feed(gateway(), totals), "alert")[:2]
    assert (begin["fault"], begin["time"] <= at(180)) == ("heat_stress", True)
    assert (end["episode"], end["time"] > at(168 + hours)) == (begin["episode"], True)


@pytest.mark.parametrize(
    ("usual_c", "rise_c", "intake", "alerts"),
    [(19, 9, 1, []), (0, 12, 0.8, []), (28, 0, 0.55, ["herd"]), (19, 9, 0.2, ["heat_stress", "herd"])],
)
def test_it_takes_both_heat_and_less_intake_and_hides_no_worse_trouble(usual_c, rise_c, intake, alerts):
    assert raised(feed(gateway(), weather(9, usual_c, rise_c, 48, intake))) == [
        (None, each) for each in alerts
    ]


def test_the_index_is_the_published_one():
    assert temperature_humidity_index(25, 100) == pytest.approx(77)
    assert temperature_humidity_index(30, 50) == pytest.approx(78.3)


def sensor(snapshot=None, **air):
    pipeline = gateway(snapshot, air={"topic": "barn/air"} | air)
    return AirSensor(Config(), AirSettings("barn/air", **air), pipeline), pipeline


def readings(plugin, hours, payload):
    return [each for hour in hours for each in plugin.receive("barn/air", payload(hour), START + hour * HOUR)]


def test_hot_days_with_cool_nights_are_one_alert_also_across_a_restart():
    def payload(hour):
        return json.dumps(
            {"temperature": 30 if 10 <= hour % 24 < 18 and hour < 72 else 15, "humidity": 60}
        ).encode()

    plugin, pipeline = sensor()
    messages = readings(plugin, range(30), payload)
    messages += readings(sensor(pipeline.snapshot())[0], range(30, 100), payload)
    begin, end = said(messages, "alert")
    assert (
        begin["reason"]
        == "the whole herd: heat stress, with the air at 30 °C and 60% humidity (an index of 80)"
    )
    assert (begin["time"], end["time"]) == (at(11), at(90))


def test_one_hot_reading_is_no_alert_and_a_dead_sensor_ends_one():
    plugin, pipeline = sensor()
    assert readings(plugin, [0, 1, 2], lambda hour: b"35" if hour == 1 else b"20") == []
    assert raised(readings(plugin, [3, 4], lambda hour: b"35")) == [(None, "heat_stress")]
    [end] = said(pipeline.feed([], START + 80 * HOUR), "alert")
    assert end["reason"] == "the heat can no longer be judged"


def test_fields_units_and_a_topic_for_humidity_are_as_configured():
    plugin, _ = sensor(unit="F", temperature_field="AM2301.Temperature", humidity_topic="barn/damp")
    plugin.receive("barn/damp", b"90", START)
    [alert] = said(readings(plugin, [0, 1], lambda hour: b'{"AM2301": {"Temperature": "75.2"}}'), "alert")
    assert (alert["figures"]["temperature"], alert["figures"]["humidity"]) == (24, 90)


@pytest.mark.parametrize("payload", [b"", b"hot", b"85", b'"nan"', b"[30]", b"true", b'{"t": 30}', b"\xff"])
def test_a_bad_reading_is_counted(payload):
    plugin, pipeline = sensor()
    assert readings(plugin, [0, 1], lambda hour: payload) == []
    assert pipeline.herd.counts["bad_air_readings"] == 2


def test_a_feeder_leaves_the_air_to_its_hub():
    with pytest.raises(InputError, match="on the hub"):
        AirSensor(Config(role="feeder"), AirSettings("barn/air"), gateway())


def test_a_running_gateway_hears_the_topic(tmp_path, broker):
    with Subscriber(broker) as seen, Gateway(tmp_path, broker, 'air = {topic = "barn/air"}') as running:
        wait_for(lambda: payloads(seen.messages, "status"))

        def is_refused():
            seen.client.publish("barn/air", "86")
            return "check `unit`" in running.log

        wait_for(is_refused)
