"""Letting somebody in, and shutting a device out."""

import time

from starlette.responses import Response

from herdgate.store.access import INVITATION_S
from herdgate.web.invitations import join_link, qr_svg
from herdgate.web.routes import post
from herdgate.web.visit import Refusal, Visit


@post("/settings/invite", role="manager")
def invite(visit: Visit) -> Response:
    """This answer is the only place where the link is ever shown."""
    name, role, now = visit.field("name"), visit.field("role"), time.time()
    address = join_link(visit.origin, visit.access.invite(name, role, now))
    return visit.page(
        "person_invite.html",
        name=name,
        role=role,
        address=address,
        qr=qr_svg(address),
        until=now + INVITATION_S,
    )


@post("/settings/cancel", role="manager")
def cancel(visit: Visit) -> Response:
    for invitation in visit.access.invitations(time.time()):
        if str(invitation.number) == visit.field("number"):
            visit.access.cancel(invitation.number)
            return visit.done(f"{invitation.name}'s link no longer works")
    raise Refusal("That invitation has been used, or has run out", 404)


@post("/settings/revoke", role="manager")
def revoke(visit: Visit) -> Response:
    for device in visit.access.devices():
        if str(device.number) == visit.field("number"):
            if device.number == visit.device.number:
                raise Refusal("This is the device that you are using; sign out instead")
            visit.access.revoke(device.number)
            return visit.done(f"{device.name}'s {device.label} is signed out")
    raise Refusal("That device is signed out already", 404)
