"""Can the broker be reached and written to, and what has the service last told it?"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from paho.mqtt.client import MQTTMessage

from herdgate.commands.doctor.finding import Finding, failure
from herdgate.config import Config
from herdgate.messages import Doctor, TargetHealth, Topics, UplinkHealth
from herdgate.mqtt.connect import BrokerError, Session, connect, exchange
from herdgate.mqtt.presence import NAME_CLASH_CURE, NAME_CLASH_REASON
from herdgate_bridge.errors import InputError

WAIT_S = 10
LONG_BACKLOG = 10_000
BRIDGE_CURE = "check the gateway's power and network; `journalctl -u mosquitto` there tells more"


class PortHealth(Struct):
    """As much of a port's entry in `health` as is judged here."""

    port: str
    open: bool
    bytes_per_s: float | None
    counts: dict[str, int]


class Health(Struct):
    """As much of the service's `health` message as is judged here."""

    animals: int
    backlog: int
    store: str
    last_refusal: str | None
    ports: list[PortHealth]
    name_clash: bool = False
    notify: list[TargetHealth] = []
    uplinks: list[UplinkHealth] = []


def check_broker(config: Config) -> tuple[list[Finding], Health | None]:
    """The findings, and the service's health if it is online."""
    topics, heard = Topics(config.farm, config.gateway), dict[str, MQTTMessage]()
    status, health, bridge = (f"{topics.gateway_root}/{leaf}" for leaf in ("status", "health", "bridge"))
    try:
        session = connect(
            config.mqtt,
            subscriptions=[status, health, bridge],
            on_message=lambda _client, _data, message: heard.update({message.topic: message}),
        )
    except (BrokerError, InputError) as error:
        return [failure("broker", str(error))], None
    # The broker answers in order, so the retained messages have come once the probe is acknowledged.
    finding, report = _probe(session, config.mqtt.url, topics), None
    if bridge in heard and heard[bridge].payload == b"0":  # then `status` and `health` are out of date
        session.client.disconnect()
        return [finding, Finding("warn", "service", "it is offline: its bridge is down", BRIDGE_CURE)], None
    with suppress(KeyError, ValueError):
        if msgspec.json.decode(heard[status].payload, type=dict).get("status") == "online":
            if finding.verdict == "ok":  # the service answers the probe with a fresh one
                wait_until(session, lambda: health in heard and not heard[health].retain, WAIT_S)
            report = msgspec.json.decode(heard[health].payload, type=Health)
    session.client.disconnect()
    return [finding, *_service(report)], report


def _probe(session: Session, url: str, topics: Topics) -> Finding:
    probe, acks = topics.gateway(time.time(), Doctor()), list[Any]()
    session.client.on_publish = lambda _client, _data, _mid, reason, _properties: acks.append(reason)
    session.client.publish(probe.topic, msgspec.json.encode(probe.payload), qos=1)
    wait_until(session, lambda: bool(acks), WAIT_S)
    if acks and not acks[0].is_failure:
        return Finding("ok", "broker", f"{url} takes messages, by MQTT {session.version}")
    text = f"{url} takes no message on {probe.topic}: {acks[0] if acks else 'no answer'}"
    return Finding("FAIL", "broker", text, f"let this user write to {topics.root}/# in its access list")


def wait_until(session: Session, done: Callable[[], bool], seconds: float) -> None:
    """Exchange messages until `done`, the time is up or the connection is lost."""
    deadline = time.monotonic() + seconds
    while not done() and session.client.socket() and time.monotonic() < deadline:
        exchange(session.client, 0.1)


def _service(health: Health | None) -> list[Finding]:
    if health is None:
        cure = "start it with `sudo systemctl start herdgate`; `journalctl -u herdgate` tells why it stopped"
        return [Finding("warn", "service", "it is not online at the broker", cure)]
    findings = [Finding("ok", "service", f"online, with {health.animals} animal(s)")]
    if health.name_clash:
        findings.append(Finding("FAIL", "service", NAME_CLASH_REASON, NAME_CLASH_CURE))
    if health.store != "ok":
        findings.append(Finding("FAIL", "service", f"its store fails: {health.store}", "check the disk"))
    if health.last_refusal:
        text = f"the broker refused a message: {health.last_refusal}"
        findings.append(Finding("warn", "service", text, "check the broker's access list and size limit"))
    if health.backlog > LONG_BACKLOG:
        text = f"{health.backlog} messages wait for the broker"
        findings.append(Finding("warn", "service", text, "if that does not fall, check the network"))
    return findings
