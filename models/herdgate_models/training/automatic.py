"""The recipe for data that comes without one, and any recipe fitted to the collars at hand."""

import msgspec

from herdgate.core.behavior.manifest import Origin
from herdgate.core.durations import HOUR_S
from herdgate_bridge.errors import InputError
from herdgate_models.data.datasets import Library
from herdgate_models.training.plan import HeadPlan, TrainingPlan, load_recipe, overridden

DENSE_HZ = 5  # slower than this, a collar shows neither steps nor chewing


def automatic_recipe(library: Library, source: str | None = None) -> TrainingPlan:
    """The preset that suits the samples' rate, with the heads of `position` if there are fixes too.

    `source` is `imu` or `gnss` to use those readings alone, or `both` for heads that mix the two.
    """
    recordings = library.recordings(library.given)
    sample_s, fix_s = recordings.period_s("imu"), recordings.period_s("fix")
    found: dict[Origin, float | None] = {"imu": sample_s, "gnss": fix_s}
    if lacking := [name for name, period_s in found.items() if source in (name, "both") and not period_s]:
        raise InputError(f"{recordings.name}: no {lacking[0]} readings; leave out --source")
    position = load_recipe("position")
    if not sample_s or source == "gnss":
        return adapted(position, library)
    recipe = load_recipe("dense-imu" if sample_s * DENSE_HZ < 1.1 else "sparse-imu")
    if fix_s and source != "imu":
        features = overridden(
            recipe.features, {"gps": msgspec.to_builtins(position.features.gps), "mixed": source == "both"}
        )
        heads = recipe.head + tuple(head.but(optional=True) for head in position.head)
        if source == "both":
            heads = _with_mixed_head(heads, recipe.features.imu.sets, position.features.gps.sets)
        recipe = recipe.but(features=features, head=heads)
    return adapted(recipe, library)


def _with_mixed_head(
    heads: tuple[HeadPlan, ...], imu_sets: tuple[str, ...], gps_sets: tuple[str, ...]
) -> tuple[HeadPlan, ...]:
    """A copy of the first head that also sees past fixes, and behind it the heads as they were."""
    first = heads[0]
    models = tuple(model.but(sets=model.sets + gps_sets) if model.sets else model for model in first.model)
    mixed = first.but(name="mixed", sets=(first.sets or imu_sets) + gps_sets, model=models, compare=())
    unmixed = [head.but(sets=head.sets or imu_sets) if head.source == "imu" else head for head in heads]
    return mixed, *unmixed


def adapted(recipe: TrainingPlan, library: Library) -> TrainingPlan:
    """The recipe, asking for no channel, rate or step that the given recordings do not have."""
    if any(head.data for head in recipe.head):
        return recipe
    recordings = library.recordings(library.given)
    imu, gps, changes = recipe.features.imu, recipe.features.gps, {}
    if sample_s := recordings.period_s("imu"):
        channels = [name for name in imu.channels if name in recordings.channels]
        changes["imu"] = {
            "channels": channels or imu.channels,
            "rate_hz": min(imu.rate_hz, float(f"{1 / sample_s:.2g}")),
        }
    # Steps much shorter than the fixes are apart would measure the interpolation, not the cow.
    if (fix_s := recordings.period_s("fix")) and fix_s > 1.5 * gps.step_s:
        step_s = min(60 * max(round(fix_s / 60), 1), HOUR_S)
        changes["gps"] = {"step_s": step_s, "longest_gap_s": max(gps.longest_gap_s, 3 * step_s)}
    return recipe.but(features=overridden(recipe.features, changes))
