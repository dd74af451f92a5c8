"""The morning list: who needs a look, what the gateway cannot see, and the work lists, in one message."""

from datetime import date
from typing import NamedTuple

from herdgate.alert_kinds import words_for
from herdgate.messages import AnimalList, Attention, Message
from herdgate.plugins.notifications.sender import Text
from herdgate.plugins.notifications.wording import BODY_BYTES, MAX_REASON_LENGTH, cut, plain, some_of

HEADINGS = {
    "breed": "To breed",
    "calving": "Due to calve",
    "returns": "May return to heat",
    "fresh": "Fresh",
    "pregnancy-check": "To check for pregnancy",
    "not-cycling": "Not cycling",
    "missing": "Missing, or with a collar fault",
}
# How many in each section are given with their reasons, and how many more by name; longest first.
LENGTHS = ((10, 30), (5, 30), (3, 30), (1, 30), (0, 30), (0, 10), (0, 3))


class Section(NamedTuple):
    """One list. Its `total` counts those too for whom it has no entry."""

    heading: str
    total: int
    entries: list[tuple[str, str]]  # who, and why


def morning_list(farm: str, day: date, standing: list[Message]) -> Text:
    """`standing` has the retained messages as they now are."""
    title = f"Morning list for {plain(farm)}, {day:%a} {day.day} {day:%b}"
    attention = next((each.payload for each in standing if isinstance(each.payload, Attention)), None)
    lists = {
        each.topic.rpartition("/")[2]: each.payload
        for each in standing
        if isinstance(each.payload, AnimalList)
    }
    sections = _of_attention(attention) if attention else []
    sections += [_of_list(heading, lists[name]) for name, heading in HEADINGS.items() if name in lists]
    sections = [each for each in sections if each.entries]
    if attention and attention.all_clear:
        opening = ["Nobody needs a look."]
    elif attention and (attention.animals or attention.notices):
        opening = []
    else:
        opening = ["The gateway has heard no collar yet."]
    return Text(title, [_body(opening, sections, size) for size in BODY_BYTES])


def _of_attention(attention: Attention) -> list[Section]:
    animals = [
        (each.animal, f"{words_for(each.kind, each.fault).headline}; {each.reason}")
        for each in attention.animals
    ]
    notices = [
        (words_for(each.kind, each.fault).headline if each.episode else "cannot see", each.reason)
        for each in attention.notices
    ]
    return [
        Section("Need a look", attention.count, animals),
        Section("Herd and gateway", len(notices), notices),
    ]


def _of_list(heading: str, listed: AnimalList) -> Section:
    return Section(heading, listed.count, [(each.animal, each.reason) for each in listed.animals])


def _body(opening: list[str], sections: list[Section], max_bytes: int) -> str:
    """With as much of each section as there is room for."""
    for with_reasons, by_name in LENGTHS:
        body = "\n\n".join(opening + [_written(each, with_reasons, by_name) for each in sections])
        if len(body.encode()) <= max_bytes:
            break
    return cut(body, max_bytes)


def _written(section: Section, with_reasons: int, by_name: int) -> str:
    lines = [f"{section.heading} ({section.total})"]
    lines += [f"{plain(who)}: {plain(why, MAX_REASON_LENGTH)}" for who, why in section.entries[:with_reasons]]
    if rest := [plain(who) for who, _ in section.entries[with_reasons : with_reasons + by_name]]:
        names = some_of(rest, unnamed=section.total - with_reasons - len(rest))
        lines.append(f"Also {names}" if with_reasons else names)
    return "\n".join(lines)
