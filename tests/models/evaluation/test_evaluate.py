import json

import numpy as np
import pytest

from herdgate_models.evaluation.common_classes import common_classes
from support.labelled import command, cow, herd, saved

DEFAULT = {name: name for name in ("grazing", "ruminating", "resting", "walking")}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    table = saved(herd(rounds=1).drop(columns="posture"), folder / "herd.csv")
    command("train", table, "--classifier", "logistic", "--out", folder / "farm.bundle")
    return folder / "farm.bundle"


def evaluated(tmp_path, table, bundle, *flags):
    path = tmp_path / "figures.json"
    result = command(
        "evaluate", saved(table, tmp_path / "new.csv"), "--model", bundle, "--json", path, *flags
    )
    return json.loads(path.read_text())["heads"][0], result.stdout


@pytest.mark.parametrize(
    ("labels", "bundle", "merged", "untaught"),
    [
        ({"eating", "idle", "trotting"}, DEFAULT, {"ruminating": "resting"}, []),
        (set(DEFAULT), {"feed": "grazing", "still": "resting"}, {"ruminating": "resting"}, ["walking"]),
        ({"grazing", "ruminating"}, DEFAULT, {}, []),
        ({"grazing", "ruminating", "other"}, DEFAULT, {"resting": "other", "walking": "other"}, []),
        ({*DEFAULT, "other", "drinking"}, DEFAULT, {}, ["drinking", "other"]),
        ({"grazing", "drinking"}, {"grazing": "grazing", "other": None}, {"drinking": "other"}, []),
    ],
)
def test_what_one_side_does_not_tell_apart_is_merged(labels, bundle, merged, untaught):
    common = common_classes(labels, [bundle], "behavior", {})
    assert (common.merged, common.untaught) == (merged, untaught)


def test_an_observer_who_did_not_note_rumination_costs_no_accuracy(tmp_path, bundle):
    full, _ = evaluated(tmp_path, cow(9), bundle)
    coarse, printed = evaluated(tmp_path, cow(9).replace("ruminating", "resting"), bundle)
    assert coarse["scores"]["classes"] == ["grazing", "resting", "walking"]
    assert coarse["scores"]["pooled"]["accuracy"] >= full["scores"]["pooled"]["accuracy"] > 0.95
    assert "ruminating is scored as resting" in printed
    assert "trained on" not in printed


def test_a_class_that_was_never_taught_is_told_of_and_not_scored(tmp_path, bundle):
    table = cow(9).replace("walking", "shaking")
    shaking = table.behavior == "shaking"
    table.loc[shaking, ["ax", "ay", "az"]] = np.random.default_rng(0).normal(
        [0, 0, 1], 0.7, (shaking.sum(), 3)
    )
    head, printed = evaluated(tmp_path, table, bundle)
    assert head["scores"]["pooled"]["macro_f1"] > 0.95
    assert head["untaught"] == {"shaking": {"rows": 48, "without_state": 48, "confident": 0}}
    assert "has no such class: shaking" in printed


def test_animals_that_the_bundle_was_trained_on_are_named(tmp_path, bundle):
    assert "was trained on cow2, scored here" in evaluated(tmp_path, cow(2), bundle)[1]
    later = cow(2).assign(time=cow(2).time + 86400)
    assert "other recordings of animals named cow2" in evaluated(tmp_path, later, bundle)[1]


def test_labels_in_other_words_are_refused_with_the_cure(tmp_path, bundle):
    table = saved(cow(9).assign(behavior="fressen"), tmp_path / "new.csv")
    assert "--class fressen=grazing" in command("evaluate", table, "--model", bundle, status=2).stderr
