"""The backup file, which is a ZIP archive.

| Member | Holds |
| --- | --- |
| `herdgate-backup.json` | A `Manifest`. It comes first, so that a backup is known even if it is cut short |
| `herdgate.toml` | The configuration, as it was written |
| `files/<number>` | Each file that the configuration names |
| `state/<name>` | The state directory's databases, and the files of its `STATE_FOLDERS` |
"""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct

from herdgate_bridge.atomic_write import open_atomically
from herdgate_bridge.errors import InputError
from herdgate_bridge.unpacking import MAX_RATIO, max_unpacked_bytes, open_zip, read_member

FORMAT_VERSION = 1
MANIFEST, CONFIG = "herdgate-backup.json", "herdgate.toml"
DATABASES = ("state.db", "history.db", "records.db", "access.db")
STATE_FOLDERS = ("models", "last_good", "notifications")
STATE_FILES = ("observed.json",)
MAX_MEMBERS = 10_000
MAX_SETTINGS_BYTES = 1 << 20  # of the manifest, and of the configuration
FIRST_NAME_AT = 30  # in a ZIP file
MEMBER = re.compile(
    rf"files/\d{{1,6}}|state/({'|'.join(STATE_FOLDERS)})/\w[\w.-]{{0,200}}|"
    + "|".join(map(re.escape, [MANIFEST, CONFIG, *(f"state/{name}" for name in DATABASES + STATE_FILES)]))
)

Setting = tuple[str | int, ...]  # the keys that lead to a value in the configuration


class SavedFile(Struct):
    """A file that the configuration names."""

    setting: Setting
    member: str
    place: str | None  # within the configuration's folder, if it was there
    is_secret: bool


class Manifest(Struct, kw_only=True):
    """What a backup is of."""

    format: int = FORMAT_VERSION
    release: str
    made_at: float
    # A new machine would give these two other defaults.
    gateway: str
    timezone: str
    state_place: str | None  # of the state directory within the configuration's folder, if it was there
    files: list[SavedFile]
    members: list[str]


class _AnyManifest(Struct):
    """What the manifests of all formats have."""

    format: int


def is_inside(place: str) -> bool:
    """Whether a path stays in its folder, and clear of the hidden files there."""
    path = PurePosixPath(place)
    return place.isprintable() and not path.is_absolute() and not any(part[0] == "." for part in path.parts)


def is_backup(path: Path) -> bool:
    """Whether it claims to be one. It may still be damaged."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        if file.read(FIRST_NAME_AT + len(MANIFEST))[FIRST_NAME_AT:] == MANIFEST.encode():
            return True
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def write_archive(path: Path, manifest: Manifest, members: dict[str, Path]) -> None:
    with open_atomically(path, 0o600) as file:
        # A backup that packs so well that `Archive` would refuse it is written again unpacked.
        for method in zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED:
            file.seek(0)
            file.truncate()
            with zipfile.ZipFile(file, "w", method, compresslevel=1, strict_timestamps=False) as archive:
                archive.writestr(MANIFEST, msgspec.json.encode(manifest))
                for name, source in members.items():
                    archive.write(source, name)
            if sum(each.file_size for each in archive.infolist()) <= max_unpacked_bytes(file.tell()):
                break


@contextmanager
def open_archive(path: Path) -> Iterator["Archive"]:
    with path.open("rb") as file:
        with _noting_damage(path):
            opened = Archive(path, open_zip(file))
        yield opened


class Archive:
    """A backup whose format, names and sizes have been checked. Checksums are checked as it is unpacked."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path, self._archive = path, archive
        self.unpacked_bytes = sum(each.file_size for each in archive.infolist())
        self._check_sizes()
        text = self._read_settings(MANIFEST)
        if (version := msgspec.json.decode(text, type=_AnyManifest).format) > FORMAT_VERSION:
            raise InputError(f"{path} is a backup of format {version}; upgrade herdgate")
        self.manifest = msgspec.json.decode(text, type=Manifest)
        self._check_names()
        self.config = self._read_settings(CONFIG)

    def unpack(self, folder: Path) -> None:
        for name in self.manifest.members:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (
                _noting_damage(self.path),
                self._archive.open(name) as source,
                open_atomically(folder / name) as target,
            ):
                shutil.copyfileobj(source, target)

    def _check_sizes(self) -> None:
        members = self._archive.infolist()
        if len(members) > MAX_MEMBERS:
            raise ValueError(f"it has over {MAX_MEMBERS:,} files")
        if self.unpacked_bytes > max_unpacked_bytes(self.path.stat().st_size):
            raise ValueError(f"it unpacks to over {MAX_RATIO} times its size")
        if any(member.header_offset < 0 for member in members):
            raise ValueError("a part is missing")

    def _check_names(self) -> None:
        manifest, names = self.manifest, self._archive.namelist()
        for name in names:
            if not MEMBER.fullmatch(name):
                raise ValueError(f"{name[:80]!r} does not belong in it")
        for place in [manifest.state_place, *(each.place for each in manifest.files)]:
            if place is not None and not is_inside(place):
                raise ValueError(f"{place[:80]!r} leaves the configuration's folder")
        is_listed = sorted(names) == sorted({MANIFEST, *manifest.members})
        if not is_listed or not {each.member for each in manifest.files} <= set(manifest.members):
            raise ValueError("it does not hold the files that it lists")

    def _read_settings(self, name: str) -> bytes:
        if self._archive.getinfo(name).file_size > MAX_SETTINGS_BYTES:
            raise ValueError(f"its {name} is over {MAX_SETTINGS_BYTES >> 20} MB")
        return read_member(self._archive, name)


def damaged(path: Path, reason: object) -> InputError:
    return InputError(
        f"{path} is cut short, damaged or not as `herdgate backup` wrote it ({reason}); "
        "copy it again, or use another backup. Nothing was changed"
    )


@contextmanager
def _noting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError) as error:
        raise damaged(path, error) from None
