"""Who belongs on each list, by the default settings, for somebody who had seen every heat and every collar.

This shares no code with the gateway's lists, so that it can check them.
"""

import math
from collections import defaultdict

from herdgate.core.durations import DAY_S
from herdgate.simulation.farm.life import COLLAR_FAULTS, Life
from herdgate.simulation.farm.season import Season


def true_lists(lives: list[Life], season: Season, now: float) -> dict[str, set[str]]:
    """The animals by list. What has yet to be recorded is not known."""
    lists = defaultdict(set)
    for life in lives:
        for name in _lists_of(life, season, now):
            lists[name].add(life.name)
    return lists


def _lists_of(life: Life, season: Season, now: float) -> list[str]:
    last: dict[str, float] = defaultdict(lambda: -math.inf)
    last |= {each.record.event: each.record.time for each in life.written if each.at <= now}
    if last["left"] > 0:
        return []
    heat = max(
        (each.start for each in life.happenings if each.event == "heat" and each.start <= now), default=0
    )
    served = last["inseminated"]
    stands = served > max(last["calved"], last["aborted"], last["open"])
    in_calf = stands and last["pregnant"] > served
    calved_days = season.date_number(now) - season.date_number(max(last["calved"], 0))
    served_days = season.date_number(now) - season.date_number(served) if stands else math.nan
    overdue_for_check = not in_calf and served_days > 32 and heat < served
    tests = {
        "breed": now - heat < DAY_S and served < heat and not in_calf and calved_days >= 45,
        "returns": 18 <= served_days <= 24,
        "pregnancy-check": overdue_for_check or (in_calf and heat > last["pregnant"]),
        "not-cycling": calved_days > 60 and not stands and now - heat > 30 * DAY_S,
        "calving": in_calf and served_days >= 283 - 14,
        "fresh": calved_days <= 21,
        "missing": any(
            each.event in COLLAR_FAULTS and each.start <= now < each.end for each in life.happenings
        ),
    }
    return [name for name, holds in tests.items() if holds]
