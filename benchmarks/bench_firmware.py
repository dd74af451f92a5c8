"""Making the collar's library, and its desktop program beside the gateway's `replay` of the same samples.

`make check-collar` counts its instructions on Cortex-M boards.
"""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import HERDGATE, Result, timed
from herdgate.simulation.signals import loops

START_S = 1_780_272_000
RATE_HZ = 10


def run(scratch: Path, scale: int) -> Iterator[Result]:
    library, desktop, table = scratch / "library", scratch / "desktop", scratch / "cow.csv"
    making = timed(*HERDGATE, "firmware", "--out", library)
    if scale == 1:
        yield Result("`firmware`", "the default model", making)
    sources = [f"-I{library / 'src'}", str(library / "desktop.c"), "-lm"]
    subprocess.run(["cc", "-std=c99", "-O2", *sources, "-o", str(desktop)], check=True)

    hours = 6 * scale
    signals = loops(RATE_HZ, np.random.default_rng(1))[:4].reshape(-1, 3, 3)
    samples = np.resize(signals[:, 0] + signals[:, 2], (hours * 3600 * RATE_HZ, 3))
    rows = np.column_stack([START_S + np.arange(len(samples)) / RATE_HZ, samples])
    np.savetxt(table, rows, "%.1f,%.4f,%.4f,%.4f", header="time,ax,ay,az", comments="")
    ours, gateway = timed("sh", "-c", '"$0" < "$1"', desktop, table), timed(*HERDGATE, "replay", table)
    yield Result("The collar's C, on the host", f"{hours} h of one cow", ours, gateway, "beside `replay`")
