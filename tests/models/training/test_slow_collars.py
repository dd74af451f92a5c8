"""Models for collars that sample or fix seldom, from `train` to totals."""

import numpy as np
import pandas as pd
import pytest

from herdgate_models.training import Library, load_recipe, train
from support.command import herdgate, payloads, replay

START = pd.Timestamp("2026-06-01", tz="UTC")


def herd(seconds, readings):
    """Three cows who graze and rest by turns, for two hours each."""
    grazes = seconds // 7200 % 2 == 0
    time, behavior = START + pd.to_timedelta(seconds, "s"), np.where(grazes, "grazing", "resting")
    return pd.concat(
        pd.DataFrame({"time": time, "animal": cow, "behavior": behavior} | readings(grazes, cow))
        for cow in range(3)
    )


def samples(grazes, seed):
    ax, ay, az = np.random.default_rng(seed).normal(size=(3, len(grazes))) * np.where(grazes, 0.15, 0.02)
    return {"ax": ax, "ay": ay, "az": az + 1}


def places(grazes, seed):
    meters = np.random.default_rng(seed).normal(size=(2, len(grazes))) * np.where(grazes, 60, 2)
    return dict(zip(("lat", "lon"), 45 + meters.cumsum(axis=1) / 100_000, strict=True))


@pytest.mark.parametrize(
    ("seconds", "readings"),
    [
        (np.arange(0, 4 * 3600, 10), samples),
        (np.add.outer(np.arange(0, 4 * 3600, 181.7), np.arange(40) / 10).ravel(), samples),
        (np.arange(0, 24 * 3600, 600), places),
    ],
    ids=["a sample in 10 s", "bursts of 4 s", "a fix in 10 min"],
)
def test_its_minutes_add_up(tmp_path, seconds, readings):
    table, bundle = tmp_path / "herd.csv", tmp_path / "own.bundle"
    herd(seconds, readings).to_csv(table, index=False)
    herdgate("train", table, "--out", bundle, "--jobs", 1)
    totals = pd.DataFrame(payloads(replay(table, "--model", bundle), "activity"))
    assert totals["coverage"].median() == pytest.approx(1, abs=0.02)
    half_min = 3 * seconds[-1] / 120
    assert totals[["grazing_min", "resting_min"]].sum().tolist() == pytest.approx([half_min] * 2, rel=0.1)


def test_the_default_tells_real_cows_behavior_from_a_fix_in_half_an_hour(data):
    recipe = load_recipe("default")
    [head] = [head for head in recipe.head if head.name == "gnss-sparse"]
    recipe = recipe.but(head=(head.but(check=head.check[:1]),), folds=5)
    scores = train(Library([data]), recipe, exported=False).figures["heads"][0]["checks"]["every 30 min"]
    assert scores["pooled"]["accuracy"] >= 0.75
    assert scores["rows"] >= 0.95 * 1803
