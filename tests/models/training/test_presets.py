"""The figures of docs/accuracy.md, on real animals left out."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from herdgate.files.bundle_file import load_bundle
from herdgate_models.training import Library, load_recipe, train


def pooled(head, name=None):
    return next((each for each in head["models"] if each["name"] == name), head)["scores"]["pooled"]


def test_the_default_recipe_through_replay(data):
    command = [sys.executable, "-m", "benchmarks.accuracy", data, "--only", "wasp"]
    table = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True, check=True)
    taught, confidence = (each.replace("%", "").splitlines()[2:] for each in table.stdout.split("\n\n"))
    rows = [line.split("|")[3:-1] for line in taught]
    all_time, _, without_misfiled, covered, least_covered = np.array(rows, float).reshape(2, 4, 5).T
    assert all_time.min() >= 0.88
    assert without_misfiled.min() >= 0.93
    assert np.abs(all_time - all_time[0]).max() <= 0.02
    assert covered.min() >= 95
    assert least_covered.min() >= 85
    untaught = [line.split("|")[4:-1] for line in confidence if "untaught" in line]
    no_state, confident = np.array(untaught, float).T
    assert no_state.min() > 5
    assert confident.max() <= 10


def test_position_alone_and_that_the_shipped_head_is_the_recipes(data):
    recipe = load_recipe("default")
    training = train(Library([data]), recipe.but(head=(recipe.head[1].but(compare=()),)))
    scores = pooled(training.figures["heads"][0])
    assert scores["accuracy"] >= 0.80
    assert scores["balanced_accuracy"] >= 0.70
    fresh, shipped = training.bundle.manifest, load_bundle().manifest
    assert fresh.recipe == shipped.recipe
    np.testing.assert_allclose(fresh.heads[0].sample_outputs, shipped.heads[1].sample_outputs, atol=0.01)


def test_sparse_samples_beat_the_papers_features(data):
    figures = train(Library([data / "embrapa" / "collars.csv"]), exported=False).figures
    heads = {head["name"]: head for head in figures["heads"]}
    for name, least in (("behavior-imu", 0.85), ("posture-imu", 0.91)):
        assert pooled(heads[name])["accuracy"] >= max(
            least, pooled(heads[name], "paper's features")["accuracy"]
        )
