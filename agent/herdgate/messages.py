"""Every payload, and its topic: `herdgate/<farm>/animal/<animal>/<leaf>` or `…/gateway/<gateway>/<leaf>`.

docs/schemas is generated from these structs. A stage fills in a payload's own fields, and `Topics` adds
whose it is, its time and its id.
"""

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeAlias
from urllib.parse import quote

from msgspec import UNSET, Meta, Struct, UnsetType, defstruct

from herdgate.alert_kinds import ANIMAL_KINDS, KINDS, SEVERITIES
from herdgate_bridge.readings import TOTALS

if TYPE_CHECKING:
    KindName: TypeAlias = str
    AnimalKindName: TypeAlias = str
    Severity: TypeAlias = str
else:
    KindName, AnimalKindName, Severity = Literal[*KINDS], Literal[*ANIMAL_KINDS], Literal[*SEVERITIES]

ISO_TIME = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z$"
Time = Annotated[str, Meta(pattern=ISO_TIME, extra_json_schema={"format": "date-time"})]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]


class Payload(Struct, kw_only=True):
    """What every message of a gateway's has: `animal` or `gateway`, `time` and `id`."""

    leaf: ClassVar[str]
    retained: ClassVar[bool] = True

    animal: str | UnsetType = UNSET
    gateway: str | UnsetType = UNSET  # beside `animal`, the feeder that heard her
    time: Time = ""
    id: str = ""


# A payload with a field for each row of `TOTALS`.
if TYPE_CHECKING:
    WithTotals = Payload
else:
    WithTotals = defstruct(
        "WithTotals", [(name, float | None) for name in TOTALS], bases=(Payload,), kw_only=True
    )


class State(Payload, kw_only=True):
    """What she is doing."""

    leaf = "state"

    behavior: str | None
    confidence: Share | None
    posture: str | None
    reason: str | None
    source: Literal["imu", "gnss"]
    model: str
    window_s: float


class Position(Payload, kw_only=True):
    """Where she is."""

    leaf = "position"

    latitude: Annotated[float, Meta(ge=-90, le=90)]
    longitude: Annotated[float, Meta(ge=-180, le=180)]
    hdop: float | None
    satellites: float | None
    speed_m_s: float | None
    altitude_m: float | None


class Movement(Payload, kw_only=True):
    """One step along her track."""

    leaf, retained = "movement", False

    behavior: str | None
    confidence: Share | None
    speed_m_s: float | None
    turning_angle_deg: float | None
    model: str


class Activity(WithTotals, kw_only=True):
    """An interval's totals."""

    leaf = "activity"

    interval_s: Annotated[float, Meta(gt=0)]
    temperature: float | None
    gravity_g: float | None
    coverage: Share
    activity_index: Share | None
    level: Literal["idle", "normal", "active"] | None
    sensor: str
    model: str | None
    open: bool | UnsetType = UNSET


class Daily(WithTotals, kw_only=True):
    """A local day's totals."""

    leaf = "daily"

    date: Annotated[str, Meta(extra_json_schema={"format": "date"})]
    coverage: Share
    sensor: str
    alerts: Count


class Device(Payload, kw_only=True):
    """Her collar's own condition."""

    leaf = "device"

    battery_mv: float | None
    temperature: float | None
    link: str | None


class Alert(Payload, kw_only=True):
    """An alert is raised or cleared."""

    leaf, retained = "alert", False

    kind: KindName
    status: Literal["raised", "cleared"]
    episode: str
    severity: Severity
    reason: str
    onset: Time
    fault: str | None
    subject: str | None
    figures: dict[str, float | None]


class AlertSummary(Struct, kw_only=True):
    """An open alert, as lists give it."""

    kind: KindName
    fault: str | None
    episode: str
    severity: Severity
    reason: str
    raised: Time


class OpenAlert(AlertSummary, kw_only=True):
    """One of her open alerts."""

    onset: Time
    verdict: bool | None


class RuleStatus(Struct):
    """Whether the rules of one kind can raise an alert for her, and what they lack."""

    status: Literal["active", "learning", "unavailable"]
    until: Time | None
    why: str | None


class Alerts(Payload, kw_only=True):
    """Her open alerts, and the state of each rule."""

    leaf = "alerts"

    count: Count
    kinds: list[AnimalKindName]
    reason: str | None
    open: list[OpenAlert]
    rules: dict[str, RuleStatus]
    snoozed_until: Time | None
    paused: bool


class Verdict(Payload, kw_only=True):
    """An alert has been acknowledged."""

    leaf, retained = "verdict", False

    episode: str
    kind: KindName
    raised: Time
    verdict: bool | None


class NeedsALook(AlertSummary):
    """An animal on the attention list, with her most urgent alert."""

    animal: str


class Attention(Payload, kw_only=True):
    """The animals that need a look, the most urgent first."""

    leaf = "attention"

    count: Count
    animals: list[NeedsALook]


class RecentAlert(AlertSummary, kw_only=True):
    """An alert that was raised lately. It has no `animal` if it is the gateway's own."""

    serial: Count
    id: str
    animal: str | None
    open: bool


class RecentAlerts(Payload, kw_only=True):
    """The alerts raised in the last week, oldest first, for a reader who may have been away."""

    leaf = "recent_alerts"

    serial: Count
    alerts: list[RecentAlert]


class Status(Payload, kw_only=True):
    """Whether the gateway is connected. `offline` is also its last will."""

    leaf = "status"

    status: Literal["online", "offline"]
    version: str


class PortHealth(Struct, kw_only=True):
    """One serial port."""

    port: str
    open: bool
    error: str | None
    counts: dict[str, int]
    bytes_per_s: float = 0


class Health(Payload, kw_only=True):
    """The gateway's own figures."""

    leaf = "health"

    uptime_s: float
    memory_mb: float
    cpu_percent: float
    animals: Count
    readings_per_s: float
    messages_per_s: float
    backlog: Count
    backlog_mb: float
    disk_free_mb: float
    mqtt_version: str | None
    model: str
    store: str
    last_refusal: str | None
    name_clash: bool
    ports: list[PortHealth]
    counts: dict[str, int]
    clock: Literal["network", "gnss", "system"]
    file_error: str | UnsetType | None = UNSET
    held_totals: Count | UnsetType = UNSET


class Model(Payload, kw_only=True):
    """The model in use, and what became of the last order."""

    leaf = "model"

    model: str
    previous_model: str | None
    serial: Count
    push_status: Literal["receiving", "running", "refused", "rolled_back"] | None
    push_action: Literal["push", "rollback"] | None
    push_serial: int | None
    push_model: str | None
    reason: str | None
    push_progress: Share | None


class Doctor(Payload, kw_only=True):
    """`herdgate doctor` is trying whether it may publish."""

    leaf, retained = "doctor", False


class Command(Struct, forbid_unknown_fields=True):
    """What people publish to an animal's `command` topic."""

    action: Literal["snooze", "acknowledge", "pause", "resume"]
    hours: Annotated[float, Meta(ge=0, le=24 * 366)] = 24
    kind: AnimalKindName | None = None
    episode: str | None = None
    verdict: bool | None = None


class Message(Struct):
    """A payload on its way to a topic."""

    topic: str
    # It goes as JSON. A dict is in another program's format, and None clears a retained topic.
    payload: Payload | dict[str, Any] | None
    retain: bool = False
    animal: str | None = None  # None for the gateway's own
    leaf: str = ""


@lru_cache(maxsize=4096)
def iso_time(time: float) -> str:
    """UTC in ISO 8601, with milliseconds only where there are any."""
    moment = datetime.fromtimestamp(round(time, 3), UTC)
    text = moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")
    return text.replace("+00:00", "Z")


@lru_cache(maxsize=65536)
def topic_level(name: str) -> str:
    """A name as one topic level: `/`, `+`, `#`, spaces and accents are percent-encoded."""
    return quote(name, safe="")


class Topics:
    """Makes one gateway's payloads into messages.

    An id is made of the topic and the time. Where two messages can share both, `id_parts` tell them apart.
    """

    def __init__(self, farm: str, gateway: str) -> None:
        self._farm, self._gateway = topic_level(farm), gateway
        self.root = f"herdgate/{self._farm}"
        self.gateway_root = f"{self.root}/gateway/{topic_level(gateway)}"

    def animal(self, animal: str, time: float, payload: Payload, *id_parts: str | None) -> Message:
        path = f"{topic_level(animal)}/{payload.leaf}"
        payload.animal = animal
        self._stamp(payload, path, time, id_parts)
        return Message(f"{self.root}/animal/{path}", payload, payload.retained, animal, payload.leaf)

    def gateway(self, time: float, payload: Payload, *id_parts: str | None) -> Message:
        path = f"gateway/{topic_level(self._gateway)}/{payload.leaf}"
        payload.gateway = self._gateway
        self._stamp(payload, path, time, id_parts)
        return Message(f"{self.root}/{path}", payload, payload.retained, None, payload.leaf)

    def _stamp(self, payload: Payload, path: str, time: float, id_parts: tuple[str | None, ...]) -> None:
        payload.time = iso_time(time)
        payload.id = f"{self._farm}/{path}/{payload.time}"
        if id_parts:
            payload.id = "/".join([payload.id, *filter(None, id_parts)])
