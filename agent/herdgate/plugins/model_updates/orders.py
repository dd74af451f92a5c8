"""What travels in a push: a signed order, and the chunks of the bundle that it names.

Both are retained, under `herdgate/<farm>/push/all` or `…/push/gateway/<gateway>`, so a gateway that was away
finds them when it returns. Only the order is signed; it holds the bundle's size and digest.
"""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from herdgate.core.behavior.bundle import MAX_BYTES
from herdgate.messages import about, topic_level

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

CHUNK_BYTES = 45_000  # under 64 kB in base64, which every broker takes
MAX_CHUNKS = math.ceil(MAX_BYTES / CHUNK_BYTES)
MAX_MESSAGE_BYTES = 64_000
PURPOSE = b"herdgate order\n"  # so that nothing else signed with the same key can pass as an order
T = TypeVar("T")


class Order(Struct, frozen=True, forbid_unknown_fields=True):
    """A signed instruction to gateways to run a bundle, or to return to the one before."""

    farm: Annotated[str, about("The farm")]
    gateway: Annotated[str | None, about("The gateway, or null for all")]
    serial: Annotated[int, Meta(ge=1), about("Higher than that of every earlier order")]
    action: Annotated[Literal["push", "rollback"], about("What to do")]
    model: Annotated[Annotated[str, Meta(max_length=200)] | None, about("The bundle's id")] = None
    size: Annotated[int, Meta(ge=0), about("The bundle's bytes")] = 0
    sha256: Annotated[str, about("The bundle's digest, in hexadecimal")] = ""
    # A gateway that never got the model has nothing to undo.
    leave: Annotated[dict[str, str], about("For a rollback, by gateway, the model to leave")] = {}
    format: Annotated[Literal[1], about("The version of this layout")] = 1
    signature: Annotated[bytes, about("Ed25519, in base64")] = b""

    @property
    def chunks(self) -> int:
        return math.ceil(self.size / CHUNK_BYTES)

    def signed(self, key: "Ed25519PrivateKey") -> "Order":
        return msgspec.structs.replace(self, signature=key.sign(self._text()))

    def signed_by(self, keys: Iterable["Ed25519PublicKey"]) -> bool:
        from cryptography.exceptions import InvalidSignature  # see key_file.py for why it is loaded late

        for key in keys:
            try:
                key.verify(self.signature, self._text())
            except InvalidSignature:
                continue
            return True
        return False

    def _text(self) -> bytes:
        return PURPOSE + msgspec.json.encode(msgspec.structs.replace(self, signature=b""), order="sorted")


class Chunk(Struct, frozen=True):
    """One piece of a pushed bundle, small enough for any broker."""

    # By the serial, what an earlier push left on the topic is not taken for this one's.
    serial: Annotated[int, Meta(ge=1), about("That of its order")]
    data: Annotated[bytes, Meta(max_length=CHUNK_BYTES), about("At most 45,000 bytes, in base64")]


def push_root(farm: str, gateway: str | None) -> str:
    """Below it are `order` and `chunk/<n>`."""
    addressee = "all" if gateway is None else f"gateway/{topic_level(gateway)}"
    return f"herdgate/{topic_level(farm)}/push/{addressee}"


def decode(payload: bytes, kind: type[T]) -> T:
    """Raises ValueError."""
    if len(payload) > MAX_MESSAGE_BYTES:
        raise ValueError(f"it is over {MAX_MESSAGE_BYTES // 1000} kB")
    try:
        return msgspec.json.decode(payload, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)[:200]) from None
