"""The columns in which a source says that a row's position is not to be used."""

import re
from collections.abc import Sequence

from herdgate_bridge.columns.mapping import Mapping, find
from herdgate_bridge.columns.names import bare_key, key

# Headers and words are as `bare_key` gives them. Most codes differ by maker, so those are in the presets.
FAILED = ("nofix", "nofixes", "nosats", "nosignal", "invalid", "void", "failed", "fail", "timeout")
_UNMEASURED = ("estimated", "deadreckoning", "manual", "simulated", "simulator")
_BAD = (*FAILED, *_UNMEASURED, "v", "false", "f", "no", "n", "none", "bad", "0", "-1")
_GPS = "(gps|gnss)"
# The first pattern that fits a header gives its words. The extra codes are those of NMEA's GGA and RMC.
USUAL_MARKS = {
    f"{_GPS}?fixquality|{_GPS}qual(ity)?": (*_BAD, "6", "7", "8"),
    f"{_GPS}?fixmode": (*_BAD, "e", "s"),
    f"(is|has)?{_GPS}?fix(type|status|attempt|ok|success)?|{_GPS}(status|ok)|visible": _BAD,
    f"(is|has)?{_GPS}?(fix|position|location)?valid(fix|position|location)?": _BAD,
    "status": (*FAILED, "v"),
}
OUTLIER_MARKS = {"(is|(manually|algorithm|import)marked)?outlier": ("true", "t", "yes", "y", "1")}


def fix_marks(header: Sequence[str], mapping: Mapping) -> dict[int, frozenset[str]]:
    """For each such column's index, the words that mark a bad position, as `mark` gives them."""
    keys = [bare_key(name) for name in header]
    # Movebank's `visible` sums up its outlier columns, and a person may have overruled those.
    usual = USUAL_MARKS if "visible" in keys else USUAL_MARKS | OUTLIER_MARKS
    marks: dict[int, Sequence[str]] = {
        index: next((words for pattern, words in usual.items() if re.fullmatch(pattern, name)), ())
        for index, name in enumerate(keys)
    }
    for name, words in mapping.no_fix.items():
        if (index := find(header, name)) is not None:
            marks[index] = [mark(str(word)) for word in words]
    return {index: frozenset(words) for index, words in marks.items() if words}


def mark(cell: str) -> str:
    """A cell of such a column, whatever its case, spaces and remark in brackets. A number keeps its sign."""
    text = cell.strip().removesuffix(".0")
    return text if text.removeprefix("-").isdigit() else bare_key(text) or key(text)
