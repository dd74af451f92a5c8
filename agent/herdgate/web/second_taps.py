"""Telling a second tap on a button from a new record.

On weak Wi-Fi a record arrives and its answer does not, so people try again, and programs do too. A record
without a time of its own is left out if it says just what was last said of that animal.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from herdgate.core.herd.records import ALERT_EVENTS, Record
from herdgate.core.herd.repeats import REPEAT_S

DOUBLE_TAP_S = 10
# These can be meant twice within minutes: an alert turns urgent, or a collar went to the wrong cow meanwhile.
MAY_RECUR = {*ALERT_EVENTS, "collar"}


def without_second_taps(new: Sequence[Record], held: Sequence[Record], now: float) -> list[Record]:
    """`held` has the standing records of the same animals, in the order in which they were made."""
    last_made_at = {_subject(each): each.made_at for each in held}
    just_told = {
        _tap(each)
        for each in held
        if _is_tap(each)
        and each.made_at == last_made_at[_subject(each)]
        and now - each.made_at < (DOUBLE_TAP_S if each.event in MAY_RECUR else REPEAT_S)
    }
    return [each for each in new if not (_is_tap(each) and _tap(each) in just_told)]


def _subject(record: Record) -> tuple[str, bool]:
    """What is said to her alerts is kept apart from what is said of her."""
    return record.animal, record.event in ALERT_EVENTS


def _is_tap(record: Record) -> bool:
    """Whether it is of an animal, and of the moment at which it was made."""
    return bool(record.animal) and abs(record.time - record.made_at) < DOUBLE_TAP_S


def _tap(record: Record) -> Record:
    """What is the same in a record and in that of a second tap."""
    return replace(record, number=0, time=0, made_at=0)
