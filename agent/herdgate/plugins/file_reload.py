"""Takes up an edited register or fence file while the service runs."""

import logging
from typing import Any

from herdgate.config import Config
from herdgate.core.pipeline import Pipeline
from herdgate.files.load import read_files
from herdgate.messages import Message
from herdgate.service.plugins import Plugin
from herdgate_bridge.errors import InputError

LOOK_EVERY_S = 1
log = logging.getLogger(__name__)


class FileReload(Plugin):
    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        self._config, self._pipeline = config, pipeline
        self._paths = [path for path in (config.register, config.alerts.fences) if path]
        self._read = self._seen = self._stamps()
        self._looked = 0.0
        self._error: str | None = None

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        if self._paths and abs(now - self._looked) >= LOOK_EVERY_S:
            before, self._seen, self._looked = self._seen, self._stamps(), now
            if self._read != self._seen == before:  # a file that is still changing may be half written
                self._read, self._error = self._seen, None
                try:
                    read_files(self._config, self._pipeline)
                    log.info("Read %s again", " and ".join(map(str, self._paths)))
                except (InputError, OSError) as error:
                    self._error = str(error)
                    log.error("%s; what was read before stays in force", error)
        return messages

    def health(self) -> dict[str, Any]:
        return {"file_error": self._error} if self._paths else {}

    def _stamps(self) -> list[tuple[int, int] | None]:
        stamps: list[tuple[int, int] | None] = []
        for path in self._paths:
            try:
                stamps.append(((stat := path.stat()).st_ctime_ns, stat.st_size))
            except OSError:
                stamps.append(None)
        return stamps
