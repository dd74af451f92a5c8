import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

from herdgate.core.admission import Admission
from herdgate.core.features.extractor import Extractor
from herdgate.core.state import HerdState
from herdgate.playback import Playback
from herdgate.simulation import Simulator
from herdgate_models.data import recordings
from herdgate_models.data.extraction import feature_names
from herdgate_models.training import Library, automatic_recipe, feature_table, load_recipe
from herdgate_models.training.plan import overridden
from support.labelled import START, command, cow, herd, saved, unix


def as_the_agent(paths, features, source):
    animals, parts = HerdState(), []
    extractor = Extractor(animals, features, every_step=True)
    for now, batch in Playback().arrivals(paths):
        for readings in sorted(batch, key=lambda each: each.kind != "fix"):
            parts += extractor.feed(Admission(animals).admit(readings, now), now)
    pieces = [each.windows if source == "imu" else each.steps for each in [*parts, *extractor.finish()]]
    return [
        {"time": rows.time, "animal": np.array(animals.names)[rows.who]} | rows.columns for rows in pieces
    ]


@pytest.mark.parametrize(("source", "mixed"), [("imu", None), ("imu", "both"), ("gnss", None)])
@pytest.mark.parametrize("kind", ["tables", "capture"])
def test_training_gets_the_features_that_the_agent_gets(tmp_path, monkeypatch, kind, source, mixed):
    monkeypatch.setattr(recordings, "BATCH_ROWS", 5000)
    monkeypatch.setattr(recordings, "IN_MEMORY_BYTES", 1000)
    if kind == "capture":
        paths = [tmp_path / "herd.frames"]
        paths[0].write_bytes(Simulator(2, rate_hz=10, fix_period_s=10).frames(4000))
    else:
        table = herd(2, rate_hz=5, bout_s=500, fix_period_s=20)
        table = table[~table.time.between(START + 1000, START + 1033)]
        late = table.time >= START + 2222
        paths = [saved(table[late], tmp_path / "a.csv"), saved(table[~late], tmp_path / "b.csv")]
    library = Library(paths)
    features = overridden(automatic_recipe(library, mixed).features, {"imu": {"shifts": 1}})
    ours, agents = (
        pd.concat(map(pd.DataFrame, pieces))
        .set_index(["animal", "time"])
        .sort_index()[list(feature_names(features, source))]
        .dropna(how="all")
        for pieces in (feature_table(library, features, source), as_the_agent(paths, features, source))
    )
    assert len(ours) > 40
    assert ours.index.tolist() == agents.index.tolist()
    np.testing.assert_allclose(ours, agents, rtol=1e-4, atol=1e-4)


def test_csv_and_parquet_hold_the_moments_and_labels(tmp_path):
    table = cow(1, rounds=1)
    arguments = ["features", saved(table, tmp_path / "cow.csv"), "--recipe", "imu-paper", "--window", 60]
    printed = pd.read_csv(io.StringIO(command(*arguments).stdout))
    windows = table.groupby(table.time // 60)
    assert unix(printed.time).tolist() == [START + 60 * n for n in range(1, 11)]
    assert printed.behavior.tolist() == windows.behavior.first().tolist()
    np.testing.assert_allclose(printed.gx_std, windows.gx.std(), rtol=1e-4)
    np.testing.assert_allclose(printed["ax_mean@1"][1:], windows.ax.mean()[:-1], atol=1e-5)
    command(*arguments, "--out", tmp_path / "features.parquet")
    stored = pl.read_parquet(tmp_path / "features.parquet")
    np.testing.assert_allclose(stored["gx_std"], printed.gx_std, rtol=1e-4)


def test_windows_of_one_sample_have_no_features_and_no_score(tmp_path):
    recording = saved(cow(1, rounds=1)[::100], tmp_path / "cow.csv")
    assert "no imu features" in command("features", recording, "--window", 5, status=2).stderr
    assert "can feed" in command("evaluate", recording, status=2).stderr


def test_a_channel_that_no_reading_has_gives_unknown_features(tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text('features.imu = { sets = ["moments"], channels = ["ax", "pressure"] }\n[[head]]')
    library = Library([saved(cow(1, rounds=1), tmp_path / "cow.csv")])
    [columns, *_] = feature_table(library, load_recipe(recipe).features)
    assert np.isfinite(columns["ax_mean"]).all()
    assert np.isnan(columns["pressure_mean"]).all()
