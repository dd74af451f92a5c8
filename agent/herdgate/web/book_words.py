"""The herd book in a farmer's words."""

import math
from typing import NamedTuple

from herdgate.core.herd.lists.cow import Calendar
from herdgate.core.herd.records import Record
from herdgate.web import formats
from herdgate.web.animals import Animal
from herdgate.web.farm import Farm


class EventWords(NamedTuple):
    """How an event is offered in a form, and marked on a chart."""

    label: str
    letter: str
    asks: str = ""  # the label of the field for its value


# In the order of the form.
EVENT_WORDS = {
    "heat": EventWords("In heat", "H"),
    "inseminated": EventWords("Inseminated", "I", "Sire, if you like"),
    "pregnant": EventWords("In calf", "P", "Due date, if the vet gave one"),
    "open": EventWords("Not in calf", "O"),
    "calved": EventWords("Calved", "C"),
    "treated": EventWords("Treated", "T", "What with"),
    "dried_off": EventWords("Dried off", "D"),
    "moved": EventWords("Moved", "M", "To which group"),
    "aborted": EventWords("Aborted", "A"),
    "left": EventWords("Left the farm", "L", "Sold or dead"),
    "note": EventWords("Note", "N"),
}
STATUSES = {
    "fresh": "Fresh",
    "open": "Open",
    "inseminated": "Inseminated",
    "pregnant": "In calf",
    "dry": "Dry",
    "male": "Male",
    "left": "Left the farm",
}


def say_record(record: Record, calendar: Calendar) -> str:
    match record.event, record.value:
        case "collar", collar:
            return f"Collar {collar} fitted" if collar else "Collar taken off"
        case "registered", _:
            return "Entered in the book"
        case "moved", group:
            return f"Moved to {group}"
        case "pregnant", due if due:
            return f"In calf, due {formats.day(calendar, due)}"
    label = EVENT_WORDS[record.event].label if record.event in EVENT_WORDS else record.event
    return f"{label}: {record.value}" if record.value else label


def status_of(animal: Animal, farm: Farm) -> str | None:
    """A key of `STATUSES`, or None if the book says nothing of her breeding."""
    facts = animal.facts
    if animal.has_left:
        return "left"
    if facts.male:
        return "male"
    if math.isfinite(facts.dried_off_at):
        return "dry"
    if facts.pregnant or math.isfinite(facts.due):
        return "pregnant"
    if math.isfinite(facts.inseminated_at) and not facts.checked_at > facts.inseminated_at:
        return "inseminated"
    if farm.calendar.days_since(facts.calved_at) <= farm.config.lists.fresh_days:
        return "fresh"
    return "open" if math.isfinite(facts.calved_at) or math.isfinite(facts.checked_at) else None


def say_status(animal: Animal, farm: Farm) -> str:
    if not animal.is_in_book:
        return "Not named yet"
    if not (status := status_of(animal, farm)):
        return ""
    facts, calendar, label = animal.facts, farm.calendar, STATUSES[status]
    if status in ("dry", "pregnant") and math.isfinite(facts.due):
        return f"{label}, due {calendar.say_day(facts.due)}"
    if status == "inseminated":
        return f"{label} {formats.days_ago(calendar, facts.inseminated_at)}"
    if status in ("fresh", "open") and math.isfinite(facts.calved_at):
        return f"{label}, calved {formats.days_ago(calendar, facts.calved_at)}"
    return label


def say_group_and_status(animal: Animal, farm: Farm) -> str:
    """A group is left out if her status begins with it, as a dry cow's does."""
    group, status = formats.sentence(animal.facts.group), say_status(animal, farm)
    return status if status.partition(",")[0] == group else " · ".join(filter(None, (group, status)))
