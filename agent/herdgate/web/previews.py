"""What an uploaded file would change in the herd book. It is read in a process of its own."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from herdgate.core.herd.records import Record
from herdgate.core.herd.repeats import Repeats
from herdgate.files.imports import RegisterImport, checked_records
from herdgate.files.places import new_drawings, places_of
from herdgate.files.reader import Request, read_now, read_records_now
from herdgate.web.book_words import say_record
from herdgate.web.collars import has_past_of_its_own, wearer_of
from herdgate.web.farm import Farm
from herdgate.web.formats import counted
from herdgate.web.shapes import KIND_WORDS, hectares

NEW_CURE = "if the name is right, tick “Add animals that are not in the book”"
MAX_RECORDS = 20_000  # each is held several times over while it is checked


class Preview(NamedTuple):
    """The records that an import would add, and what people should know before they agree."""

    records: list[Record]
    counts: dict[str, int]  # by what is counted
    changes: list[tuple[str, str]]  # whom or what each is about, and what it says
    problems: list[str]


def of_register(path: Path, farm: Farm) -> Preview:
    contents = read_now(Request("register", str(path), farm.config.timezone, encoding=farm.config.encoding))
    if not any(row.animal for row in contents.rows):
        raise ValueError(f"{path} lists no animal")
    plan = RegisterImport(contents.rows, farm.book, farm.calendar.zone, farm.now)
    touched = {record.animal for record in plan.records}
    listed = len({row.animal for row in contents.rows} - {""})
    counts = {
        "new": len(touched - farm.book.animals),
        "changed": len(touched & farm.book.animals),
        "unchanged": listed - len(touched),
    }
    by_animal: dict[str, list[str]] = {}
    for record in plan.records:
        by_animal.setdefault(record.animal, []).append(_say_change(record, farm))
    # Changes to the cows that the farm has are what most needs a look.
    changes = sorted(
        ((name, "; ".join(said)) for name, said in by_animal.items()),
        key=lambda each: each[0] not in farm.book.animals,
    )
    problems = [*filter(None, [contents.problem]), *_pasts_left_behind(plan.records, farm), *plan.problems]
    return Preview(plan.records, counts, changes, problems)


def of_records(path: Path, farm: Farm, date_order: str | None, *, new: bool) -> Preview:
    table = read_records_now(path, farm.config.timezone, date_order, farm.config.encoding)
    if len(table.records) > MAX_RECORDS:
        raise ValueError(
            f"{path} has over {MAX_RECORDS:,} records; split it, or use `herdgate record --from`"
        )
    checked = checked_records(table, farm.roll(), farm.now, new=new, new_cure=NEW_CURE)
    # Withdrawn records count too, or a mistake would come back.
    is_held = Repeats(farm.stored.records, farm.calendar.zone)
    records = [record for record in checked if not is_held(record)]
    counts = {
        "to add": len(records),
        "in the book already": len(checked) - len(records),
        "left out": len(table.left_out),
    }
    changes = [(each.animal or each.group, _say_dated(each, farm)) for each in records]
    return Preview(records, counts, changes, table.problems() + table.remarks)


def of_map(path: Path, farm: Farm) -> Preview:
    contents = read_now(Request("fences", str(path)))
    places = {each.key: each for each in places_of(contents)}
    drawings = new_drawings(list(places.values()), farm.fences_file, farm.book.records)
    standing = {place.key for place in farm.places}
    fates = {each.key: "redrawn" if each.key in standing else "new" for each in drawings}
    counts = {"new": 0, "redrawn": 0, **Counter(fates.values()), "unchanged": len(places) - len(drawings)}
    groups = {group.casefold() for group in farm.book.groups()}
    problems = [
        f"{place.name} would fence nobody, as no animal is in its group {group!r}"
        for place in places.values()
        for group in place.groups
        if group not in groups and place.kind != "water"
    ]
    changes = []
    for key, fate in fates.items():
        place, area = places[key], hectares(places[key])
        changes.append(
            (place.name, f"{fate} {KIND_WORDS[place.kind]}" + (f", {area:,.1f} ha" if area else ""))
        )
    return Preview(
        [each.as_record(farm.now) for each in drawings], counts, changes, problems + contents.remarks
    )


def in_words_of_page(message: str, path: Path, name: str) -> str:
    """With the name under which the file was sent, and no option of the command line."""
    message = re.sub(r"give --date-order [^,]*", "choose the order of day and month", message)
    message = re.sub(r", or name its encoding, as with --encoding \S+", "", message)
    return message.replace(str(path), f"“{name}”")


def _pasts_left_behind(records: list[Record], farm: Farm) -> list[str]:
    renamed = [each for each in records if each.event == "collar" and each.value != each.animal]
    if not (count := sum(has_past_of_its_own(farm, each.value) for each in renamed)):
        return []
    return [
        f"Under a new name, {counted(count, 'animal')} watched by a collar's number until now would start "
        "afresh, without history, alerts or usual. To keep those, give that number under “animal” too."
    ]


def _say_change(record: Record, farm: Farm) -> str:
    known = farm.animals.get(record.animal)
    match record.event:
        case "registered":
            is_new = not (known and known.is_in_book)
            return ", ".join(
                filter(None, ("new" if is_new else "", record.value, record.group and f"in {record.group}"))
            )
        case "moved":
            return f"moves from {known.facts.group if known else 'her group'} to {record.value}"
        case "collar" if record.value:
            wearer = wearer_of(farm, record.value)
            taken = f" (taken from {wearer})" if wearer and wearer != record.animal else ""
            former = f" in place of {known.collar}" if known and known.collar else ""
            return f"collar {record.value}{taken}{former}"
        case "collar":
            return "collar comes off"
        case "pregnant":
            return f"in calf, due {record.value}" if record.value else "in calf"
    return {"open": "no longer in calf", "left": "leaves the herd"}.get(record.event, record.event)


def _say_dated(record: Record, farm: Farm) -> str:
    day = farm.calendar.date_of(record.time)
    return " · ".join(
        filter(None, (f"{day.day} {day:%b %Y}", say_record(record, farm.calendar), record.note))
    )
