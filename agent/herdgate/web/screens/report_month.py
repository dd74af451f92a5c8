"""A month for the herd, to print."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from starlette.responses import Response

from herdgate.core.durations import DAY_S
from herdgate.core.history import EpisodeRow
from herdgate.store.summaries import HerdDay, herd_days
from herdgate.web.alerts import KIND_NAMES
from herdgate.web.groups import herd_groups
from herdgate.web.months import Month
from herdgate.web.routes import get
from herdgate.web.screens.report_tables import TABLES
from herdgate.web.visit import Visit

MEASURES = {
    "ruminating_min": "Rumination",
    "grazing_min": "Eating",
    "lying_min": "Lying",
    "distance_m": "Walked",
}
COUNTED_EVENTS = {
    "calved": "Calvings",
    "heat": "Heats recorded",
    "inseminated": "Inseminations",
    "pregnant": "Found in calf",
    "open": "Found not in calf",
    "aborted": "Abortions",
    "dried_off": "Dried off",
    "treated": "Treatments",
    "left": "Left the farm",
}
MAX_NAMED = 10


class Measure(NamedTuple):
    """One total of the average cow."""

    name: str
    label: str
    by_day: dict[int, float]  # by the day of the month
    mean: float
    mean_before: float | None


class Verdicts(NamedTuple):
    """How one kind's alerts came out."""

    label: str
    raised: int
    right: int
    false: int


@get("/reports", role="viewer")
def show(visit: Visit) -> Response:
    farm = visit.farm
    month, groups = Month.asked(visit.query.get("month", ""), farm.calendar), herd_groups(farm)
    group = next((each for each in groups if each.label == visit.query.get("group")), None)
    animals = set(group.animals) if group else None
    start_before, start, end = month.before.start, month.start, month.end
    with farm.history() as history:
        days = herd_days(history, start_before, end, list(MEASURES), animals)
        episodes = [
            each for each in history.episodes(None, start, end) if animals is None or each.animal in animals
        ]
    records = [
        each
        for each in farm.book.records
        if start_before <= each.time < min(end, farm.now) and (animals is None or each.animal in animals)
    ]
    counts = Counter((each.event, each.time >= start) for each in records)
    return visit.page(
        "report_month.html",
        month=month,
        group=group,
        groups=groups,
        watched=max((each.animals for each in days if each.time >= start), default=0),
        measures=[measure for name in MEASURES if (measure := _measure(name, days, month))],
        events=[
            (label, counts[event, True], counts[event, False]) for event, label in COUNTED_EVENTS.items()
        ],
        verdicts=_verdicts(episodes),
        unwell=Counter(
            each.animal for each in episodes if each.kind == "health" and each.verdict is not False
        ).most_common(MAX_NAMED),
        treatments=[each for each in records if each.event == "treated" and each.time >= start],
        tables=TABLES,
    )


def _measure(name: str, days: Sequence[HerdDay], month: Month) -> Measure | None:
    by_day, before, start = {}, [], month.start
    for day in days:
        if (mean := day.means[name]) is not None and day.time >= start:
            by_day[month.calendar.date_of(day.time + DAY_S / 2).day] = mean
        elif mean is not None:
            before.append(mean)
    if not by_day:
        return None
    mean_before = sum(before) / len(before) if before else None
    return Measure(name, MEASURES[name], by_day, sum(by_day.values()) / len(by_day), mean_before)


def _verdicts(episodes: Sequence[EpisodeRow]) -> list[Verdicts]:
    by_kind: defaultdict[str, Counter[bool | None]] = defaultdict(Counter)
    for episode in episodes:
        by_kind[episode.kind][episode.verdict] += 1
    return [
        Verdicts(KIND_NAMES.get(kind, kind), by_kind[kind].total(), by_kind[kind][True], by_kind[kind][False])
        for kind in KIND_NAMES | by_kind
        if kind in by_kind
    ]
