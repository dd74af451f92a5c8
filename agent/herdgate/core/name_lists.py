"""A list of names, cut short for a sentence."""

from collections.abc import Sequence

NAMES_TOLD = 5


def some_names(names: Sequence[str], limit: int = NAMES_TOLD) -> str:
    """Such as "Bella, Daisy and 3 more"."""
    untold = len(names) - limit
    return ", ".join(names[:limit]) + (f" and {untold:,} more" if untold > 0 else "")
