"""Settings: people, notifications, the map's background, imports and the backup."""

import time

from starlette.responses import Response

from herdgate.web.routes import get
from herdgate.web.tiles import OPEN_STREET_MAP, read_tiles
from herdgate.web.visit import Visit


@get("/settings", role="viewer")
def show(visit: Visit) -> Response:
    """Only a manager sees more than the notifications' status."""
    farm, is_manager = visit.farm, visit.device.may("manager")
    health = farm.live.health
    return visit.page(
        "settings.html",
        devices=visit.access.devices() if is_manager else [],
        invitations=visit.access.invitations(time.time()) if is_manager else [],
        targets=farm.config.notify_by_name,
        deliveries={each.name: each for each in (health and health.notify) or ()},
        tiles=read_tiles(farm.config.state_dir),
        open_street_map=OPEN_STREET_MAP,
    )
