import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.stats import mannwhitneyu
from sklearn.metrics import adjusted_rand_score

from herdgate.playback import Playback
from herdgate_bridge.errors import InputError
from herdgate_models.analysis.attributes import Attributes
from herdgate_models.analysis.trajectories import (
    Arena,
    Trial,
    cluster_trajectories,
    read_arena,
    write_results,
)
from herdgate_models.analysis.trajectories.report import TABLES
from herdgate_models.analysis.trajectories.scenarios import SET_ASIDE, elbow
from herdgate_models.analysis.trajectories.study import explanatory
from herdgate_models.analysis.trajectories.trials import trial_features
from herdgate_models.parallel import Workers
from support.browser import open_page
from support.command import herdgate
from support.planted import planted_trials, trial_table

STRANGER = shapely.Point(0, 0)
METERS_PER_DEGREE = 111_195


def clustered(trials, **options):
    return cluster_trajectories(Arena(trials, STRANGER, 1.5), workers=Workers(1), **options)


def features(points, target=STRANGER, time=None):
    time = np.arange(len(points)) if time is None else np.array(time)
    return trial_features(Trial("a", "", 100.0 + time, np.array(points, float)), target, 1)


def arena(table, folder, playback=None, **options):
    table.to_csv(folder / "paths.csv", index=False)
    return read_arena([folder / "paths.csv"], playback, **options)


def test_the_features_of_a_known_path():
    # She waits 2 s, backs off, walks in from 5 units away, stays 3 s, and leaves at a right angle.
    path = [(4, 0), (4, 0), (4, 0), (5, 0), (3, 0), (1, 0), (0, 0), (0, 0), (0, 3)]
    assert features(path) == pytest.approx(
        {
            "time_until_approach": 3,
            "approach_duration": 2,
            "approach_speed": 2,
            "length": 9,
            "length_until_approach": 5,
            "area": 7.5,
            "intensity_of_use": 9 / math.sqrt(7.5),
            "total_contact": 3,
            "straightness": 5 / 9,
            "straightness_until_approach": 3 / 5,
            "contact_ratio": 3 / 9,
        }
    )


def test_an_animal_that_never_approaches_spends_the_whole_trial_before_it():
    never = features([(9, 0), (9, 4), (6, 4)])
    assert [never[name] for name in ("time_until_approach", "approach_duration", "approach_speed")] == [
        2,
        0,
        0,
    ]
    assert (never["length_until_approach"], never["total_contact"]) == (7, 0)


def test_contact_is_with_the_edge_of_an_area_and_not_through_a_gap():
    beside = features([(10.5, 5)] * 5, shapely.box(0, 0, 10, 10), time=[0, 1, 2, 3, 1000])
    assert (beside["total_contact"], beside["time_until_approach"], beside["contact_ratio"]) == (6, 0, 1)
    assert math.isnan(beside["straightness"])


def test_an_elbow_is_where_the_curve_bends_and_a_straight_one_has_none():
    assert elbow(np.array([1, 0.55, 0.1, 0.08, 0.07, 0.06, 0.05, 0.04])) == 3
    assert elbow(np.linspace(1, 0.2, 10) ** 1.1) is None


def test_definition_2_needs_every_other_cluster_on_the_other_side():
    clusters = np.array([0, 0, 0, 1, 1, 1, 2, 2, SET_ASIDE])
    columns = [
        [9, 9, 0, 1, 1, 1, 1, 1, 999],
        [5, 5, 5, 0, 0, 0, 5, 5, 0],
        [9, 9, 9, 0, 0, 0, 0, 9, 0],
        [1] * 9,
    ]
    assert explanatory(np.array(columns, float).T, clusters).T.tolist() == [
        [1, 0, 0],
        [0, -1, 0],
        [0, 0, 0],
        [0, 0, 0],
    ]


@pytest.mark.parametrize(
    "tempers", [("bold", "shy"), ("bold", "shy", "wary"), ("bold", "shy", "wary", "restless")]
)
def test_planted_groups_are_recovered(tempers):
    trials, groups = planted_trials(7, tempers)
    assert adjusted_rand_score(groups, clustered(trials).clusters) >= 0.9


@pytest.mark.parametrize("temper", ["bold", "shy"])
def test_trials_without_groups_stay_one_cluster(temper):
    study = clustered(planted_trials(7, [temper], 28)[0])
    assert (study.chosen, set(study.clusters)) == (None, {0})


def test_a_lone_odd_trial_is_set_aside_and_scores_are_compared_by_animal():
    trials, groups = planted_trials(0, ("bold", "shy"))
    odd = Trial("odd", "", trials[0].time, np.random.default_rng(0).uniform(2, 5, (200, 2)))
    study = clustered([*trials, trials[0], odd])
    assert study.animal_clusters["odd"] == SET_ASIDE
    assert "high total contact" in study.sentences()[0]
    assert "low total contact" in study.sentences()[1]
    fear, noise = groups + np.linspace(0, 0.5, 20), np.arange(20.0)
    scores = Attributes(
        Path("scores.csv"), [each.animal for each in trials], {"fear": fear, "noise": noise}, {}
    )
    first, second = study.compare(scores)
    assert (first.animals, first.other_animals, first.p) == (
        10,
        10,
        mannwhitneyu(fear[::2], fear[1::2]).pvalue,
    )
    assert (first.p_holm, second.p_holm) == (2 * first.p, second.p)


@pytest.mark.parametrize("count", [1, 3, 8])
def test_trials_that_are_few_or_all_still_get_a_report(tmp_path, count):
    write_results(
        tmp_path, clustered([Trial(f"d{n}", "", np.arange(5.0), np.full((5, 2), 4.0)) for n in range(count)])
    )
    assert pd.read_csv(tmp_path / "clusters.csv")["cluster"].tolist() == [1] * count


def test_frames_and_trials_are_read_in_any_order(tmp_path):
    table = pd.DataFrame(
        {"Trial": [1] * 3 + [2] * 3, "Frame": [0, 1, 2] * 2, "X (px)": range(6), "Y (px)": 1, "Animal": "Rex"}
    )
    with pytest.raises(InputError, match="--rate"):
        arena(table, tmp_path)
    trials = arena(table[::-1], tmp_path, Playback(rate_hz=2)).trials
    assert [(each.animal, each.name, each.points[0, 0], each.time[-1]) for each in trials] == [
        ("Rex", "1", 0, 1),
        ("Rex", "2", 3, 1),
    ]


def test_degrees_become_meters_by_animal_day_even_on_the_date_line(tmp_path):
    step = np.arange(2 * 144 + 10)  # 10 m east every 10 minutes, for two days and a little
    lon = (179.99 + 10 * step / METERS_PER_DEGREE / 0.5 + 180) % 360 - 180
    table = pd.DataFrame({"time": 1_780_272_000 + 600 * step, "animal": "a", "lat": 60.0, "lon": lon})
    table.loc[5, "lat"], table.loc[9, ["lat", "lon"]] = 61, 0  # a wild fix and a failed one
    paddock = arena(table, tmp_path, target=(60, lon[100]), radius=25)
    assert [each.name for each in paddock.trials] == ["2026-06-01", "2026-06-02"]
    first = trial_features(paddock.trials[0], paddock.target, paddock.radius)
    assert [first[name] for name in ("length", "length_until_approach", "total_contact")] == pytest.approx(
        [1430, 980, 3000], rel=0.001
    )

    (tmp_path / "trough.geojson").write_text(
        json.dumps(
            {
                "type": "Feature",
                "properties": {},
                "geometry": {"type": "Point", "coordinates": [lon[100], 60]},
            }
        )
    )
    assert arena(table, tmp_path, area=tmp_path / "trough.geojson").target.equals(paddock.target)
    with pytest.raises(InputError, match="latitude, then the longitude"):
        arena(table, tmp_path, target=(lon[100], 60))


@pytest.mark.parametrize("step_min", [1, 10, 60])
def test_a_day_on_a_truck_is_set_aside_and_a_day_with_a_wild_fix_is_not(tmp_path, step_min):
    minute = np.arange(0, 4 * 1440, step_min)
    north_m = 3.0 * minute + np.interp(minute, [2000, 2030], [0, 20_000])
    north_m[minute == 3600] += 100 * step_min + 8000
    time = pd.Timestamp("2026-06-01", tz="UTC") + pd.to_timedelta(minute, "min")
    paddock = arena(pd.DataFrame({"time": time, "lat": 47 + north_m / 111_195, "lon": 8}), tmp_path)
    assert [each.name[-2:] for each in paddock.trials] == ["01", "03", "04"]
    assert "2026-06-02 (1)" in paddock.notes[0]
    assert trial_features(paddock.trials[1], paddock.target, 30)["length"] < 4400


def test_lotek_files_are_read_as_they_are(data):
    paddock = read_arena([data / "lotek/gps/80334.csv", data / "lotek/gps/80341.csv"])
    lengths = [
        trial_features(each, paddock.target, paddock.radius)["length"]
        for each in paddock.trials
        if each.animal == "80334"
    ]
    assert len(lengths) == 123  # six are too fast for a cow, and no fix succeeds in the last ten
    assert 3000 < np.median(lengths) < 8000
    with pytest.raises(InputError, match="no positions"):
        read_arena([data / "lotek/activity/80334.csv"])


def test_the_command_finds_the_stranger_in_the_middle_by_default(tmp_path):
    trials, groups = planted_trials(1, ("bold", "restless"))
    trial_table(trials).to_csv(tmp_path / "paths.csv", index=False)
    pd.DataFrame({"animal": [each.animal for each in trials], "fear": groups}).to_csv(
        tmp_path / "scores.csv", index=False
    )
    done = herdgate(
        "analyze", "trajectories", "paths.csv", "--out", "out", "--scores", "scores.csv", cwd=tmp_path
    )
    assert "No --target" in done.stderr
    assert "Cluster 1 (10 trials) has" in done.stdout
    assert adjusted_rand_score(groups, pd.read_csv(tmp_path / "out/clusters.csv")["cluster"]) == 1
    assert pd.read_csv(tmp_path / "out/comparisons.csv")["p"][0] < 0.001
    assert open_page(tmp_path / "out/report.html").headings == [
        "Clusters",
        "Features",
        "Scenarios",
        "Outside scores",
    ]
    assert {path.stem for path in (tmp_path / "out").glob("*.csv")} == set(TABLES)


def test_results_never_replace_the_file_being_read(tmp_path):
    (tmp_path / "trials.csv").write_text("time,x,y\n")
    assert (
        "would be replaced"
        in herdgate("analyze", "trajectories", "trials.csv", "--out", tmp_path, cwd=tmp_path, status=2).stderr
    )
