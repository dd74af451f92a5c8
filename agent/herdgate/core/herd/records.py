"""The farm's own facts: dated records, of which the herd book is made."""

from msgspec import Struct

# What `value` holds for each event, if anything.
EVENTS = {
    "calved": "",
    "heat": "",
    "inseminated": "the sire",
    "pregnant": "the due date, as YYYY-MM-DD",
    "open": "",
    "aborted": "",
    "dried_off": "",
    "treated": "what with",
    "note": "",
    "collar": "its id, or nothing if it was taken off",
    "moved": "the group",
    "left": "sold or dead",
    "paddock": "where the record's `group` is now meant to be",
}


class Record(Struct, frozen=True, kw_only=True):
    """Something that happened to an animal or, for `paddock`, to a group. It applies from its time on."""

    time: float
    event: str
    animal: str = ""
    value: str = ""
    note: str = ""
    group: str = ""
