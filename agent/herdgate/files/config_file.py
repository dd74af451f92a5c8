"""The configuration file, with errors that name the line and the cure."""

import difflib
import os
import re
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec

from herdgate.config import Config
from herdgate_bridge.errors import InputError
from herdgate_bridge.toml_file import Toml, read_toml


def load_config(path: Path | None) -> Config:
    """The configuration in a file, or the defaults. Paths in it are relative to the file."""
    return Config() if path is None else config_of(read_toml(path), path)


def load_gateways_config(path: Path | None) -> Config:
    """For a command that writes to a gateway's state, and must not start a stray one by the defaults."""
    config = load_config(path)
    if path is None and not config.state_dir.exists():
        raise InputError("no gateway is installed on this machine; give its configuration with --config")
    return config


def config_of(toml: Toml, path: Path) -> Config:
    """As if the file at this path held these settings."""

    def relative(kind: type, value: Any) -> Path:
        if not isinstance(value, str):
            raise TypeError("Expected a path in quotes")
        return path.absolute().parent / os.path.expanduser(value)  # noqa: PTH111 (Path's fails on "~name")

    settings, text = toml
    try:
        return msgspec.convert(settings, Config, dec_hook=relative)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}{_line(text, str(error))}: {_plain(str(error))}") from None


def _line(text: str, error: str) -> str:
    """`:n`, for the line that sets the key which a validation error is about."""
    if named := re.search(r"unknown field `([^`]+)`|^`(\w+)`|(\w+)(?:\[\d+\])?`$", error):
        key = re.escape(next(filter(None, named.groups())))
        if found := re.search(rf"^[ \t\[]*{key}\s*[=\]]", text, re.MULTILINE):
            line = text.count("\n", 0, found.start()) + 1
            return f":{line}"
    return ""


def _plain(error: str) -> str:
    text = error.replace("Object contains unknown field", "unknown key").replace(" - at `$.", " in `")
    if unknown := re.match(r"unknown key `([^`]+)`", text):
        if unknown[1] in Config.__struct_fields__:  # as when it was added at the end of the file
            return f"{text}; move it to the top of the file, above every [heading]"
        table = _table(re.findall(r"\.(\w+)", error.partition(" - at ")[2]))
        close = difflib.get_close_matches(unknown[1].lower(), table.__struct_fields__, n=1)
        return f"{text}; " + (
            f"did you mean `{close[0]}`?" if close else f"there are {', '.join(table.__struct_fields__)}"
        )
    return f"{text}; see docs/configuration.md"


def _table(names: list[str]) -> Any:
    """The settings under a heading."""
    table: Any = Config
    for name in names:
        hint = get_type_hints(table)[name]
        table = next(each for each in (hint, *get_args(hint)) if hasattr(each, "__struct_fields__"))
    return table
