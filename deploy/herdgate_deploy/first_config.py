"""The configuration that a first install writes, from the options of `herdgate install`."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from herdgate.config import Config
from herdgate.files.key_file import load_public_key
from herdgate_bridge.errors import InputError

TEMPLATE = """\
# Every key is described in docs/configuration.md. After a change: sudo systemctl reload herdgate
farm = {farm}
gateway = {gateway}
home_assistant = {home_assistant}

[mqtt]
url = {url}
{login}
[models]
trusted_keys = {trusted_keys}

{sources}{web}"""
WEB = """
# The herd page. After a change: sudo systemctl restart herdgate-web
[web]
listen = "0.0.0.0:8443"
"""
SOURCE = "[[source]]\nport = {port}\nformat = {format}\n"
NO_SOURCE = """\
# Name each receiver. `ls /dev/serial/by-id` lists those that are plugged in.
# [[source]]
# port = "/dev/serial/by-id/usb-receiver"
# format = "frames"
"""


@dataclass
class InstallOptions:
    """The options of `herdgate install`. One that was not given is None or empty."""

    farm: str | None = None
    gateway: str | None = None
    ports: tuple[str, ...] = ()
    format: str = "frames"
    broker: str | None = None
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    trust: Path | None = None
    home_assistant: bool = False
    web: bool | None = None  # a first configuration has the page unless this is False

    def files(self) -> dict[str, tuple[bytes, int]]:
        """The contents and mode of each file for the configuration's folder, the configuration last."""
        if self.trust:
            load_public_key(self.trust)
        copies = {"mqtt-password": self.password_file, "ca.crt": self.ca_file, "farm.pub": self.trust}
        files = {
            name: (path.read_bytes(), 0o640 if name == "mqtt-password" else 0o644)
            for name, path in copies.items()
            if path
        }
        text = self._text()
        try:
            msgspec.convert(tomllib.loads(text), Config, dec_hook=lambda _, value: Path(value))
        except ValueError as error:
            raise InputError(f"the options make a bad configuration: {error}") from None
        return files | {"herdgate.toml": (text.encode(), 0o644)}

    def unmet_by(self, config: Config) -> str:
        """The options that an existing configuration goes against. The first install's go against none."""
        ports = {(source.port, source.format) for source in config.source}
        met = {
            "--farm": self.farm in (None, config.farm),
            "--gateway": self.gateway in (None, config.gateway),
            "--port": ports >= {(port, self.format) for port in self.ports},
            "--broker": self.broker in (None, config.mqtt.url),
            "--username": self.username in (None, config.mqtt.username),
            "--password-file": _among(self.password_file, config.mqtt.password_file),
            "--ca-file": _among(self.ca_file, config.mqtt.ca_file),
            "--trust": _among(self.trust, *config.models.trusted_keys),
            "--home-assistant": config.home_assistant or not self.home_assistant,
            "--no-web": self.web is not False or not config.web,
            "--web": not self.web or config.role != "feeder",
        }
        return ", ".join(option for option in met if not met[option])

    def _text(self) -> str:
        usual = Config()
        login = {
            "username": self.username,
            "password_file": self.password_file and "mqtt-password",
            "ca_file": self.ca_file and "ca.crt",
        }
        sources = [SOURCE.format(port=_toml(port), format=_toml(self.format)) for port in self.ports]
        return TEMPLATE.format(
            farm=_toml(self.farm or usual.farm),
            gateway=_toml(self.gateway or usual.gateway),
            home_assistant=_toml(self.home_assistant),
            url=_toml(self.broker or usual.mqtt.url),
            login="".join(f"{key} = {_toml(value)}\n" for key, value in login.items() if value),
            trusted_keys=_toml(["farm.pub"] if self.trust else []),
            sources="\n".join(sources) or NO_SOURCE,
            web="" if self.web is False else WEB,
        )


def _toml(value: object) -> str:
    """JSON's strings, booleans and lists are TOML's too."""
    return msgspec.json.encode(value).decode()


def _among(given: Path | None, *configured: Path | None) -> bool:
    return given is None or given.read_bytes() in [path.read_bytes() for path in configured if path]
