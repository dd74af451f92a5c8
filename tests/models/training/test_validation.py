from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from distributed import LocalCluster

from herdgate_bridge.errors import InputError
from herdgate_models.parallel import Workers
from herdgate_models.training import Library, export, fitting, load_recipe, train
from herdgate_models.training.examples import gather_examples
from herdgate_models.training.fitting import fit
from herdgate_models.training.plan import Model
from herdgate_models.training.validation import Validation
from support.labelled import cow, herd, intervals, saved


def recipe(tmp_path, head):
    path = tmp_path / "recipe.toml"
    path.write_text(f'features.imu.sets = ["moments"]\n[[head]]\ntarget = "behavior"\n{head}')
    return load_recipe(path)


@pytest.fixture
def library(tmp_path):
    return Library([saved(herd(rate_hz=2, rounds=1), tmp_path / "herd.csv")])


def test_nothing_of_the_animal_left_out_reaches_the_fit(tmp_path, library):
    plan = recipe(tmp_path, "")
    model = Model(
        classifier="logistic", balance="smote", augment=("turn",), keep=4, calibrate=True, smooth=True
    )
    examples = gather_examples(library, plan, plan.head[0], plan.features, [model])
    training = examples.group != 0
    garbled = replace(
        examples,
        x=np.where(training[:, None], examples.x, 99),
        taught=np.where(training, examples.taught, 0),
        truth=np.where(training, examples.truth, 0),
        copies={key: np.where(training[:, None], x, 99) for key, x in examples.copies.items()},
    )
    (one, inner), (other, garbled_inner) = (
        fit(each, model, training, 0, scored_within=True) for each in (examples, garbled)
    )
    assert len(one.columns) == 4
    np.testing.assert_array_equal(one.probabilities(examples.x), other.probabilities(examples.x))
    np.testing.assert_array_equal(one.transitions, other.transitions)
    assert one.familiar == other.familiar
    np.testing.assert_array_equal(inner, garbled_inner)


def test_a_check_shows_what_turning_does_and_augmentation_mends_it(tmp_path, library):
    plan = recipe(
        tmp_path,
        """
        model = [{name = "plain", classifier = "logistic", calibrate = true}]
        compare = [{name = "turned", classifier = "logistic", augment = ["turn", "turn", "turn+gain"]}]
        check = [{name = "turned", augment = "turn"}]
        """,
    )
    head = train(library, plan, workers=Workers(1)).figures["heads"][0]
    plain, turned = (model["checks"]["turned"]["pooled"]["accuracy"] for model in head["models"])
    assert head["scores"]["pooled"]["accuracy"] > plain + 0.2
    assert turned > plain + 0.1
    assert head["export"]["largest_difference"] < 1e-3


def test_teaching_labels_and_unscored_data_are_learned_but_never_scored(tmp_path):
    table = herd(2, rate_hz=2, rounds=1)
    saved(table.replace("ruminating", "resting"), tmp_path / "observed.csv")
    saved(intervals(table).query("behavior == 'ruminating'"), tmp_path / "guessed.csv")
    saved(cow(7, rate_hz=2), tmp_path / "extra.csv")
    plan = recipe(
        tmp_path,
        """
        scored_as = {ruminating = "still", resting = "still"}
        data = [{files = ["o*"], teaching_labels = ["guessed.csv"]}, {files = ["extra.csv"], scored = false}]
        model = [{classifier = "logistic"}]
        """,
    )
    training = train(Library([tmp_path]), plan, workers=Workers(1))
    scores = training.figures["heads"][0]["scores"]
    assert "ruminating" in training.bundle.manifest.heads[0].classes
    assert (scores["classes"], list(scores["by_group"])) == (
        ["grazing", "still", "walking"],
        ["cow1", "cow2"],
    )


def test_other_processes_and_a_cluster_give_the_same_scores(tmp_path, library):
    plan = recipe(tmp_path, 'model = [{classifier = "decision-tree"}, {classifier = "null"}]')

    def confusions(workers):
        head = train(library, plan, exported=False, workers=workers).figures["heads"][0]
        return [each["scores"]["confusion"] for each in head["models"]]

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert (
            confusions(Workers(1))
            == confusions(Workers(2))
            == confusions(Workers(cluster=cluster.scheduler_address))
        )


def test_a_graph_that_disagrees_is_refused(tmp_path, library, monkeypatch):
    def without_its_scaler(pipeline):
        return pipeline[-1]

    monkeypatch.setattr(export, "_convertible", without_its_scaler)
    with pytest.raises(InputError, match="disagree"):
        train(library, recipe(tmp_path, 'model = [{classifier = "logistic"}]'), workers=Workers(1))


def test_a_model_too_large_for_a_gateway_is_refused(tmp_path, library, monkeypatch):
    monkeypatch.setattr(export, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="a gateway accepts"):
        train(library, recipe(tmp_path, "model = [{settings = {n_estimators = 5}}]"), workers=Workers(1))


@pytest.mark.parametrize(("cows", "fits"), [(3, 3 + 3), (4, 4 + 6), (7, 7 + 15)])
def test_folds_share_the_inner_fits_that_they_have_in_common(tmp_path, monkeypatch, cows, fits):
    table = herd(cows, rate_hz=2, rounds=1)
    table = table.assign(ax=table.ax + np.random.default_rng(0).normal(0, 0.3, len(table)))
    library = Library([saved(table, tmp_path / "herd.csv")])
    plan = recipe(tmp_path, 'model = [{classifier = "decision-tree", columns = ["ax_*"]}]')
    models = plan.head[0].model
    validation = Validation(gather_examples(library, plan, plan.head[0], plan.features, models), plan, {})
    examples = validation.examples
    alone = [
        validation.choice_score(
            models[0], fit(examples, models[0], validation.fold != n, 0, scored_within=True)[1]
        )
        for n in range(cows)
    ]
    counted = Mock(wraps=fitting._fit_once)
    monkeypatch.setattr(fitting, "_fit_once", counted)
    assert validation.run(models, models, Workers(1), "")["decision-tree"].choice_score.tolist() == alone
    assert counted.call_count == fits
