"""The public keys whose pushed models a gateway trusts."""

from pathlib import Path
from typing import TYPE_CHECKING

from herdgate_bridge.errors import InputError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def load_public_key(path: Path) -> "Ed25519PublicKey":
    # The library takes 9 MB, which a gateway that trusts no key is spared.
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    try:
        key = load_pem_public_key(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}; copy the .pub file there, or mend `trusted_keys`"
        ) from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(f"{path}: not an Ed25519 public key; trust the .pub file of `herdgate keygen`")
    return key
