"""How numbers are written. The patterns are for lower-case text, and suit both `re` and polars."""

import math
import re
import unicodedata

from herdgate_bridge.columns.words import is_missing

# By decimal mark: the numbers that may have it so, perhaps with the other mark between thousands.
WITH_DECIMALS = {
    ".": r"^[-+]?(\d*|\d{1,3}(,\d{3})+)\.\d+(e[-+]?\d+)?$",
    ",": r"^[-+]?(\d*|\d{1,3}(\.\d{3})+),\d+(e[-+]?\d+)?$",
}
# By mark: the whole numbers that may have it between thousands.
WITH_THOUSANDS = {".": r"^[-+]?[1-9]\d{0,2}(\.\d{3})+$", ",": r"^[-+]?[1-9]\d{0,2}(,\d{3})+$"}
SPACED_THOUSANDS = r"(\d)[ '’](\d{3})\b"
WHOLE = r"^[-+]?\d+(e[-+]?\d+)?$"
TYPOGRAPHIC_MINUS = "−"


def parse_number(cell: str) -> float | None:
    """One cell by itself, so that a single mark is the decimal one. NaN is unknown, and None is no number."""
    text = unicodedata.normalize("NFKC", cell).strip().lower().replace(TYPOGRAPHIC_MINUS, "-")
    if is_missing(text):
        return math.nan
    text = re.sub(SPACED_THOUSANDS, r"\1\2", text)
    if re.match(WHOLE, text) or re.match(WITH_DECIMALS["."], text):
        return float(text.replace(",", ""))
    if re.match(WITH_DECIMALS[","], text):
        return float(text.replace(".", "").replace(",", "."))
    return None


def is_number(cell: str) -> bool:
    value = parse_number(cell)
    return value is not None and math.isfinite(value)
