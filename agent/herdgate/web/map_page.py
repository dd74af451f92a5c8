"""What any page with a map on it needs. templates/map_parts.html has the map itself."""

from typing import Any

from starlette.responses import Response

from herdgate.web.guards import content_policy
from herdgate.web.tiles import read_tiles
from herdgate.web.visit import Visit

# Each kind of phone opens its own map app for another kind of link. These are by a word of its User-Agent.
MAP_APPS = {
    "Android": "geo:{lat},{lon}?q={lat},{lon}({name})",
    "Mac OS X": "https://maps.apple.com/?ll={lat},{lon}&q={name}",
}
OTHER_MAP_APP = "https://www.openstreetmap.org/?mlat={lat}&mlon={lon}&zoom=17"


def page_with_map(visit: Visit, template: str, **values: Any) -> Response:
    """As `visit.page`. The template also gets `tiles` and `map_app`. No other page may fetch tiles."""
    tiles = read_tiles(visit.farm.config.state_dir)
    browser = visit.request.headers.get("User-Agent", "")
    map_app = next((link for word, link in MAP_APPS.items() if word in browser), OTHER_MAP_APP)
    response = visit.page(template, tiles=tiles, map_app=map_app, **values)
    if tiles:
        response.headers["Content-Security-Policy"] = content_policy(images=tiles.origin)
    return response
