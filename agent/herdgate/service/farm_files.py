"""Keeps the pipeline's register and fences current, and has one alert open for each file that is wrong."""

import logging
import time
from pathlib import Path
from typing import Any

from herdgate.alert_kinds import BAD_FILE
from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.drawings import drawings_in_force, key_of
from herdgate.core.pipeline import Pipeline
from herdgate.files.contents import FileContents
from herdgate.files.kept_config import KeptConfig
from herdgate.files.last_good import KeptReading, LastGood
from herdgate.files.load import fences_for_nobody, fences_if_any
from herdgate.files.reader import FileKind
from herdgate.files.register_file import register_of
from herdgate.files.stand_ins import StandIns
from herdgate.files.watched_file import WatchedFile
from herdgate.messages import Message
from herdgate.service.plugins import Plugin
from herdgate_bridge.errors import InputError

LOOK_EVERY_S = 1
RELOAD_WAIT_S = 2  # a file that takes longer to read takes effect a little after the reload
WITHOUT = {"register": "animals go by their collars' numbers", "fences": "no fence is watched"}

log = logging.getLogger(__name__)


class FarmFiles(Plugin):
    """The plugin that every service has. No file stops it, unless the gateway has never run."""

    def __init__(
        self,
        stand_ins: StandIns,
        pipeline: Pipeline,
        last_good: LastGood,
        config_file: KeptConfig | None = None,
    ) -> None:
        self._config, self._config_file = stand_ins.config, config_file
        self._pipeline, self._last_good = pipeline, last_good
        self._other_problems = {str(path): problem for path, problem in stand_ins.problems.items()}
        self._paths: dict[FileKind, Path | None] = {
            "register": self._config.register,
            "fences": self._config.alerts.fences,
        }
        self._files = {
            kind: WatchedFile(kind, path, self._config, last_good)
            for kind, path in self._paths.items()
            if path
        }
        self._in_use: tuple[FileContents | None, ...] = (None, None)
        self._unused_fences: str | None = None
        self._checked_book: HerdBook | None = None
        self._problems: dict[str, str] = {}  # by the file's path
        self._looked_at = -float(LOOK_EVERY_S)

    def read(self, *, starting: bool, strict: bool) -> None:
        """Put the files into the pipeline. If `strict`, one that has never been readable raises InputError.

        A start waits for them, so that no reading goes to the wrong animal. A reload waits only briefly.
        """
        deadline = time.monotonic() + RELOAD_WAIT_S
        for file in self._files.values():
            file.collect(None if starting else max(deadline - time.monotonic(), 0))
        for file in self._files.values():
            if strict and file.contents is None and file.reading.error:
                raise InputError(file.reading.error)
        self._use_contents()

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        if time.monotonic() - self._looked_at < LOOK_EVERY_S:
            return messages
        self._looked_at = time.monotonic()
        for file in self._files.values():
            file.collect()
            file.look()
            file.keep()
        for kind in self._paths.keys() - self._files.keys():  # it would be stale if a file were named again
            self._last_good.keep_reading(kind, KeptReading())
        self._use_contents()
        return messages + self._alerts(now)

    def health(self) -> dict[str, Any]:
        if not (self._files or self._problems):
            return {}
        return {"file_error": ". ".join(self._problems.values()) or None}

    def close(self) -> None:
        for file in self._files.values():
            file.keep()
            file.close()

    def _use_contents(self) -> None:
        contents = tuple(self._files[kind].contents if kind in self._files else None for kind in self._paths)
        if any(new is not old for new, old in zip(contents, self._in_use, strict=True)):
            self._in_use = listed, drawn = contents
            register = register_of(listed.rows if listed else (), drawn.regrouped_at if drawn else None)
            drawn = drawn or FileContents()
            self._pipeline.use_register(register, fences_if_any(drawn.areas), drawn.redrawn_at)
        if (book := self._pipeline.book) is not self._checked_book:  # a record, too, can fill a group
            self._checked_book, drawn = book, contents[1] or FileContents()
            redrawn = drawings_in_force(book.records, drawn.redrawn_at)
            areas = [area for area in drawn.areas if key_of(area) not in redrawn]
            # While there is no register to read, its own alert tells the cause.
            lacks_register = "register" in self._files and not book.register.animals
            self._unused_fences = None if lacks_register else fences_for_nobody(self._config, areas, book)

    def _alerts(self, now: float) -> list[Message]:
        problems = dict(self._other_problems)
        if self._config_file and self._config_file.problem:
            problems[str(self._config_file.path)] = self._config_file.problem
        for file in self._files.values():
            if problem := self._problem_of(file):
                problems[str(file.path)] = problem
        # Nothing is said of a file while it is being read, as what is known of it may be out of date.
        pending = {str(file.path) for file in self._files.values() if file.is_being_read}
        lacking = {str(file.path) for file in self._files.values() if file.contents is None}
        messages = []
        for path in sorted({*problems, *self._pipeline.open_faults(BAD_FILE)} - pending):
            problem = problems.get(path)
            if problem and problem != self._problems.get(path):
                log.error("%s", problem)
            self._problems.pop(path, None)
            if problem:
                self._problems[path] = problem
            severity = "critical" if path in lacking or path in self._other_problems else "warning"
            messages += self._pipeline.gateway_fault(BAD_FILE, path, problem, now, severity)
        return messages

    def _problem_of(self, file: WatchedFile) -> str | None:
        error = file.reading.error
        if file.contents is None:
            return error and f"{error}. Until then, {WITHOUT[file.kind]}"
        if error:
            return f"{error}. Until then, what was last read of it stays in force"
        return self._unused_fences if file.kind == "fences" else file.contents.problem
