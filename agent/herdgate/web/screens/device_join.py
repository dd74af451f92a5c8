"""Signing in by an invitation, and signing out."""

import time

from starlette.responses import HTMLResponse, RedirectResponse, Response

from herdgate.web.guards import COOKIE, keep_signed_in
from herdgate.web.routes import get, post
from herdgate.web.templating import render
from herdgate.web.visit import Refusal, Visit

SPENT = "This invitation has been used, or has run out. Ask the farm's manager for a new one"
# By a word in the browser's `User-Agent`. The first that is found holds.
LABELS = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android",
    "Windows": "Windows",
    "Macintosh": "Mac",
    "CrOS": "Chromebook",
    "Linux": "Linux",
}


@get("/join/{secret}", role="anyone")
def show(visit: Visit) -> Response:
    """Chat apps open a link to preview it, so only the button spends it."""
    if invitation := visit.access.invitation(visit.path["secret"], time.time()):
        return HTMLResponse(render("device_join.html", invitation=invitation, device=visit.signed_in))
    return _spent(visit)


@post("/join/{secret}", role="anyone")
def join(visit: Visit) -> Response:
    browser = visit.request.headers.get("User-Agent", "")
    label = next((label for word, label in LABELS.items() if word in browser), "Browser")
    if not (secret := visit.access.accept(visit.path["secret"], label, time.time())):
        return _spent(visit)
    response = RedirectResponse("/", 303)
    keep_signed_in(response, secret, visit.origin)
    return response


@post("/sign-out", role="viewer")
def sign_out(visit: Visit) -> Response:
    visit.access.revoke(visit.device.number)
    response = HTMLResponse(render("device_signed_out.html"))
    response.delete_cookie(COOKIE)
    return response


def _spent(visit: Visit) -> Response:
    """People keep the link that they were sent, and open the page by it again."""
    if visit.signed_in:
        return RedirectResponse("/", 303)
    raise Refusal(SPENT, 401)
