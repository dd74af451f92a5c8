"""The names that a farm uses, and which of them somebody meant."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable

MAX_NEAREST = 3
SLIP_SIMILARITY = 0.8


def natural_order(name: str) -> tuple[list[str], str]:
    """The key by which 9 comes before 10. Letter case counts only between names that are otherwise alike."""
    parts = re.split(r"(\d+)", name.casefold())
    return [part.zfill(20) if part.isdecimal() else part for part in parts], name


class UnknownName(ValueError):
    """A name that the farm does not use. The message gives the nearest that it does."""


class Names:
    """Names of animals, groups or paddocks. Letter case and leading zeros make no difference."""

    def __init__(self, what: str, names: Iterable[str]) -> None:
        self._what = what
        self._spellings: defaultdict[str, set[str]] = defaultdict(set)
        for name in names:
            self.add(name)

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def add(self, name: str) -> None:
        if name:
            self._spellings[_key(name)].add(name)

    def find(self, name: str) -> str | None:
        """The farm's own spelling of this name."""
        spellings = self._spellings.get(_key(name), set())
        if name in spellings:
            return name
        return min(spellings) if len(spellings) == 1 else None

    def nearest(self, name: str) -> list[str]:
        keys = difflib.get_close_matches(_key(name), self._spellings, MAX_NEAREST, cutoff=0.5)
        return [spelling for key in keys for spelling in sorted(self._spellings[key])]

    def require(self, name: str, *, may_be_new: bool = False) -> str:
        """The farm's spelling. Even a name that `may_be_new` is refused if it looks like mistyped."""
        if found := self.find(name):
            return found
        if may_be_new and not self._is_slip(name):
            return name
        nearest = self.nearest(name)
        hint = f" (nearest: {', '.join(nearest)})" if nearest else ""
        raise UnknownName(f"no {self._what} is called {name[:60]!r}{hint}")

    def _is_slip(self, name: str) -> bool:
        """Cows are numbered in a row, so a name with other digits is simply another name."""
        digits = _digits(_key(name))
        alike = [key for key in self._spellings if _digits(key) == digits]
        return bool(difflib.get_close_matches(_key(name), alike, 1, SLIP_SIMILARITY))


def _key(name: str) -> str:
    return " ".join(name.casefold().split()).lstrip("0")


def _digits(name: str) -> str:
    return re.sub(r"\D", "", name)
