"""The farm's groups: who is in each, where they are, and where they are meant to be."""

from collections import Counter, defaultdict
from typing import NamedTuple

from herdgate.core.herd.names import natural_order
from herdgate.core.herd.records import Record
from herdgate.core.herd.whereabouts import LOCATED_S
from herdgate.web.farm import Farm


class Group(NamedTuple):
    """One group. Animals without one make a group together, whose name is empty."""

    name: str
    label: str
    animals: list[str]
    places: list[tuple[str | None, int]]  # how many are in each paddock, or in none; the most first
    sent: Record | None  # to the paddock in which it is meant to be


def herd_groups(farm: Farm) -> list[Group]:
    """A collar that is on no cow counts only until the farm has named its first animal."""
    members = defaultdict(list)
    for animal in farm.animals.values():
        if not animal.has_left and (animal.is_in_book or not farm.book.animals):
            members[animal.facts.group].append(animal.name)
    groups = []
    for name in sorted(members, key=lambda name: (not name, natural_order(name))):
        heard = filter(None, map(farm.live.animals.get, members[name]))
        places = Counter(each.paddock for each in heard if farm.now - (each.position_at or 0) <= LOCATED_S)
        sent = farm.book.paddock_of(name, farm.now)
        label = name or ("No group" if len(members) > 1 else "The herd")
        groups.append(
            Group(name, label, members[name], places.most_common(), sent if sent and sent.value else None)
        )
    return groups
