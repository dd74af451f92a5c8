"""What the lists need to know besides the herd book. The service shares it with other processes."""

from msgspec import Struct

from herdgate.messages import ListedPaddock


class Heat(Struct, frozen=True):
    """When a heat began, and when to inseminate her for it."""

    time: float
    breed_from: float
    breed_until: float


class ObservedAnimal(Struct, frozen=True, omit_defaults=True):
    """What her collar has shown."""

    heats: tuple[Heat, ...] = ()  # of alerts that were not called false
    watched_since: float | None = None  # the first of her last `no_heat_days` watched days
    rumination_min: tuple[int | None, ...] = ()  # for each local day, up to `rumination_day`
    rumination_day: int = 0  # an ordinal, as `date.toordinal` gives
    faults: tuple[str, ...] = ()  # the reasons of her collar's open alerts
    unheard_since: float | None = None  # only once that has been too long


class Observed(Struct):
    """The animals that have ever been heard, and the paddocks."""

    time: float | None = None
    animals: dict[str, ObservedAnimal] = {}
    paddocks: list[ListedPaddock] = []

    def use_of(self, drawn: list[str]) -> list[ListedPaddock]:
        """The list of these paddocks, some of which the service may not have seen yet."""
        names = set(drawn)
        listed = [each for each in self.paddocks if each.paddock in names]
        unseen = sorted(names - {each.paddock for each in listed})
        return [_unused(name) for name in unseen] + listed


def _unused(paddock: str) -> ListedPaddock:
    return ListedPaddock(
        paddock=paddock,
        animal_hours=0.0,
        grazing_hours=None,
        rest_days=None,
        groups=[],
        animals=[],
        last_at_water={},
    )
