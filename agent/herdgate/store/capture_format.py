"""The capture file: a gzip stream of records, each a `u32` length and then MessagePack.

The first is a `Header`. A `Port` comes before the first `Turn` that has bytes of it, and a `Server`
before the first `Uplinks` from it. Version 1 has neither of those two.
"""

import struct
from pathlib import Path
from typing import Any

from msgspec import Struct

SUFFIX = ".capture"
VERSION = 2
LENGTH = struct.Struct("<I")
MAX_RECORD_BYTES = 64 << 20


class Header(Struct, tag="herdgate capture", frozen=True):
    """The first record of a capture file."""

    version: int
    gateway: str
    run: str  # the same in all files from one start of the service
    number: int  # of the file in its run


class Port(Struct, tag="port"):
    """A port that the file has bytes from. Its number is its place among the file's ports."""

    source: dict[str, Any]
    mapping: bytes | None  # the mapping file's content, so that a capture can be read anywhere


class Turn(Struct, tag="turn"):
    """What the ports gave in one turn of the service."""

    arrival: float
    chunks: list[tuple[int, bytes, bool]]  # the port's number, its bytes, and whether it then broke off
    step_s: float = 0  # how far the clock stepped just before


class Server(Struct, tag="server"):
    """An `[[uplink]]`, without its broker and login. Its number is its place among the file's servers."""

    settings: dict[str, Any]
    mapping: bytes | None


class Uplinks(Struct, tag="uplinks"):
    """Messages that network servers gave in one turn."""

    arrival: float
    messages: list[tuple[int, bytes]]  # the server's number, and its message


CaptureRecord = Header | Port | Turn | Server | Uplinks


def is_capture(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX
