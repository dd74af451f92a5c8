"""Cells of text: names as they were meant, and the words for "unknown"."""

import io
import re
import unicodedata
from functools import lru_cache

MISSING = ["", "-", "--", ".", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "\\n"]
MISSING += ["inf", "+inf", "-inf", "#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!"]
MISSING_LABELS = ["na", "n/a", "nan", "null", "-"]  # "none" and "?" may be labels of their own
NO_NAME = ["", "-", "--", "?", "na", "n/a", "#n/a", "null", "none", "unknown", "unassigned"]
# Spreadsheets run text that starts so. It is written behind an apostrophe, which reading takes off.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
REMEMBERED_NAMES = 20_000  # each piece of a herd's table names every animal again


def check_encoding(name: str) -> str:
    """Raises ValueError unless `name` is an encoding of text."""
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise ValueError(f"the encoding {name!r} is unknown; use a name like utf-8 or windows-1250") from None
    return name


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_nameless(cell: str) -> bool:
    """Whether a cell only holds the place of an animal's name. Nan may be a cow."""
    return cell.strip().lower() in NO_NAME


def tidy(cell: str) -> str:
    """A text cell as it was meant, however it was typed."""
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip().strip("\0")


def printable(text: str) -> str:
    """Others' words with spaces for their control characters, which could drive a terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


@lru_cache(REMEMBERED_NAMES)
def unguarded(text: str) -> str:
    """Text without what kept a spreadsheet from running it, or from dropping its leading zeros."""
    if text.startswith("'") and FORMULA.match(text):
        return text[1:]
    return re.sub(r'^="(.*)"$', r"\1", text)


@lru_cache(REMEMBERED_NAMES)
def identifier(name: str) -> str:
    """A name that is a number, after a program has taken it for a quantity."""
    if match := re.fullmatch(r"(\d)[.,](\d+)E\+(\d\d)", name):
        if len(match[2]) == int(match[3]):
            return match[1] + match[2]
        raise ValueError(f"a spreadsheet has rounded the animal's number to {name}; save that column as text")
    if name.isdecimal():  # perhaps in full-width digits
        return unicodedata.normalize("NFKC", name)
    return re.sub(r"^(\d+)\.0$", r"\1", name)
