"""What each sensor has to itself: the totals that have come, the open hour and day, and what was learned."""

import math

import numpy as np

from herdgate.store.migrations.snapshot_v1.parts import (
    DAY_H,
    DEFAULT_MODEL,
    HOUR_S,
    OWN_SENSOR,
    Array,
    Columns,
    NewSnapshot,
    OldSnapshot,
    checksum,
)

SIGNALS = ("activity", "temperature", "ruminating_min", "grazing_min", "lying_min", "lying_bouts")
HOUR_SUMS = (*SIGNALS, *(f"{signal}.observed_s" for signal in SIGNALS))
HOUR_MARKS = ("peak", "minus_low", "in_milli_g", "interval_s", "model")
DAY_SUMS = (
    *("observed_s", "activity.observed_s", "activity"),
    *(
        "grazing_min",
        "ruminating_min",
        "resting_min",
        "walking_min",
        "lying_min",
        "lying_bouts",
        "distance_m",
    ),
)
MEASURES = ("restlessness", "activity", "stillness", "rumination", "eating", "lying", "bouts", "temperature")
FIRST_SPREADS = np.array([0.14, 0.11, 0.2, 0.11, 0.13, 6, 0.25, 0.2], np.float32)
WEAR = (
    *("level", "level_h", "flat_h", "moving_h", "off", "steady_h"),
    *("low", "peak", "ceiling", "spike_h", "spikes", "erratic"),
)
UNLEARNABLE = 24  # in place of an hour of the day
LEDGER_DAYS, DAY_MIN = 24, 1440
UNKNOWN_MODEL = -1  # the next model that counts her minutes is taken for the same one

# Columns that mean the same in both versions: the blank, and the axes.
UNKNOWN = np.float32("nan")
LEARNED: dict[str, tuple[object, list[int | tuple[str, ...]]]] = {
    "latest": (-1, []),
    "seen": (UNKNOWN, [SIGNALS, DAY_H]),
    "expected": (UNKNOWN, [SIGNALS, DAY_H]),
    "stamp": (np.int32(-1), [DAY_H]),
    "usual": (np.float32(0), [DAY_H, SIGNALS]),
    "days": (np.uint8(0), [DAY_H, SIGNALS]),
    "age_h": (np.uint8(0), [SIGNALS]),
    "learned_h": (np.uint8(0), [SIGNALS]),
    "observed_h": (np.uint8(DAY_H), [SIGNALS, 5]),
    "coverage": (np.float32(1), [SIGNALS]),
    "spent": (np.float32(0), []),
    "departures": (np.float16("nan"), [DAY_H, MEASURES]),
    "spread": (FIRST_SPREADS, [MEASURES]),
    "spread_h": (np.uint16(72), [MEASURES]),
    "heat_at": (-np.inf, []),
    "heat_peak": (1.0, []),
}
RENAMED = {"stamp": "hour", "spent": "allowance_spent"}


class Models:
    """Numbers the models that version 1 knew only by their checksums."""

    def __init__(self, old: OldSnapshot) -> None:
        held = (copy for stream in old.json("hub.ballot", []) for copy in stream["held"].values())
        self.words: list[str] = sorted({DEFAULT_MODEL, *(copy["model"] for copy in held if copy["model"])})
        self._numbers = {checksum(word): number for number, word in enumerate(["", *self.words])}

    def numbers(self, checksums: Array, current: Array) -> Array:
        """`current` has, for each, the checksum of the model that counted the animal's latest totals."""
        pairs = zip(checksums.tolist(), current.tolist(), strict=True)
        return np.array([self._number(*pair) for pair in pairs], np.int32)

    def _number(self, value: float, current: float) -> int:
        if math.isnan(value):
            return UNKNOWN_MODEL
        if int(value) not in self._numbers:
            if value == current:  # it was pushed or configured, and an upgrade changes neither
                return UNKNOWN_MODEL
            self.words.append(f"an earlier model with the checksum {int(value):08x}")
            return len(self.words)
        return self._numbers[int(value)]


def upgrade(old: OldSnapshot, new: NewSnapshot) -> None:
    streams = [name for name in old.arrays if name.startswith("totals.") and name.endswith(".latest")]
    given = [name.removeprefix("totals.").removesuffix(".latest") for name in streams]
    sensors = list(dict.fromkeys([*old.scored_sensors, *given]))
    new.record("totals.sensors", names=sensors)
    if streams:
        new.column("totals.given_until", np.max([old[name] for name in streams], axis=0), -np.inf)
    for sensor in sensors:
        _ledger(old, new, sensor)
    models = Models(old)
    for sensor in old.scored_sensors:
        marks = dict(zip(HOUR_MARKS, old[f"judge.{sensor}.marks"].T, strict=True))
        _open_day(old, new, sensor)
        _open_hour(old, new, sensor, marks, models)
        _waiting_hours(old, new, sensor, marks, models)
        _scales(old, new, sensor, marks, models)
        _baselines(old, new, sensor)
        _wear(old, new, sensor)
    new.record("models", words=models.words)


def _ledger(old: OldSnapshot, new: NewSnapshot, sensor: str) -> None:
    """Version 1 took nothing that was older than her latest, so every minute up to that counts as taken."""
    name = f"totals.{sensor}.ledger"
    newest = np.maximum(
        old.get(f"totals.{sensor}.latest", -np.inf), old.get(f"judge.{sensor}.began", -np.inf)
    )
    slots = np.flatnonzero(np.isfinite(newest))
    last_day, last_minute = np.divmod(newest[slots].astype(np.int64) // 60, DAY_MIN)
    days = np.full((len(newest), LEDGER_DAYS), -1)
    days[slots] = last_day[:, None] - (last_day[:, None] - np.arange(LEDGER_DAYS)) % LEDGER_DAYS
    minutes = np.zeros((len(newest), LEDGER_DAYS, DAY_MIN // 8), np.uint8)
    minutes[slots] = 0xFF
    taken = np.arange(DAY_MIN) <= last_minute[:, None]
    minutes[slots, last_day % LEDGER_DAYS] = np.packbits(taken, axis=1, bitorder="little")
    new.column(f"{name}.newest", newest, -np.inf)
    new.column(f"{name}.day", days, np.int32(-1), LEDGER_DAYS)
    new.column(f"{name}.minutes", minutes, np.uint8(0), LEDGER_DAYS, DAY_MIN // 8)
    heard = old.get(f"totals.{sensor}.heard", np.nan)
    new.column(f"{name}.heard", np.where(np.isfinite(heard), heard, np.nan), np.nan, arrival=True)
    if held := old.buffer(f"totals.{sensor}.held"):
        for total in held.keys() & DAY_SUMS:
            held[total] = np.where(held[total] < 0, np.nan, held[total])
        coverage = held.get("coverage", np.ones(len(held["who"])))
        new.buffer(f"{name}.held", held | {"coverage": np.nan_to_num(coverage, nan=1)})


def _open_day(old: OldSnapshot, new: NewSnapshot, sensor: str) -> None:
    if f"daily.{sensor}.start" not in old:
        return
    start = old[f"daily.{sensor}.start"]
    slots = np.flatnonzero(np.isfinite(start))
    sums = dict(zip(DAY_SUMS, old[f"daily.{sensor}.sums"][slots].T, strict=True))
    # Version 1 forgot a day's sums as it published them. A day is published only if some of it was observed,
    # so this keeps a total that overlaps its last one from passing for the whole day.
    sums["observed_s"] = np.where(np.isnan(sums["observed_s"]), -np.inf, sums["observed_s"])
    new.buffer(f"totals.{sensor}.days.open", {"who": slots, "time": start[slots]} | sums)
    new.column(f"totals.{sensor}.days.reached", old[f"judge.{sensor}.reached"], -np.inf)


def _open_hour(old: OldSnapshot, new: NewSnapshot, sensor: str, marks: Columns, models: Models) -> None:
    """Version 1 has the sums of her last hour, whether that is open or closed."""
    name = f"totals.{sensor}.hours"
    hour, is_open, sums = (old[f"judge.{sensor}.{part}"] for part in ("hour", "open", "sums"))
    for part in ("began", "reached"):
        new.column(f"{name}.{part}", old[f"judge.{sensor}.{part}"], -np.inf)
    rows = {"who": np.arange(len(hour)), "time": hour * float(HOUR_S)}
    rows |= dict(zip(HOUR_SUMS, sums.T, strict=True))
    rows |= {mark: marks[mark] for mark in ("peak", "minus_low", "interval_s")}
    rows["model"] = models.numbers(marks["model"], marks["model"])
    new.buffer(f"{name}.open", {column: values[is_open] for column, values in rows.items()})

    closed = np.flatnonzero(~is_open & (hour >= 0))
    kept_number = np.full((len(hour), DAY_H), -1)
    kept_sums = np.full((len(hour), DAY_H, len(HOUR_SUMS)), np.nan)
    kept_number[closed, hour[closed] % DAY_H] = hour[closed]
    kept_sums[closed, hour[closed] % DAY_H] = sums[closed]
    new.column(f"{name}.kept_number", kept_number, np.int32(-1), DAY_H)
    new.column(f"{name}.kept_sums", kept_sums, np.nan, DAY_H, HOUR_SUMS)
    new.column(f"{name}.newest", np.where(is_open, hour - 1, hour), np.int32(-1))


def _waiting_hours(old: OldSnapshot, new: NewSnapshot, sensor: str, marks: Columns, models: Models) -> None:
    if waiting := old.buffer(f"judge.{sensor}.waiting"):
        rows = {column: waiting[column] for column in ("who", "time", "peak", "low", "interval_s")}
        rows |= dict(zip(SIGNALS, waiting["values"].T, strict=True))
        rows["model"] = models.numbers(waiting["model"], marks["model"][waiting["who"]])
        rows["late"] = np.zeros(len(waiting["who"]), bool)
        new.buffer(f"scores.{sensor}.waiting", rows)


def _scales(old: OldSnapshot, new: NewSnapshot, sensor: str, marks: Columns, models: Models) -> None:
    """The model and the interval that her baselines were learned with. If either changes, they start anew."""
    model = models.numbers(old[f"judge.{sensor}.model"], marks["model"])
    new.column(f"scores.{sensor}.model", model, np.int32(UNKNOWN_MODEL))
    interval_s = old[f"judge.{sensor}.interval_s"]
    if sensor != OWN_SENSOR:  # version 1 did not note it where a vendor's totals had a model or gravity
        interval_s = np.where(np.isnan(interval_s), marks["interval_s"], interval_s)
    new.column(f"scores.{sensor}.interval_s", interval_s, np.nan)


def _baselines(old: OldSnapshot, new: NewSnapshot, sensor: str) -> None:
    name = f"scores.{sensor}"
    for part, (blank, axes) in LEARNED.items():
        new.column(f"{name}.{RENAMED.get(part, part)}", old[f"judge.{sensor}.{part}"], blank, *axes)
    clock = old[f"judge.{sensor}.clock"]
    new.column(f"{name}.local_hour", clock % DAY_H, np.uint8(0), DAY_H)
    new.column(f"{name}.learnable", clock != UNLEARNABLE, False, DAY_H)
    groups = {
        group: {hour: _norm(*norm) for hour, norm in norms.items()}
        for group, norms in old.memory["norms"][sensor].items()
    }
    new.record(f"{name}.norms", groups=groups)


def _norm(levels: list[float], changes: list[float], scatters: list[float]) -> dict[str, dict[str, float]]:
    def named(values: list[float], names: tuple[str, ...]) -> dict[str, float]:
        return {name: value for name, value in zip(names, values, strict=True) if not math.isnan(value)}

    return {
        "levels": named(levels, SIGNALS),
        "changes": named(changes, MEASURES),
        "scatters": named(scatters, MEASURES),
    }


def _wear(old: OldSnapshot, new: NewSnapshot, sensor: str) -> None:
    name = f"scores.{sensor}.wear"
    figures = dict(zip(WEAR, old[f"judge.{sensor}.wear"].T, strict=True))
    off, erratic = figures.pop("off") > 0, figures.pop("erratic") > 0
    new.column(f"{name}.figures", np.column_stack(list(figures.values())), np.float32(0), list(figures))
    new.column(f"{name}.off", off, False)
    new.column(f"{name}.erratic", erratic, False)
    scored_until = (old[f"judge.{sensor}.latest"] + 1) * HOUR_S
    new.column(f"{name}.off_from", np.where(off, scored_until, np.inf), np.inf)
