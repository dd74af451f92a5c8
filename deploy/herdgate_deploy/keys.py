"""Signing keys: Ed25519 in PEM, as OpenSSL reads and writes them."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from herdgate_bridge.atomic_write import write_atomically
from herdgate_bridge.errors import InputError


def generate(name: Path) -> tuple[Path, Path]:
    """Write NAME.key, which only its owner can read, and NAME.pub."""
    stem = str(name).removesuffix(".key").removesuffix(".pub")
    private, public = Path(f"{stem}.key"), Path(f"{stem}.pub")
    for path in (private, public):
        if path.exists():
            raise InputError(f"{path}: it exists, and gateways may trust it; choose another name")
    key = Ed25519PrivateKey.generate()
    private.parent.mkdir(parents=True, exist_ok=True)
    secret = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    write_atomically(private, secret, 0o600)
    write_atomically(
        public, key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    )
    return private, public


def load_private_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = pem.load_pem_private_key(path.read_bytes(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(
            f"{path}: not an unencrypted Ed25519 private key; give the .key file of `herdgate keygen`"
        )
    return key
