"""The farm's collars: on whom each is, and what is wrong with it."""

from typing import NamedTuple

from herdgate.alert_kinds import SCORED_KINDS, words_for
from herdgate.core.durations import DAY_S
from herdgate.core.herd.collars import collar_key
from herdgate.core.live import LiveAnimal
from herdgate.web.farm import Farm


class WornCollar(NamedTuple):
    """A collar on an animal of the herd."""

    animal: str
    collar: str
    live: LiveAnimal  # with nothing but her name, if she has never been heard
    faults: list[str]


def worn_collars(farm: Farm) -> list[WornCollar]:
    faults: dict[str, list[str]] = {}
    for alert in farm.live.alerts:
        if alert.kind == "device":
            faults.setdefault(alert.animal, []).append(words_for(alert.kind, alert.fault).headline)
    for name in farm.unheard:
        faults.setdefault(name, ["overdue" if name in farm.live.animals else "never heard"])
    worn = []
    for name, animal in farm.animals.items():
        live = farm.live.animals.get(name)
        # A cow needs no collar in the book if hers sends her name.
        is_collared = animal.collar or (live and animal.facts.uncollared_at > farm.now)
        if animal.is_in_herd and is_collared:
            worn.append(WornCollar(name, animal.collar or name, farm.live_of(name), faults.get(name, [])))
    return worn


def wearer_of(farm: Farm, collar: str) -> str | None:
    """That may be a cow of the book who goes by its number."""
    name = farm.book.register.wearer(collar, farm.now)
    return name if name in farm.book.animals else None


def has_past_of_its_own(farm: Farm, collar: str) -> bool:
    """Whether it goes by its number, and has a learned usual, an alert or a record under that."""
    live = farm.live.animals.get(collar)
    if not live or farm.book.register.wearer(collar, farm.now) != collar:
        return False
    has_learned = any(rule.status == "active" for kind, rule in live.rules.items() if kind in SCORED_KINDS)
    return has_learned or bool(farm.live.alerts_of(collar) or farm.book.records_of(collar))


def spare_collars(farm: Farm) -> list[LiveAnimal]:
    """Those that are heard and are on no cow. The book may be ahead of the service in that."""
    herd = [each for each in farm.animals.values() if not each.has_left]
    worn = {collar for each in herd for collar in each.collar.split(", ")}
    of_the_gone = [
        live
        for live in (farm.live.animals.get(name) for name, each in farm.animals.items() if each.has_left)
        if live and farm.now - (live.last_heard or 0) < DAY_S
    ]
    return [
        each
        for each in (*farm.live.spare_collars(), *of_the_gone)
        if each.collar and collar_key(each.collar) not in worn
    ]
