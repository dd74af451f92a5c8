"""Importing a register, records or a map: first a preview, and then, if the manager agrees, the records.

In between, the records wait in a file. There is one, so a later preview takes the place of an earlier one.
"""

import secrets
from pathlib import Path

import msgspec
from msgspec import Struct
from starlette.datastructures import UploadFile
from starlette.responses import Response

from herdgate.core.herd.records import Record
from herdgate.files.fences_file import MAX_BYTES
from herdgate.web import previews
from herdgate.web.formats import counted
from herdgate.web.previews import Preview
from herdgate.web.routes import post
from herdgate.web.visit import Refusal, Visit
from herdgate_bridge.atomic_write import write_atomically
from herdgate_bridge.errors import InputError

MAX_TABLE_BYTES = 2_000_000
DATE_ORDERS = ("dmy", "mdy")


class Waiting(Struct):
    """An import that has been previewed."""

    token: str
    kind: str
    records: list[Record]


@post("/settings/import", role="manager", max_bytes=MAX_BYTES)
def preview(visit: Visit) -> Response:
    kind, sent = visit.field("kind"), visit.form.get("file")
    name = (sent.filename or "")[:100] if isinstance(sent, UploadFile) else ""
    with visit.upload("file") as path:
        try:
            found = _read(visit, kind, path)
        except (ValueError, InputError) as error:
            raise Refusal(previews.in_words_of_page(str(error), path, name)) from None
    problems = [previews.in_words_of_page(problem, path, name) for problem in found.problems]
    waiting = Waiting(secrets.token_urlsafe(), kind, found.records)
    try:
        _path(visit).parent.mkdir(exist_ok=True)
        write_atomically(_path(visit), msgspec.msgpack.encode(waiting))
    except OSError as error:
        raise Refusal(f"The gateway could not keep the file: {error.strerror}", 503) from None
    return visit.page("import_preview.html", name=name, preview=found, problems=problems, token=waiting.token)


@post("/settings/import/confirm", role="manager")
def confirm(visit: Visit) -> Response:
    try:
        waiting = msgspec.msgpack.decode(_path(visit).read_bytes(), type=Waiting)
    except (OSError, ValueError):
        waiting = None
    if not waiting or waiting.token != visit.field("token"):
        raise Refusal("That preview has been used or replaced; choose the file again")
    added = visit.append(waiting.records)
    _path(visit).unlink(missing_ok=True)
    if waiting.kind == "map":
        return visit.done(f"Imported {counted(len(added), 'place')}", undo=added, to="/map")
    if waiting.kind == "register":
        animals = {record.animal for record in added}
        return visit.done(f"Imported {counted(len(animals), 'animal')}", undo=added, to="/animals")
    # There is no undo, since a record that was withdrawn could not be imported again.
    return visit.done(f"Imported {counted(len(added), 'record')}", to="/settings")


def _read(visit: Visit, kind: str, path: Path) -> Preview:
    if kind == "map":
        return previews.of_map(path, visit.farm)
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise Refusal(f"A table may have {MAX_TABLE_BYTES // 10**6} MB here; split it", 413)
    if kind == "register":
        return previews.of_register(path, visit.farm)
    order = visit.field("date_order") if visit.field("date_order") in DATE_ORDERS else None
    return previews.of_records(path, visit.farm, order, new=bool(visit.field("new")))


def _path(visit: Visit) -> Path:
    return visit.farm.config.state_dir / "web" / "import.msgpack"
