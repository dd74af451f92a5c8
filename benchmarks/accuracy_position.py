"""The default bundle's position heads on vacams cows that they were not trained on, at several spacings.

Each fold's bundle is built by the default recipe from the other cows' labels. The tracks left out are thinned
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
from herdgate_models.data.labels import Labels
from herdgate_models.training import Library, load_recipe, train

OBSERVED = {"FE": "grazing", "RE": "resting", "RU": "resting", "TR": "walking"}
BEHAVIORS = ["grazing", "resting", "walking"]
# The least and the most minutes from one fix to the next.
SPACINGS = {f"{minutes} min": (minutes, minutes) for minutes in (10, 15, 30)} | {"2 to 30 min": (2, 30)}
AS_RECORDED = "As recorded"
THINNINGS = 2  # each begins at another fix
NEAR_S = 3 * 3600  # fixes that are further from every label bear on none, and are left out to save time
INTERVAL = "15min"


def read_labels(data: Path) -> pd.DataFrame:
    labels = pd.read_csv(data / "vacams" / "labelled_fixes.csv", dtype={"cow": str})
    return labels.assign(observed=labels["behavior"].map(OBSERVED))


def bundle_without(cows: list[str], library: Library) -> bytes:
    """These cows' labels are hidden while it is trained. The library keeps the features from fold to fold."""
    recipe = load_recipe("default")
    heads = tuple(head.but(check=(), compare=()) for head in recipe.head if head.source == "gnss")
    datasets = {id(each): each for each in (library.dataset(head.data[0]) for head in heads)}.values()
    every_label = [(each.labels, each.teaching) for each in datasets]
    for each in datasets:
        each.labels, each.teaching = without(cows, each.labels), without(cows, each.teaching)
    bundle = train(library, recipe.but(head=heads, folds=2)).bundle
    assert all(set(cows).isdisjoint(head.trained_on) for head in bundle.manifest.heads)
    for each, labels in zip(datasets, every_label, strict=True):
        each.labels, each.teaching = labels
    return bundle.data


def without(cows: list[str], labels: Labels) -> Labels:
    return Labels(
        {target: rows.take(~np.isin(rows["animal"], cows)) for target, rows in labels.groups.items()}
    )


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
        seen = pd.to_datetime(own["fix_time_utc"]).dt.as_unit("s").astype("int64")
        since_s = track["time"].to_numpy()[:, None] - seen.to_numpy()
        track = track[(np.abs(since_s) < NEAR_S).any(axis=1)]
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
    labels, library = read_labels(data), Library([data])
    cows, results = sorted(labels["cow"].unique()), []
    for fold in range(min(folds, len(cows))):
        left_out = labels["cow"].isin(cows[fold::folds])
        with tempfile.TemporaryDirectory() as scratch:
            bundle = Path(scratch) / "fold.bundle"
            bundle.write_bytes(bundle_without(cows[fold::folds], library))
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
