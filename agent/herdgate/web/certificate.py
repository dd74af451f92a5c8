"""The gateway's own TLS certificate, for a farm that has none."""

import socket
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from herdgate.config import WebSettings
from herdgate.store.records import as_owner_of
from herdgate_bridge.atomic_write import write_atomically

LIFETIME = timedelta(days=820)  # Apple's devices refuse one of over 825
RENEW_BEFORE = timedelta(days=30)


def own_certificate(state_dir: Path, settings: WebSettings) -> Path:
    """The file of the certificate and its key, made anew if it is missing, old or for another name."""
    path, name = state_dir / "web" / "certificate.pem", urlsplit(settings.page_url).hostname or ""
    with as_owner_of(state_dir):
        if not _is_good(path, name):
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, _make([name, socket.gethostname(), "localhost", "127.0.0.1"]), 0o600)
    return path


def fingerprint(path: Path) -> str:
    """As browsers show it."""
    return x509.load_pem_x509_certificate(path.read_bytes()).fingerprint(hashes.SHA256()).hex(" ").upper()


def _is_good(path: Path, name: str) -> bool:
    try:
        certificate = x509.load_pem_x509_certificate(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return False
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return _general_name(name) in names and datetime.now(UTC) < certificate.not_valid_after_utc - RENEW_BEFORE


def _make(names: list[str]) -> bytes:
    key, start = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC) - timedelta(days=1)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "herdgate")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + LIFETIME)
        .add_extension(x509.SubjectAlternativeName(map(_general_name, dict.fromkeys(names))), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem) + secret


def _general_name(name: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ip_address(name))
    return x509.DNSName(name.encode("idna").decode())


if __name__ == "__main__":
    try:
        print(own_certificate(Path(sys.argv[1]), WebSettings(url=sys.argv[2])))
    except OSError as error:
        sys.exit(error.strerror)
