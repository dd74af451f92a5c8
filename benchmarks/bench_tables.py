"""Reading tables, alone: every command that takes recordings pays this first."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Result, peer, timed

READ = """
import os, sys
from pathlib import Path
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the herdgate command does
from herdgate_bridge.tables.recording import read_rows
print(sum(len(rows) for path in sys.argv[1:] for rows in read_rows(Path(path))))
"""
START_MS = 1_717_000_000_000
PIECE_ROWS = 100_000


def write_imu(path: Path, rows: int, animals: int = 20) -> None:
    """Six axes at 10 Hz, one animal after another, so that the reader has to sort them."""
    random = np.random.default_rng(rows)
    with path.open("wb") as file:
        for first in range(0, rows, PIECE_ROWS):
            animal, nth = np.divmod(np.arange(first, min(first + PIECE_ROWS, rows)), rows // animals)
            time = pl.Series(START_MS + 100 * nth).cast(pl.Datetime("ms"))
            spreads = {"ax": 0.1, "ay": 0.1, "az": 0.1, "gx": 20, "gy": 20, "gz": 20}
            axes = {name: random.normal(name == "az", spread, len(nth)) for name, spread in spreads.items()}
            frame = pl.DataFrame({"time": time, "animal": animal, **axes})
            frame.write_csv(
                file, include_header=not first, float_precision=3, datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ"
            )


def write_lotek(path: Path, rows: int) -> None:
    random = np.random.default_rng(rows)
    time = pl.Series(START_MS + 300_000 * np.arange(rows)).cast(pl.Datetime("ms"))
    x, y, temperature = random.integers(0, [[255], [255], [60]], (3, rows))
    frame = pl.DataFrame({"GMT Time": time, "X": x, "Y": y, "Temperature [C]": temperature / 2})
    titles = f"Product Type: Litetrack LR\nProduct ID: {path.stem}\nFirmware Version: V8\n\n"
    path.write_text(titles + frame.write_csv(datetime_format="%-m/%-d/%Y %-I:%M:%S %p"))


def run(scratch: Path, scale: int) -> Iterator[Result]:
    write_imu(scratch / "imu.csv", 1_000_000 * scale)
    exports = [scratch / f"{collar}.csv" for collar in range(8 * scale)]
    for path in exports:
        write_lotek(path, 40_000)
    for layout, paths, size in (
        ("imu", [scratch / "imu.csv"], f"{scale} million IMU rows"),
        ("lotek", exports, f"{len(exports)} Lotek exports of 40,000 rows"),
    ):
        ours = timed(sys.executable, "-c", READ, *paths, output=scratch / "ours")
        theirs = timed(*peer("tables_script"), layout, *paths, output=scratch / "theirs")
        assert (scratch / "ours").read_text() == (scratch / "theirs").read_text()
        yield Result("table reading", size, ours, theirs, f"pandas peaks at {theirs.peak_mb:.0f} MB")
