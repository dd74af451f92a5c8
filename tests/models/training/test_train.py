import json

import numpy as np
import pytest

from herdgate.files.bundle_file import load_bundle
from herdgate_models.training.classifiers import CLASSIFIERS
from support.browser import open_page
from support.labelled import BOUT_S, START, command, cow, herd, intervals, published, saved, tracks, unix

QUICK = ("--classifier", "logistic")


def trained(folder, table, *flags):
    bundle, figures = folder / "farm.bundle", folder / "figures.json"
    output = command("train", saved(table, folder / "herd.csv"), "--out", bundle, "--json", figures, *flags)
    return bundle, json.loads(figures.read_text()), output.stdout


def agreement(states, table, column):
    observed = table.set_index(table.time.round(3))[column]
    return np.mean(states[column].to_numpy() == observed.reindex(unix(states.time) - 1).to_numpy())


def test_plain_training_gives_behavior_posture_and_lying_bouts_for_a_new_cow(tmp_path):
    bundle = tmp_path / "farm.bundle"
    command("train", saved(herd(), tmp_path / "herd.csv"), "--out", bundle)
    new = cow(9, rounds=3)
    recording = saved(new.drop(columns=["behavior", "posture"]), tmp_path / "new.csv")
    states = published("state", recording, "--model", bundle)
    assert agreement(states, new, "behavior") > 0.85
    assert agreement(states, new, "posture") > 0.85
    totals = published("activity", recording, "--model", bundle)
    assert totals.lying_bouts.sum() == 3
    assert totals.lying_min.sum() == pytest.approx(12, abs=1.5)

    without_gyroscope = saved(new[["time", "animal", "ax", "ay", "az"]], tmp_path / "plain.csv")
    assert agreement(published("state", without_gyroscope, "--model", bundle), new, "behavior") > 0.85


@pytest.mark.parametrize("table", [herd(rate_hz=0.2, bout_s=1200), tracks()], ids=["sparse", "position"])
def test_plain_training_suits_slow_collars(tmp_path, table):
    bundle = tmp_path / "farm.bundle"
    command("train", saved(table[table.animal != "cow3"], tmp_path / "herd.csv"), "--out", bundle)
    new = table[table.animal == "cow3"]
    states = published("state", saved(new, tmp_path / "new.csv"), "--model", bundle).dropna(subset="behavior")
    observed = new.behavior.to_numpy()[np.searchsorted(new.time, unix(states.time)) - 1]
    assert len(states) > 80
    assert np.mean(states.behavior == observed) > 0.7


def test_classes_that_differ_only_in_tilt_are_learned_and_the_price_is_told(tmp_path):
    table = herd(rounds=1)
    table = table.assign(behavior=table.posture).drop(columns="posture")
    gravity = np.where((table.behavior == "lying").to_numpy()[:, None], [0.6, 0, 0.8], [0, 0, 1])
    table[["ax", "ay", "az"]] = np.random.default_rng(0).normal(gravity, 0.02)
    bundle, figures, output = trained(
        tmp_path, table[table.animal != "cow3"], "--report", tmp_path / "r.html"
    )
    new = table[table.animal == "cow3"]
    states = published("state", saved(new, tmp_path / "new.csv"), "--model", bundle)
    assert agreement(states, new, "behavior") > 0.95
    head = figures["heads"][0]
    models = {model["name"]: model["scores"]["pooled"] for model in head["models"]}
    assert models["logistic"]["accuracy"] < 0.75
    assert f"The model is {head['chosen']}, with accuracy {models[head['chosen']]['accuracy']:.3f}" in output
    assert "depends on the collar's tilt" in output
    assert all("turned" in model["checks"] for model in head["models"])
    assert "mounted another way" in (tmp_path / "r.html").read_text()


def test_tilt_that_gains_nothing_is_left_out_of_the_bundle(tmp_path):
    bundle, _, output = trained(tmp_path, herd(rounds=1).drop(columns="posture"), *QUICK)
    assert load_bundle(bundle).manifest.recipe.imu.sets == ("mounting_free",)
    assert "depends on the collar's tilt" not in output


def test_tilt_can_be_forbidden(tmp_path):
    _, figures, _ = trained(tmp_path, herd(2, rounds=1), "--without", "a?_*")
    assert {model["feature_count"] for head in figures["heads"] for model in head["models"]} == {76}
    names = [[model["name"] for model in head["models"]] for head in figures["heads"]]
    assert names == [["logistic", "mlp", "trees"], ["logistic", "trees"]]


def test_a_class_of_one_animal_is_pointed_out_and_each_class_is_scored(tmp_path):
    table = herd(rounds=1).drop(columns="posture")
    table = table[(table.behavior != "walking") | (table.animal == "cow2")]
    _, figures, output = trained(tmp_path, table, *QUICK)
    assert "'walking' comes from one animal alone, cow2" in output
    by_class = figures["heads"][0]["scores"]["by_class"]
    assert (by_class["walking"]["groups"], by_class["walking"]["recall"]) == (["cow2"], 0)
    assert by_class["resting"]["f1"] > 0.9


def test_a_class_that_gets_no_state_keeps_its_windows_in_the_table(tmp_path):
    table = herd(rounds=1).drop(columns="posture")
    shaken = (table.animal == "cow2") & (table.time < START + 60)
    table.loc[shaken, "az"] = 1 + 1.5 * np.sin(2 * np.pi * 4 * table.time[shaken])
    table.loc[shaken, "behavior"] = "shaking"
    _, _, output = trained(tmp_path, table, *QUICK)
    row = next(line.split() for line in output.splitlines() if line.strip().startswith("shaking"))
    assert int(row[1]) >= 5
    assert row[2:] == ["1", "0", "0.000", "0.000", "0.000"]
    assert "That leaves out shaking, none of whose windows got a state." in output


def test_a_users_model_gives_no_state_to_what_it_was_never_taught(tmp_path):
    bundle, _, _ = trained(tmp_path, herd(4, rounds=1).drop(columns="posture"), *QUICK)
    new = cow(9, rounds=1).copy()
    shaken = new.time < START + 60
    new.loc[shaken, "az"] = 1 + 1.5 * np.sin(2 * np.pi * 4 * new.time[shaken])
    states = published("state", saved(new, tmp_path / "new.csv"), "--model", bundle)
    assert states.reason[:12].str.contains("unlike any").all()
    assert states.behavior[12:].notna().all()


def test_own_classes_are_published_and_what_they_cannot_feed_is_told(tmp_path):
    table = herd().drop(columns="posture").replace({"grazing": "Am Trog", "ruminating": "licking"})
    bundle, _, output = trained(tmp_path, table, *QUICK, "--counts", "am trog=grazing")
    assert "no total: licking" in output
    assert "ruminating_min, lying_min, lying_bouts" in output
    assert "Alert rule health" in output
    recording = saved(cow(9), tmp_path / "new.csv")
    assert {"am trog", "licking"} < set(published("state", recording, "--model", bundle).behavior)
    totals = published("activity", recording, "--model", bundle)
    assert totals.grazing_min.sum() == pytest.approx(4, abs=0.5)
    assert totals.ruminating_min.isna().all()


def test_a_mixed_head_uses_past_fixes_and_gives_way_without_them(tmp_path):
    how = {"rate_hz": 5, "bout_s": 400, "rounds": 2, "fix_period_s": 20}
    bundle, _, _ = trained(tmp_path, herd(2, **how), *QUICK, "--source", "both", "--target", "behavior")
    first, *others = load_bundle(bundle).manifest.heads
    imu_only = next(head for head in others if head.source == "imu")
    assert set(first.features) > set(imu_only.features)
    assert {head.source for head in others} == {"imu", "gnss"}
    new = cow(9, **how)
    mixed = published("state", saved(new, tmp_path / "new.csv"), "--model", bundle)
    alone = published(
        "state", saved(new.drop(columns=["lat", "lon"]), tmp_path / "imu.csv"), "--model", bundle
    )
    assert min(agreement(each[each.source == "imu"], new, "behavior") for each in (mixed, alone)) > 0.85


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("classifier", sorted(set(CLASSIFIERS) - {"random-walk"}))
def test_every_classifier_exports_and_runs_in_the_agent(tmp_path, classifier, classes):
    table = herd(2, rate_hz=2, rounds=1).drop(columns="posture")
    if classes == 2:
        table = table.replace({"walking": "grazing", "ruminating": "resting"})
    recipe, bundle = tmp_path / "recipe.toml", tmp_path / "farm.bundle"
    settings = {"n_estimators": 5} if classifier.endswith(("forest", "trees", "gradient-boosting")) else {}
    settings = ", ".join(f"{key} = {value}" for key, value in settings.items())
    recipe.write_text(
        f'features.imu.sets = ["moments"]\n[[head]]\n'
        f'model = [{{classifier = "{classifier}", settings = {{{settings}}}}}]'
    )
    command("train", saved(table, tmp_path / "herd.csv"), "--recipe", recipe, "--out", bundle)
    own = table[table.animal == "cow1"]
    right = agreement(
        published("state", saved(own, tmp_path / "own.csv"), "--model", bundle), own, "behavior"
    )
    assert right < 0.7 if classifier in ("baseline", "null") else right > 0.8


def test_the_score_is_that_of_replaying_each_animal_left_out(tmp_path):
    table = herd(2, rate_hz=2).copy()
    table[["ax", "ay", "az"]] += np.random.default_rng(0).normal(0, 0.2, (len(table), 3))
    table = table.drop(columns=["gx", "gy", "gz"])
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        'features.imu.sets = ["moments"]\n[[head]]\nmodel = [{classifier = "logistic", smooth = true}]'
    )
    one, bundle = saved(table[table.animal == "cow1"], tmp_path / "one.csv"), tmp_path / "one.bundle"
    _, figures, _ = trained(tmp_path, table, "--recipe", recipe)
    command("train", one, "--recipe", recipe, "--split", "blocks", "--out", bundle)
    other = table[table.animal == "cow2"]
    states = published("state", saved(other, tmp_path / "other.csv"), "--model", bundle)
    command("evaluate", tmp_path / "other.csv", "--model", bundle, "--json", tmp_path / "other.json")
    evaluated = json.loads((tmp_path / "other.json").read_text())["heads"]
    for head, again in zip(figures["heads"], evaluated, strict=True):
        accuracy = head["scores"]["by_group"]["cow2"]["accuracy"]
        assert 0.4 < accuracy < 1
        assert agreement(states, other, head["target"]) == pytest.approx(accuracy)
        assert again["scores"]["pooled"]["accuracy"] == pytest.approx(accuracy)


def test_posture_is_scored_beside_the_behavior_head_of_the_same_collars(tmp_path):
    """Only the gyroscope tells grazing, and so standing. The second pair of heads does without it."""
    table = herd(2, rate_hz=2, rounds=1)
    table = table[table.behavior.isin(["grazing", "ruminating"])].assign(ax=0, ay=0, az=1)
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        """
        features.imu = { sets = ["moments"], channels = ["ax", "ay", "az", "gx"] }
        [[head]]
        columns = ["gx_std"]
        model = [{ classifier = "logistic" }]
        [[head]]
        name = "accelerometer"
        columns = ["az_mean"]
        model = [{ classifier = "baseline" }]
        """
    )
    table = table[table.time > START + 30]  # so that lying and ruminating are the commoner
    bundle, figures, _ = trained(tmp_path, table, "--recipe", recipe)
    printed = {head["name"]: head["scores"]["pooled"]["accuracy"] for head in figures["heads"]}
    plain = saved(table.drop(columns=["gx", "gy", "gz"]), tmp_path / "plain.csv")
    replayed = agreement(
        published("state", plain, "--model", bundle), table[table.animal == "cow1"], "posture"
    )
    assert printed["posture-imu"] > 0.95
    assert printed["posture-accelerometer"] == pytest.approx(replayed, abs=0.01)
    assert replayed < 0.6


def test_the_same_data_gives_the_same_bundle(tmp_path):
    table = saved(herd(2, rounds=1), tmp_path / "herd.csv")
    for folder in "ab":
        command("train", table, "--out", tmp_path / folder / "farm.bundle", *QUICK)
    assert (tmp_path / "a/farm.bundle").read_bytes() == (tmp_path / "b/farm.bundle").read_bytes()


def test_the_imu_paper_with_sweeps_and_its_report(tmp_path):
    table = herd(rate_hz=0.1, bout_s=1200).drop(columns="posture").replace("walking", "<b>walking</b>")
    flags = [
        "--recipe",
        "imu-paper",
        *QUICK,
        "--classifier",
        "baseline",
        "--report",
        tmp_path / "report.html",
    ]
    bundle, figures, _ = trained(tmp_path, table, *flags, "--sweep", "window_s=60,240", "--sweep", "shifts=0")
    head = figures["heads"][0]
    assert (head["chosen"], head["chosen_in_folds"]) == ("logistic", {"logistic": 3})
    assert len(load_bundle(bundle).manifest.heads[0].features) == 6 * 2 * 11
    swept = [
        (each["feature_count"], each["scores"]["rows"])
        for each in head["sweeps"]
        if each["name"] == "logistic"
    ]
    assert swept == [(132, 600), (132, 150), (12, 300)]
    assert head["mutual_information"]["gx_std"] > 5 * head["mutual_information"]["gx_skew"]
    page = open_page(tmp_path / "report.html")
    assert "Size and speed" in page.headings
    assert "b" not in page.tags
    assert "Mutual information" in page.text


@pytest.mark.parametrize("preset", ["gps-a", "gps-e", "gps-f", "gps-h", "gps-null"])
def test_the_gps_paper_s_models(tmp_path, preset):
    path = tmp_path / "figures.json"
    command("train", saved(tracks(2), tmp_path / "tracks.csv"), "--recipe", preset, "--json", path)
    head = json.loads(path.read_text())["heads"][0]
    assert head["feature_count"] == {"gps-a": 2, "gps-e": 32, "gps-h": 2}.get(preset, 102)
    accuracy = head["scores"]["pooled"]["accuracy"]
    assert (
        accuracy == pytest.approx(0.6**2 + 2 * 0.2**2, abs=0.08) if preset == "gps-null" else accuracy > 0.8
    )
    assert head["densities"]["speed_m_s"]["classes"]["walking"]["mean"] == pytest.approx(0.8, abs=0.15)


def test_another_classifier_keeps_the_features_of_the_preset(tmp_path):
    _, figures, _ = trained(tmp_path, tracks(2), "--recipe", "gps-a", *QUICK)
    assert figures["heads"][0]["feature_count"] == 2


def test_evaluate_sets_bundles_side_by_side(tmp_path):
    table = saved(herd(2, rounds=1), tmp_path / "herd.csv")
    for name in ("logistic", "baseline"):
        command("train", table, "--classifier", name, "--out", tmp_path / name, "--class", "resting=idle")
    bundles = ["--model", tmp_path / "logistic", "--against", tmp_path / "baseline", "--against", "default"]
    outputs = ["--json", tmp_path / "figures.json", "--report", tmp_path / "report.html"]
    command("evaluate", saved(cow(9), tmp_path / "new.csv"), *bundles, *outputs)
    head = json.loads((tmp_path / "figures.json").read_text())["heads"][0]
    assert head["scores"]["classes"] == ["grazing", "resting", "ruminating", "walking"]
    ours, baseline, _ = (model["scores"]["pooled"]["accuracy"] for model in head["models"])
    assert ours > 0.9
    assert baseline == pytest.approx(0.4)
    assert "logistic-" in (tmp_path / "report.html").read_text()
    command("evaluate", tmp_path / "new.csv", "--model", "default", "--json", tmp_path / "alone.json")
    (alone,) = json.loads((tmp_path / "alone.json").read_text())["heads"][0]["models"]
    assert alone["scores"]["pooled"] == head["models"][2]["scores"]["pooled"]


def test_one_animal_can_be_scored_on_blocks_of_time(tmp_path):
    bundle, figures, output = trained(tmp_path, cow(1), *QUICK, "--split", "blocks")
    assert "blocks of time" in output
    assert len(figures["heads"][0]["scores"]["by_group"]) == 5
    assert all("blocks of time" in each["scored_on"] for each in load_bundle(bundle).manifest.scores.values())


def test_a_label_group_with_one_class_does_not_stop_the_other(tmp_path):
    _, figures, output = trained(tmp_path, herd(2, rounds=1).assign(posture="standing"), *QUICK)
    assert {head["target"] for head in figures["heads"]} == {"behavior"}
    assert "every posture label is 'standing'" in output


SMALL = herd(2, rounds=1)
BARE = SMALL.drop(columns=["behavior", "posture"])
NOTES = intervals(SMALL)
RARE = SMALL.assign(behavior=SMALL.behavior.mask(SMALL.time < START + 1, "drinking"))


@pytest.mark.parametrize(
    ("table", "notes", "flags", "told"),
    [
        (cow(1), None, [], "--split blocks"),
        (BARE, None, [], "no labels"),
        (BARE, NOTES.assign(start=NOTES.start + 86400, end=NOTES.end + 86400), [], "overlap no data"),
        (BARE, NOTES.assign(animal="daisy"), [], "overlap no data: they are of daisy"),
        (BARE, NOTES.assign(end=NOTES.start - BOUT_S), [], "line 2: this label ends before"),
        (SMALL.assign(ax=SMALL.ax * 9.81, ay=SMALL.ay * 9.81, az=SMALL.az * 9.81), None, [], "m/s²"),
        (RARE, None, [], "'drinking' has 0"),
        (SMALL.assign(behavior="grazing", posture="standing"), None, [], "two classes"),
        (SMALL, None, ["--window", "0.01"], "window_s"),
        (SMALL, None, ["--recipe", "nonesuch"], "gps-h"),
        (SMALL, None, ["--sweep", "color=1"], "color"),
        (SMALL, None, ["--sweep", "keep=few"], "'--sweep': 'few'"),
        (SMALL, None, ["--counts", "resting=asleep"], "'asleep' is not one of 'grazing'"),
        (SMALL, None, ["--without", "*"], "no feature is left"),
        (SMALL, None, ["--window", "300"], "or try a shorter --window"),
        (SMALL.drop(columns="posture"), None, ["--target", "posture"], "no posture labels"),
        (BARE.assign(behavior="grazing"), None, ["--ignore", "grazing"], "every label is ignored"),
        (SMALL, None, ["--source", "gnss"], "no gnss readings"),
        (SMALL, None, ["--recipe", "position"], "no gnss readings"),
        (SMALL[::100], None, ["--window", "5"], "longer --window"),
        (tracks(2), None, ["--recipe", "gps-h"], "cannot run on a gateway"),
    ],
)
def test_bad_input_gets_one_line_and_no_bundle(tmp_path, table, notes, flags, told):
    labels = [] if notes is None else ["--labels", saved(notes, tmp_path / "notes.csv")]
    bundle = tmp_path / "farm.bundle"
    result = command("train", saved(table, tmp_path / "herd.csv"), *labels, *flags, "--out", bundle, status=2)
    assert len(result.stderr.splitlines()) == 1
    assert told in result.stderr
    assert not bundle.exists()


def test_a_check_that_leaves_no_feature_scores_no_row(tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        'features.gps.sets = ["paper"]\n[[head]]\nsource = "gnss"\nmodel = [{ classifier = "logistic" }]\n'
        'check = [{ name = "thinned", augment = "thin" }]'
    )
    _, figures, _ = trained(tmp_path, tracks(2), "--recipe", recipe)
    assert figures["heads"][0]["checks"]["thinned"]["rows"] == 0


def test_a_head_that_short_tracks_starve_gives_way_to_its_fallback(tmp_path):
    recipe = tmp_path / "recipe.toml"
    heads = '{source = "gnss"}, {name = "near", source = "gnss", optional = true, columns = ["*_60s"]}'
    recipe.write_text(f'features.gps.sets = ["paper"]\nhead = [{heads}]')
    table = tracks(4)
    table = table.assign(behavior=table.behavior.mask(table.time < START + 270, "leaving"))
    bundle, _, output = trained(tmp_path, table, "--recipe", recipe, *QUICK)
    assert [head.name for head in load_bundle(bundle).manifest.heads] == ["behavior-near"]
    assert "No head behavior-gnss" in output


def test_posture_alone_can_be_learned(tmp_path):
    bundle, _, _ = trained(tmp_path, SMALL.drop(columns="behavior"), *QUICK)
    new = cow(9, rounds=1)
    assert (
        agreement(published("state", saved(new, tmp_path / "new.csv"), "--model", bundle), new, "posture")
        > 0.9
    )


def test_a_rare_class_can_be_left_out(tmp_path):
    _, figures, _ = trained(tmp_path, RARE, *QUICK, "--ignore", "Drinking")
    assert "drinking" not in figures["heads"][0]["classes"]


def test_labels_of_an_animal_without_a_recording_are_pointed_out(tmp_path):
    notes = saved(intervals(herd(3, rounds=1)), tmp_path / "notes.csv")
    assert (
        "the labels of cow3"
        in command("train", saved(BARE, tmp_path / "herd.csv"), "--labels", notes, *QUICK).stdout
    )


def test_an_animal_is_one_however_her_name_is_typed(tmp_path):
    notes = NOTES.assign(animal=NOTES.animal.where(NOTES.index % 2 == 0, NOTES.animal.str.title()))
    labels = ("--labels", saved(notes, tmp_path / "notes.csv"))
    _, figures, _ = trained(tmp_path, BARE, *labels, *QUICK, "--target", "behavior")
    assert list(figures["heads"][0]["scores"]["by_group"]) == ["cow1", "cow2"]
    assert "windows of 2 animals" in command("evaluate", tmp_path / "herd.csv", *labels).stdout


@pytest.mark.parametrize(
    "notes",
    [NOTES, NOTES.assign(behavior="grazing", posture="standing"), NOTES.drop(columns="end")],
    ids=["intervals", "repeating intervals", "changes"],
)
def test_notes_that_lie_among_the_recordings_are_not_taken_for_moments(tmp_path, notes):
    saved(BARE, tmp_path / "herd.csv")
    saved(notes, tmp_path / "notes.csv")
    assert f"give it as --labels {tmp_path / 'notes.csv'}" in command("train", tmp_path, status=2).stderr


def test_an_input_is_never_overwritten(tmp_path):
    table, model = saved(SMALL, tmp_path / "herd.csv"), tmp_path / "farm.bundle"
    model.write_bytes(load_bundle().data)
    for arguments in (
        ["features", table, "--out", table],
        ["features", tmp_path, "--out", table],
        ["evaluate", table, "--model", model, "--json", model],
        ["evaluate", table, "--against", model, "--report", model],
    ):
        assert "overwritten" in command(*arguments, status=2).stderr
