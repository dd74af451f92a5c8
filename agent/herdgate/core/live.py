"""The live view: how the herd and the gateway stand now, for a process that cannot open the service's state.

Times that are numbers are seconds since 1970. What the herd book says, such as a cow's group, is not here.
"""

from collections.abc import Mapping
from typing import Any

from msgspec import Raw, Struct, msgpack

from herdgate.messages import Health, Notice, OpenAlert, RuleStatus
from herdgate_bridge.readings import BEHAVIORS

STALE_S = 30  # a running service writes the view several times as often


class LiveAnimal(Struct, array_like=True, gc=False):
    """The latest of each of her topics, in brief. A value is None until it has been told."""

    name: str
    collar: str | None = None  # the one that she wears now
    is_in_book: bool = False  # otherwise this is a collar that is on no cow, and goes by its own number
    last_heard: float | None = None
    # From `state`.
    state_at: float | None = None
    behavior: str | None = None
    posture: str | None = None
    confidence: float | None = None
    no_behavior_reason: str | None = None
    mostly_over_s: float | None = None  # set if she has only totals, and `behavior` is what she did most
    # From `position`.
    position_at: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    paddock: str | None = None
    # From `activity`.
    activity_at: float | None = None  # the interval's end
    activity_index: float | None = None
    level: str | None = None
    sensor: str | None = None
    # From `device`.
    battery_mv: float | None = None
    link: str | None = None
    # From `alerts`.
    paused: bool = False
    snoozed_until: float | None = None
    packed_rules: Raw = Raw(msgpack.encode({}))  # only one screen needs them, and they are most of her bytes

    @property
    def rules(self) -> dict[str, RuleStatus]:
        """By kind of alert: whether it can be raised for her, and if not, why."""
        return msgpack.decode(self.packed_rules, type=dict[str, RuleStatus])


class LiveAlert(OpenAlert, kw_only=True):
    """An animal's open alert, and what people have said to it."""

    animal: str
    acknowledged: bool = False
    snoozed_until: float | None = None

    @property
    def needs_a_look(self) -> bool:
        return not self.acknowledged and self.snoozed_until is None


class RollCall(Struct):
    """The herd that is watched, and those of it whose collars are overdue or have never been heard."""

    expected: int = 0
    unheard: list[str] = []

    @property
    def heard(self) -> int:
        return self.expected - len(self.unheard)


class LiveBroker(Struct):
    """The connection to one broker."""

    url: str
    connected: bool
    error: str | None = None  # why the last try failed


class LiveView(Struct):
    """All that is current. The default is what is known before the service has run."""

    time: float | None = None  # on the gateway's clock, when this was written
    written_at: float | None = None  # the same moment on the system's clock, which may be another
    running: bool = False  # false once the service has stopped cleanly
    book_changes: int = 0  # the records and withdrawals that the service has acted on
    animals: dict[str, LiveAnimal] = {}  # those that have been heard, and the collars that are on no cow
    alerts: list[LiveAlert] = []  # all that are open, the most urgent first
    notices: list[Notice] = []  # as on `attention`
    all_clear: bool = False  # as on `attention`
    roll_call: RollCall | None = None
    health: Health | None = None  # with the ports, and the notifications as `notify`
    brokers: list[LiveBroker] = []  # the gateway's own first

    def age_s(self, system_time: float) -> float | None:
        return None if self.written_at is None else system_time - self.written_at

    def is_current(self, system_time: float) -> bool:
        """If not, the service has stopped or hangs, and nothing here may be shown as how things are."""
        age_s = self.age_s(system_time)
        return self.running and age_s is not None and abs(age_s) < STALE_S

    def now(self, system_time: float) -> float:
        """The time on the gateway's clock, which follows the collars' fixes where no network sets it."""
        if self.time is None or self.written_at is None or not self.is_current(system_time):
            return system_time
        return self.time + system_time - self.written_at

    def needing_a_look(self) -> list[LiveAlert]:
        """As `animals` on `attention`, however many they are: each one's most urgent unanswered alert."""
        first: dict[str, LiveAlert] = {}
        for alert in self.alerts:
            if alert.needs_a_look:
                first.setdefault(alert.animal, alert)
        return list(first.values())

    def alerts_of(self, animal: str) -> list[LiveAlert]:
        return [alert for alert in self.alerts if alert.animal == animal]

    def spare_collars(self) -> list[LiveAnimal]:
        """Those that have been heard and are on no cow, the latest heard first."""
        spare = [each for each in self.animals.values() if not each.is_in_book]
        return sorted(spare, key=lambda each: -(each.last_heard or 0))


class Usual(Struct):
    """What the rules expect of one animal by one sensor. Both tables are by the name of a total.

    Each has 24 values, for the hours of the local day, and None for one that is not yet learned. A total that
    adds up, such as `ruminating_min`, is for the whole hour. Any other, such as `activity`, is a mean.
    """

    own: dict[str, list[float | None]]
    group: dict[str, list[float | None]]  # the median of its members' usual; empty if she is alone


class SensorUsuals(Struct):
    """Everyone's usual by one sensor. An array is the bytes of float32 (hours, signals), with NaN."""

    signals: list[str]
    animals: dict[str, tuple[str, bytes]]  # her group, and her array
    groups: dict[str, bytes]


def main_behavior(totals: Mapping[str, Any]) -> str | None:
    """By the fields of an `activity`. Some collars count only one behavior, which may not be the main."""
    minutes = {name: totals.get(f"{name}_min") or 0 for name in BEHAVIORS}
    main = max(minutes, key=minutes.__getitem__)
    uncounted_min = totals["coverage"] * totals["interval_s"] / 60 - sum(minutes.values())
    return main if minutes[main] > max(uncounted_min, 0) else None
