"""Putting a backup in place.

Invariants:
- All of it is unpacked and checked before anything is changed.
- Nothing is deleted. What it takes the place of is moved to a folder `before-restore-<time>`.
- The configuration is written last, and a restore that was cut short can be run again.
"""

import os
import pwd
import shutil
import time
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

from herdgate.backup.archive import DATABASES, STATE_FILES, STATE_FOLDERS, open_archive
from herdgate.backup.named_files import named_files
from herdgate.backup.saved_state import check_databases, lacking_in, mark_alerts_as_told
from herdgate.backup.settings import FittedSettings
from herdgate.files.config_file import load_config
from herdgate.files.paths import INSTALLED_CONFIG, USER
from herdgate.store.database import lock
from herdgate_bridge.atomic_write import write_atomically
from herdgate_bridge.errors import InputError

# A log that stayed behind would be played into the restored database.
DATABASE_FILES = [name + ending for name in DATABASES for ending in ("", "-wal", "-shm", "-journal")]


class Owner(NamedTuple):
    """A file's user and group."""

    uid: int
    gid: int

    def take(self, path: Path, mode: int) -> None:
        path.chmod(mode)
        if os.geteuid() == 0:
            os.chown(path, self.uid, self.gid)


def restore_backup(path: Path, config_path: Path, *, replace_newer: bool) -> list[str]:
    """Returns what the user should know of it."""
    with open_archive(path) as archive, ExitStack() as stack:
        settings = FittedSettings(archive, Path(os.path.normpath(config_path.absolute())))
        state_dir, service = settings.state_dir, _service_owner(settings)
        if had_state := state_dir.exists():
            stack.enter_context(lock(state_dir))
        _check_room(settings, archive.unpacked_bytes)
        staging = Path(stack.enter_context(TemporaryDirectory(prefix=".restoring-", dir=_nearest(state_dir))))
        archive.unpack(staging)
        (saved := staging / "state").mkdir(exist_ok=True)
        check_databases(path, saved, settings.config)
        mark_alerts_as_told(saved)
        if had_state and not replace_newer and (lacking := lacking_in(saved, state_dir, settings.config)):
            raise InputError(
                f"{state_dir} has {' and '.join(lacking)} that the backup lacks. Save them with "
                "`herdgate export`, and add --replace, which moves them aside. Nothing was changed"
            )
        if not had_state:
            _make_folder(state_dir.parent)
            state_dir.mkdir()
            service.take(state_dir, 0o750)
            stack.enter_context(lock(state_dir))
        notes = _put_state(saved, state_dir, service) + _put_settings(settings, staging, service)
    config = load_config(settings.path)
    made = f"{datetime.fromtimestamp(archive.manifest.made_at, config.zone):%Y-%m-%d %H:%M}"
    missing = dict.fromkeys(file for _, file in named_files(config) if not file.exists())
    return [
        f"Restored gateway {config.gateway} of farm {config.farm} as of {made}",
        f"The configuration is {settings.path}, and the state is in {state_dir}",
        *settings.notes,
        *notes,
        *(f"Not in the backup, so put it there before you start the service: {file}" for file in missing),
    ]


def _service_owner(settings: FittedSettings) -> Owner:
    if settings.path == INSTALLED_CONFIG or settings.state_dir.is_relative_to("/var/lib/herdgate"):
        with suppress(KeyError):
            user = pwd.getpwnam(USER)
            return Owner(user.pw_uid, user.pw_gid)
    return _owner_of(_nearest(settings.state_dir))


def _check_room(settings: FittedSettings, needed_bytes: int) -> None:
    folders = [settings.state_dir, settings.path.parent, *(path.parent for path in settings.targets)]
    for folder in map(_nearest, folders):
        if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"{folder} is no folder that you can write; use sudo, or another --config")
    if shutil.disk_usage(_nearest(settings.state_dir)).free < needed_bytes:
        raise InputError(f"{settings.state_dir}: make room for {needed_bytes / 1e6:,.0f} MB, and try again")


def _put_state(saved: Path, state_dir: Path, service: Owner) -> list[str]:
    for path in saved.rglob("*"):
        service.take(path, 0o750 if path.is_dir() else 0o640)
    notes = _move_aside(
        state_dir, [state_dir / name for name in (*DATABASE_FILES, *STATE_FILES, *STATE_FOLDERS)]
    )
    for path in list(saved.iterdir()):
        path.rename(state_dir / path.name)
    folder = os.open(state_dir, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
    return notes


def _put_settings(settings: FittedSettings, staging: Path, service: Owner) -> list[str]:
    """The folder's owner may edit them, and the service may read them."""
    contents = {path: (staging / file.member).read_bytes() for path, file in settings.targets.items()}
    contents[settings.path] = settings.data
    secrets = {path for path, file in settings.targets.items() if file.is_secret}
    if any(each.url for each in settings.config.notify):
        secrets.add(settings.path)
    changed = [path for path, data in contents.items() if not path.is_file() or path.read_bytes() != data]
    owner = Owner(_owner_of(_nearest(settings.path.parent)).uid, service.gid)
    secret_mode = 0o600 if owner.uid == service.uid else 0o640
    notes = _move_aside(settings.path.parent, changed, keep=settings.path)
    for path in changed:
        _make_folder(path.parent)
        write_atomically(path, contents[path], 0o600)
        owner.take(path, secret_mode if path in secrets else 0o644)
    return notes


def _move_aside(folder: Path, paths: list[Path], keep: Path | None = None) -> list[str]:
    """`keep` is only copied, so that it is there until its successor is."""
    if not (present := [path for path in paths if os.path.lexists(path)]):
        return []
    aside = Path(mkdtemp(prefix=time.strftime("before-restore-%Y%m%dT%H%M%SZ-", time.gmtime()), dir=folder))
    _owner_of(folder).take(aside, 0o700)
    for path in present:
        target = aside / path.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        (shutil.copy2 if path == keep else shutil.move)(path, target)
    return [f"What was there before is in {aside}: {', '.join(path.name for path in present)}"]


def _make_folder(folder: Path) -> None:
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir()
        _owner_of(folder.parent).take(folder, 0o755)


def _owner_of(path: Path) -> Owner:
    status = path.stat()
    return Owner(status.st_uid, status.st_gid)


def _nearest(path: Path) -> Path:
    """The path itself, or the nearest folder above it that exists."""
    return next(each for each in (path, *path.parents) if each.exists())
