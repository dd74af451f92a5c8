"""One request, as a handler sees it: who asks, what they sent, the farm, and the ways to answer."""

import math
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

import msgspec
from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from herdgate.config import Config, WebSettings
from herdgate.core.herd.records import Record
from herdgate.core.herd.wording import refuse_future
from herdgate.store.access import AccessStore, Device
from herdgate.web.farm import Farm, FarmSource
from herdgate.web.formats import sentence
from herdgate.web.templating import render

TOAST_S = 60  # one that has not been shown by then would only puzzle


class Refusal(Exception):
    """Why a request is not carried out, in words for the person who made it."""

    def __init__(self, reason: str, status: int = 400) -> None:
        super().__init__(reason)
        self.status = status


class Toast(NamedTuple):
    """What has just been done, to show on a device's next page."""

    text: str
    undo: list[int]  # the numbers of the records that it made
    made_at: float


class Page(NamedTuple):
    """A part of a long list."""

    rows: Sequence[Any]
    number: int  # from 1
    pages: int
    total: int


class Site:
    """What all requests share."""

    def __init__(self, config: Config, config_path: Path | None) -> None:
        self.settings = config.web or WebSettings()
        self.source = FarmSource(config, config_path)
        self.access = AccessStore(config.state_dir)
        self.toasts: dict[int, Toast] = {}  # by device


class Visit:
    """What a handler is given."""

    def __init__(self, site: Site, request: Request) -> None:
        self._site, self.request, self.access = site, request, site.access
        self.query, self.path = request.query_params, request.path_params
        self.signed_in: Device | None = None
        self.form, self.body = FormData(), b""

    @property
    def device(self) -> Device:
        if not self.signed_in:
            raise Refusal("Ask the farm's manager for an invitation", 401)
        return self.signed_in

    @cached_property
    def farm(self) -> Farm:
        return self._site.source.farm()

    @property
    def origin(self) -> str:
        """The address by which this browser reached the page. A proxy may hide it, so `url` comes first."""
        settings, url = self._site.settings, self.request.url
        is_direct = url.netloc == settings.listen or (settings.tls and url.port == settings.address[1])
        return settings.page_url if settings.url and not is_direct else f"{url.scheme}://{url.netloc}"

    # What was sent.

    def field(self, name: str) -> str:
        value = self.form.get(name)
        return value.strip() if isinstance(value, str) else ""

    def fields(self, name: str) -> list[str]:
        return [value for value in self.form.getlist(name) if isinstance(value, str)]

    @contextmanager
    def upload(self, name: str) -> Iterator[Path]:
        """A temporary copy of a file that was sent. Of its name, only a plain suffix is kept."""
        sent = self.form.get(name)
        if not (isinstance(sent, UploadFile) and sent.filename):
            raise Refusal("Choose a file first")
        suffix = sent.filename.rpartition(".")[2].lower()
        with TemporaryDirectory(prefix="herdgate-") as folder:
            path = Path(folder, f"upload.{suffix}" if suffix.isalnum() and len(suffix) < 10 else "upload")
            with path.open("wb") as copy:
                shutil.copyfileobj(sent.file, copy)
            yield path

    def paged(self, rows: Sequence[Any], size: int = 50) -> Page:
        pages, asked = max(math.ceil(len(rows) / size), 1), self.query.get("page", "")[:9]
        number = min(max(int(asked), 1), pages) if asked.isdecimal() else 1
        return Page(rows[(number - 1) * size : number * size], number, pages, len(rows))

    def link(self, **changes: object) -> str:
        """This page with other parameters. One that is None or empty is left out."""
        parameters = {name: value for name, value in {**self.query, **changes}.items() if value}
        return f"?{urlencode(parameters)}"

    # Writing the book.

    def record(self, records: Sequence[Record], *, new: bool = False) -> list[Record]:
        """Check these against the farm's names, and add them all or none. Raises ValueError with the cure."""
        roll = self.farm.roll()
        checked = [roll.check(record, new=new) for record in records]
        for record in checked:
            refuse_future(record, self.farm.now)
        return self.append(checked)

    def append(self, records: Sequence[Record]) -> list[Record]:
        """Returns those that were added, which a repeat is not."""
        return self._site.source.add(records, self.device.name)

    def withdraw(self, numbers: Sequence[int]) -> None:
        self._site.source.withdraw(numbers, self.device.name)

    # Answers.

    def page(self, template: str, **values: Any) -> Response:
        toast = None
        if "Herdgate-Renewal" not in self.request.headers:
            toast = self._site.toasts.pop(self.device.number, None)
        if toast and time.monotonic() - toast.made_at > TOAST_S:
            toast = None
        shared = {"visit": self, "farm": self.farm, "device": self.device, "toast": toast}
        return HTMLResponse(render(template, **shared, **values))

    def done(self, text: str, *, undo: Sequence[Record] = (), to: str | None = None) -> Response:
        """Say so on the next page, which is the one that the form was on, unless another is named."""
        numbers = [record.number for record in undo]
        self._site.toasts[self.device.number] = Toast(sentence(text), numbers, time.monotonic())
        to = to or self._came_from()
        return JSONResponse({"to": to}) if is_quick(self.request) else RedirectResponse(to, 303)

    def _came_from(self) -> str:
        """Always a path of this site's."""
        referer = urlsplit(self.request.headers.get("Referer", ""))
        path = "/" + referer.path.lstrip("/\\")
        return f"{path}?{referer.query}" if referer.query else path


def json_response(content: object) -> Response:
    """Unlike Starlette's own, it takes structs and dates, and writes NaN as null."""
    return Response(msgspec.json.encode(content), media_type="application/json")


def is_quick(request: Request) -> bool:
    """Whether page.js sent it, for a form that posts without leaving the page."""
    return "Herdgate-Quick" in request.headers
