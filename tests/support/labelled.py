"""Small labelled tables whose behaviors are easy to tell apart, for tests of training."""

import json
from functools import cache

import numpy as np
import pandas as pd
from click.testing import CliRunner

from herdgate.cli import herdgate
from support.command import payloads

START = 1_780_272_000  # 2026-06-01T00:00Z
BOUT_S = 120
# Shake in g, its rhythm in Hz, speed in m/s, and posture.
BOUTS = [
    ("grazing", 0.25, 1.1, 0.08, "standing"),
    ("resting", 0.01, 0.3, 0.0, "standing"),
    ("walking", 0.12, 1.9, 0.9, "standing"),
    ("resting", 0.01, 0.3, 0.0, "lying"),
    ("ruminating", 0.05, 2.6, 0.0, "lying"),
]


@cache
def cow(number, *, rate_hz=10, bout_s=BOUT_S, rounds=2, fix_period_s=0):
    """One cow's table. Her collar tilts when she lies. Do not change it in place."""
    random = np.random.default_rng(number)
    seconds = np.arange(round(rounds * len(BOUTS) * bout_s * rate_hz)) / rate_hz
    behavior, shake, rhythm, speed, posture = (
        np.array(column)[(seconds // bout_s).astype(int) % len(BOUTS)] for column in zip(*BOUTS, strict=True)
    )
    table = pd.DataFrame({"time": START + seconds, "animal": f"cow{number}"})
    tilt = np.where(posture == "lying", 0.6, 0)
    for axis, gravity in (("x", np.sin(tilt)), ("y", 0), ("z", np.cos(tilt))):
        wave = np.sin(2 * np.pi * rhythm * seconds + random.uniform(0, 6))
        table[f"a{axis}"] = (gravity + shake * (wave + random.normal(0, 0.4, len(seconds)))).round(4)
        table[f"g{axis}"] = (100 * shake * random.normal(0, 1, len(seconds))).round(2)
    if fix_period_s:
        heading = np.cumsum(random.normal(0, 0.03, len(seconds))) / rate_hz**0.5
        has_fix = np.arange(len(seconds)) % round(fix_period_s * rate_hz) == 0
        for name, origin, part in (("lat", 47, np.cos), ("lon", 8, np.sin)):
            meters = np.cumsum(speed * part(heading)) / rate_hz + random.normal(0, 0.3, len(seconds))
            table[name] = np.where(has_fix, (origin + meters / 111_000).round(7), np.nan)
    return table.assign(behavior=behavior, posture=posture)


def herd(cows=3, **how):
    return pd.concat([cow(number, **how) for number in range(1, cows + 1)], ignore_index=True)


def tracks(cows=3):
    """Positions alone, every 20 s, in bouts of 20 minutes."""
    table = herd(cows, rate_hz=0.05, bout_s=1200, fix_period_s=20)
    return table[["time", "animal", "lat", "lon", "behavior"]].replace("ruminating", "resting")


def intervals(table):
    """The table's labels as an observer's `animal,start,end,behavior,posture`."""
    labels = table[["animal", "behavior", "posture"]]
    bouts = table[(labels != labels.shift()).any(axis=1)]
    return labels.loc[bouts.index].assign(start=bouts.time, end=bouts.time + BOUT_S).reset_index(drop=True)


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def command(*arguments, status=0):
    """Run `herdgate` in this process, which has scikit-learn loaded already."""
    arguments = [*map(str, arguments), *["--jobs", "1"] * (arguments[0] == "train")]
    result = CliRunner().invoke(herdgate, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def published(leaf, *arguments):
    """One leaf's payloads from `herdgate replay --all`."""
    lines = command("replay", "--all", *arguments).stdout.splitlines()
    return pd.DataFrame(payloads(map(json.loads, lines), leaf))


def unix(times):
    return (pd.to_datetime(times, format="ISO8601") - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
