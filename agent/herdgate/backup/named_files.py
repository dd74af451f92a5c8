"""The files that a configuration names. They are found by type, so a new setting's file is never missed."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from herdgate.backup.archive import Setting, is_inside

FOLDER_SETTINGS = {("state_dir",), ("capture", "folder")}
SECRET_KEYS = {"password_file", "key_file", "url_file"}


def named_files(value: object, setting: Setting = ()) -> Iterator[tuple[Setting, Path]]:
    if isinstance(value, Path) and setting not in FOLDER_SETTINGS:
        yield setting, value
    elif isinstance(value, Struct):
        for name in value.__struct_fields__:
            yield from named_files(getattr(value, name), (*setting, name))
    elif isinstance(value, tuple):
        for number, each in enumerate(value):
            yield from named_files(each, (*setting, number))


def is_secret(setting: Setting, path: Path) -> bool:
    """A certificate's file may hold its key too."""
    return setting[-1] in SECRET_KEYS or (setting[-1] == "cert_file" and b"PRIVATE KEY" in path.read_bytes())


def place_in(folder: Path, path: Path) -> str | None:
    place = os.path.relpath(path, folder)
    return place if is_inside(place) else None
