"""The entities of each kind of device. Each reads one of our own topics; `~` stands for the device's root."""

from collections.abc import Iterable
from typing import Any

from herdgate.alert_kinds import ANIMAL_KINDS

Entity = dict[str, Any]
STALE_S = 1800  # a silent collar must not go on showing her last behavior
MAX_LISTED = 60  # Home Assistant keeps no history of attributes that are over 16 kB
DAILY_MINUTES = ("grazing", "ruminating", "resting", "walking", "lying")


def _entity(platform: str, name: str, leaf: str, value: str, **more: Any) -> Entity:
    template = f"{{{{ {value} }}}}"
    return {"platform": platform, "name": name, "state_topic": f"~/{leaf}", "value_template": template} | more


def _sensor(name: str, leaf: str, field: str, **more: Any) -> Entity:
    return _entity("sensor", name, leaf, f"value_json.{field}", **more)


def _measure(name: str, leaf: str, field: str, unit: str | None, **more: Any) -> Entity:
    units = {"unit_of_measurement": unit} if unit else {}
    return _sensor(name, leaf, field, state_class="measurement", **units, **more)


def _choice(name: str, leaf: str, field: str, options: Iterable[str], **more: Any) -> Entity:
    return _sensor(name, leaf, field, device_class="enum", options=sorted(options), **more)


def _flag(name: str, leaf: str, condition: str, device_class: str, **more: Any) -> Entity:
    value = f"'ON' if {condition} else 'OFF'"
    return _entity("binary_sensor", name, leaf, value, device_class=device_class, **more)


def _button(action: str, icon: str) -> Entity:
    press = {"command_topic": "~/command", "payload_press": f'{{"action": "{action}"}}', "qos": 1}
    return {"platform": "button", "name": action.capitalize(), "icon": icon} | press


def _record_button(event: str, name: str, icon: str) -> Entity:
    press = f'{{"action": "record", "event": "{event}"}}'
    return _button("record", icon) | {"name": f"Record {name}", "payload_press": press}


def _list(name: str, title: str, icon: str) -> Entity:
    leaf, field = f"list/{name}", "paddocks" if name == "paddocks" else "animals"
    return _measure(title, leaf, "count", None, icon=icon) | {
        "json_attributes_topic": f"~/{leaf}",
        "json_attributes_template": f"{{{{ {{'{field}': value_json.{field}[:{MAX_LISTED}]}} | to_json }}}}",
    }


def _rate(name: str, field: str) -> Entity:
    rate = f"value_json.rates.{field}"
    value = f"none if {rate} is none else (100 * {rate}) | round(1)"
    return _entity(
        "sensor",
        name,
        "list/breed",
        value,
        state_class="measurement",
        unit_of_measurement="%",
        icon="mdi:percent",
    )


def _attributes(leaf: str, *fields: str) -> Entity:
    """Only some fields: with `time` among them, every message would be a new row of history."""
    pairs = ", ".join(f"'{field}': value_json.{field}" for field in fields)
    return {
        "json_attributes_topic": f"~/{leaf}",
        "json_attributes_template": f"{{{{ {{{pairs}}} | to_json }}}}",
    }


def animal_entities(behaviors: Iterable[str], postures: Iterable[str]) -> dict[str, Entity]:
    diagnostic = {"entity_category": "diagnostic"}
    return {
        "behavior": _choice("Behavior", "state", "behavior", behaviors, icon="mdi:cow", expire_after=STALE_S),
        "posture": _choice("Posture", "state", "posture", postures, icon="mdi:sleep", expire_after=STALE_S),
        "position": {"platform": "device_tracker", "name": None, "icon": "mdi:cow"}
        | _attributes("position", "latitude", "longitude"),
        "activity_index": _measure(
            "Activity index",
            "activity",
            "activity_index",
            None,
            icon="mdi:run",
            suggested_display_precision=2,
        ),
        **{
            f"{name}_min": _measure(
                f"{name.capitalize()} yesterday", "daily", f"{name}_min", "min", device_class="duration"
            )
            for name in DAILY_MINUTES
        },
        "distance": _measure("Distance yesterday", "daily", "distance_m", "m", device_class="distance"),
        "battery": _measure("Battery", "device", "battery_mv", "mV", device_class="voltage", **diagnostic),
        "problem": _flag("Alerts", "alerts", "value_json.count", "problem")
        | _attributes("alerts", "kinds", "reason", "open", "rules", "snoozed_until", "paused"),
        "alert": _entity(
            "event",
            "Alert",
            "alert",
            "dict(value_json, event_type=value_json.kind ~ '_' ~ value_json.status) | to_json",
            event_types=[f"{kind}_{status}" for kind in ANIMAL_KINDS for status in ("raised", "cleared")],
        ),
        "snooze": _button("snooze", "mdi:bell-sleep"),
        "acknowledge": _button("acknowledge", "mdi:check"),
        "record_heat": _record_button("heat", "heat", "mdi:fire"),
        "record_inseminated": _record_button("inseminated", "inseminated", "mdi:needle"),
        "record_pregnant": _record_button("pregnant", "pregnant", "mdi:plus-circle"),
        "record_open": _record_button("open", "not pregnant", "mdi:minus-circle"),
        "record_dried_off": _record_button("dried_off", "dried off", "mdi:water-off"),
        "record_calved": _record_button("calved", "calved", "mdi:baby-bottle"),
        "record_treated": _record_button("treated", "treated", "mdi:medical-bag"),
    }


GATEWAY_ENTITIES = {
    "status": _flag("Status", "status", "value_json.status == 'online'", "connectivity"),
    "attention": _measure("Attention", "attention", "count", None, icon="mdi:clipboard-alert")
    | _attributes("attention", "animals", "notices", "all_clear"),
    "animals": _measure("Animals", "health", "animals", None, icon="mdi:cow"),
    "backlog": _measure("Backlog", "health", "backlog", None, entity_category="diagnostic"),
    "disk_free": _measure(
        "Disk free", "health", "disk_free_mb", "MB", device_class="data_size", entity_category="diagnostic"
    ),
    "model": _sensor("Model", "model", "model", icon="mdi:brain", entity_category="diagnostic")
    | _attributes("model", "previous_model", "push_status", "reason"),
}
LIST_ENTITIES = {
    "breed": _list("breed", "To breed", "mdi:needle"),
    "returns": _list("returns", "Returns", "mdi:calendar-refresh"),
    "pregnancy_check": _list("pregnancy-check", "Pregnancy check", "mdi:stethoscope"),
    "not_cycling": _list("not-cycling", "Not cycling", "mdi:sync-off"),
    "calving": _list("calving", "Calving", "mdi:calendar-clock"),
    "fresh": _list("fresh", "Fresh", "mdi:baby-bottle"),
    "missing": _list("missing", "Missing", "mdi:access-point-off"),
    "paddocks": _list("paddocks", "Paddocks", "mdi:grass"),
    "submission_rate": _rate("Submission rate", "submission_rate"),
    "conception_rate": _rate("Conception rate", "conception_rate"),
}
