"""Publishes the lists that have changed, and shares what they rest on with `herdgate list`."""

import logging
import math
import time

from herdgate.config import Config
from herdgate.core.pipeline import Pipeline
from herdgate.messages import AnimalList, Message
from herdgate.service.plugins import Plugin
from herdgate.store.observed_file import write_observed

SOONEST_S = 2  # between two writes of the file, when a list of animals has changed
LATEST_S = 900  # and when none has

log = logging.getLogger(__name__)


class Lists(Plugin):
    """Asks the pipeline for its lists each turn, and keeps observed.json current."""

    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        self._state_dir, self._pipeline = config.state_dir, pipeline
        self._written_at, self._is_behind, self._has_failed = -math.inf, False, False

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        lists = self._pipeline.changed_lists(now)
        self._is_behind |= any(each.leaf == AnimalList.leaf for each in lists)
        if time.monotonic() - self._written_at >= (SOONEST_S if self._is_behind else LATEST_S):
            self._write()
        return messages + lists

    def close(self) -> None:
        self._write()

    def _write(self) -> None:
        if self._pipeline.observed.time is None:
            return
        self._written_at = time.monotonic()
        try:
            write_observed(self._state_dir, self._pipeline.observed)
            self._is_behind = self._has_failed = False
        except OSError as error:
            if not self._has_failed:
                log.warning("`herdgate list` will be out of date: %s", error)
            self._has_failed = True
