"""Finding, filtering and sorting the animals, by the parameters of a URL."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping

from herdgate.core.live import LiveAnimal
from herdgate.web.alerts import open_alerts
from herdgate.web.animals import Animal
from herdgate.web.book_words import STATUSES, status_of
from herdgate.web.farm import Farm

FILTERS = {"alerts": "With an alert", "unheard": "Not heard", **STATUSES}
# Each order's label, and its key. The lowest comes first, and an unknown one last.
ORDERS: dict[str, tuple[str, Callable[[Animal, LiveAnimal], float | None]]] = {
    "due": ("Due first", lambda animal, _: animal.facts.due),
    "calved": ("Last calved", lambda animal, _: -animal.facts.calved_at),
    "active": ("Most active", lambda _, live: live.activity_index and -live.activity_index),
    "idle": ("Least active", lambda _, live: live.activity_index),
    "heard": ("Longest unheard", lambda _, live: live.last_heard or 0),
    "battery": ("Lowest battery", lambda _, live: live.battery_mv),
}


def herd_of(farm: Farm) -> list[Animal]:
    """Those in the book, and then the collars that have never been on a cow, who go by their numbers."""
    named = [each for each in farm.animals.values() if each.is_in_book]
    unnamed = [each for each in farm.animals.values() if not each.is_in_book]
    return named + [each for each in unnamed if farm.now < each.facts.watched_until]


def search(farm: Farm, query: Mapping[str, str]) -> list[Animal]:
    """By `q`, `group`, `show` and `sort`. Those who have left are found only by name, or if asked for."""
    animals, text, show = herd_of(farm), as_typed(query.get("q", "").strip()), query.get("show")
    if group := query.get("group"):
        animals = [each for each in animals if each.facts.group == group]
    if show in STATUSES:
        animals = [each for each in animals if status_of(each, farm) == show]
    elif show in FILTERS:
        names = set(farm.unheard) if show == "unheard" else {each.animal for each in open_alerts(farm)}
        animals = [each for each in animals if each.name in names]
    elif not text:
        animals = [each for each in animals if not each.has_left]
    if text:
        text = text.lstrip("0") or text
        animals = [each for each in animals if text in as_typed(f"{each.name}\n{each.collar}")]
        animals.sort(key=lambda each: text not in [word.lstrip("0") for word in as_typed(each.name).split()])
    if order := ORDERS.get(query.get("sort", "")):
        animals.sort(key=lambda each: _known(order[1](each, farm.live_of(each.name))))
    return animals


def as_typed(text: str) -> str:
    """Without capitals and accents, which few type on a phone."""
    return re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))


def groups_of(farm: Farm) -> list[str]:
    """Those that have an animal now."""
    groups = {each.facts.group for each in farm.animals.values() if not each.has_left}
    return sorted(groups - {""}, key=str.casefold)


def _known(key: float | None) -> float:
    return math.inf if key is None or math.isnan(key) else key
