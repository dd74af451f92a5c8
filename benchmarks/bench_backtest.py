"""`herdgate backtest` and `replay` on 90 days of 15-minute totals, beside a pandas script."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import HERDGATE, Result, peer, timed
from herdgate.messages import iso_time
from herdgate_bridge.tables.writing import TableWriter

START, DAYS, PER_DAY = 1_780_272_000, 90, 96
USUAL = {"activity": 80, "ruminating_min": 4.7, "grazing_min": 5, "lying_min": 7}


def write_herd(table: Path, events: Path, cows: int) -> None:
    """Each cow has a heat every 21 days."""
    random, names = np.random.default_rng(0), [str(1000 + cow) for cow in range(cows)]
    interval, who = np.divmod(np.arange(PER_DAY * cows), cows)
    rhythm = 1 + 0.5 * np.sin(4 * np.pi * interval / PER_DAY)
    lines = ["animal,date,event"]
    with TableWriter(table, decimals=2) as out:
        for day in range(DAYS):
            totals = {
                name: usual * rhythm * random.gamma(9, 1 / 9, len(who)) for name, usual in USUAL.items()
            }
            totals["activity"][(who % 21 == day % 21) & (interval > 40)] *= 2.5
            out.write({"time": START + 900.0 * (day * PER_DAY + interval), "animal": (who, names)} | totals)
            lines += [f"{name},{iso_time(START + day * 86400)[:10]},heat" for name in names[day % 21 :: 21]]
    events.write_text("\n".join(lines))


def run(scratch: Path, scale: int) -> Iterator[Result]:
    table, events, cows = scratch / "totals.csv", scratch / "events.csv", 100 * scale
    write_herd(table, events, cows)
    ours = timed(*HERDGATE, "backtest", table, "--events", events, "--timezone", "UTC")
    theirs = timed(*peer("backtest_script"), table, events)
    replayed = timed(*HERDGATE, "replay", table, "--timezone", "UTC")
    table.unlink()
    note = "the same alerts; the script takes one group with no hour missing, and does not check the collars"
    yield Result("`backtest`", f"{cows} cows, {DAYS} days", ours, theirs, note)
    note = "the same script, though `replay` also prints a message for each total, day and alert"
    yield Result("`replay` of totals", f"{cows} cows, {DAYS} days", replayed, theirs, note)
