"""Where a group may be. This is apart from paddocks.py so that a farm without fences never loads shapely."""

from typing import NamedTuple


class Bounds(NamedTuple):
    """The paddocks that a group may be in."""

    group: str
    paddocks: tuple[str, ...] = ()  # by name
    as_drawn: bool = True  # and also those that are drawn for this group, or for all
