"""`standardize` of a vendor's totals, beside pandas with SciPy."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import HERDGATE, Result, peer, timed
from herdgate_bridge.tables.writing import write_table

START_S = 1_780_272_000
INTERVALS = 30 * 96


def run(scratch: Path, scale: int) -> Iterator[Result]:
    animals, table, random = 100 * scale, scratch / "activity.csv", np.random.default_rng(1)
    interval, who = np.divmod(np.arange(animals * INTERVALS), animals)
    activity = (random.gamma(1.4, 35, len(who)) * (random.random(len(who)) > 0.05)).round(2)
    names = [f"cow{n}" for n in range(animals)]
    write_table(table, {"time": START_S + 900.0 * interval, "animal": (who, names), "activity": activity})
    ours, theirs = timed(*HERDGATE, "standardize", table), timed(*peer("standardize"), table)
    yield Result("`standardize`", f"{len(who):,} rows", ours, theirs)
