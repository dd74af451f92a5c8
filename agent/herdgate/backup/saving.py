"""Gathering a gateway's files into a backup, while its service runs."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from herdgate.backup import archive
from herdgate.backup.archive import Manifest, SavedFile
from herdgate.backup.named_files import is_secret, named_files, place_in
from herdgate.config import Config
from herdgate.files.config_file import load_config
from herdgate.store.copies import copy_exclusive, copy_shared
from herdgate_bridge.errors import InputError


def save_backup(path: Path, config_path: Path, *, with_secrets: bool) -> list[str]:
    """Returns what the user should know of it."""
    config = load_config(config_path)
    if not config.state_dir.is_dir():
        raise InputError(f"{config.state_dir}: no state there; check `state_dir`, or run the service first")
    if path.exists() and not (archive.is_backup(path) or (path.is_file() and not path.stat().st_size)):
        raise InputError(f"{path} exists and is not a backup; choose another name")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent}: there is no such folder")
    # The copies are made beside the backup, since a Pi may keep /tmp in its memory.
    with TemporaryDirectory(prefix=".writing-", dir=path.parent) as name:
        staging, folder, made_at = Path(name), config_path.absolute().parent, time.time()
        shutil.copyfile(config_path, staging / archive.CONFIG)
        files, notes = _copy_named_files(config, folder, staging, with_secrets=with_secrets)
        _copy_state(config.state_dir, staging / "state")
        copies = sorted(each for each in staging.rglob("*") if each.is_file())
        members = {each.relative_to(staging).as_posix(): each for each in copies}
        manifest = Manifest(
            release=version("herdgate"),
            made_at=made_at,
            gateway=config.gateway,
            timezone=str(config.zone),
            state_place=place_in(folder, config.state_dir),
            files=files,
            members=list(members),
        )
        archive.write_archive(path, manifest, members)
    if any(each.is_secret for each in files) or any(each.url for each in config.notify):
        notes.append("It holds secrets (a password, a key or a [[notify]] URL), so keep it as you keep them")
    return [*notes, "Left out: captures, messages waiting for the broker, and systemd's credentials"]


def _copy_named_files(
    config: Config, folder: Path, staging: Path, *, with_secrets: bool
) -> tuple[list[SavedFile], list[str]]:
    files, notes = [], []
    (staging / "files").mkdir()
    for number, (setting, path) in enumerate(named_files(config)):
        if not path.is_file():
            notes.append(f"Left out, as there is no such file: {path}")
        elif (secret := is_secret(setting, path)) and not with_secrets:
            notes.append(f"Left out, as it is a secret (--with-secrets takes it along): {path}")
        else:
            files.append(SavedFile(setting, f"files/{number}", place_in(folder, path), secret))
            shutil.copyfile(path, staging / files[-1].member)
    return files, notes


def _copy_state(state_dir: Path, copy: Path) -> None:
    """The snapshot comes first, so that the history and the book hold all that it rests on."""
    copy.mkdir()
    for name in archive.DATABASES:
        if (path := state_dir / name).exists():
            try:
                (_copy_without_outbox if name == "state.db" else copy_shared)(path, copy / name)
            except sqlite3.Error as error:
                raise InputError(f"{path} could not be copied ({error}), so no backup was written") from None
    for name in archive.STATE_FILES:
        _copy_plain_file(state_dir / name, copy / name)
    for name in archive.STATE_FOLDERS:
        if (folder := state_dir / name).is_dir():
            (copy / name).mkdir()
            # The record of pushes comes before the bundles, which are on disk before it names them.
            _copy_plain_file(folder / "record.json", copy / name / "record.json")
            for path in folder.iterdir():
                if archive.MEMBER.fullmatch(f"state/{name}/{path.name}") and path.name != "record.json":
                    _copy_plain_file(path, copy / name / path.name)


def _copy_without_outbox(path: Path, copy: Path) -> None:
    """What waits now will have been sent, or be stale, by the time of a restore."""
    copy_exclusive(path, copy)
    with closing(sqlite3.connect(copy, isolation_level=None)) as connection:
        connection.execute("PRAGMA secure_delete = OFF")
        connection.execute("DELETE FROM outbox")
        connection.execute("VACUUM")


def _copy_plain_file(path: Path, copy: Path) -> None:
    """The service replaces these files whole, and may delete one at any time."""
    with suppress(FileNotFoundError):
        if path.is_file() and not path.is_symlink():
            shutil.copyfile(path, copy)
