"""Made-up interval totals with a daily rhythm, and a pipeline to put them through."""

from dataclasses import replace

import msgspec
import numpy as np

from herdgate.config import Config
from herdgate.files.load import load_pipeline
from herdgate.messages import iso_time
from herdgate_bridge.readings import Provenance, Readings

START = 1_780_272_000  # 2026-06-01T00:00Z
HOUR, DAY = 3600, 86400
SIGNALS = {"activity": 80, "ruminating_min": 19, "grazing_min": 20, "lying_min": 28, "lying_bouts": 0.5}


def at(hours):
    return iso_time(START + hours * HOUR)


def herd_totals(cows=8, days=9, interval_s=900, signals=SIGNALS, seed=0, start=START, clock=None):
    """Rows in time order, of cows named from 1. `clock` gives the local hour of each time."""
    time = np.repeat(start + np.arange(0, days * DAY, interval_s, dtype=float), cows)
    who = np.arange(len(time)) % cows
    wave = np.sin(2 * np.pi * (clock(time) if clock else time / HOUR) / 12)
    random, columns = np.random.default_rng(seed), {"interval_s": np.full(len(time), float(interval_s))}
    for name in signals:
        rhythm = 1 + (0.6 if name in ("activity", "grazing_min") else -0.5) * wave
        scale = 1 if name == "activity" else interval_s / HOUR
        columns[name] = SIGNALS[name] * scale * rhythm * random.gamma(60, 1 / 60, len(time))
    return Readings(
        who,
        time,
        columns,
        kind="totals",
        collars=[str(n + 1) for n in range(cows)],
        provenance=Provenance("tag", names="either"),
    )


def during(totals, cows, start_h, hours):
    """The rows of these cows (None for all) in these hours."""
    hour = (totals.time - START) / HOUR
    chosen = True if cows is None else np.isin(totals.who + 1, cows)
    return chosen & (hour >= start_h) & (hour < start_h + hours)


def scale(totals, cows, start_h, hours, **factors):
    for name, factor in factors.items():
        totals.columns[name][during(totals, cows, start_h, hours)] *= factor
    return totals


def heat(totals, cows, start_h=150):
    return scale(totals, cows, start_h, 14, activity=2.5)


def sick(totals, cows, start_h=150, hours=48):
    return scale(totals, cows, start_h, hours, activity=0.4)


def gateway(snapshot=None, **settings):
    config = {"timezone": "UTC", "gateway": "barn"} | settings
    return load_pipeline(
        msgspec.convert(config, Config, dec_hook=lambda kind, value: kind(value)),
        snapshot=snapshot,
        keep_history=True,
    )


def feed(pipeline, readings, step_s=DAY):
    """The messages, with each `step_s` of rows given at once."""
    arrival = readings.time + np.nan_to_num(readings["interval_s"])
    readings, messages = replace(readings, columns=readings.columns | {"arrival": arrival}), []
    for rows in np.split(np.arange(len(arrival)), np.flatnonzero(np.diff(readings.time // step_s)) + 1):
        messages += pipeline.feed([readings.take(rows)], float(arrival[rows[0]]))
    return messages


def said(messages, leaf, animal=None):
    return [
        msgspec.to_builtins(each.payload)
        for each in messages
        if each.leaf == leaf and animal in (None, each.animal)
    ]


def raised(messages):
    """Who had which alert, named by its fault if it has one."""
    alerts = (each for each in said(messages, "alert") if each["status"] == "raised")
    return [(each.get("animal"), each["fault"] or each["kind"]) for each in alerts]


def write_csv(totals, path):
    names = [name for name in totals.columns if name != "interval_s"]
    rows = zip(totals.time.tolist(), totals.who, *(totals[name].round(3) for name in names), strict=True)
    lines = (",".join([iso_time(time), totals.collars[who], *map(str, rest)]) for time, who, *rest in rows)
    path.write_text("\n".join([",".join(["time", "animal", *names]), *lines]))
    return path
