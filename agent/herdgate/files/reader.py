"""Reads a register, a fences file or records in a process of its own, with a cap on its memory and time.

Whatever the file does to the libraries that read it, only that process suffers, and their memory goes back
to the system when it ends. It takes a `Request` on standard input, and prints an `Answer`.
"""

import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from herdgate.files.contents import FileContents, RecordsTable
from herdgate_bridge.errors import InputError

FileKind = Literal["register", "fences"]

MAX_MEMORY_BYTES = 512 << 20
MAX_TIME_S = {"register": 60, "records": 60, "fences": 10}  # a small Pi is slow to load the table library
CURES = {
    "register": "delete the rows and columns beyond the table, or save it as CSV",
    "records": "delete the rows and columns beyond the table, or split it",
    "fences": "simplify the polygons, and untangle lines that cross",
}
ENVIRONMENT = {
    # Each thread's stack would count against the cap.
    "POLARS_MAX_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # On x86 that check runs code that it has written, which the unit's MemoryDenyWriteExecute forbids.
    "POLARS_SKIP_CPU_CHECK": "1",
}


class Request(Struct):
    """Which file to read, and what stands in for its bad cells."""

    kind: FileKind | Literal["records"]
    path: str
    timezone: str | None = None  # as in the configuration
    last_good: FileContents | None = None
    date_order: str | None = None  # for records
    encoding: str | None = None


class Answer(Struct):
    """A file's contents, or why it cannot be read at all."""

    contents: FileContents | None = None
    table: RecordsTable | None = None  # in place of `contents`, for records
    error: str | None = None
    may_pass: bool = False  # the cause may lie outside the file, so another try could succeed


class Reader:
    """One reading of one file, which goes on in the background."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._answer: Answer | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._listen, daemon=True)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "herdgate.files.reader"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | ENVIRONMENT,
                start_new_session=True,  # so that a workbook's own process can be ended with it
            )
            self._thread.start()
        except (OSError, RuntimeError) as error:  # the system is out of memory or of tasks
            self.cancel()
            self._answer = Answer(error=f"{request.path} cannot be read just now: {error}", may_pass=True)

    def answer(self, wait_s: float | None = 0) -> Answer | None:
        """None if it is still at work after `wait_s`. With a `wait_s` of None, this waits for its end."""
        if self._thread.is_alive():
            self._thread.join(wait_s)
        return self._answer

    def cancel(self) -> None:
        if self._process and self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    @property
    def was_stopped(self) -> bool:
        """Whether it was told to stop, as systemd tells every process of a service that is stopping."""
        return self._process is not None and self._process.returncode == -signal.SIGTERM

    def _listen(self) -> None:
        assert self._process
        request, limit = self._request, f"{MAX_MEMORY_BYTES >> 20} MB of memory"
        try:
            output, _ = self._process.communicate(msgspec.msgpack.encode(request), MAX_TIME_S[request.kind])
            self._answer = msgspec.msgpack.decode(output, type=Answer)
            return
        except subprocess.TimeoutExpired:
            self.cancel()
            self._process.communicate()
            limit = f"{MAX_TIME_S[request.kind]} s"
        except msgspec.DecodeError:
            pass  # it died without a word, as libraries do when they are refused memory
        error = f"{request.path} cannot be read within {limit}; {CURES[request.kind]}"
        self._answer = Answer(error=error, may_pass=True)


def read_now(request: Request) -> FileContents:
    """Raises InputError if the file cannot be read at all."""
    contents = _answer_now(request).contents
    assert contents is not None
    return contents


def read_records_now(
    path: Path, timezone: str | None, date_order: str | None, encoding: str | None = None
) -> RecordsTable:
    """Raises InputError if the table cannot be read at all."""
    table = _answer_now(
        Request("records", str(path), timezone, date_order=date_order, encoding=encoding)
    ).table
    assert table is not None
    return table


def _answer_now(request: Request) -> Answer:
    reader = Reader(request)
    try:
        answer = reader.answer(wait_s=None)
    finally:
        reader.cancel()
    assert answer
    if answer.error is not None:
        raise InputError(answer.error)
    return answer


def _limit_this_process(time_s: int) -> None:
    # The limit on processor time ends it even if the service has been killed and cannot.
    for limit, value in ((resource.RLIMIT_DATA, MAX_MEMORY_BYTES), (resource.RLIMIT_CPU, 2 * time_s)):
        with suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(limit, (value, value))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # if the whole machine runs out first, the kernel is to pick this process
        Path("/proc/self/oom_score_adj").write_text("1000")


def _read(request: Request) -> Answer:
    # Each reader is imported here, so that only the libraries for this file are loaded.
    path = Path(request.path)
    if request.kind == "fences":
        from herdgate.files.fences_file import read_areas

        return Answer(contents=read_areas(path))
    from herdgate.config import Config

    zone = Config(timezone=request.timezone).zone
    if request.kind == "records":
        from herdgate.files.records_table import read_records

        return Answer(table=read_records(path, zone, request.date_order, request.encoding))
    from herdgate.files.register_file import read_rows

    last_good = request.last_good.rows if request.last_good else ()
    return Answer(contents=read_rows(path, zone, last_good, request.encoding))


def main() -> None:
    request = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Request)
    _limit_this_process(MAX_TIME_S[request.kind])
    try:
        answer = _read(request)
    except InputError as error:
        answer = Answer(error=str(error))
    except OSError as error:
        answer = Answer(error=f"{request.path}: {error.strerror or error}", may_pass=True)
    except MemoryError:
        raise
    except Exception as error:  # standard error goes nowhere, so this is the only way to tell of it
        answer = Answer(
            error=f"{request.path} cannot be read ({repr(error)[:200]}); save it again", may_pass=True
        )
    sys.stdout.buffer.write(msgspec.msgpack.encode(answer))


if __name__ == "__main__":
    main()
