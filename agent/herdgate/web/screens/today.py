"""Today."""

from starlette.responses import Response

from herdgate.web.routes import get
from herdgate.web.visit import Visit


@get("/", role="viewer")
def show(visit: Visit) -> Response:
    return visit.page("today.html")
