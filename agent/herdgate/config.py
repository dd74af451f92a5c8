"""Every setting of the configuration file. `make schemas` puts the keys' docstrings into the manual."""

import re
import socket
from datetime import time
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzlocal
from msgspec import Meta, Struct, defstruct, field

from herdgate.alert_kinds import KINDS, SEVERITIES
from herdgate_bridge.columns.words import check_encoding
from herdgate_bridge.wire.source import Source

Name = Annotated[str, Meta(min_length=1, max_length=100)]


PORTS = {"mqtt": 1883, "mqtts": 8883}


class MqttSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`[mqtt]`: a broker, and how to log in to it."""

    url: str = "mqtt://127.0.0.1:1883"
    """`mqtts://` is TLS, on port 8883 unless given. A login in the URL is refused."""
    version: Literal["auto", "5", "3.1.1"] = "auto"
    """`auto` is MQTT 5, or 3.1.1 if the broker refuses that or is silent for 3 s."""
    username: str | None = None
    """The login, if the broker asks for one."""
    password_file: Path | None = None
    """A file that holds only the password. Without it, the systemd credential `mqtt-password`."""
    ca_file: Path | None = None
    """Who may vouch for the broker, whose certificate and name are always checked. Without it, the system's
    authorities."""
    cert_file: Path | None = None
    """The gateway's own certificate, in PEM."""
    key_file: Path | None = None
    """Its key, with no passphrase. Without it, the systemd credential `mqtt-key`, or else `cert_file`."""
    client_id: str | None = None
    """The broker keeps this session for 30 days. Without it, `herdgate.<farm>.gateway.<gateway>`."""
    keepalive_s: Annotated[int, Meta(ge=5, le=3600)] = 30
    """A dead connection is noticed within twice this."""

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
    """`[store]`: how much is kept on disk."""

    outbox_mb: Annotated[float, Meta(gt=0)] = 1000
    """The most that waiting messages take. A week of 200 collars takes about 200 MB."""
    history_days: Annotated[int, Meta(ge=1)] = 400
    """Older rows are deleted."""
    positions_mb: Annotated[float, Meta(ge=0)] = 400
    """The most that positions take. The oldest go first, and 0 keeps none."""


class CaptureSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`[capture]`: recording of the ports' raw bytes."""

    enabled: bool = False
    """A reload starts or stops recording."""
    folder: Path | None = None
    """Without it, `captures` in the state directory."""
    max_mb: Annotated[float, Meta(gt=0)] = 2000
    """The oldest files are deleted to stay under it. One that you rename is left alone."""
    rotate_min: Annotated[float, Meta(gt=0)] = 60
    """A file also ends at 50 MB, or at a tenth of `max_mb`."""


TopicFilter = Annotated[str, Meta(pattern=r"^((\+|[^/+#]*)/)*(\+|#|[^/+#]+)$")]


class Uplink(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[uplink]]`: a LoRaWAN network server."""

    format: Literal["chirpstack", "things-stack"]
    """The kind of server."""
    topic: TopicFilter | None = None
    """A topic filter. Without it, the uplinks of every application."""
    mqtt: MqttSettings | None = None
    """The server's broker, with the keys of `[mqtt]`. Without it, the gateway's own."""
    collar: Literal["eui", "name"] = "eui"
    """What a collar is called: its DevEUI in lower case, or its name on the server."""
    f_port: Annotated[int, Meta(ge=1, le=255)] | None = None
    """Read only this port."""
    mapping: Path | None = None
    """A file that names the fields which the server has decoded, to read in place of our payloads."""
    preset: str | None = None
    """In place of a mapping, for a bought tracker: `dragino`, `sensecap` or `digital-matter`."""

    def __post_init__(self) -> None:
        if self.mapping and self.preset:
            raise ValueError("`preset` cannot stand beside `mapping`; name the preset in the mapping's file")


class HubSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`[hub]`: how long a hub waits for its feeders."""

    wait_s: Annotated[float, Meta(ge=0)] = 90
    """How long totals wait for a better copy. A fully covered interval that follows the last does not
    wait."""
    offline_wait_h: Annotated[float, Meta(ge=0)] = 6
    """How long a gap in a cow's totals waits for her last feeder, if that is offline."""


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`[models]`: the bundle, and who may push one."""

    bundle: Path | None = None
    """The bundle to run until one is pushed. Without it, the default model."""
    trusted_keys: tuple[Path, ...] = ()
    """The public keys whose pushes are accepted. To change keys, list both, and then drop the old."""


Share = Annotated[float, Meta(ge=0, le=1)]


class ActivitySettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`[activity]`: the interval, and the activity index."""

    interval_min: Annotated[int, Meta(ge=1, le=120)] = 15
    """The length of an interval, which must divide a day."""
    idle_below: Share = 0.25
    """An index below this is idle."""
    active_from: Share = 0.90
    """An index from this up is active."""
    learn_hours: Annotated[float, Meta(ge=0)] = 12
    """How long a new fit learns before it gives an index."""
    fit: Path | None = None
    """A file from `herdgate standardize --save`, to start from."""

    def __post_init__(self) -> None:
        if self.idle_below > self.active_from:
            raise ValueError("idle_below must not be above active_from")
        if 1440 % self.interval_min:
            raise ValueError("interval_min must divide a day")


Factor = Annotated[float, Meta(ge=0, le=4)]


class ByKind(Struct, frozen=True, forbid_unknown_fields=True):
    """A factor for each kind of alert. At 2 a rule needs half the evidence that it needs at 1; 0 is off."""

    def __getitem__(self, kind: str) -> float:
        return getattr(self, kind)


if TYPE_CHECKING:
    Sensitivity = ByKind
else:
    Sensitivity = defstruct(
        "Sensitivity", [(kind, Factor, 1) for kind in KINDS], bases=(ByKind,), module=__name__
    )


class AlertSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`[alerts]`: the fences, and the rules' limits."""

    sensitivity: Sensitivity = Sensitivity()
    """A factor for each kind of alert, as in `{ heat = 1.1 }`. Limits, margins and waiting times are divided
    by it, and 0 is off."""
    fences: Path | None = None
    """Paddocks, keep-out areas and water, as GeoJSON, KML or KMZ."""
    synchronized: tuple[str, ...] = ()
    """The groups whose cows come into heat together, and so are not compared with one another."""
    silent_min: Annotated[float, Meta(gt=0)] = 30
    """The shortest silence that is an alert."""
    low_battery_mv: Annotated[float, Meta(ge=0)] = 3400
    """It suits one lithium cell."""


Topic = Annotated[str, Meta(pattern=r"^[^+#]+$")]


class AirSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`[air]`: where the air's temperature and humidity are published, for heat stress."""

    topic: Topic
    """On the gateway's broker, at least every 3 h: a bare temperature, or JSON with the two fields. Retained
    copies are ignored."""
    humidity_topic: Topic | None = None
    """Where the humidity comes apart. Without any humidity, 50% is assumed."""
    temperature_field: Name = "temperature"
    """Dots lead into objects, as in `AM2301.Temperature`."""
    humidity_field: Name = "humidity"
    """Likewise, in percent."""
    unit: Literal["C", "F"] = "C"
    """Of the temperature."""
    index_limit: Annotated[float, Meta(ge=60, le=95)] = 72
    """The temperature-humidity index at which heat stress starts, usually 68 to 72."""


GESTATION_DAYS, MAX_NO_HEAT_DAYS = 283, 60
Days = Annotated[int, Meta(ge=0, le=366)]


class ListSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`[lists]`: who is on each list, and over how long the rates are taken."""

    wait_days: Days = 45
    """After calving, before she is bred."""
    recorded_heat_h: Annotated[float, Meta(gt=0, le=72)] = 24
    """The breeding window of a `heat` record. An alert has its own."""
    returns_from_days: Days = 18
    """Her first day on `returns`, after an insemination."""
    returns_until_days: Days = 24
    """Her last day on it."""
    check_after_days: Days = 32
    """After an insemination, before a pregnancy check."""
    recheck_days: Days = 14
    """How long a heat keeps a pregnant cow on `pregnancy-check`."""
    cycling_by_days: Days = 60
    """After calving, by when she should cycle."""
    no_heat_days: Annotated[int, Meta(ge=1, le=MAX_NO_HEAT_DAYS)] = 30
    """The watched days without a heat that put her on `not-cycling`."""
    calving_days: Days = 14
    """How long before she is due she is on `calving`."""
    gestation_days: Annotated[int, Meta(ge=100, le=366)] = GESTATION_DAYS
    """From the insemination that held to her due date, where none is recorded."""
    fresh_days: Days = 21
    """How long after calving she is on `fresh`."""
    unheard_h: Annotated[float, Meta(gt=0)] = 26
    """She is `missing` after this long, or as soon as her collar has a `silent` alert."""
    submission_days: Annotated[int, Meta(ge=1, le=366)] = 21
    """The span of the submission rate."""
    conception_days: Annotated[int, Meta(ge=1, le=366)] = 180
    """The span of the conception rate."""

    def __post_init__(self) -> None:
        if self.returns_from_days > self.returns_until_days:
            raise ValueError("`returns_from_days` must not be above `returns_until_days`")


MAX_NOTIFY_TARGETS = 10  # each may have a process at the same time


class NotifySettings(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[notify]]`: where alerts go besides the broker. No error repeats its URL, which is a secret."""

    url: str | None = None
    """An Apprise URL. Every user can read an installed configuration, so prefer one of the next two."""
    url_file: Path | None = None
    """A file that holds the URL."""
    credential: Annotated[str, Meta(pattern=r"^[\w.-]+$")] | None = None
    """The name of a systemd credential that holds the URL."""
    name: Name | None = None
    """What the log, `health` and `doctor` call it. Without it, `target 1` and so on."""
    kinds: tuple[str, ...] = tuple(KINDS)
    """The kinds of alert to send."""
    min_severity: str = "info"
    """`info`, `warning` or `critical`."""
    quiet_hours: str | None = None
    """Such as `22:00-06:00`, in the farm's time. Critical alerts pass, and the rest wait."""
    morning_list: str | None = None
    """When to send who needs a look and the lists, such as `06:30`, even in quiet hours. One that cannot go
    within 6 h is skipped."""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.url, self.url_file, self.credential))) != 1:
            raise ValueError("each [[notify]] needs exactly one of `url`, `url_file` and `credential`")
        if self.url and "://" not in self.url:
            raise ValueError("a [[notify]]'s `url` must look like ntfys://ntfy.sh/TOPIC")
        if not set(self.kinds) <= set(KINDS):
            raise ValueError(f"`kinds` may hold {', '.join(KINDS)}")
        if self.min_severity not in SEVERITIES:
            raise ValueError(f"`min_severity` must be one of {', '.join(SEVERITIES)}")
        if self.quiet_hours is not None and self._quiet_span is None:
            raise ValueError('`quiet_hours` must be two different times of day, like "22:00-06:00"')
        if self.morning_list is not None and self.morning_time is None:
            raise ValueError('`morning_list` must be a time of day, like "06:30"')

    @property
    def morning_time(self) -> time | None:
        return _time_of_day(self.morning_list or "")

    def is_quiet(self, local: time) -> bool:
        if not (span := self._quiet_span):
            return False
        start, end = span
        return start <= local < end if start < end else not end <= local < start

    @property
    def _quiet_span(self) -> tuple[time, time] | None:
        first, _, second = (self.quiet_hours or "").replace("–", "-").partition("-")
        start, end = _time_of_day(first), _time_of_day(second)
        return (start, end) if start and end and start != end else None


def _time_of_day(text: str) -> time | None:
    found = re.fullmatch(r"([01]?\d|2[0-4]):([0-5]\d)", text.strip())
    return time(int(found[1]) % 24, int(found[2])) if found else None


class WebSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """`[web]`: where the herd page is served."""

    listen: str = "127.0.0.1:8080"
    """The host and port. `0.0.0.0:8443` serves the farm's network. Off loopback there is always TLS."""
    url: str | None = None
    """The address in invitations and notifications. Without it, one is made from `listen`."""
    cert_file: Path | None = None
    """The farm's certificate, in PEM; with it, loopback has TLS too. Without it, one of the gateway's own."""
    key_file: Path | None = None
    """Its key. Without it, `cert_file`."""

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(f"//{self.listen}")
            is_address = bool(parts.hostname and parts.port) and parts.netloc == self.listen
        except ValueError:
            is_address = False
        if not is_address:
            raise ValueError('`listen` must be a host and a port, like "0.0.0.0:8443"')
        if self.url is not None and not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", self.url):
            raise ValueError('`url` must look like "https://herd.example.org", without a path')
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`")

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(f"//{self.listen}")
        return parts.hostname or "", parts.port or 0

    @property
    def tls(self) -> bool:
        """Only what never leaves the machine may go without."""
        try:
            is_loopback = ip_address(self.address[0]).is_loopback
        except ValueError:
            is_loopback = self.address[0] == "localhost"
        return self.cert_file is not None or not is_loopback

    @property
    def page_url(self) -> str:
        """Without a slash at its end."""
        if self.url:
            return self.url.removesuffix("/")
        host, port = self.address
        if host in ("0.0.0.0", "::"):
            return f"https://{socket.gethostname().partition('.')[0].lower()}.local:{port}"
        return f"{'https' if self.tls else 'http'}://{self.listen}"


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    """The whole file."""

    farm: Name = "farm"
    """The second level of every topic."""
    gateway: Name = field(default_factory=socket.gethostname)
    """A name that no other gateway on the broker has. Without it, the host's."""
    timezone: str | None = None
    """The farm's, also for times that `replay` reads without a zone. Without it, the system's."""
    state_dir: Path = Path("/var/lib/herdgate")
    """Where all of the farm's data is kept."""
    register: Path | None = None
    """A table of who wears which collar, beside the herd book."""
    encoding: str | None = None
    """Of the register and of tables of records, such as `cp1250`. Without it, their bytes tell."""
    role: Literal["gateway", "feeder", "hub"] = "gateway"
    """For cows that roam between gateways."""
    home_assistant: bool = False
    """Announce each animal to Home Assistant."""
    max_collars: Annotated[int, Meta(ge=1, le=65535)] = 20_000
    """Once it is reached, unlisted numbers that were heard only once are forgotten, and collars unheard for
    60 days."""
    source: tuple[Source, ...] = ()
    uplink: tuple[Uplink, ...] = ()
    hub: HubSettings = HubSettings()
    mqtt: MqttSettings = MqttSettings()
    store: StoreSettings = StoreSettings()
    capture: CaptureSettings = CaptureSettings()
    models: ModelSettings = ModelSettings()
    activity: ActivitySettings = ActivitySettings()
    alerts: AlertSettings = AlertSettings()
    air: AirSettings | None = None
    lists: ListSettings = ListSettings()
    notify: tuple[NotifySettings, ...] = ()
    web: WebSettings | None = None

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(
                f"`timezone` {self.timezone!r} is unknown; use a name like Europe/Zurich"
            ) from None
        if self.encoding is not None:
            check_encoding(self.encoding)
        if len(self.notify) > MAX_NOTIFY_TARGETS:
            raise ValueError(f"there can be at most {MAX_NOTIFY_TARGETS} [[notify]] tables")
        if self.role == "feeder" and any(each.morning_list for each in self.notify):
            raise ValueError("`morning_list` belongs on the hub, since a feeder keeps no lists")
        if len(self.notify_by_name) < len(self.notify):
            raise ValueError("each [[notify]] needs a `name` of its own")

    @property
    def notify_by_name(self) -> dict[str, NotifySettings]:
        return {each.name or f"target {number}": each for number, each in enumerate(self.notify, start=1)}

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone) if self.timezone else tzlocal.get_localzone()
