"""The application: every request passes the same checks, in the same order, on its way to a handler."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message

from herdgate.core.durations import HOUR_S
from herdgate.store.access import Device
from herdgate.store.database import StoreError
from herdgate.web.formats import sentence
from herdgate.web.guards import COOKIE, SafeHeaders, is_cross_site, keep_signed_in, secret_of
from herdgate.web.routes import Route, all_routes
from herdgate.web.static_files import static_mounts
from herdgate.web.templating import compile_all, render
from herdgate.web.visit import Refusal, Site, Visit, is_quick
from herdgate_bridge.errors import InputError

MAX_THREADS = 2  # more would only take memory, but one slow request must not hold up the rest
MAX_FIELDS = 5000
BODY_TIMEOUT_S = 120
SEEN_EVERY_S = HOUR_S
FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
TITLES = {401: "Not signed in", 403: "Not allowed", 404: "Not found", 500: "Something went wrong"}

log = logging.getLogger(__name__)


def make_app(site: Site) -> ASGIApp:
    compile_all()
    threads = anyio.CapacityLimiter(MAX_THREADS)
    routes = [
        routing.Route(route.path, _endpoint(site, route, threads), methods=[route.method])
        for route in all_routes()
    ]
    handlers = {HTTPException: _on_http_error, Exception: _on_fault}
    app = Starlette(routes=[*routes, *static_mounts()], exception_handlers=handlers)
    return SafeHeaders(GZipMiddleware(app, compresslevel=5))


def _endpoint(
    site: Site, route: Route, threads: anyio.CapacityLimiter
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        request = _bounded(request, route.max_bytes)
        visit = Visit(site, request)
        try:
            # Nothing of a body is read before its sender is known.
            await anyio.to_thread.run_sync(_admit, visit, route, limiter=threads)
            if request.method == "POST":
                await _read_body(visit)
            response = await anyio.to_thread.run_sync(_handle, visit, route, limiter=threads)
        except Refusal as refusal:
            response = _refuse(request, refusal, visit.signed_in)
        except StoreError as error:
            log.error("%s", error)
            reason = f": {error}" if visit.signed_in else ""
            failure = Refusal(f"The gateway cannot use its storage{reason}", 503)
            response = _refuse(request, failure, visit.signed_in)
        finally:
            await request.close()
        return response

    return endpoint


def _bounded(request: Request, max_bytes: int) -> Request:
    """Its body is refused at the limit. Starlette's own limit would answer only "Content Too Large"."""
    declared, received = int(request.headers.get("Content-Length", 0)), 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if max(declared, received) > max_bytes:
            limit = f"{max_bytes // 10**6} MB" if max_bytes >= 10**6 else f"{max_bytes // 1000} kB"
            raise Refusal(f"That is over the limit of {limit}, so nothing was changed", 413)
        return message

    return Request(request.scope, receive)


def _admit(visit: Visit, route: Route) -> None:
    if secret := secret_of(visit.request):
        visit.signed_in = visit.access.device(secret)
    if route.role != "anyone" and not visit.device.may(route.role):
        raise Refusal(f"This is for a {route.role}, and you are signed in as a {visit.device.role}", 403)
    if route.method == "POST" and is_cross_site(visit.request):
        raise Refusal("This came from another site, so nothing was changed", 403)


async def _read_body(visit: Visit) -> None:
    request = visit.request
    is_form = request.headers.get("Content-Type", "").startswith(FORM_TYPES)
    try:
        with anyio.fail_after(BODY_TIMEOUT_S):
            if is_form and not _is_api(request):
                visit.form = await request.form(max_files=1, max_fields=MAX_FIELDS)
            else:
                visit.body = await request.body()
    except (TimeoutError, ClientDisconnect):
        raise Refusal("The connection was too slow, so nothing was changed", 408) from None


def _handle(visit: Visit, route: Route) -> Response:
    try:
        response = route.handler(visit)
    except (ValueError, InputError) as error:
        if route.method == "GET":
            raise
        raise Refusal(str(error)) from None
    device, now = visit.signed_in, time.time()
    if device and abs(now - device.seen_at) > SEEN_EVERY_S:
        with suppress(StoreError):  # a full disk must not shut people out
            visit.access.note_seen(device.number, now)
        if route.method == "GET" and (secret := visit.request.cookies.get(COOKIE)):
            keep_signed_in(response, secret, visit.origin)
    return response


def _refuse(request: Request, refusal: Refusal, device: Device | None = None) -> Response:
    status = refusal.status
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if is_quick(request) and status not in (401, 403):  # to our own script, a refusal is an ordinary answer
        return JSONResponse({"refused": sentence(str(refusal))})
    if _is_api(request):
        return JSONResponse({"error": str(refusal)}, status, headers)
    title = TITLES.get(status, "That did not work")
    page = render("refusal.html", title=title, reason=str(refusal), status=status, device=device)
    return Response(page, status, headers, "text/html")


def _is_api(request: Request) -> bool:
    return request.url.path.startswith("/api/")


def _on_http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    reason = "There is no such page" if error.status_code == 404 else error.detail
    return _refuse(request, Refusal(reason, error.status_code))


def _on_fault(request: Request, error: Exception) -> Response:
    """The server logs the error itself."""
    return _refuse(request, Refusal("The page has a fault, which is in the gateway's log", 500))
