"""The `[mqtt]`, `[store]` and `[capture]` tables of the configuration."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

PORTS = {"mqtt": 1883, "mqtts": 8883}


class MqttSettings(Struct, frozen=True, forbid_unknown_fields=True):
    url: str = "mqtt://127.0.0.1:1883"
    version: Literal["auto", "5", "3.1.1"] = "auto"
    username: str | None = None
    password_file: Path | None = None  # without it, the systemd credential `mqtt-password`
    ca_file: Path | None = None  # without it, the system's authorities
    cert_file: Path | None = None
    key_file: Path | None = None  # without it, the systemd credential `mqtt-key`, or else `cert_file`
    client_id: str | None = None
    keepalive_s: Annotated[int, Meta(ge=5, le=3600)] = 30

    def __post_init__(self) -> None:
        # No error repeats the URL, which could hold a password.
        if "@" in self.url:
            raise ValueError("`url` must not hold a login; set `username` and `password_file`")
        try:
            host, _ = self.address
            host.encode("idna")
        except (KeyError, ValueError):
            host = ""
        if not host:
            raise ValueError("`url` must look like mqtt://host:1883, or mqtts://host:8883 for TLS")
        if not self.tls and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("`url` must start with mqtts:// for the certificates to be used")
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs a `username`")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`")

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        usual_port = PORTS[parts.scheme]
        return parts.hostname or "", parts.port or usual_port

    @property
    def tls(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"


class StoreSettings(Struct, frozen=True, forbid_unknown_fields=True):
    outbox_mb: Annotated[float, Meta(gt=0)] = 1000
    history_days: Annotated[int, Meta(ge=1)] = 400


class CaptureSettings(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = False
    folder: Path | None = None  # without it, `captures` in the state directory
    max_mb: Annotated[float, Meta(gt=0)] = 2000
    rotate_min: Annotated[float, Meta(gt=0)] = 60
