"""TOML files that people write: the configuration, mappings and training recipes."""

import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from herdgate_bridge.errors import InputError

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
# The parser's time and memory grow with the square of a dotted key's length, so it must never see a long one.
LONG_DOTTED_KEY = re.compile(rf"(?:\.[ \t]*(?:{KEY_PART})[ \t]*){{{MAX_DEPTH}}}")


class Toml(NamedTuple):
    """A TOML file's settings, and its text, in which to find the line of a mistake."""

    settings: dict[str, Any]
    text: str


def read_toml(path: Path) -> Toml:
    """Whatever is wrong with the file's content is an InputError that names the file."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{path}: it is over {MAX_BYTES >> 20} MB, too large for settings; is it the right file?"
        )
    too_deep = InputError(f"{path}: its tables or lists are nested over {MAX_DEPTH} deep; flatten them")
    try:
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
        if LONG_DOTTED_KEY.search(text):
            raise too_deep
        settings = tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        cure = "it must be TOML, with text in straight double quotes"
        if re.match("Cannot (declare|overwrite)", str(error)):
            cure = "the file has that already, so change it there"
        raise InputError(f"{path}: {error}; {cure}") from None
    except RecursionError:
        raise too_deep from None
    if _is_deeper(settings, MAX_DEPTH):
        raise too_deep
    return Toml(settings, text)


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inside = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(each, levels - 1) for each in inside)
