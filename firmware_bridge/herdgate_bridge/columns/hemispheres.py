"""Positions whose sign is a letter or a word, in a column of its own."""

from herdgate_bridge.columns.names import key

# By coordinate: the standard name of that column, and the side that is negative.
SIDES = {"lat": ("north_south", "south"), "lon": ("east_west", "west")}


def is_negative(coordinate: str, cell: str) -> bool:
    _, side = SIDES[coordinate]
    return key(cell) in (side, side[0])
