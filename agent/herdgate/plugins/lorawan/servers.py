"""The uplink messages of LoRaWAN network servers. Both leave out a field that is zero or empty."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, json

MAX_BYTES = 1 << 16  # of one message
Name = Annotated[str, Meta(max_length=200)]
Moment = Annotated[datetime, Meta(tz=True)]


class Delivery(NamedTuple):
    """One uplink, whichever server it came from."""

    eui: str
    name: str
    received: datetime | None
    f_port: int
    f_cnt: int
    payload: bytes
    fields: dict[str, Any] | None  # as the server's own codec decoded them


class _DeviceInfo(Struct, rename="camel"):
    dev_eui: Name
    device_name: Name = ""


class _UplinkEvent(Struct, rename="camel"):
    device_info: _DeviceInfo
    time: Moment | None = None
    f_port: int = 0
    f_cnt: int = 0
    data: bytes = b""
    object: dict[str, Any] | None = None


class _EndDeviceIds(Struct):
    device_id: Name = ""
    dev_eui: Name = ""  # a device that is activated by personalization may have none


class _UplinkMessage(Struct):
    f_port: int = 0
    f_cnt: int = 0
    frm_payload: bytes = b""
    decoded_payload: dict[str, Any] | None = None


class _ApplicationUp(Struct):
    end_device_ids: _EndDeviceIds
    uplink_message: _UplinkMessage
    received_at: Moment | None = None


def _chirpstack(message: bytes) -> Delivery:
    up = json.decode(message, type=_UplinkEvent)
    device = up.device_info
    return Delivery(device.dev_eui, device.device_name, up.time, up.f_port, up.f_cnt, up.data, up.object)


def _things_stack(message: bytes) -> Delivery:
    up = json.decode(message, type=_ApplicationUp)
    ids, body = up.end_device_ids, up.uplink_message
    content = (body.f_port, body.f_cnt, body.frm_payload, body.decoded_payload)
    return Delivery(ids.dev_eui, ids.device_id, up.received_at, *content)


class Server(NamedTuple):
    """Where a server publishes its uplinks, and how one is read."""

    topic: str
    read: Callable[[bytes], Delivery]
    known_by: bytes  # a key that each of its messages has


SERVERS = {
    "chirpstack": Server("application/+/device/+/event/up", _chirpstack, b'"deviceInfo":'),
    "things-stack": Server("v3/+/devices/+/up", _things_stack, b'"end_device_ids":'),
}


def server_of(head: bytes) -> str | None:
    """Whose messages a file that begins so holds, if any server's."""
    return next((name for name, server in SERVERS.items() if server.known_by in head), None)
