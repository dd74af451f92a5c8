"""What has no slot: the gamma fits, the groups' reach, and what the service and its plugins remember."""

import math
from typing import Any

from herdgate.store.migrations.snapshot_v1.parts import NewSnapshot, OldSnapshot

GAMMA_SUMS = ("zeros", "positives", "total", "log_total")
# Of the mean over the geometric mean. A gamma distribution this skewed has a shape under 0.35.
MAX_LOG_RATIO = 2


def upgrade(old: OldSnapshot, new: NewSnapshot) -> None:
    fits = [_fit(scale) for scale in old.json("fits", {"scales": []})["scales"]]
    scales = [
        {"sensor": fit["sensor"], "interval_s": fit["interval_s"], "given": fit}
        for fit in fits
        if not _is_spoiled(fit["settled"])
    ]
    new.record("activity_index", scales=scales)

    reach = old.memory["reach_m"]
    groups = {group: {"meters": meters, "rounds": rounds} for group, (meters, rounds) in reach.items()}
    new.record("strays.reaches", groups=groups)

    service = old.msgpack("service")
    new.record("service", **{name: service[name] for name in ("time", "tails", "dropped") if name in service})
    new.record("home_assistant", animals=old.json("home_assistant.animals", None))
    new.record("hub.latest", times=old.json("hub.latest", {}))
    streams = [
        stream | {"held": {int(start_ms): copy for start_ms, copy in stream["held"].items()}}
        for stream in old.json("hub.ballot", [])
    ]
    new.record("hub.copies", streams=streams)


def _fit(scale: dict[str, Any]) -> dict[str, Any]:
    """A scale as a saved fit. A sum that had become infinite was saved as null."""
    parts = scale["settled"], scale["newest"]
    sums = {
        name: sum(math.inf if each[name] is None else each[name] for each in parts) for name in GAMMA_SUMS
    }
    learned_s = scale["learned_s"]
    if scale["newest"]["positives"] or scale["newest"]["zeros"]:
        learned_s += scale["interval_s"]
    return {
        "sensor": scale["sensor"],
        "interval_s": scale["interval_s"],
        "settled": sums,
        "learned_s": learned_s,
    }


def _is_spoiled(sums: dict[str, float]) -> bool:
    """One absurd value moves the mean and leaves the geometric mean. Such a fit is learned again."""
    if not sums["positives"]:
        return False
    log_ratio = math.log(sums["total"] / sums["positives"]) - sums["log_total"] / sums["positives"]
    return not log_ratio <= MAX_LOG_RATIO
