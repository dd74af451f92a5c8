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
    "registered": "`male` or nothing; the record's `group` is the one that she is in already",
}
DRAWN = "drawn"  # a paddock, a keep-out area or water, with no animal; see drawings.py
# What people have said about her alerts. These come from commands, and never from a table.
ALERT_EVENTS = {
    "snoozed": "until when, in ISO 8601",
    "paused": "",
    "resumed": "",
    "acknowledged": "the verdict: true, false or nothing",
}


class Record(Struct, frozen=True, kw_only=True):
    """Something that happened to an animal or, for `paddock`, to a group. It applies from its time on."""

    time: float
    event: str
    animal: str = ""
    value: str = ""
    note: str = ""
    group: str = ""
    alert: str = ""  # the kind of alert that is snoozed, or the episode that is acknowledged
    # A record has these once it is in the gateway's book.
    number: int = 0
    made_by: str = ""
    made_at: float = 0
