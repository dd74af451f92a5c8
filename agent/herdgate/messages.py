"""Every payload, and its topic: `herdgate/<farm>/animal/<animal>/<leaf>` or `…/gateway/<gateway>/<leaf>`.

A stage fills in a payload's own fields, and `Topics` adds whose it is, its time and its id. From these
structs, `make schemas` writes docs/schemas and the lists of fields in docs/topics.md.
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

ATTENTION_LENGTH = 20  # longer lists go unread
MAX_RECENT_ALERTS = 200
MAX_LISTED = 1000  # in one message, which a broker may refuse if it is too large


def about(meaning: str) -> Meta:
    """What the schemas and the manual say of a field."""
    return Meta(description=meaning)


ISO_TIME = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z$"
Time = Annotated[str, Meta(pattern=ISO_TIME, extra_json_schema={"format": "date-time"})]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]

# Fields that several payloads have.
Behavior = Annotated[
    str | None, about("`grazing`, `ruminating`, `resting`, `walking`, or a class of your own model")
]
Confidence = Annotated[Share | None, about("The chance that it is right")]
Sensor = Annotated[str, about("What measured `activity`; `imu` for herdgate's own measure")]
AlertKind = Annotated[KindName, about("What it is about")]
Fault = Annotated[str | None, about("For `device` and `geofence`, which fault; see alerts.md")]
EpisodeName = Annotated[str, about("The same from raise to clear, also if it is raised again as worse")]
Urgency = Annotated[Severity, about("How urgent it is")]
Reason = Annotated[str, about("In a farmer's words, with the numbers")]
BreedFrom = Annotated[Time | None, about("For a heat, the best time to inseminate")]
BreedUntil = Annotated[Time | None, about("For a heat, the best time to inseminate")]
Onset = Annotated[Time, about("When the change began")]
Raised = Annotated[Time, about("When it was raised")]
FoundTrue = Annotated[bool | None, about("Whether it was found true")]


class Payload(Struct, kw_only=True):
    """What every message of a gateway's has: `animal` or `gateway`, `time` and `id`."""

    leaf: ClassVar[str]
    retained: ClassVar[bool] = True
    owners: ClassVar[tuple[str, ...]] = ("gateway",)  # whose topics it is published on

    animal: Annotated[str | UnsetType, about("Her name")] = UNSET
    gateway: Annotated[str | UnsetType, about("Its name; beside `animal`, the feeder that heard her")] = UNSET
    time: Annotated[Time, about("When it happened, changed or was said")] = ""
    id: Annotated[str, about("The same in each repeat of this message")] = ""


# A payload with a field for each row of `TOTALS`.
if TYPE_CHECKING:
    WithTotals = Payload
else:
    WithTotals = defstruct(
        "WithTotals",
        [(name, Annotated[float | None, about(total.meaning)]) for name, total in TOTALS.items()],
        bases=(Payload,),
        kw_only=True,
    )


class State(Payload, kw_only=True):
    """What she is doing."""

    leaf = "state"
    owners = ("animal",)

    time: Annotated[Time, about("The window's end")] = ""
    behavior: Behavior
    confidence: Confidence
    posture: Annotated[str | None, about("`standing` or `lying`")]
    reason: Annotated[str | None, about("Why `behavior` is null")]
    source: Annotated[Literal["imu", "gnss"], about("What it was told from")]
    model: Annotated[str, about("The bundle's id, or from a collar, `collar-` and four of its digits")]
    window_s: Annotated[Annotated[float, Meta(gt=0)] | None, about("The window's length")]


class Position(Payload, kw_only=True):
    """Where she is."""

    leaf = "position"
    owners = ("animal",)

    latitude: Annotated[float, Meta(ge=-90, le=90), about("Degrees north, WGS 84")]
    longitude: Annotated[float, Meta(ge=-180, le=180), about("Degrees east")]
    hdop: Annotated[float | None, about("Horizontal dilution of precision")]
    satellites: Annotated[int | None, about("Satellites used")]
    speed_m_s: Annotated[float | None, about("Speed, as the receiver gives it")]
    altitude_m: Annotated[float | None, about("Height above sea level")]
    paddock: Annotated[str | None, about("The drawn paddock that she is in")] = None


class Movement(Payload, kw_only=True):
    """One step along her track."""

    leaf, retained = "movement", False
    owners = ("animal",)

    behavior: Behavior
    confidence: Confidence
    speed_m_s: Annotated[float | None, about("Speed over the step")]
    turning_angle_deg: Annotated[float | None, about("Change of heading")]
    model: Annotated[str, about("The bundle that told it")]


class Activity(WithTotals, kw_only=True):
    """An interval's totals."""

    leaf = "activity"
    owners = ("animal",)

    time: Annotated[Time, about("The interval's start")] = ""
    interval_s: Annotated[float, Meta(gt=0), about("The interval's length")]
    temperature: Annotated[float | None, about("The collar's mean, in °C")]
    gravity_g: Annotated[float | None, about("Mean length of the acceleration, which should be near 1")]
    coverage: Annotated[Share, about("The share of the interval that was observed")]
    activity_index: Annotated[Share | None, about("Where `activity` lies in the fitted gamma distribution")]
    level: Annotated[Literal["idle", "normal", "active"] | None, about("The index in a word")]
    sensor: Sensor
    model: Annotated[str | None, about("The model that gave the minutes")]
    open: Annotated[bool | UnsetType, about("The interval is not over; only under a feeder's topic")] = UNSET


class Daily(WithTotals, kw_only=True):
    """A local day's totals."""

    leaf = "daily"
    owners = ("animal",)

    time: Annotated[Time, about("The local day's start")] = ""
    activity: Annotated[float | None, about("The mean for an interval")]
    date: Annotated[str, Meta(extra_json_schema={"format": "date"}), about("The local date")]
    coverage: Annotated[Share, about("The share of the day that was observed")]
    sensor: Sensor
    alerts: Annotated[Count, about("Alerts raised that day")]


class Device(Payload, kw_only=True):
    """Her collar's own condition."""

    leaf = "device"
    owners = ("animal",)

    battery_mv: Annotated[float | None, about("Battery voltage")]
    temperature: Annotated[float | None, about("In °C")]
    link: Annotated[str | None, about("The port, uplink or feeder that it came by")]


class Alert(Payload, kw_only=True):
    """An alert is raised or cleared."""

    leaf, retained = "alert", False
    owners = ("animal", "gateway")

    kind: AlertKind
    status: Annotated[Literal["raised", "cleared"], about("What has happened")]
    episode: EpisodeName
    severity: Urgency
    reason: Reason
    onset: Onset
    fault: Fault
    subject: Annotated[str | None, about("On a gateway's topic, the port or group")]
    figures: Annotated[dict[str, float | None], about("The numbers behind the reason, by name")]
    breed_from: BreedFrom = None
    breed_until: BreedUntil = None


class AlertSummary(Struct, kw_only=True):
    """An open alert, as lists give it."""

    kind: AlertKind
    fault: Fault
    episode: EpisodeName
    severity: Urgency
    reason: Reason
    raised: Raised


class CurrentAlert(AlertSummary, kw_only=True):
    """An open alert as it stands now."""

    score: Annotated[float | None, about("How strong the signs now are; 1 raises an alert by default")] = None
    trend: Annotated[Literal["worse", "steady", "better"] | None, about("Over her last 12 hours")] = None
    breed_from: BreedFrom = None
    breed_until: BreedUntil = None


class OpenAlert(CurrentAlert, kw_only=True):
    """One of her open alerts."""

    onset: Onset
    verdict: FoundTrue


class RuleStatus(Struct, frozen=True):
    """Whether the rules of one kind can raise an alert for her, and what they lack."""

    status: Annotated[Literal["active", "learning", "unavailable"], about("Whether it can raise alerts")]
    until: Annotated[Time | None, about("When learning should end")]
    why: Annotated[str | None, about("What it lacks")]


class Alerts(Payload, kw_only=True):
    """Her open alerts, and the state of each rule."""

    leaf = "alerts"
    owners = ("animal",)

    count: Annotated[Count, about("Open alerts")]
    kinds: Annotated[list[AnimalKindName], about("Their kinds")]
    reason: Annotated[str | None, about("That of the most urgent")]
    open: Annotated[list[OpenAlert], about("The open alerts")]
    rules: Annotated[
        dict[str, RuleStatus], about("By kind: `status` (active, learning or unavailable), `until` and `why`")
    ]
    snoozed_until: Annotated[Time | None, about("When a snooze ends")]
    paused: Annotated[bool, about("Whether her alerts are paused")]


class Verdict(Payload, kw_only=True):
    """An alert has been acknowledged."""

    leaf, retained = "verdict", False
    owners = ("animal",)

    episode: EpisodeName
    kind: AlertKind
    raised: Raised
    verdict: FoundTrue


class Answer(Payload, kw_only=True):
    """What one gateway made of a command."""

    leaf, retained = "answer", False
    owners = ("animal",)

    answered_by: Annotated[str, about("The gateway")]
    status: Annotated[
        Literal["done", "refused", "unknown_animal"],
        about("What this gateway made of it"),
    ]
    reason: Annotated[str | None, about("Why it was not done")] = None
    action: Annotated[str | None, about("As in the command, if that could be read")] = None
    request: Annotated[str | None, about("As in the command, if that could be read")] = None
    record: Annotated[int | None, about("For `record`: its number in the herd book")] = None


class NeedsALook(CurrentAlert):
    """An animal on the attention list, with her most urgent alert."""

    animal: Annotated[str, about("Her name")]


class Notice(Struct, kw_only=True):
    """An open alert of a group or of the gateway, or, without `episode`, something that it cannot see."""

    kind: AlertKind
    fault: Annotated[str | None, about("Which fault; see alerts.md")]
    subject: Annotated[str | None, about("The group, port or file")]
    episode: Annotated[str | None, about("The same from raise to clear; null for what is no alert")]
    severity: Urgency
    reason: Reason
    raised: Annotated[Time, about("Since when it has stood")]


class Attention(Payload, kw_only=True):
    """The animals that need a look, the most urgent first, and what else stands open or is unknown."""

    leaf = "attention"

    count: Annotated[Count, about("Animals that need a look")]
    animals: Annotated[
        list[NeedsALook], Meta(max_length=ATTENTION_LENGTH), about("At most 20, the most urgent first")
    ]
    notices: Annotated[
        list[Notice],
        Meta(max_length=ATTENTION_LENGTH),
        about("At most 20: the open alerts of groups and of the gateway, then what it cannot see"),
    ]
    all_clear: Annotated[bool, about("The herd is heard, and both lists are empty")]


class ListedAnimal(Struct):
    """An animal on a list."""

    animal: Annotated[str, about("Her name")]
    group: Annotated[str | None, about("Her group")]
    reason: Reason
    days: Annotated[int | None, about("What it counts depends on the list; see breeding-season.md")]
    breed_from: Annotated[Time | UnsetType, about("On `breed`: when her window opens")] = UNSET
    breed_until: Annotated[Time | UnsetType, about("On `breed`: when it ends")] = UNSET
    due: Annotated[str | UnsetType, about("On `calving`: the date")] = UNSET
    rumination_min: Annotated[Count | UnsetType | None, about("On `fresh`: on her latest day")] = UNSET
    recovery: Annotated[float | UnsetType | None, about("On `fresh`: that over her usual")] = UNSET


class Rates(Struct, kw_only=True):
    """How the herd's breeding goes, and the counts behind that."""

    submission_rate: Annotated[Share | None, about("`submitted` over `eligible`")]
    eligible: Annotated[Count, about("Cows that could have been bred")]
    submitted: Annotated[Count, about("Those of them that were inseminated")]
    conception_rate: Annotated[Share | None, about("`held` over `held` and `failed`")]
    inseminations: Annotated[Count, about("Those that are old enough to have a result")]
    held: Annotated[Count, about("Those of them that are known to have held")]
    failed: Annotated[Count, about("And to have failed")]


class AnimalList(Payload, kw_only=True):
    """One of the lists of animals, at `list/<name>`."""

    leaf = "list"

    count: Annotated[Count, about("Animals on the list")]
    animals: Annotated[
        list[ListedAnimal], Meta(max_length=MAX_LISTED), about("At most 1,000, the most pressing first")
    ]
    rates: Annotated[Rates | UnsetType, about("Only on `breed`: the herd's rates")] = UNSET


class ListedPaddock(Struct, kw_only=True):
    """A paddock, and how it has been used."""

    paddock: Annotated[str, about("Its name")]
    animal_hours: Annotated[float, about("Spent in it over the last 30 days")]
    grazing_hours: Annotated[float | None, about("Of those, spent grazing")]
    rest_days: Annotated[
        Count | None, about("Since a group was last in it; null if none has been seen there")
    ]
    groups: Annotated[list[str], about("Those that have an animal in it")]
    animals: Annotated[list[str], about("Who is in it")]
    last_at_water: Annotated[dict[str, Time], about("For each of them who has been seen at water, when")]


class PaddockList(Payload, kw_only=True):
    """The list of paddocks, at `list/paddocks`."""

    leaf = "paddocks"

    count: Annotated[Count, about("Paddocks that are drawn")]
    paddocks: Annotated[
        list[ListedPaddock], Meta(max_length=MAX_LISTED), about("At most 1,000, the longest rested first")
    ]


class RecentAlert(AlertSummary, kw_only=True):
    """An alert that was raised lately. It has no `animal` if it is the gateway's own."""

    serial: Annotated[Count, about("Higher than that of every earlier one")]
    id: Annotated[str, about("That of the `alert` that raised it")]
    animal: Annotated[str | None, about("Her name; null for the gateway's own")]
    open: Annotated[bool, about("False once it has cleared")]


class RecentAlerts(Payload, kw_only=True):
    """The alerts raised in the last week, oldest first, for a reader who may have been away."""

    leaf = "recent_alerts"

    serial: Annotated[Count, about("The highest that has been given; it only ever rises")]
    alerts: Annotated[
        list[RecentAlert],
        Meta(max_length=MAX_RECENT_ALERTS),
        about("The last 200 of about a week, oldest first"),
    ]


class Status(Payload, kw_only=True):
    """Whether the gateway is connected. `offline` is also its last will."""

    leaf = "status"

    time: Annotated[Time, about("When it was said; for a last will, when the connection was made")] = ""
    status: Annotated[Literal["online", "offline"], about("Whether it is connected")]
    version: Annotated[str, about("herdgate's version")]


class PortHealth(Struct, kw_only=True):
    """One serial port."""

    port: Annotated[str, about("Its path or URL")]
    open: Annotated[bool, about("Whether it is being read")]
    error: Annotated[str | None, about("What is wrong with it")]
    counts: Annotated[dict[str, int], about("What was decoded and skipped")]
    bytes_per_s: Annotated[float, about("Since the last `health`")] = 0


class TargetHealth(Struct, kw_only=True):
    """One `[[notify]]`. The counts outlast a restart."""

    name: Annotated[str, about("Its `name`, or else its place in the configuration")]
    error: Annotated[str | None, about("Why the last try failed")]
    waiting: Annotated[Count, about("Alerts that have yet to go")]
    sent: Annotated[Count, about("Alerts and morning lists, however they were grouped into messages")]
    dropped: Annotated[Count, about("Alerts for which there was no room to wait")]
    failures: Annotated[Count, about("Tries that failed")]
    last_sent: Annotated[Time | None, about("When the server last took a message")]


class UplinkHealth(Struct, kw_only=True):
    """One `[[uplink]]`, since the start or the last reload."""

    format: Annotated[str, about("Its network server")]
    received: Annotated[Count, about("Uplinks that have come")]
    unread: Annotated[Count, about("Those of them that could not be read")]
    last_received: Annotated[Time | None, about("When the last came")]
    last_read: Annotated[str | None, about("Which collar was last read, and what it told")]
    last_fault: Annotated[str | None, about("Why the last unread one was not read")]
    absent_fields: Annotated[list[str], about("Fields that the mapping names and no uplink has had")]


class Health(Payload, kw_only=True):
    """The gateway's own figures."""

    leaf = "health"

    uptime_s: Annotated[float, about("Since the start")]
    memory_mb: Annotated[float, about("Resident memory")]
    cpu_percent: Annotated[float, about("Of one core, since the last `health`")]
    animals: Annotated[Count, about("Animals known")]
    readings_per_s: Annotated[float, about("Since the last `health`")]
    messages_per_s: Annotated[float, about("Since the last `health`")]
    backlog: Annotated[Count, about("Messages that wait for the broker")]
    backlog_mb: Annotated[float, about("Their size on disk")]
    disk_free_mb: Annotated[float, about("Free space under the state directory")]
    mqtt_version: Annotated[Literal["5", "3.1.1"] | None, about("The protocol in use")]
    model: Annotated[str, about("The bundle in use")]
    store: Annotated[str, about("`ok`, or why nothing can be stored")]
    last_refusal: Annotated[str | None, about("The last message that the broker refused, and why")]
    name_clash: Annotated[bool, about("Whether another gateway is using this one's name")]
    ports: Annotated[list[PortHealth], about("The serial ports")]
    counts: Annotated[dict[str, int], about("What was published, dropped and skipped, by name")]
    clock: Annotated[Literal["network", "gnss", "system"], about("Where its time comes from")]
    file_error: Annotated[
        str | UnsetType | None, about("What is wrong with the register, the fences or another file")
    ] = UNSET
    held_totals: Annotated[Count | UnsetType, about("On a hub, the totals that wait for other feeders")] = (
        UNSET
    )
    notify: Annotated[list[TargetHealth] | UnsetType, about("The `[[notify]]` targets")] = UNSET
    uplinks: Annotated[list[UplinkHealth] | UnsetType, about("The `[[uplink]]` servers")] = UNSET


class Model(Payload, kw_only=True):
    """The model in use, and what became of the last order."""

    leaf = "model"

    model: Annotated[str, about("The bundle's id: its name and the start of its SHA-256")]
    previous_model: Annotated[str | None, about("What a rollback would return to")]
    serial: Annotated[Count, about("The highest serial that it has settled")]
    push_status: Annotated[
        Literal["receiving", "running", "refused", "rolled_back"] | None, about("The last order's fate")
    ]
    push_action: Annotated[Literal["push", "rollback"] | None, about("What that order asked")]
    push_serial: Annotated[int | None, about("Its serial")]
    push_model: Annotated[str | None, about("The model that it named")]
    reason: Annotated[str | None, about("Why it was refused, was undone or changed nothing")]
    push_progress: Annotated[Share | None, about("The share of its chunks that has come")]


class Doctor(Payload, kw_only=True):
    """`herdgate doctor` is trying whether it may publish."""

    leaf, retained = "doctor", False


class Command(Struct, forbid_unknown_fields=True):
    """What people publish to an animal's `command` topic."""

    action: Annotated[Literal["snooze", "acknowledge", "pause", "resume", "record"], about("What to do")]
    hours: Annotated[float, Meta(ge=0, le=24 * 366), about("For `snooze`; 24 by default, and 0 ends it")] = 24
    kind: Annotated[AnimalKindName | None, about("Only alerts of this kind")] = None
    episode: Annotated[
        str | None, about("For `acknowledge`; by default her open alerts, or else her latest")
    ] = None
    verdict: Annotated[bool | None, about("For `acknowledge`: whether the alert was true")] = None
    event: Annotated[str | None, about("For `record`: what happened, such as `calved`")] = None
    value: Annotated[str | int | None, about("For `record`: the event's value")] = None
    note: Annotated[str | None, about("For `record`: anything else to remember")] = None
    time: Annotated[str | None, about("For `record`: a date or a time; by default now")] = None
    new: Annotated[bool, about("For `record`: she is new to the farm, and not mistyped")] = False
    request: Annotated[str | None, about("Any text, which the answer repeats")] = None


RETAINED_OF_ANIMAL = tuple(each.leaf for each in (State, Position, Activity, Daily, Device, Alerts))


class Message(Struct, gc=False):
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


@lru_cache(maxsize=256)
def unix_time(text: str) -> float:
    """The seconds since 1970 of a time that `iso_time` wrote."""
    return datetime.fromisoformat(text).timestamp()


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

    def clearings(self, animals: set[str]) -> list[Message]:
        """What has the broker retain nothing of these animals."""
        return [
            Message(f"{self.root}/animal/{topic_level(animal)}/{leaf}", None, True, animal, leaf)
            for animal in sorted(animals)
            for leaf in RETAINED_OF_ANIMAL
        ]

    def gateway(self, time: float, payload: Payload, *id_parts: str | None, leaf: str = "") -> Message:
        """`leaf` is for a payload that serves several topics."""
        path = f"gateway/{topic_level(self._gateway)}/{leaf or payload.leaf}"
        payload.gateway = self._gateway
        self._stamp(payload, path, time, id_parts)
        return Message(f"{self.root}/{path}", payload, payload.retained, None, payload.leaf)

    def _stamp(self, payload: Payload, path: str, time: float, id_parts: tuple[str | None, ...]) -> None:
        payload.time = iso_time(time)
        payload.id = f"{self._farm}/{path}/{payload.time}"
        if id_parts:
            payload.id = "/".join([payload.id, *filter(None, id_parts)])
