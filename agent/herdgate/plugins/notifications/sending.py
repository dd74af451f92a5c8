"""Finds a target's URL, and runs the sender for one message."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from herdgate.config import NotifySettings
from herdgate.plugins.notifications import sender
from herdgate.plugins.notifications.sender import NO_ANSWER, Answer, Request, Text

MAX_URL_BYTES = 8192


def send(
    settings: NotifySettings,
    text: Text | None,
    *,
    receipt_path: Path | None = None,
    receipt: bytes = b"",
    held_fds: Sequence[int] = (),
) -> Answer:
    """Waits for the answer. The process keeps `held_fds` open for as long as it lives."""
    try:
        url = _read_url(settings)
    except ValueError as error:
        return Answer(error=str(error))
    request = Request(url, text, str(receipt_path) if receipt_path else None, receipt)
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", sender.__name__],
            input=msgspec.msgpack.encode(request),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=held_fds,
            start_new_session=True,
        )
    except OSError as error:
        return Answer(error=f"the sender cannot be started: {error.strerror}")
    if done.returncode == -signal.SIGALRM:
        return Answer(error=NO_ANSWER)
    try:
        return msgspec.msgpack.decode(done.stdout, type=Answer)
    except msgspec.DecodeError:
        return Answer(error=f"the sender ended with status {done.returncode}")


def credentials_folder() -> str | None:
    return os.environ.get("CREDENTIALS_DIRECTORY")


def _read_url(settings: NotifySettings) -> str:
    """Raises ValueError. It does not name the file, in case a URL was typed in its place."""
    if settings.url:
        return settings.url.strip()
    key, path = "url_file", settings.url_file
    if path is None:
        if not (folder := credentials_folder()):
            raise ValueError("systemd has given it no `credential`; add a LoadCredential= line to the unit")
        key, path = "credential", Path(folder, settings.credential or "")
    try:
        with path.open("rb") as file:
            return file.read(MAX_URL_BYTES).decode("utf-8-sig").strip()
    except OSError as error:
        raise ValueError(f"its `{key}` cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"its `{key}` is not UTF-8 text") from None
