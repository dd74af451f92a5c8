"""What the map's script fetches and draws."""

from typing import Any

import numpy as np
from starlette.responses import Response

from herdgate.alert_kinds import words_for
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.live import LiveAlert, LiveAnimal
from herdgate.store.series import POSITION_STEP_S
from herdgate.web.farm import Farm
from herdgate.web.formats import ago, sentence
from herdgate.web.grazing import extent, grazing_grid
from herdgate.web.groups import herd_groups
from herdgate.web.routes import get
from herdgate.web.shapes import places_json
from herdgate.web.visit import Visit, json_response
from herdgate_bridge.readings import BEHAVIORS

STALE_S = 2 * HOUR_S
MAX_SPAN_S = 31 * DAY_S
GAP_STEPS = 3  # of her usual, after which her way between two positions is not known


@get("/map/places.json", role="viewer")
def places(visit: Visit) -> Response:
    return Response(places_json(tuple(visit.farm.places)), media_type="application/json")


@get("/map/herd.json", role="viewer")
def herd(visit: Visit) -> Response:
    """Those who need a look come first."""
    farm = visit.farm
    alerts = {alert.animal: alert for alert in farm.live.needing_a_look()}
    names = _chosen(visit)
    in_order = [*(name for name in alerts if name in names), *(name for name in names if name not in alerts)]
    located = [live for live in map(farm.live.animals.get, in_order) if live and live.latitude is not None]
    dots = [_dot(farm, live, alerts.get(live.name)) for live in located]
    lat, lon = (np.array([dot[axis] for dot in dots]) for axis in (1, 2))
    return json_response({"animals": dots, "extent": extent(lat, lon) + [dot[1:3] for dot in dots if dot[5]]})


@get("/map/track.json", role="viewer")
def track(visit: Visit) -> Response:
    animal, (since, until) = visit.query.get("animal", ""), _span(visit)
    with visit.farm.history() as history:
        rows = history.track_of(animal, since, until)
    fixes = list(zip(rows.time.astype(int).tolist(), rows["lat"].tolist(), rows["lon"].tolist(), strict=True))
    live = visit.farm.live.animals.get(animal)
    # The history has only some of her positions, and has them a little later.
    if live and live.position_at and (fixes[-1][0] if fixes else since) < int(live.position_at) < until:
        fixes.append((int(live.position_at), live.latitude, live.longitude))
    step_s = float(np.median(np.diff(rows.time))) if len(rows) > 1 else 0
    gap_s = GAP_STEPS * max(step_s, POSITION_STEP_S)
    return json_response({"fixes": fixes, "gap_s": gap_s, "zone": visit.farm.calendar.zone.key})


@get("/map/grazing.json", role="viewer")
def grazing(visit: Visit) -> Response:
    with visit.farm.history() as history:
        return json_response(grazing_grid(history, _chosen(visit), *_span(visit)))


def _chosen(visit: Visit) -> dict[str, None]:
    """The names of one group's animals, or of all, in order."""
    if group := visit.query.get("group"):
        return dict.fromkeys(
            name for each in herd_groups(visit.farm) if each.label == group for name in each.animals
        )
    return dict.fromkeys(name for name, animal in visit.farm.animals.items() if not animal.has_left)


def _span(visit: Visit) -> tuple[float, float]:
    since, until = (visit.query.get(name, "")[:11] for name in ("since", "until"))
    end = int(until) if until.isdecimal() else visit.farm.now + 1
    return max(int(since) if since.isdecimal() else end - DAY_S, end - MAX_SPAN_S), end


def _dot(farm: Farm, live: LiveAnimal, alert: LiveAlert | None) -> list[Any]:
    is_stale = farm.now - (live.position_at or 0) > STALE_S
    behavior = live.behavior if not is_stale and farm.now - (live.state_at or 0) <= STALE_S else None
    doing = f"mostly {behavior}" if behavior and live.mostly_over_s else behavior
    return [
        live.name,
        round(live.latitude or 0, 5),
        round(live.longitude or 0, 5),
        "stale" if is_stale else behavior if behavior in BEHAVIORS else "unknown",
        sentence(" · ".join(filter(None, (doing, live.paddock, ago(farm.calendar, live.position_at))))),
        sentence(words_for(alert.kind, alert.fault).headline) if alert else "",
    ]
