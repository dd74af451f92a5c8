"""A paho client, connected as the `[mqtt]` table says. No error that it raises or logs holds a secret."""

import os
import select
import socket
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from herdgate.config import MqttSettings
from herdgate.core.durations import DAY_S
from herdgate_bridge.errors import InputError

VERSIONS = {"5": MQTTProtocolVersion.MQTTv5, "3.1.1": MQTTProtocolVersion.MQTTv311}
SESSION_S = 30 * DAY_S
MAX_IN_FLIGHT = 100  # unacknowledged messages, unless the broker asks for fewer
MAX_IN_FLIGHT_INBOUND = 5000
ANSWER_S = 3  # some brokers meet MQTT 5 with silence
LOGIN_REFUSED = (134, 135)
MAX_PAYLOAD_BYTES = 1 << 20  # of a message that comes in
MAX_PACKET_BYTES = MAX_PAYLOAD_BYTES + (1 << 17)  # with room for the longest topic

OnMessage = Callable[[Client, Any, MQTTMessage], None]


class BrokerError(Exception):
    """The broker cannot be used. The message says why and what to do."""


class _Unanswered(BrokerError):
    """It took the connection but not the CONNECT, as one does that speaks only an older MQTT."""


class _BoundedClient(Client):
    """A client that keeps only the start of a huge packet, and lets the rest go by.

    MQTT 3.1.1 cannot ask the broker for a limit, and hanging up would only bring the message again. What is
    left of its payload is still over `MAX_PAYLOAD_BYTES`, by which the receiver knows to refuse it.
    """

    def _sock_recv(self, bufsize: int) -> bytes:
        del self._in_packet["packet"][MAX_PACKET_BYTES:]
        return super()._sock_recv(min(bufsize, MAX_PACKET_BYTES))


@dataclass(eq=False)
class Session:
    """One connection that the broker has accepted, with the limits that it has set."""

    client: Client
    version: str
    max_in_flight: int
    max_packet_bytes: int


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
        client = _BoundedClient(
            CallbackAPIVersion.VERSION2, client_id, clean_session, protocol=VERSIONS[version]
        )
        client.on_message, client.connect_timeout = on_message, timeout_s
        # The publisher keeps its own window. For paho's, each acknowledgement walks all that is in flight.
        client.max_inflight_messages_set(0 if persistent else MAX_IN_FLIGHT)
        client.username_pw_set(settings.username, password)
        if context:
            client.tls_set_context(context)
        if will:
            client.will_set(*will, qos=1, retain=True)
        limits = _handshake(client, settings, filters, persistent, answer_s)
        max_in_flight = min(MAX_IN_FLIGHT, getattr(limits, "ReceiveMaximum", MAX_IN_FLIGHT))
        return Session(client, version, max_in_flight, getattr(limits, "MaximumPacketSize", 1 << 28))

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
    to_write = [sock] if client.want_write() else []
    readable, writable, _ = select.select([sock], to_write, [], 0 if buffered else timeout_s)
    if readable or buffered:
        client.loop_read()
    if writable:
        client.loop_write()
    client.loop_misc()
    return bool(readable or buffered)


@contextmanager
def corked(client: Client) -> Iterator[None]:
    """paho writes each packet by itself. In here, a burst of them shares TCP segments."""
    _cork(client, True)
    try:
        yield
    finally:
        _cork(client, False)


def _cork(client: Client, on: bool) -> None:
    sock: Any = client.socket()
    if hasattr(socket, "TCP_CORK") and sock:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, on)


def hang_up(client: Client) -> None:
    """Drop the connection without a DISCONNECT, so that the broker publishes the will."""
    if sock := client.socket():
        sock.close()


def _handshake(
    client: Client, settings: MqttSettings, filters: list[tuple[str, int]], persistent: bool, timeout_s: float
) -> Properties | None:
    """Send CONNECT and wait for the answer. Returns the broker's limits."""
    answer: list[Any] = []

    def on_connect(client: Client, _data: Any, _flags: Any, reason: Any, limits: Properties | None) -> None:
        answer[:] = reason, limits
        if filters and not reason.is_failure:
            client.subscribe(filters)

    client.on_connect = on_connect
    options: dict[str, Any] = {}
    if client.protocol == VERSIONS["5"]:
        options = {"clean_start": not persistent, "properties": _our_limits(persistent)}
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
        return answer[1]
    hang_up(client)
    if not answer:
        cure = "check the port, mqtt:// or mqtts://, and whether it wants a `cert_file`"
        raise _Unanswered(f"{settings.url}: the broker did not answer; {cure}")
    if answer[0].value in LOGIN_REFUSED:
        raise BrokerError(f"{settings.url}: {answer[0]}; check `username` and `password_file`")
    raise _Unanswered(f"{settings.url}: the broker refused the connection: {answer[0]}")


def _our_limits(persistent: bool) -> Properties:
    limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    limits.MaximumPacketSize = MAX_PACKET_BYTES
    if persistent:
        limits.SessionExpiryInterval = SESSION_S
        limits.ReceiveMaximum = MAX_IN_FLIGHT_INBOUND
    return limits


def _systemd_credential(name: str) -> Path | None:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(folder, name) if folder and Path(folder, name).exists() else None
