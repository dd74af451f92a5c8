"""The register or the fences file, followed through its edits."""

import logging
import stat
import time
from importlib.metadata import version
from pathlib import Path

from herdgate.config import Config
from herdgate.files.contents import FileContents
from herdgate.files.edits import with_edit_times
from herdgate.files.last_good import KeptReading, LastGood
from herdgate.files.reader import Answer, FileKind, Reader, Request

RETRY_S = 300  # after a failure whose cause may lie outside the file

log = logging.getLogger(__name__)


class WatchedFile:
    """Has a file read whenever it changes, and holds on to the last contents that could be used."""

    def __init__(self, kind: FileKind, path: Path, config: Config, last_good: LastGood) -> None:
        self.kind, self.path, self._last_good = kind, path, last_good
        self._timezone, self._encoding = config.timezone, config.encoding
        self._read_by = f"{version('herdgate')} {config.zone} {config.encoding or ''}".strip()
        self.reading = last_good.reading(kind)
        self._reader: Reader | None = None
        self._retry_at = 0.0
        self._seen = self._tried = self._stamp()
        if self._seen != self.reading.stamp:
            self._begin()

    @property
    def contents(self) -> FileContents | None:
        return self.reading.contents

    @property
    def is_being_read(self) -> bool:
        return self._reader is not None

    def look(self) -> None:
        """Begin to read it if it has changed. One that is still changing may be half written, and waits."""
        before, self._seen = self._seen, self._stamp()
        retry_due = self.reading.stamp is None and time.monotonic() >= self._retry_at
        if self._seen == before and not self._reader and (self._seen != self._tried or retry_due):
            self._begin()

    def collect(self, wait_s: float | None = 0) -> None:
        """Take up the reader's answer, if it comes within `wait_s`."""
        if self._reader and (answer := self._reader.answer(wait_s)):
            reader, self._reader = self._reader, None
            if reader.was_stopped or self._stamp() != self._tried:
                self._tried = ""
            else:
                self._take(answer)

    def keep(self) -> None:
        self._last_good.keep_reading(self.kind, self.reading)

    def close(self) -> None:
        if self._reader:
            self._reader.cancel()

    def _begin(self) -> None:
        self._tried = self._seen
        try:
            error = None if stat.S_ISREG(self.path.stat().st_mode) else "it is not a file"
        except OSError as failure:
            error = failure.strerror
        if error:
            self._take(
                Answer(error=f"{self.path}: {error}; put the file there, or correct the path", may_pass=True)
            )
        else:
            self._reader = Reader(
                Request(self.kind, str(self.path), self._timezone, self.contents, encoding=self._encoding)
            )

    def _take(self, answer: Answer) -> None:
        stamp = None if answer.may_pass else self._tried
        contents = answer.contents and with_edit_times(answer.contents, self.contents, self._edited_at())
        self.reading = KeptReading(contents or self.contents, answer.error, stamp)
        self._retry_at = time.monotonic() + RETRY_S
        if answer.contents:
            log.info("Read %s", self.path)

    def _edited_at(self) -> float:
        """When the file came to be as it is here. A copy may bring an older time of modification along."""
        try:
            return self.path.stat().st_ctime
        except OSError:
            return time.time()

    def _stamp(self) -> str:
        """It changes with anything that could change the reading."""
        try:
            status = self.path.stat()
        except OSError as error:
            return f"{self.path} {error.strerror}"
        return f"{self.path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {self._read_by}"
