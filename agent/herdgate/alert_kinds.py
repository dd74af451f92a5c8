"""Everything that an alert can be about.

The sensitivity settings, the schemas, the commands, Home Assistant and the backtest all follow from here.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    """A kind of alert. The hours are given for those that are raised by hourly scores."""

    of_animal: bool = True  # otherwise it is of a group
    calm_h: int = 0  # it clears once its score has been low for this long
    longest_h: int = 0  # a change that lasts longer is her new usual


KINDS = {
    "heat": Kind(calm_h=24, longest_h=30),
    "health": Kind(calm_h=18, longest_h=7 * 24),
    "calving": Kind(calm_h=48, longest_h=48),
    "geofence": Kind(),
    "device": Kind(),
    "herd": Kind(of_animal=False, calm_h=24),
}
ANIMAL_KINDS = tuple(name for name, kind in KINDS.items() if kind.of_animal)
SCORED_KINDS = tuple(name for name in ANIMAL_KINDS if KINDS[name].calm_h)
SEVERITIES = ("critical", "warning", "info")


def cause_name(kind: str, fault: str | None) -> str:
    return f"{kind}/{fault}" if fault else kind


class Cause(NamedTuple):
    """A kind, and which of its faults. An animal or a subject has at most one open alert of each cause."""

    kind: str
    fault: str | None
    cleared: str  # the reason that is given when it clears
    always: bool = False  # whether it is raised even at a sensitivity of 0
    retold: bool = False  # whether an open alert of the gateway's is raised again when its reason changes

    @property
    def name(self) -> str:
        return cause_name(self.kind, self.fault)


# Most urgent first.
ANIMAL_CAUSES = (
    CALVING := Cause("calving", None, "the signs of calving have passed"),
    KEEP_OUT := Cause("geofence", "keep_out", "she has left the keep-out area"),
    OUTSIDE := Cause("geofence", "outside", "she is back in the paddock"),
    HEALTH := Cause("health", None, "she is back to her usual"),
    HEAT := Cause("heat", None, "her activity is back to her usual"),
    NOT_AT_WATER := Cause("geofence", "not_at_water", "she has been to water"),
    LEFT_BEHIND := Cause("geofence", "left_behind", "she is with her group again"),
    FAR_FROM_HERD := Cause("geofence", "far_from_herd", "she is back with her herd"),
    FALLEN_OFF := Cause("device", "fallen_off", "her collar is moving again"),
    SILENT := Cause("device", "silent", "her collar is heard again"),
    WRONG_UNIT := Cause("device", "wrong_unit", "the accelerometer reads 1 g at rest"),
    WRONG_CLOCK := Cause("device", "wrong_clock", "her collar's clock is right again"),
    STUCK := Cause("device", "stuck", "the sensor's readings vary again"),
    ERRATIC := Cause("device", "erratic", "her collar has sent no impossible value for weeks"),
    LOW_BATTERY := Cause("device", "low_battery", "the battery is charged"),
)
GATEWAY_CAUSES = (
    GROUP_KEEP_OUT := Cause("geofence", "group_keep_out", "they have left the keep-out area"),
    GROUP_OUTSIDE := Cause("geofence", "group_outside", "they are back in the paddock"),
    SETTLED := Cause("geofence", "settled", "they are watched in their new paddock"),
    HEAT_STRESS := Cause("herd", "heat_stress", "it has been cooler for a day"),
    HERD := Cause("herd", None, "the group is back to its usual"),
    GROUP_SILENT := Cause("device", "group_silent", "their collars are heard again"),
    PORT_QUIET := Cause("device", "port_quiet", "collars are heard on it again"),
    BAD_FILE := Cause("device", "bad_file", "the file is in order again", always=True, retold=True),
    HERD_BOOK := Cause("device", "herd_book", "the herd book is in order again", always=True, retold=True),
    STORAGE := Cause("device", "storage", "the gateway's storage is working", always=True),
    NAME_CLASH := Cause("device", "name_clash", "no other gateway has this one's name", always=True),
)
CAUSES = {cause.name: cause for cause in ANIMAL_CAUSES + GATEWAY_CAUSES}
_RANKS = {name: rank for rank, name in enumerate(CAUSES)}


def rank_of(cause: str) -> int:
    """0 for the most urgent cause. One that this release does not have comes last."""
    return _RANKS.get(cause, len(_RANKS))


class Words(NamedTuple):
    """How an alert is put to people, beside the reason that its rule gives."""

    headline: str  # it follows the name of the animal, the group or the gateway
    advice: str  # what to do
    of_group: bool = False  # whether its subject is a group


# By the name of a cause. A fault that has no row takes that of its kind.
WORDS = {
    "calving": Words("may be calving", "Check her now, and every few hours until she has calved."),
    "health": Words("may be unwell", "Look at her and take her temperature. Call the vet if she is down."),
    "heat": Words("signs of heat", "Watch her for standing heat. If she is in calf, have the vet check her."),
    "herd": Words("the group has changed", "Check the group's feed, water and shelter.", of_group=True),
    "herd/heat_stress": Words("heat stress", "Give them shade, fans and plenty of water.", of_group=True),
    "geofence": Words("out of place", "Go and see where she is."),
    "geofence/keep_out": Words("in a keep-out area", "Get her out, and check the fence."),
    "geofence/outside": Words("outside the paddock", "Bring her back, and check the fence and the gates."),
    "geofence/far_from_herd": Words("far from the herd", "Find her. She may be hurt, stuck or calving."),
    "geofence/not_at_water": Words("not at water", "Find her, and see that she can walk and drink."),
    "geofence/left_behind": Words("left behind", "Find her. She may be lame, ill or calving."),
    "geofence/group_keep_out": Words(
        "in a keep-out area", "Get them out, and check the fence.", of_group=True
    ),
    "geofence/group_outside": Words(
        "outside the paddock", "Bring them back or, if they were moved, record their paddock.", of_group=True
    ),
    "geofence/settled": Words("in a new paddock", "If nobody moved them, check the gates.", of_group=True),
    "device/group_silent": Words("not heard", "See where they are, and check the receiver.", of_group=True),
    "device": Words("equipment fault", "Check the equipment that is named."),
    "device/fallen_off": Words("collar not moving", "Find her and the collar. It may have fallen off."),
    "device/silent": Words("collar silent", "Find her, and check the collar and its battery."),
    "device/wrong_unit": Words("collar in the wrong unit", "Set the accelerometer's unit for this collar."),
    "device/wrong_clock": Words("collar's clock is wrong", "Set the collar's clock, or restart the collar."),
    "device/stuck": Words("collar stuck", "Restart the collar, or replace it."),
    "device/erratic": Words("collar erratic", "Replace the collar."),
    "device/low_battery": Words("battery low", "Charge or change the collar's battery."),
    "device/port_quiet": Words("no collar heard", "Check the receiver, its cable and its antenna."),
    "device/bad_file": Words("file has a mistake", "Mend the file, and save it again."),
    "device/herd_book": Words("herd book damaged", "Put records.db back from a backup."),
    "device/storage": Words("cannot save", "Make room on the gateway's card, or replace it."),
    "device/name_clash": Words("name used twice", "Give each gateway a name of its own."),
}
POSSIBLE_ABORTION = Words(
    "possible abortion", "Do not inseminate her. Have the vet check whether she is still in calf."
)


def words_for(kind: str, fault: str | None) -> Words:
    return WORDS.get(cause_name(kind, fault)) or WORDS.get(kind) or Words(kind, "Go and have a look.")
