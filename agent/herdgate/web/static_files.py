"""Styles, scripts and icons. They hold nothing of the farm's, so anyone may fetch them."""

import zlib
from functools import cache
from pathlib import Path
from typing import Any

from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from xstatic.pkg import leaflet

FOLDERS = {"leaflet/": Path(leaflet.BASE_DIR), "": Path(__file__).with_name("static")}


class KeptFiles(StaticFiles):
    """Files that a browser fetches only once, since their address changes with their contents."""

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "max-age=31536000, immutable"
        return response


def static_mounts() -> list[Mount]:
    return [Mount(f"/static/{prefix}", KeptFiles(directory=folder)) for prefix, folder in FOLDERS.items()]


@cache
def static_url(name: str) -> str:
    prefix = next(prefix for prefix in FOLDERS if name.startswith(prefix))
    checksum = zlib.crc32((FOLDERS[prefix] / name.removeprefix(prefix)).read_bytes())
    return f"/static/{name}?v={checksum:x}"
