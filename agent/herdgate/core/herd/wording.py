"""From what a farmer or a herd program writes to a record. Tables, commands and MQTT all come this way."""

import difflib
import math
import re
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from herdgate.core.durations import DAY_S
from herdgate.core.herd.records import EVENTS, Record
from herdgate_bridge.columns.dates import date_by_itself
from herdgate_bridge.columns.words import tidy

MAX_NAME_LENGTH = 200
MAX_TEXT_LENGTH = 2000
DUE_DAYS = (-60, 320)  # from a pregnancy check to the due date
PLANNED = {"left", "moved", "paddock", "collar", "dried_off", "treated", "note"}  # may be dated ahead

# The other words for each event. After a colon comes the value that a word implies.
SYNONYMS = {
    "calved": "calving, calve, fresh, freshened, freshening, gave birth",
    "heat": "in heat, on heat, standing heat, heat observed, bulling, estrus, oestrus",
    "inseminated": "insemination, insem, artificial insemination, ai, timed ai, tai, served, serve, service, "
    "natural service, bred, breed, breeding, mated, mating",
    "pregnant": "preg, in calf, confirmed pregnant, confirmed in calf",
    "open": "empty, not pregnant, not in calf, barren",
    "aborted": "abort, abortion, slipped",
    "dried_off": "dry, dried, dry off, drying off",
    "treated": "treat, treatment",
    "note": "notes, comment, remark",
    "collar": "collar off, collar removed",
    "moved": "move, group change, change group, pen change, pen move",
    "left": "exit, sold:sold, sale:sold, culled:sold, cull:sold, slaughtered:sold, dead:dead, died:dead, "
    "death:dead",
    "paddock": "paddock move",
    # These two are not events. They need a value to become one.
    "fitted": "collar on, collar fitted, collar swap, collar swapped, collar change",
    "checked": "pd, preg check, pregnancy check, preg test, pregnancy test, pregnancy diagnosis, "
    "scan, scanned",
}
RESULTS = {
    "pregnant": "+, +ve, pos, positive, yes, y, p",
    "open": "-, -ve, neg, negative, no, n, o, nic, mt",
}
REMARK = re.compile(r" [-\u2013] |[(,;:]")  # what sets one off from a result, as in "Open - cystic"


class UnknownEvent(ValueError):
    """A word that means no event."""


def _key(words: str) -> str:
    """Without letter case, spaces and punctuation, but with the sign of `PD+` and `PD-`."""
    words = re.sub(r"[\u2010-\u2015\u2212]", "-", words.casefold())
    return re.sub(r"[^\w+-]|_|-(?!\W*(ve)?\W*$)", "", words)


def _meanings() -> dict[str, tuple[str, str]]:
    meanings = {_key(event): (event, "") for event in EVENTS}
    for event, synonyms in SYNONYMS.items():
        for synonym in synonyms.split(", "):
            word, _, value = synonym.partition(":")
            meanings[_key(word)] = (event, value)
    for event, results in RESULTS.items():
        for check in SYNONYMS["checked"].split(", "):
            for result in [event, *results.split(", "), *SYNONYMS[event].split(", ")]:
                meanings[_key(f"{check} {result}")] = (event, "")
    return meanings


_MEANINGS = _meanings()


def event_of(word: str) -> str | None:
    """The key in `SYNONYMS` of what this word means."""
    return _MEANINGS.get(_key(word), (None, ""))[0]


def result_of(words: str) -> str | None:
    """`pregnant` or `open`, if this is the result of a pregnancy check. A remark may follow it."""
    for word in words, REMARK.split(words)[0]:
        event = event_of(f"pd {word}") if _key(word) else None
        if (event := event or event_of(word)) in RESULTS:
            return event
    return None


def make_record(
    moment: float, word: str, *, animal: str = "", value: str = "", note: str = "", group: str = ""
) -> Record:
    """The record that these words mean. Raises ValueError, with the cure, if they make none."""
    animal, value, note, group = map(tidy, (animal, value, note, group))
    if max(len(animal), len(group)) > MAX_NAME_LENGTH or len(value) + len(note) > MAX_TEXT_LENGTH:
        raise ValueError(f"a name may have {MAX_NAME_LENGTH} letters, and a text {MAX_TEXT_LENGTH:,}")
    event, value = _event_and_value(word, value)
    if event == "paddock":
        if animal and not group:
            raise ValueError("a paddock is recorded for a whole group; name it under `group`")
        return Record(time=moment, event=event, value=value, note=note, group=group)
    if not animal:
        raise ValueError("it names no animal")
    if event == "moved" and not (value := value or group):
        raise ValueError("say which group she was moved to")
    if event == "note" and not (value or note):
        raise ValueError("the note is empty")
    if event == "pregnant" and value:
        value = _due_date(value, moment)
    if event == "registered":
        return Record(time=moment, event=event, animal=animal, value=value.casefold(), note=note, group=group)
    if not EVENTS[event]:
        value, note = "", "; ".join(filter(None, (value, note)))
    return Record(time=moment, event=event, animal=animal, value=value, note=note)


def refuse_future(record: Record, now: float) -> None:
    """A calving or an insemination that lies ahead is a mistyped date."""
    if record.event not in PLANNED and record.time > now + DAY_S:
        raise ValueError(f"`{record.event}` cannot be dated in the future; correct the date")


def read_time(text: str, zone: ZoneInfo, date_order: str | None = None) -> float:
    """A date, with or without a time of day. A bare date is the start of that day."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        written = re.fullmatch(r"(.*?)(?:[ ,]+(\d\d?):(\d\d))?", text.strip()[:100], re.DOTALL)
        assert written
        clock = time(int(written[2] or 0), int(written[3] or 0))
        moment = datetime.combine(_read_date(written[1], date_order), clock)
    if not 1980 <= moment.year < 2100:
        raise ValueError(f"the year of {text[:60]!r} cannot be right")
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def write_date(moment: float, zone: ZoneInfo) -> str:
    """As the `value` of a `pregnant` record has it. NaN gives nothing."""
    return "" if math.isnan(moment) else datetime.fromtimestamp(moment, zone).date().isoformat()


def _event_and_value(word: str, value: str) -> tuple[str, str]:
    if _key(word) not in _MEANINGS:
        close = difflib.get_close_matches(word[:60].casefold(), EVENTS, n=1)
        cure = f"did you mean `{close[0]}`?" if close else f"use one of {', '.join(EVENTS)}"
        raise UnknownEvent(f"{word[:60]!r} is no event that herdgate knows; {cure}")
    event, implied = _MEANINGS[_key(word)]
    if event == "checked":
        if not (result := result_of(value)):
            raise UnknownEvent(f"{word!r} needs its result; write `pregnant` or `open`")
        return result, ""
    if event == "fitted":
        if not value:
            raise ValueError("say which collar was fitted")
        return "collar", value
    if event == "collar" and _key(word) != "collar":
        return event, ""  # the value can only be the collar that came off
    return event, ": ".join(filter(None, (implied, value))) if implied != value else value


def _due_date(text: str, checked_at: float) -> str:
    due = _read_date(text, None)
    days = (due - date(1970, 1, 1)).days - checked_at / DAY_S
    if not DUE_DAYS[0] <= days <= DUE_DAYS[1]:
        raise ValueError(f"the due date {due} is {abs(days):.0f} days from the check; correct one of them")
    return due.isoformat()


def _read_date(text: str, order: str | None) -> date:
    try:
        day = date_by_itself(text[:100], order)
    except ValueError as error:
        raise ValueError(f"{error}; write it like 2026-05-31") from None
    if day is None:
        raise ValueError(f"the date {text!r} can be read in two ways; write it like 2026-05-31")
    return day
