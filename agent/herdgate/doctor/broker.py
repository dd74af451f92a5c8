"""Can the broker be reached and written to, and what has the service last told it?"""

import time
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from herdgate.config import Config
from herdgate.doctor.finding import Finding
from herdgate.messages import Topics
from herdgate.service.client import BrokerError, connect, exchange
from herdgate_bridge.errors import InputError

WAIT_S = 10
LONG_BACKLOG = 10_000


class PortHealth(Struct):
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


def check_broker(config: Config) -> tuple[list[Finding], Health | None]:
    """The findings, and the service's health if it is online."""
    topics, retained = Topics(config.farm, config.gateway), {}
    try:
        connection = connect(
            config.mqtt,
            subscriptions=[f"{topics.gateway_root}/{leaf}" for leaf in ("status", "health")],
            on_message=lambda _client, _data, each: retained.update(
                {each.topic.split("/")[-1]: each.payload}
            ),
        )
    except (BrokerError, InputError) as error:
        text, _, cure = str(error).rpartition("; ")
        return [Finding("FAIL", "broker", text or cure, cure if text else "")], None
    client, acks = connection.client, list[Any]()
    client.on_publish = lambda _client, _data, _mid, reason, _properties: acks.append(reason)
    # The broker answers in order, so the retained messages come before this one's acknowledgement.
    probe = topics.gateway("doctor", time.time(), {})
    client.publish(probe.topic, msgspec.json.encode(probe.payload), qos=1)
    deadline = time.monotonic() + WAIT_S
    while not acks and client.socket() and time.monotonic() < deadline:
        exchange(client, 0.1)
    client.disconnect()
    if acks and not acks[0].is_failure:
        finding = Finding("ok", "broker", f"{config.mqtt.url} takes messages, by MQTT {connection.version}")
    else:
        text = f"{config.mqtt.url} takes no message on {probe.topic}: {acks[0] if acks else 'no answer'}"
        finding = Finding(
            "FAIL", "broker", text, f"let this user write to {topics.root}/# in its access list"
        )
    health = None
    with suppress(KeyError, ValueError):
        if msgspec.json.decode(retained["status"], type=dict).get("status") == "online":
            health = msgspec.json.decode(retained["health"], type=Health)
    return [finding, *_service(health)], health


def _service(health: Health | None) -> list[Finding]:
    if health is None:
        cure = "start it with `sudo systemctl start herdgate`; `journalctl -u herdgate` tells why it stopped"
        return [Finding("warn", "service", "it is not online at the broker", cure)]
    findings = [Finding("ok", "service", f"online, with {health.animals} animal(s)")]
    if health.store != "ok":
        findings.append(Finding("FAIL", "service", f"its store fails: {health.store}", "check the disk"))
    if health.last_refusal:
        text = f"the broker refused a message: {health.last_refusal}"
        findings.append(Finding("warn", "service", text, "check the broker's access list and size limit"))
    if health.backlog > LONG_BACKLOG:
        text = f"{health.backlog} messages wait for the broker"
        findings.append(Finding("warn", "service", text, "if that does not fall, check the network"))
    return findings
