"""The file of `herdgate backup`, as a download."""

import shutil
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from starlette.responses import Response, StreamingResponse

from herdgate.backup.saving import save_backup
from herdgate.web.routes import post
from herdgate.web.visit import Refusal, Visit

CHUNK_BYTES = 1 << 18
_MAKING = threading.Lock()


@post("/settings/backup", role="manager")
def download(visit: Visit) -> Response:
    farm = visit.farm
    if not farm.config_path:
        raise Refusal("This page was started without a configuration file, so use `herdgate backup`")
    if not _MAKING.acquire(blocking=False):
        raise Refusal("A backup is being made just now; try again in a few minutes", 409)
    try:
        file, size = _backup(farm.config_path, farm.config.state_dir / "web" / "backup")
    except OSError as error:
        raise Refusal(f"The backup could not be made: {error}", 503) from None
    finally:
        _MAKING.release()
    name = f"herdgate-{farm.calendar.date_of(farm.now)}.backup"
    headers = {
        "Content-Disposition": f'attachment; filename="{name}"',
        "Content-Length": str(size),
        "Content-Encoding": "identity",  # it is compressed already
    }
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/octet-stream")


def _backup(config_path: Path, folder: Path) -> tuple[BinaryIO, int]:
    """The file is open and has no name any more, so a download that breaks off leaves nothing behind.

    It is made on the card, since a Pi may keep /tmp in its memory.
    """
    shutil.rmtree(folder, ignore_errors=True)  # a power cut may have left one
    folder.mkdir(mode=0o700, parents=True)
    try:
        save_backup(path := folder / "backup", config_path, with_secrets=False)
        return path.open("rb"), path.stat().st_size
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
