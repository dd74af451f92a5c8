import gc

import numpy as np
import pandas as pd
import polars as pl
import pytest

from herdgate_bridge.errors import InputError
from herdgate_models.training import (
    Data,
    Library,
    Playback,
    automatic_recipe,
    evaluate,
    feature_table,
    load_bundle,
    predict,
    train,
)
from support.labelled import cow, herd, intervals, published, saved, unix

NEW = cow(9, rounds=1)
BARE = NEW.drop(columns=["behavior", "posture"])


def in_polars(table):
    return pl.DataFrame(table.to_dict("list"))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "farm.bundle"
    train(herd(rounds=1).drop(columns="posture")).save(str(path))
    return path


def test_predict_gives_what_replay_publishes(tmp_path, bundle):
    expected = published("state", saved(BARE, tmp_path / "new.csv"), "--model", bundle)
    states = predict(BARE, bundle)
    assert states.behavior.tolist() == expected.behavior.tolist()
    assert states.confidence.tolist() == expected.confidence.tolist()
    assert unix(states.time).tolist() == unix(expected.time).tolist()
    assert predict(tmp_path / "new.csv", load_bundle(bundle)).equals(predict(in_polars(BARE), str(bundle)))


@pytest.mark.parametrize(
    "table",
    [
        BARE.assign(time=pd.to_datetime(BARE.time, unit="s", utc=True).dt.tz_convert("Asia/Tokyo")),
        BARE.set_index(pd.to_datetime(BARE.time.to_numpy(), unit="s", utc=True)).drop(columns="time"),
        BARE.set_index(["animal", "time"]),
        BARE.astype({"animal": "category", "ax": "Float64"}).assign(note=None, count=pd.NA),
        Library(
            BARE.assign(time=pd.to_datetime(BARE.time + 7200, unit="s")), Playback(timezone="Europe/Zurich")
        ),
        [BARE[:3000], BARE[3000:]],
    ],
    ids=["zoned", "timed index", "named index", "other types", "local times", "in parts"],
)
def test_a_frame_may_have_any_of_its_usual_shapes(bundle, table):
    pd.testing.assert_frame_equal(predict(table, bundle), predict(BARE, bundle), atol=0.02)


def test_evaluate_takes_frames_of_readings_and_labels_and_saved_bundles(bundle):
    joined = evaluate(in_polars(NEW), bundle)["heads"][0]["scores"]
    apart = evaluate(Library(BARE, labels=intervals(NEW)), [str(bundle), "default"])["heads"][0]
    assert joined["pooled"]["accuracy"] == apart["scores"]["pooled"]["accuracy"] > 0.9
    assert len(apart["models"]) == 2


def test_predict_names_animals_by_the_register(tmp_path, bundle):
    register = saved(pd.DataFrame({"collar": ["cow9"], "animal": ["bella"]}), tmp_path / "register.csv")
    assert set(predict(Library(BARE, given=Data(register=str(register))), bundle).animal) == {"bella"}


def test_a_frames_file_goes_with_its_library():
    library = Library(BARE)
    (path,) = library.files(library.given)
    assert path.exists()
    del library
    gc.collect()
    assert not path.parent.exists()


@pytest.mark.parametrize(
    ("data", "model", "told"),
    [
        (BARE, "nonesuch.bundle", "No such file"),
        (np.zeros((9, 3)), "default", "not ndarray"),
        ([], "default", "no recordings"),
        (BARE.drop(columns="time"), "default", "time"),
        (BARE[["time", "animal"]].assign(activity=3)[::3000], "default", "no states"),
    ],
)
def test_bad_input_is_an_input_error(data, model, told):
    with pytest.raises(InputError, match=told):
        predict(data, model)


def test_the_first_releases_example_still_runs(tmp_path):
    recording = saved(herd(2, rate_hz=0.2, bout_s=1200), tmp_path / "herd.csv")
    notes = saved(
        intervals(herd(2, rate_hz=0.2, bout_s=1200)).eval("end = start + 1200"), tmp_path / "notes.csv"
    )
    library = Library([recording], given=Data(labels=(str(notes),)))
    recipe = automatic_recipe(library)
    assert sum(len(columns["time"]) for columns in feature_table(library, recipe.features)) == 200
    training = train(library, recipe.but(head=recipe.head[1:]))
    assert evaluate(library, [training.bundle])["heads"][0]["scores"]["pooled"]["accuracy"] > 0.9
