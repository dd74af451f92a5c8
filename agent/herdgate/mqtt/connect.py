"""A paho client, connected as the `[mqtt]` table says. No error or log line of it holds a secret."""

import os
import select
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from herdgate.config import MqttSettings
from herdgate_bridge.errors import InputError

VERSIONS = {"5": MQTTProtocolVersion.MQTTv5, "3.1.1": MQTTProtocolVersion.MQTTv311}
SESSION_S = 30 * 86400
WINDOW = 100  # messages in flight, unless the broker asks for fewer
INBOUND_WINDOW = 5000
ANSWER_S = 3  # some brokers meet MQTT 5 with silence
LOGIN_REFUSED = (134, 135)

OnMessage = Callable[[Client, Any, MQTTMessage], None]


class BrokerError(Exception):
    """The broker cannot be used, told in one line with the cure."""


class _Unanswered(BrokerError):
    """It took the connection but not the CONNECT, as one does that speaks only an older MQTT."""


@dataclass
class Session:
    client: Client
    version: str
    window: int
    most_bytes: int  # in one packet
    resumed: bool  # the broker remembers the session, and so presumably what was retained


def credentials(settings: MqttSettings) -> tuple[str | None, ssl.SSLContext | None]:
    """The password and the TLS context, from their files."""
    password, context = None, None
    if settings.username and (path := settings.password_file or _systemd_credential("mqtt-password")):
        try:
            password = path.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeDecodeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
            raise InputError(f"{path}: {reason}; `password_file` names a file with the password") from None
    if settings.tls:
        try:
            path = settings.ca_file
            context = ssl.create_default_context(cafile=path)
            if path := settings.cert_file:
                # The empty passphrase keeps OpenSSL from asking for one.
                context.load_cert_chain(
                    path, settings.key_file or _systemd_credential("mqtt-key"), password=""
                )
        except OSError as error:
            cure = "certificates and keys must be readable PEM files, and a key has no passphrase"
            raise InputError(f"{path}: {error.strerror}; {cure}") from None
    return password, context


def connect(
    settings: MqttSettings,
    client_id: str = "",
    *,
    subscriptions: Sequence[str] = (),
    live_subscriptions: Sequence[str] = (),
    on_message: OnMessage | None = None,
    will: tuple[str, bytes] | None = None,
    persistent: bool = False,
    timeout_s: float = 10,
) -> Session:
    """Connect by MQTT 5, or by 3.1.1 if that is refused. The client's loop is left to the caller."""
    password, context = credentials(settings)
    filters = [(topic, 1) for topic in subscriptions] + [(topic, 0) for topic in live_subscriptions]

    def attempt(version: str, answer_s: float) -> Session:
        clean_session = None if version == "5" else not persistent
        client = Client(CallbackAPIVersion.VERSION2, client_id, clean_session, protocol=VERSIONS[version])
        client.on_message, client.connect_timeout = on_message, timeout_s
        client.max_inflight_messages_set(WINDOW)
        client.username_pw_set(settings.username, password)
        if context:
            client.tls_set_context(context)
        if will:
            client.will_set(*will, qos=1, retain=True)
        resumed, limits = _greet(client, settings, filters, persistent, answer_s)
        window = min(WINDOW, getattr(limits, "ReceiveMaximum", WINDOW))
        return Session(client, version, window, getattr(limits, "MaximumPacketSize", 1 << 28), resumed)

    if settings.version != "auto":
        return attempt(settings.version, timeout_s)
    try:
        return attempt("5", min(timeout_s, ANSWER_S))
    except _Unanswered:
        return attempt("3.1.1", timeout_s)


def exchange(client: Client, timeout_s: float) -> bool:
    """Wait for the socket, then read and write once, on this thread. Returns whether anything came."""
    sock: Any = client.socket()
    if hasattr(socket, "TCP_QUICKACK"):
        # mosquitto holds its PUBACKs until TCP has acknowledged the first, which by default waits 40 ms.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
    buffered = isinstance(sock, ssl.SSLSocket) and sock.pending()
    readable, writable, _ = select.select(
        [sock], [sock] * client.want_write(), [], 0 if buffered else timeout_s
    )
    if readable or buffered:
        client.loop_read()
    if writable:
        client.loop_write()
    client.loop_misc()
    return bool(readable or buffered)


def hang_up(client: Client) -> None:
    """Drop the connection without a DISCONNECT, so that the broker publishes the will."""
    if sock := client.socket():
        sock.close()


def _greet(
    client: Client, settings: MqttSettings, filters: list[tuple[str, int]], persistent: bool, timeout_s: float
) -> tuple[bool, Properties | None]:
    """Send CONNECT and wait for the answer. Returns whether the session goes on, and the broker's limits."""
    answer: list[Any] = []

    def on_connect(client: Client, _data: Any, flags: Any, reason: Any, limits: Properties | None) -> None:
        answer[:] = reason, flags.session_present, limits
        if filters and not reason.is_failure:
            client.subscribe(filters)

    client.on_connect = on_connect
    options: dict[str, Any] = {}
    if persistent and client.protocol == VERSIONS["5"]:
        options = {"clean_start": False, "properties": Properties(PacketTypes.CONNECT)}  # type: ignore[no-untyped-call]
        options["properties"].SessionExpiryInterval = SESSION_S
        options["properties"].ReceiveMaximum = INBOUND_WINDOW
    try:
        client.connect(*settings.address, settings.keepalive_s, **options)
    except ssl.SSLCertVerificationError as error:
        cure = "check `ca_file`, the host's name and this machine's clock"
        raise BrokerError(f"{settings.url}: its certificate fails ({error.verify_message}); {cure}") from None
    except OSError as error:
        cure = "check `url`, and that the broker is running"
        raise BrokerError(f"{settings.url}: {error.strerror or error}; {cure}") from None
    deadline = time.monotonic() + timeout_s
    try:
        while not answer and client.socket() and time.monotonic() < deadline:
            exchange(client, 0.1)
    except Exception:  # paho raises all sorts at an answer that it cannot parse
        answer.clear()
    if answer and not answer[0].is_failure:
        return answer[1], answer[2]
    hang_up(client)
    if not answer:
        cure = "check the port, mqtt:// or mqtts://, and whether it wants a `cert_file`"
        raise _Unanswered(f"{settings.url}: the broker did not answer; {cure}")
    if answer[0].value in LOGIN_REFUSED:
        raise BrokerError(f"{settings.url}: {answer[0]}; check `username` and `password_file`")
    raise _Unanswered(f"{settings.url}: the broker refused the connection: {answer[0]}")


def _systemd_credential(name: str) -> Path | None:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(folder, name) if folder and Path(folder, name).exists() else None
