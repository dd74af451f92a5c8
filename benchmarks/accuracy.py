"""`python -m benchmarks.accuracy [DATA] [--only SET]`: the default bundle on cows it was not trained on.

This file scores the IMU head on wasp, and accuracy_position.py the position heads on vacams.
Each fold's bundle is built by the default recipe from the other cows' files. The cows left out are written
as tables, changed with none of the trainer's code, and put through `herdgate replay --all`.
"""

import argparse
import json
import os
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation
from sklearn.metrics import f1_score

from benchmarks import accuracy_position
from benchmarks.harness import HERDGATE
from herdgate.core.behavior.familiarity import UNFAMILIAR_REASON
from herdgate_models.training import Library, load_recipe, train

OBSERVED = {"Grazing": "grazing", "Walking": "walking", "Resting": "still", "Standing": "still"}
UNTAUGHT = ("Drinking", "Licking", "LyingDown", "Pitching", "Rising", "Scratching", "Shaking")
STILL = {"ruminating": "still", "resting": "still"}
MISFILED = ("412_Walking", "423_Walking")  # their signal is a still cow's
AXES = ["ax", "ay", "az"]
WINDOW_S, RATE_HZ = 5, 10


def read_clip(path: Path) -> pd.DataFrame:
    _, label, cow = path.name.split("_")[:3]
    table = pd.read_csv(path)
    time = pd.to_datetime(table["Time"]).dt.as_unit("ms").astype("int64") / 1000
    return table.assign(time=time, cow=cow, clip=path.stem, observed=OBSERVED.get(label, "untaught"))


def recorded(clip: pd.DataFrame, chip: str = "BNO055") -> pd.DataFrame:
    return pd.DataFrame(
        {"time": clip["time"]} | {axis: clip[f"{chip}_{axis.upper()}"] / 9.80665 for axis in AXES}
    )


def turned(clip: pd.DataFrame) -> pd.DataFrame:
    table = recorded(clip)
    table[AXES] = table[AXES].to_numpy() @ Rotation.random(random_state=int(clip["cow"][0])).as_matrix()
    return table


def resampled(clip: pd.DataFrame) -> pd.DataFrame:
    table = recorded(clip)
    time = np.arange(table["time"].min(), table["time"].max(), 1 / 17.6)
    return pd.DataFrame({"time": time} | {axis: np.interp(time, table["time"], table[axis]) for axis in AXES})


COLLARS = {
    "As recorded": recorded,
    "Turned at random": turned,
    "Resampled to 17.6 Hz": resampled,
    "Second chip": lambda clip: recorded(clip, "MPU9250"),
}
# Some clips adjoin, so that a cow's stream has real changes of behavior. Apart, no clip has a past.
LAYOUTS = {"One stream a cow": "cow", "Each clip apart": "clip"}


def bundle_from(paths: list[Path], scratch: Path) -> Path:
    folder = scratch / "wasp" / "clips"
    folder.mkdir(parents=True)
    for path in paths:
        (folder / path.name).symlink_to(path.resolve())
    recipe = load_recipe("default")
    alone = recipe.but(head=(recipe.head[0].but(check=(), compare=()),), folds=2)
    bundle = scratch / "fold.bundle"
    bundle.write_bytes(train(Library([scratch]), alone).bundle.data)
    return bundle


def replayed(clips: list[pd.DataFrame], bundle: Path, scratch: Path) -> pd.DataFrame:
    """Every labelled sample, once for each collar and layout, with the state of the window that it is in."""
    tables, samples = [], []
    for clip in clips:
        labels = clip[["clip", "observed"]].assign(end=(clip["time"] // WINDOW_S + 1).astype(int) * WINDOW_S)
        labels["whole"] = labels.groupby("end")["end"].transform("size") == WINDOW_S * RATE_HZ
        for number, (collar, change) in enumerate(COLLARS.items()):
            for layout, column in LAYOUTS.items():
                animal = f"{clip[column][0]}-{number}"
                tables.append(change(clip).assign(animal=animal))
                samples.append(labels.assign(animal=animal, collar=collar, layout=layout))
    table = scratch / "left-out.csv"
    pd.concat(tables).round(4).sort_values("time").to_csv(table, index=False)
    command = [*HERDGATE, "replay", table, "--model", bundle, "--all"]
    messages = map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines())
    states = pd.DataFrame(each["payload"] for each in messages if each["topic"].endswith("/state"))
    states["end"] = pd.to_datetime(states["time"]).dt.as_unit("s").astype("int64")
    states["state"] = states["behavior"].replace(STILL)
    states["unfamiliar"] = states["reason"] == UNFAMILIAR_REASON
    return pd.concat(samples).merge(
        states[["animal", "end", "state", "confidence", "unfamiliar"]], how="left"
    )


def macro_f1(samples: pd.DataFrame) -> float:
    counts = samples.groupby(["observed", "state"]).size().reset_index(name="samples")
    return f1_score(counts["observed"], counts["state"], average="macro", sample_weight=counts["samples"])


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def print_taught(samples: pd.DataFrame) -> None:
    header = ["Layout", "Collar", "All time", "Whole windows", "Without two clips"]
    print_row(*header, "Covered", "Least covered class")
    print_row(*["---"] * 7)
    groups = samples.groupby(["layout", "collar"])
    for layout, collar in product(LAYOUTS, COLLARS):
        own = groups.get_group((layout, collar))
        whole, covered = own[own["whole"]], own["state"].notna()
        scores = map(macro_f1, (own, whole, whole[~whole["clip"].str.startswith(MISFILED)]))
        shares = covered.mean(), covered.groupby(own["observed"].to_numpy()).mean().min()
        print_row(layout, collar, *map("{:.3f}".format, scores), *map("{:.0%}".format, shares))


def print_confidence(samples: pd.DataFrame) -> None:
    """Of the windows that the model was fed: how many got no state, and how many a confident one."""
    fed = samples[samples["state"].notna() | samples["unfamiliar"].eq(True)]
    windows = fed[fed["layout"] == "Each clip apart"].drop_duplicates(["animal", "end"])
    print_row("Observed", "Collar", "Windows", "No state", "Confidence of 0.9")
    print_row(*["---"] * 5)
    for (observed, collar), own in windows.groupby(["observed", "collar"]):
        shares = own["state"].isna().mean(), (own["confidence"] >= 0.9).mean()
        print_row(observed, collar, str(len(own)), *map("{:.1%}".format, shares))


def report(data: Path, folds: int) -> None:
    paths = sorted(path for label in OBSERVED for path in data.glob(f"wasp/*/*_{label}_*.csv"))
    untaught = sorted(path for label in UNTAUGHT for path in data.glob(f"wasp/*/*_{label}_*.csv"))
    clips = {path: read_clip(path) for path in paths + untaught}
    cows, results = sorted({clip["cow"][0] for clip in clips.values()}), []
    for fold in range(min(folds, len(cows))):
        left_out = {path: clip for path, clip in clips.items() if clip["cow"][0] in cows[fold::folds]}
        with tempfile.TemporaryDirectory() as scratch:
            bundle = bundle_from([path for path in paths if path not in left_out], Path(scratch))
            results.append(replayed(list(left_out.values()), bundle, Path(scratch)))

    samples = pd.concat(results)
    print_taught(samples[samples["observed"] != "untaught"])
    print()
    print_confidence(samples)


def main() -> None:
    reports = {"wasp": report, "vacams": accuracy_position.report}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", nargs="?", type=Path, default=os.environ.get("HERDGATE_DATA", "../shared/data")
    )
    parser.add_argument("--folds", type=int, default=7, help="at most; each leaves out some cows")
    parser.add_argument("--only", choices=reports)
    options = parser.parse_args()
    for name in [options.only] if options.only else reports:
        if not (options.data / name).is_dir():
            parser.error(f"no {name} recordings under {options.data}")
        reports[name](options.data, options.folds)


if __name__ == "__main__":
    main()
