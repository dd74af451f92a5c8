"""A real gateway and a real mosquitto that lose their power, together and alone."""

import subprocess

import pytest

from support.broker import Subscriber, retained_by, wait_for
from support.collar import low_battery
from support.command import HERDGATE, payloads
from support.gateway import Gateway
from support.schemas import validate


@pytest.fixture
def lasting(broker):
    """A subscriber whose session is in the broker's last save."""
    with Subscriber(broker) as subscriber:
        broker.save()
        yield subscriber


def alerts(subscriber):
    return payloads(subscriber.messages, "alert")


def raise_alert(gateway, subscriber, collar):
    gateway.write(low_battery(collar))
    wait_for(lambda: any(each["animal"] == str(collar) for each in alerts(subscriber)))
    wait_for(lambda: any(each["alerts"] for each in payloads(subscriber.messages, "recent_alerts")[-1:]))
    gateway.settle()


def wait_until_back(gateway, connections):
    wait_for(lambda: gateway.log.count("Connected to") >= connections)
    gateway.settle(8)


@pytest.mark.parametrize("gateway_too", [True, False])
def test_after_a_power_cut_an_open_alert_is_back_everywhere_under_its_id(
    tmp_path, broker, lasting, gateway_too
):
    with Gateway(tmp_path, broker) as gateway:
        with Subscriber(broker) as present:
            lasting.client.disconnect()
            lasting.client.loop_stop()
            raise_alert(gateway, present, 1)
        before = retained_by(broker)
        if gateway_too:
            gateway.kill()
        broker.kill()
        broker.start()
        if gateway_too:
            gateway.start()
        wait_until_back(gateway, 2)
        after = retained_by(broker)
        lasting.client.reconnect()
        lasting.client.loop_start()
        assert wait_for(lambda: alerts(lasting))[0] == alerts(present)[0]
    for leaf in "animal/1/alerts", "animal/1/device", "gateway/barn/attention":
        assert after[f"herdgate/hill/{leaf}"] == before[f"herdgate/hill/{leaf}"]
    assert after["herdgate/hill/gateway/barn/attention"]["count"] == 1
    (listed,) = after["herdgate/hill/gateway/barn/recent_alerts"]["alerts"]
    assert (listed["id"], listed["open"]) == (alerts(present)[0]["id"], True)
    validate(lasting.messages)


def test_only_the_alerts_that_the_broker_lost_are_sent_again(tmp_path, broker, lasting):
    with Gateway(tmp_path, broker) as gateway:
        raise_alert(gateway, lasting, 1)
        broker.save()
        raise_alert(gateway, lasting, 2)
        broker.kill()
        broker.start()
        wait_until_back(gateway, 2)
        wait_for(lambda: len(alerts(lasting)) >= 3)
    assert [each["animal"] for each in alerts(lasting)] == ["1", "2", "2"]


def test_ordinary_restarts_send_no_alert_twice(tmp_path, broker, lasting):
    with Gateway(tmp_path, broker) as gateway:
        raise_alert(gateway, lasting, 1)
        devices = len(payloads(lasting.messages, "device"))
        gateway.stop()
        gateway.start()
        gateway.reload()
        wait_until_back(gateway, 2)
        assert len(payloads(lasting.messages, "device")) == devices
        broker.stop()
        broker.start()
        wait_until_back(gateway, 3)
        raise_alert(gateway, lasting, 2)
    assert [each["animal"] for each in alerts(lasting)] == ["1", "2"]


def test_a_broker_that_goes_back_while_the_gateway_is_stopped_is_put_right(tmp_path, broker, lasting):
    with Gateway(tmp_path, broker) as gateway:
        raise_alert(gateway, lasting, 1)
        gateway.stop()
        broker.kill()
        broker.start()
        gateway.start()
        wait_for(lambda: len(alerts(lasting)) == 2 and "herdgate/hill/animal/1/device" in retained_by(broker))


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_retained_command_is_obeyed_once(tmp_path, broker, lasting, version):
    def command(text, paused, retain=False):
        lasting.client.publish("herdgate/hill/animal/1/command", text, qos=1, retain=retain)
        wait_for(lambda: payloads(lasting.messages, "alerts")[-1]["paused"] == paused)

    with Gateway(tmp_path, broker, mqtt=f'version = "{version}"') as gateway:
        raise_alert(gateway, lasting, 1)
        for _ in range(2):  # each time that somebody sends it, it counts
            command("pause", True, retain=True)
            command("resume", False)
        gateway.reload()
        gateway.settle()
        gateway.stop()
        gateway.start()
        wait_until_back(gateway, 2)
        assert not retained_by(broker)["herdgate/hill/animal/1/alerts"]["paused"]
        gateway.stop()
        lasting.client.publish(
            "herdgate/hill/animal/1/command", '"pause"', retain=True
        )  # at QoS 0, never queued
        gateway.start()
        wait_for(lambda: payloads(lasting.messages, "alerts")[-1]["paused"])


@pytest.mark.parametrize("mqtt", ["", 'client_id = "second"'], ids=["one session", "two sessions"])
def test_two_gateways_with_one_name_say_so(tmp_path, broker, lasting, mqtt):
    with Gateway(tmp_path / "a", broker) as first, Gateway(tmp_path / "b", broker, mqtt=mqtt) as second:
        wait_for(lambda: any(each["fault"] == "name_clash" for each in alerts(lasting)))
        assert "another gateway" in first.log + second.log

        def doctor_says_so():
            """The two learn of it some seconds apart, and either of them may answer the doctor."""
            doctor = [*HERDGATE, "doctor", "--config", first.config, "--seconds", "0.1"]
            done = subprocess.run(doctor, capture_output=True, text=True)
            return done.returncode == 1 and "FAIL  service: another gateway" in done.stdout

        wait_for(doctor_says_so)
