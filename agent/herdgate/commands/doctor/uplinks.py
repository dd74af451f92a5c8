"""Do uplinks arrive from each `[[uplink]]`, and what is read from them?"""

import time
from collections import Counter
from collections.abc import Iterator

from herdgate.commands.doctor.broker import Health, wait_until
from herdgate.commands.doctor.finding import Finding, failure
from herdgate.config import Config, MqttSettings, Uplink
from herdgate.messages import UplinkHealth
from herdgate.mqtt.connect import BrokerError, connect
from herdgate.plugins.lorawan.reader import UplinkReader
from herdgate_bridge.errors import InputError

MAPPING_CURE = "name its fields in a `mapping`, or give a `preset`; see docs/collars.md"
SILENCE_CURE = (
    "listen for longer with --seconds; if the server's console shows uplinks, check `format` and `topic`"
)


def check_uplinks(config: Config, seconds: float, health: Health | None) -> Iterator[Finding]:
    """Collars send seldom, so the service's account is taken where it has one, and otherwise we listen."""
    accounts = health.uplinks if health and len(health.uplinks) == len(config.uplink) else None
    for place, uplink in enumerate(config.uplink):
        if accounts and accounts[place].received:
            yield from _judge(accounts[place], "since the service started")
            continue
        try:
            reader = _listen(uplink, uplink.mqtt or config.mqtt, seconds)
        except (BrokerError, InputError) as error:
            yield failure("uplinks", f"{uplink.format}: {error}")
            continue
        if reader.report().received:
            yield from _judge(reader.report(), f"in {seconds:g} s")
        else:
            before = ", nor since the service started" if accounts else ""
            text = f"its broker answers, but none came on {reader.topic} in {seconds:g} s{before}"
            yield Finding("warn", "uplinks", f"{uplink.format}: {text}", SILENCE_CURE)


def _listen(uplink: Uplink, broker: MqttSettings, seconds: float) -> UplinkReader:
    reader = UplinkReader(uplink, Counter())

    def take(payload: bytes) -> None:
        reader.take(payload, time.time())
        reader.readings()

    # With no client id of the service's, so that the broker does not hang up on that.
    session = connect(
        broker,
        live_subscriptions=[reader.topic],
        on_message=lambda _client, _data, message: take(bytes(message.payload)),
    )
    wait_until(session, lambda: False, seconds)
    session.client.disconnect()
    return reader


def _judge(account: UplinkHealth, span: str) -> Iterator[Finding]:
    came = f"{account.format}: {account.received} came {span}, the last at {account.last_received}"
    if account.last_read:
        yield Finding("ok", "uplinks", f"{came}; last read from {account.last_read}")
    if account.last_read and account.unread:
        text = f"{account.unread} could not be read, such as {account.last_fault}"
        yield Finding("warn", "uplinks", text, f"if that is a cow's, {MAPPING_CURE}")
    if not account.last_read and account.unread:
        yield Finding("FAIL", "uplinks", f"{came}, but none was read: {account.last_fault}", MAPPING_CURE)
    if not account.last_read and not account.unread:
        yield Finding(
            "warn", "uplinks", f"{came}, but none had data on a port that is read", "check `f_port`"
        )
    if account.absent_fields:
        text = f"the mapping names fields that no uplink has had: {', '.join(account.absent_fields)}"
        yield Finding("warn", "uplinks", text, "compare it with the decoded fields in the server's console")
