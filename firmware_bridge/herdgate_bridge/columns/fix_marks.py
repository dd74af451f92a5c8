"""The columns in which a source says that a row's position is not to be used."""

from collections.abc import Sequence

from herdgate_bridge.columns.mapping import Mapping, find
from herdgate_bridge.columns.names import bare_key, key

# Headers and words are as `key` gives them. Codes other than 0 differ by maker, so those are in the presets.
_NO_FIX = "v void invalid nofix nofixes nosats failed estimated deadreckoning manual simulated simulator"
_HEADERS_AND_WORDS = {
    "visible valid validfix fixvalid gpsvalid fix gpsfix fixtype gpsfixtype fixmode fixstatus fixquality "
    "gpsstatus": f"{_NO_FIX} false f no none 0",
    "status": "v void invalid nofix",
}
_OUTLIERS = "outlier manuallymarkedoutlier algorithmmarkedoutlier importmarkedoutlier"
USUAL_MARKS = {
    header: words.split() for headers, words in _HEADERS_AND_WORDS.items() for header in headers.split()
}
OUTLIER_MARKS = {header: ["true", "t", "yes", "1"] for header in _OUTLIERS.split()}


def fix_marks(header: Sequence[str], mapping: Mapping) -> dict[int, frozenset[str]]:
    """For each such column's index, the words that mark a bad position, as `mark` gives them."""
    keys = [bare_key(name) for name in header]
    # Movebank's `visible` sums up its outlier columns, and a person may have overruled those.
    usual = USUAL_MARKS if "visible" in keys else USUAL_MARKS | OUTLIER_MARKS
    marks = {index: usual[name] for index, name in enumerate(keys) if name in usual}
    for name, words in mapping.no_fix.items():
        if (index := find(header, name)) is not None:
            marks[index] = [mark(str(word)) for word in words]
    return {index: frozenset(words) for index, words in marks.items() if words}


def mark(cell: str) -> str:
    """A cell of such a column, whatever its case and spaces. A number keeps its sign."""
    text = cell.strip().removesuffix(".0")
    return text if text.removeprefix("-").isdigit() else key(text)
