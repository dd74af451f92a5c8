"""A herd with all that makes hours hard to score: events, gaps, faults, records and a change of the clock."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from herdgate.core.herd.records import Record
from herdgate_bridge.readings import Provenance
from support.totals import DAY, HOUR, herd_totals

ZONE, COWS, DAYS = "Europe/Zurich", 16, 12
CLOCK_CHANGES = ("2026-03-29T00:00Z", "2026-10-25T00:00Z")
# What the totals are multiplied by.
TROUBLES = (
    {"activity": 2.5},
    {"activity": 1.5, "ruminating_min": 0.6, "lying_bouts": 3},
    {"activity": 0.4},
    {"ruminating_min": 0.3, "grazing_min": 0.4},
    {"activity": 0.005, "ruminating_min": 0, "grazing_min": 0},
    {"activity": 500},
    {"activity": np.nan},
    {"ruminating_min": np.nan},
)


def troubled_herd(seed):
    """Hourly totals in time order, and the herd's records."""
    random = np.random.default_rng(seed)
    start = datetime.fromisoformat(CLOCK_CHANGES[seed % 2]).timestamp() - 9 * DAY + random.integers(24) * HOUR
    totals = herd_totals(COWS, DAYS, HOUR, seed=seed, start=start)
    totals = replace(totals, provenance=Provenance(random.choice(["imu", "tag"]).item(), names="either"))

    def spell():
        since = totals.time - start - random.integers(DAYS * 24) * HOUR
        return (totals.who == random.integers(COWS)) & (since >= 0) & (since < random.integers(1, 40) * HOUR)

    for trouble in random.choice(TROUBLES, 60):
        rows = spell()
        for name, factor in trouble.items():
            totals.columns[name][rows] *= factor
    totals.columns["activity"][spell()] = 80
    lost = np.any([spell() for _ in range(8)], axis=0) | (random.random(len(totals)) < 0.03)
    return totals.take(~lost), _records(random, start)


def _records(random, start):
    records = [
        Record(time=start - DAY, event="moved", animal=str(cow + 1), value="ab"[cow % 2])
        for cow in range(COWS)
    ]
    due = datetime.fromtimestamp(start + 10 * DAY).date().isoformat()
    for event, value in [
        ("moved", "a"),
        ("moved", "c"),
        ("treated", ""),
        ("calved", ""),
        ("pregnant", due),
    ] * 2:
        time = start + random.integers(2 * DAYS * 24) * HOUR / 2
        records.append(Record(time=time, event=event, animal=str(random.integers(COWS) + 1), value=value))
    return records
