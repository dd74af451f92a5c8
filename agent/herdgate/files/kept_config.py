"""The service's configuration file, and the last good copy that stands in for it once an edit has spoiled it.

The copy is in `last_good/config/` of the state directory, named after the file's path. It may hold secrets,
so only its owner can read it, and a backup leaves it out. Likewise, only the log names the mistake.
"""

import hashlib
import logging
import os
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from herdgate.config import Config
from herdgate.files.config_file import config_of
from herdgate.files.stand_ins import UNTIL_MENDED
from herdgate_bridge.atomic_write import write_atomically
from herdgate_bridge.errors import InputError
from herdgate_bridge.toml_file import MAX_BYTES, Toml, read_toml

DEFAULT_STATE_DIR = Config().state_dir
STATE_DIR_LINE = re.compile(r"""state_dir[ \t]*=[ \t]*(?:"[^"\n]*"|'[^'\n]*')""")
T = TypeVar("T")

log = logging.getLogger(__name__)


class KeptConfig:
    """One configuration file. While its settings are not the ones in force, `problem` says so."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.problem: str | None = None
        self._text: str | None = None  # as it was last loaded
        self._has_started = False

    def load(self) -> Config:
        """Raises InputError or OSError."""
        toml = read_toml(self.path)
        if not toml.settings and (kept := self._last_good()) and kept.settings:
            raise InputError(f"{self.path}: it has been emptied")
        self._text, self.problem = toml.text, None
        return config_of(toml, self.path)

    def start(self, start_with: Callable[[Config], T]) -> T:
        """Start with the file or, if that fails before it is `in_force`, with the last good copy."""
        try:
            return start_with(self.load())
        except (InputError, OSError) as error:
            kept = self._last_good()
            if self._has_started or kept is None or kept.text == self._text:
                raise
            log.error("Starting with the last good configuration: %s", error)
        self.refused()
        return start_with(config_of(kept, self.path))

    def refused(self) -> None:
        self.problem = (
            f"{self.path} could not be taken up, and the log says why. "
            f"{UNTIL_MENDED}, the last good settings stay in force"
        )

    def in_force(self, state_dir: Path) -> None:
        """The service has started or been reloaded."""
        self._has_started = True
        if self.problem or self._text is None:
            return
        self._keep(self._copy_in(state_dir), self._text)
        # A file whose `state_dir` cannot be read leads here, so a copy from before a move must not stay.
        if _read_own(left_behind := self._copy_in(DEFAULT_STATE_DIR)):
            self._keep(left_behind, self._text)

    def _keep(self, copy: Path, text: str) -> None:
        if (kept := _read_own(copy)) and kept.text == text:
            return
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(copy, text.encode(), mode=0o600)
        except OSError as error:
            log.error("Could not keep %s for the next start: %s", self.path, error.strerror)

    def _last_good(self) -> Toml | None:
        return _read_own(self._copy_in(self._state_dir()))

    def _state_dir(self) -> Path:
        """By its own line in the file, whatever is wrong with the others. Without one, the default."""
        with suppress(InputError, OSError, tomllib.TOMLDecodeError), self.path.open("rb") as file:
            for line in file.read(MAX_BYTES).decode("utf-8-sig", "replace").splitlines():
                if found := STATE_DIR_LINE.match(line.strip()):
                    return config_of(Toml(tomllib.loads(found[0]), found[0]), self.path).state_dir
        return DEFAULT_STATE_DIR

    def _copy_in(self, state_dir: Path) -> Path:
        return state_dir / "last_good" / "config" / hashlib.sha256(bytes(self.path)).hexdigest()[:16]


def _read_own(copy: Path) -> Toml | None:
    """Root must not run on settings that the service's user may have written."""
    with suppress(InputError, OSError):
        if copy.stat().st_uid == os.geteuid():
            return read_toml(copy)
    return None
