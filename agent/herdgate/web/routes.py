"""The table of routes, in which each has the least role that may use it.

    @get("/collars", role="viewer")
    def show(visit: Visit) -> Response:
        return visit.page("collar_list.html", collars=...)

A handler runs in a thread, once the device, the request's origin and its size have been checked. A GET
changes nothing.
"""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Literal, NamedTuple

from starlette.responses import Response

from herdgate.web.visit import Visit

MAX_FORM_BYTES = 64_000

Role = Literal["anyone", "viewer", "worker", "manager"]
Handler = Callable[[Visit], Response]


class Route(NamedTuple):
    """One screen, action or call of the API."""

    method: str
    path: str
    role: Role
    handler: Handler
    max_bytes: int  # of the request's body


_ROUTES: list[Route] = []


def get(path: str, *, role: Role) -> Callable[[Handler], Handler]:
    return _adding("GET", path, role, MAX_FORM_BYTES)


def post(path: str, *, role: Role, max_bytes: int = MAX_FORM_BYTES) -> Callable[[Handler], Handler]:
    return _adding("POST", path, role, max_bytes)


def all_routes() -> list[Route]:
    """Those with a fixed path come first, so that a parameter never hides one."""
    screens = import_module("herdgate.web.screens")
    for module in pkgutil.iter_modules(screens.__path__):
        import_module(f"{screens.__name__}.{module.name}")
    return sorted(_ROUTES, key=lambda route: "{" in route.path)


def _adding(method: str, path: str, role: Role, max_bytes: int) -> Callable[[Handler], Handler]:
    def add(handler: Handler) -> Handler:
        _ROUTES.append(Route(method, path, role, handler, max_bytes))
        return handler

    return add
