"""The classes on which an observer's labels and some bundles can fairly be compared.

Names that all sides share stay as they are, and others go by their standard total. Where one side draws a
line that another does not, the finer classes are merged. A labelled class that is left over was never taught,
so it is not scored.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from herdgate.core.behavior.manifest import Target
from herdgate_models.data.classes import counts_toward

CATCH_ALLS = ("other", "others")
Totals = Mapping[str, str | None]  # one side's classes, each with the standard total that it counts toward


@dataclass
class CommonClasses:
    """For the labels and for each bundle: the name under which each of its classes is scored."""

    observed: dict[str, str]  # without the classes that are not scored
    predicted: list[dict[str, str]]
    untaught: list[str]
    merged: dict[str, str]  # what one side tells apart and another does not

    def notes(self) -> Iterator[str]:
        for name, coarser in self.merged.items():
            yield f"{name} is scored as {coarser}, since the labels or a model have no class for it"
        if self.untaught:
            yield f"not scored, since the model has no such class: {', '.join(self.untaught)}"
        if unseen := {each for side in self.predicted for each in side.values()} - set(
            self.observed.values()
        ):
            yield (
                f"no label says {' or '.join(sorted(unseen))}, so such a state counts as wrong; if the "
                f"observer did not tell it apart, give --class {min(unseen)}=CLASS"
            )


def common_classes(
    labels: set[str], bundles: Sequence[Totals], target: Target, renames: Mapping[str, str]
) -> CommonClasses:
    """`renames` are the user's, which the labels have had already. They apply to the bundles too."""
    usual = counts_toward(labels, target, {})
    shared = labels.intersection(*bundles) | set(renames.values())

    def standard(name: str, total: str | None) -> str:
        name = renames.get(name, name)
        if name not in shared:
            name = total or name
        return renames.get(name, name)

    observed = {name: standard(name, usual.get(name)) for name in labels}
    predicted = [{name: standard(name, total) for name, total in each.items()} for each in bundles]
    merged = _merges([set(side.values()) for side in (observed, *predicted)])
    observed, *predicted = (
        {name: merged.get(scored, scored) for name, scored in side.items()} for side in (observed, *predicted)
    )
    taught = {name: scored for name, scored in observed.items() if scored in predicted[0].values()}
    return CommonClasses(taught, predicted, sorted(labels - set(taught)), merged)


def _merges(sides: list[set[str]]) -> dict[str, str]:
    everywhere, anywhere = set.intersection(*sides), set.union(*sides)
    merged = {}
    # A side that has no class for rumination sees a still cow.
    if "resting" in everywhere and "ruminating" in anywhere - everywhere:
        merged["ruminating"] = "resting"
    for side in sides:
        for catch_all in side.intersection(CATCH_ALLS):
            merged |= {name: catch_all for name in sorted(anywhere - side) if name not in merged}
            return merged
    return merged
