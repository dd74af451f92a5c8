"""Fitting a backup's configuration to the machine that it is restored on. Its comments and order stay."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomlkit

from herdgate.backup.archive import CONFIG, Archive, SavedFile, Setting, damaged
from herdgate.backup.named_files import named_files
from herdgate.config import Config, MqttSettings
from herdgate.files.config_file import load_config
from herdgate.files.paths import INSTALLED_CONFIG
from herdgate_bridge.errors import InputError
from herdgate_bridge.toml_file import read_toml


class FittedSettings:
    """The configuration to write at `path`, and where its files go. None goes outside its folder."""

    def __init__(self, archive: Archive, path: Path) -> None:
        self.path, self._folder, self._archive = path, path.parent, archive
        self.notes: list[str] = []
        self.targets: dict[Path, SavedFile] = {}
        saved, self._document = self._parse(archive.config)
        manifest, kept = archive.manifest, set()
        if not {each.setting for each in manifest.files} <= dict(named_files(saved)).keys():
            raise damaged(archive.path, "it has a file that its configuration does not name")
        if saved.gateway != manifest.gateway:
            self._document["gateway"] = manifest.gateway
        if str(saved.zone) != manifest.timezone:
            self._document["timezone"] = manifest.timezone
        if path.exists():
            kept = self._keep_this_machines(saved, *self._read_present())
        else:
            self.state_dir = self._place_state()
        for file in manifest.files:
            if file.setting[0] not in kept:
                self._place(file)
        self.data = tomlkit.dumps(self._document).encode()
        self.config, _ = self._parse(self.data)

    def _parse(self, data: bytes) -> tuple[Config, Any]:
        with TemporaryDirectory() as name:
            (path := Path(name, CONFIG)).write_bytes(data)
            try:
                return load_config(path), tomlkit.parse(read_toml(path).text)
            except InputError as error:
                reason = str(error).removeprefix(f"{name}/")
                raise InputError(
                    f"{self._archive.path}: {reason}. If a later release wrote it, upgrade herdgate"
                ) from None

    def _read_present(self) -> tuple[Config, Any]:
        try:
            return load_config(self.path), tomlkit.parse(read_toml(self.path).text)
        except InputError as error:
            raise InputError(f"{error}. Mend it or move it away, and restore again") from None

    def _keep_this_machines(self, saved: Config, present: Config, written: Any) -> set[str]:
        """Its state directory, broker and ports stay. Returns the tables that are kept whole."""
        self.state_dir, kept = present.state_dir, set()
        if "state_dir" in written:
            self._document["state_dir"] = str(written["state_dir"])
        else:
            self._document.pop("state_dir", None)
        if present.mqtt != MqttSettings() and written["mqtt"] != self._document.get("mqtt"):
            kept.add("mqtt")
        if len(present.source) == len(saved.source):
            # A port that both have keeps its own format, in whatever order they are listed.
            here, there = ([source.port for source in each.source] for each in (present, saved))
            gone = [number for number, port in enumerate(there) if port not in here]
            for number, port in zip(gone, [port for port in here if port not in there], strict=False):
                self._document["source"][number]["port"] = port
                self.notes.append(f"Kept this machine's port {port}, in place of {there[number]}")
        elif present.source:
            kept.add("source")
        for table in sorted(kept):
            self._document.pop(table, None)
            self._document[table] = written[table].unwrap()
            self.notes.append(f"Kept this machine's `{table}` settings")
        return kept

    def _place_state(self) -> Path:
        place, usual = self._archive.manifest.state_place, Config().state_dir
        if "state_dir" not in self._document or self._named(("state_dir",)) == usual:
            return usual
        if place is None:
            place = str(usual) if self.path == INSTALLED_CONFIG else "state"
            self.notes.append(f"`state_dir` was {self._document['state_dir']}, and is now {place}")
        self._point(("state_dir",), place)
        return self._folder / place

    def _place(self, file: SavedFile) -> None:
        place, named = file.place, self._named(file.setting)
        if place is None:
            if named.is_file():
                self.notes.append(f"{named} is outside {self._folder}, and stays as it is")
                return
            place = f"restored/{Path(file.member).name}-{named.name}"
            self.notes.append(f"{named} is now {self._folder / place}; make any changes there")
        if self._folder / place == self.path or (self._folder / place).is_dir():
            raise InputError(f"{self._folder / place} is in the way of a file of the backup")
        self._point(file.setting, place)
        self.targets[self._folder / place] = file

    def _named(self, setting: Setting) -> Path:
        written = os.path.expanduser(self._table(setting)[setting[-1]])  # noqa: PTH111 (as in `load_config`)
        return Path(os.path.normpath(self._folder / written))

    def _point(self, setting: Setting, place: str) -> None:
        if self._named(setting) != self._folder / place:
            self._table(setting)[setting[-1]] = place

    def _table(self, setting: Setting) -> Any:
        table = self._document
        for key in setting[:-1]:
            table = table[key]
        return table
