"""`analyze budgets` at a tenth of the LIT paper's size and at all of it, beside a plain transcription."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import HERDGATE, Result, peer, timed
from herdgate_bridge.tables.writing import write_table

START_S = 1_780_272_000
DAYS = 65
USUAL = {"eat": 0.25, "ruminate": 0.35, "nonactive": 0.25, "active": 0.1, "highly_active": 0.05}


def write_herd(path: Path, animals: int) -> None:
    """Animals differ by degrees, as the paper's do, so that the cuts go about as deep as there."""
    random = np.random.default_rng(1)
    own = random.normal(0, 0.13, (animals, 1, len(USUAL)))
    daily = random.uniform(0.06, 0.18, (animals, 1, 1)) * random.normal(size=(animals, DAYS, len(USUAL)))
    bouts = random.standard_gamma(np.repeat(8 * np.exp(own + daily) * list(USUAL.values()), 24, axis=1))
    minutes = random.multinomial(60, bouts / bouts.sum(axis=2, keepdims=True)).reshape(-1, len(USUAL))
    who, hour = np.divmod(np.arange(len(minutes)), 24 * DAYS)
    columns = {"time": START_S + 3600.0 * hour, "animal": (who, [f"cow{n}" for n in range(animals)])}
    write_table(path, columns | dict(zip(USUAL, minutes.T, strict=True)))


def run(scratch: Path, scale: int) -> Iterator[Result]:
    animals, table = round(17.9 * scale), scratch / "budgets.csv"
    write_herd(table, animals)
    options = ["--behaviors", ",".join(USUAL), "--out", scratch / "out", "--jobs", 1]
    ours = timed(*HERDGATE, "analyze", "budgets", table, *options)
    theirs = timed(*peer("budgets"), table, scratch / "peer.csv")
    size = f"{animals} cows × {24 * DAYS:,} hours × 5 behaviors"
    yield Result(
        "`analyze budgets`", size, ours, theirs, "500 simulations, both cuts; the peer draws no report"
    )
