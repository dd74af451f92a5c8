"""The default bundle's position heads on vacams cows that they were not trained on, at several spacings.

Each fold's bundle is built by the default recipe from the other cows' files. The tracks left out are thinned
with none of the trainer's code, and put through `herdgate replay --states --totals`.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

from benchmarks.harness import HERDGATE
from herdgate_bridge.readings import Rows
from herdgate_models.training import Library, load_recipe, train

OBSERVED = {"FE": "grazing", "RE": "resting", "RU": "resting", "TR": "walking"}
BEHAVIORS = ["grazing", "resting", "walking"]
# The least and the most minutes from one fix to the next.
SPACINGS = {f"{minutes} min": (minutes, minutes) for minutes in (5, 10, 15, 30, 60)} | {
    "2 to 30 min": (2, 30)
}
AS_RECORDED = "As recorded"
THINNINGS = 2  # each begins at another fix
INTERVAL = "15min"


def read_labels(data: Path) -> pd.DataFrame:
    labels = pd.read_csv(data / "vacams" / "labelled_fixes.csv")
    return labels.assign(observed=labels["behavior"].map(OBSERVED))


def bundle_from(labels: pd.DataFrame, data: Path, scratch: Path) -> Path:
    folder = scratch / "vacams" / "tracks"
    folder.mkdir(parents=True)
    for track in labels["track"].unique():
        (folder / f"{track}.txt").symlink_to((data / "vacams" / "tracks" / f"{track}.txt").resolve())
    labels.drop(columns="observed").to_csv(folder.parent / "labelled_fixes.csv", index=False)
    recipe = load_recipe("default")
    heads = tuple(head.but(check=(), compare=()) for head in recipe.head if head.source == "gnss")
    bundle = scratch / "fold.bundle"
    bundle.write_bytes(train(Library([scratch]), recipe.but(head=heads, folds=2)).bundle.data)
    return bundle


def read_track(path: Path) -> pd.DataFrame:
    library = Library([path])
    fixes = Rows.concat(
        each for batch in library.recordings(library.given).batches({"fix"}) for each in batch
    )
    return pd.DataFrame({"time": fixes.time, "lat": fixes["lat"], "lon": fixes["lon"]}).sort_values("time")


def thinned(track: pd.DataFrame, minutes: tuple[int, int], random: np.random.Generator) -> pd.DataFrame:
    """The first fix after each time at which a slow receiver would have woken."""
    time = track["time"].to_numpy()
    wakes = time[0] - random.uniform(0, 60 * minutes[0]) + 60 * random.uniform(*minutes, len(time)).cumsum()
    return track.iloc[np.unique(np.searchsorted(time, wakes[wakes <= time[-1]]))]


def replayed(labels: pd.DataFrame, bundle: Path, data: Path, scratch: Path) -> pd.DataFrame:
    """Every label, once for each thinning, with the state of its minute and the totals of its interval."""
    random, tables, moments = np.random.default_rng(0), [], []
    for name, own in labels.dropna(subset="observed").groupby("track"):
        track = read_track(data / "vacams" / "tracks" / f"{name}.txt")
        versions = [(AS_RECORDED, track)]
        for spacing, minutes in SPACINGS.items():
            versions += [(spacing, thinned(track, minutes, random)) for _ in range(THINNINGS)]
        for number, (spacing, fixes) in enumerate(versions):
            tables.append(fixes.assign(animal=f"{name}-{number}"))
            moments.append(own.assign(animal=f"{name}-{number}", spacing=spacing))
    table, states, totals = (scratch / name for name in ("left-out.csv", "states.csv", "totals.csv"))
    pd.concat(tables).sort_values("time").to_csv(table, index=False)
    command = [*HERDGATE, "replay", table, "--model", bundle, "--states", states, "--totals", totals]
    subprocess.run(command, capture_output=True, check=True)
    moments = pd.concat(moments).drop(columns="behavior")
    time = pd.to_datetime(moments["fix_time_utc"])
    for path, columns, start in (
        (states, ["behavior"], (time + pd.Timedelta("30s")).dt.floor("min")),
        (totals, [f"{name}_min" for name in BEHAVIORS], time.dt.floor(INTERVAL)),
    ):
        moments["time"] = start.dt.strftime("%Y-%m-%dT%H:%M:%SZ").to_numpy()
        moments = moments.merge(pd.read_csv(path, usecols=["animal", "time", *columns]), how="left")
    return moments


def report(data: Path, folds: int) -> None:
    labels = read_labels(data)
    cows, results = sorted(labels["cow"].unique()), []
    for fold in range(min(folds, len(cows))):
        left_out = labels["cow"].isin(cows[fold::folds])
        with tempfile.TemporaryDirectory() as scratch:
            bundle = bundle_from(labels[~left_out], data, Path(scratch))
            results.append(replayed(labels[left_out], bundle, data, Path(scratch)))

    print("| A fix every | Accuracy | Balanced accuracy | Covered | Grazing total | Resting | Walking |")
    print("| --- " * 7 + "|")
    for spacing, moments in pd.concat(results).groupby("spacing", sort=False):
        known = moments.dropna(subset="behavior")
        accuracy = (known["behavior"] == known["observed"]).mean()
        balanced = balanced_accuracy_score(known["observed"], known["behavior"])
        minutes = known[[f"{name}_min" for name in BEHAVIORS]].set_axis(BEHAVIORS, axis=1)
        totals = minutes.div(minutes.sum(axis=1), axis=0).sum() / known["observed"].value_counts()
        cells = spacing, f"{accuracy:.3f}", f"{balanced:.3f}", f"{len(known) / len(moments):.1%}"
        print(f"| {' | '.join([*cells, *map('{:.2f}'.format, totals[BEHAVIORS])])} |")
