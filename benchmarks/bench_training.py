"""`herdgate features` and `herdgate train`, beside pandas and scikit-learn on the same features and folds."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import HERDGATE, Result, peer, timed

COWS, MINUTES, RATE_HZ = 6, 30, 10
RECIPE = """
head = [{ target = "behavior" }]
[features.imu]
sets = ["moments"]
channels = ["ax", "ay", "az", "gx", "gy", "gz"]
"""


def run(scratch: Path, scale: int) -> Iterator[Result]:
    table, recipe = scratch / "herd.csv", scratch / "recipe.toml"
    recipe.write_text(RECIPE)
    timed(sys.executable, "-m", "benchmarks.bench_training", table, scale)  # so that this process stays small
    size, script = f"{COWS * MINUTES * scale * 60 * RATE_HZ:,} rows, {COWS} cows", peer("training_script")
    ours = timed(*HERDGATE, "features", table, "--recipe", recipe, "--out", scratch / "ours.csv")
    yield Result("`features`", size, ours, timed(*script, "features", table, scratch / "theirs.csv"))
    for classifier in ("logistic", "extra-trees"):
        flags = ["--recipe", recipe, "--classifier", classifier, "--jobs", 1]
        ours = timed(*HERDGATE, "train", table, *flags, "--out", scratch / "ours.bundle")
        theirs = timed(*script, "train", table, scratch / "theirs.onnx", classifier)
        yield Result(f"`train`, {classifier}", size, ours, theirs, "each cow left out; checked export")


def _write_herd(path: Path, scale: int) -> None:
    """Minute-long bouts of four behaviors, which differ in shake and tilt, and overlap."""
    import numpy as np

    from herdgate_bridge.readings import BEHAVIORS
    from herdgate_bridge.tables.writing import TableWriter

    random, minutes, per_minute = np.random.default_rng(scale), MINUTES * scale, 60 * RATE_HZ
    with TableWriter(path, times=(), decimals=3) as table:
        for cow in range(COWS):
            bouts = random.integers(0, len(BEHAVIORS), minutes)
            shake = np.array([0.2, 0.05, 0.02, 0.12])[bouts] * random.lognormal(0, 0.3, minutes)
            tilt = np.array([0.7, 0.1, 0.0, 0.3])[bouts] + random.normal(0, 0.15, minutes)
            bouts, shake, tilt = (np.repeat(each, per_minute) for each in (bouts, shake, tilt))
            columns = {"time": 1.78e9 + np.arange(len(bouts)) / RATE_HZ, "animal": (0 * bouts, [f"cow{cow}"])}
            for axis, gravity in zip("xyz", (np.sin(tilt), 0, np.cos(tilt)), strict=True):
                columns |= {
                    f"a{axis}": random.normal(gravity, shake),
                    f"g{axis}": random.normal(0, 100 * shake),
                }
            table.write(columns | {"behavior": (bouts, list(BEHAVIORS))})


if __name__ == "__main__":
    _write_herd(Path(sys.argv[1]), int(sys.argv[2]))
