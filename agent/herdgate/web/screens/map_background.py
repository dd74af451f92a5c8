"""Turning the map's tiles on and off."""

from starlette.responses import Response

from herdgate.web.routes import post
from herdgate.web.tiles import OPEN_STREET_MAP, Tiles, write_tiles
from herdgate.web.visit import Refusal, Visit


@post("/map/background", role="manager")
def choose(visit: Visit) -> Response:
    match visit.field("source"):
        case "none":
            tiles = None
        case "openstreetmap":
            tiles = OPEN_STREET_MAP
        case "other":
            tiles = Tiles(visit.field("url"), visit.field("credit"))
        case _:
            raise Refusal("Choose a background")
    try:
        write_tiles(visit.farm.config.state_dir, tiles)
    except OSError as error:
        raise Refusal(f"The gateway could not save that: {error.strerror}", 503) from None
    return visit.done(
        f"The map's background {f'comes from {tiles.origin}' if tiles else 'is off'}", to="/map"
    )
