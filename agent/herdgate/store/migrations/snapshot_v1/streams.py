"""Who was heard and when, and all that comes before totals: streams, tracks, windows and open intervals."""

import re

import numpy as np

from herdgate.store.migrations.snapshot_v1.parts import NewSnapshot, OldSnapshot

STREAMS = ("imu", "fix", "status")
DEBOUNCED = ("outside", "keep_out", "far_from_herd", "wrong_unit", "stuck", "low_battery")
# Columns that have one value for each animal and mean the same in both versions, with their blanks.
DURABLE = {
    **{f"{stream}.latest": -np.inf for stream in STREAMS},
    "last_heard": np.nan,
    "imu.unfit": False,
    "track.latest": -np.inf,
    "intervals.closed": -np.inf,
    **{f"{stream}.heard": -np.inf for stream in STREAMS},
    "thermometers.totalled": False,
    "thermometers.read_at": np.nan,
    "silence.excused": -np.inf,
    "silence.cadence_s": np.float32(0),
    "silence.interval_s": np.float32(0),
    "alerts.paused": False,
    "alerts.located": False,
    "alerts.rumination_min": np.float32("nan"),
    "alerts.told": np.uint32(0),
    "feeder.shown": False,
}
OF_CLEAN_STOP = {
    "came": np.nan,
    "imu.accelerates": False,
    "track.previous": 0.0,
    "states.by_position": -np.inf,
    "intervals.edge": -np.inf,
    "silence.heard": np.nan,
    "silence.gap_s": np.float32("nan"),
    "strays.round": -1.0,
    "strays.time": -np.inf,
    "strays.step_s": np.inf,
    "strays.unjudged": False,
    **{f"announced.{name}": -1.0 for name in ("state", "position", "device", "stagger")},
    "announced.battery_mv": np.nan,
    **{f"alerts.{fault}.count": np.int32(0) for fault in DEBOUNCED},
    **{f"alerts.{fault}.since": 0.0 for fault in DEBOUNCED},
}
RENAMED = {
    "last_heard": "admission.last_heard",
    "came": "admission.came",
    "alerts.told": "alerts.checksum",
    **{f"announced.{name}": f"published.{name}" for name in ("state", "position", "device", "stagger")},
    "announced.battery_mv": "published.battery_mv",
}
ON_ARRIVAL = {"last_heard", "silence.excused", "silence.heard", *(f"{stream}.heard" for stream in STREAMS)}
BUFFERS = ("samples", "earlier_windows", "track", *(f"{stream}.held" for stream in STREAMS))
# The classes of the default bundle's heads, in their order.
DEFAULT_HEADS = {
    "behavior-imu": ("grazing", "resting", "ruminating", "walking"),
    "behavior-gnss": ("grazing", "resting", "walking"),
    "behavior-gnss-slow": ("grazing", "resting", "walking"),
    "behavior-gnss-short": ("grazing", "resting", "walking"),
}


def upgrade(old: OldSnapshot, new: NewSnapshot) -> None:
    for name, blank in (DURABLE | OF_CLEAN_STOP).items():
        if name in old:
            new.column(
                RENAMED.get(name, name), old[name], blank, durable=name in DURABLE, arrival=name in ON_ARRIVAL
            )
    for name in BUFFERS:
        new.buffer(name, old.buffer(name))
    _animals(old, new)
    _tracks(old, new)
    _intervals(old, new)
    _beliefs(old, new)


def _animals(old: OldSnapshot, new: NewSnapshot) -> None:
    established = old["silence.real"]
    for sensor in old.scored_sensors:  # an animal who was restored from an export had not yet been heard
        established |= old[f"judge.{sensor}.latest"] >= 0
    new.column("admission.established", established, False)
    new.record("ports", words=old.memory.get("ports", []))
    new.column("silence.port", old["silence.port"] + 1, np.int32(0))  # words are numbered from 1


def _tracks(old: OldSnapshot, new: NewSnapshot) -> None:
    state = old["track.state"]
    new.column("track.jumps", state[:, 0], 0)
    new.column("track.step_s", state[:, 1], 0.0)
    new.column("track.points", state[:, 2:].reshape(-1, 3, 3), 0.0, ("last", "smooth", "anchor"), "xyz")
    if "strays.point" in old:
        new.column("strays.point", old["strays.point"], 0.0, "xyz", durable=False)


def _intervals(old: OldSnapshot, new: NewSnapshot) -> None:
    for name in old.arrays:
        if match := re.fullmatch(r"intervals(\d+)\|who", name):
            new.buffer(f"intervals.{match[1]}.open", old.buffer(f"intervals{match[1]}"))
    lying = old["intervals.lying"]
    new.column("intervals.lying", lying == 1, False)
    new.column("intervals.posture_known", ~np.isnan(lying), False)


def _beliefs(old: OldSnapshot, new: NewSnapshot) -> None:
    """Version 1 numbered its heads. With a bundle of another shape, smoothing starts at the next window."""
    for number, (head, classes) in enumerate(DEFAULT_HEADS.items()):
        if f"head{number}.belief" in old and (belief := old[f"head{number}.belief"]).shape[1] == len(classes):
            new.column(f"heads.{head}.belief", belief, 1.0, classes, durable=False)
            new.column(f"heads.{head}.time", old[f"head{number}.time"], 0.0, durable=False)
