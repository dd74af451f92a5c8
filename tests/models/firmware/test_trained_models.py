"""What `herdgate train` exports, on the collar."""

import pytest

from herdgate_bridge.readings import ACCELEROMETER, GYROSCOPE
from support.firmware import Probe, wandering
from support.labelled import command, herd, saved

# The moments of short windows, with a head of four classes and a head of two.
RECIPE = """
features.imu = {{ sets = ["moments"], window_s = 1, hop_s = 1 }}
head = [{{ model = [{{ classifier = "{}", settings = {{ {} }}, {} }}] }}]
"""


def trained(folder, table, *options):
    bundle = folder / "farm.bundle"
    command("train", saved(table, folder / "cows.csv"), *options, "--out", bundle)
    return bundle


def kinds_of(states, name):
    return {state[name] for state in states} - {None}


@pytest.mark.parametrize(
    ("classifier", "settings", "others"),
    [
        ("logistic", "", "smooth = true, calibrate = true"),
        ("lda", "", "keep = 4"),
        ("mlp", "max_iter = 30, learning_rate_init = 0.02", "smooth = 0.8"),
        (
            "mlp",
            "max_iter = 30, learning_rate_init = 0.02, hidden_layer_sizes = [8, 8], activation = 'tanh'",
            "smooth = false",
        ),
        ("decision-tree", "", "smooth = false"),
        ("extra-trees", "n_estimators = 10, min_samples_leaf = 3", "calibrate = true"),
        ("balanced-forest", "n_estimators = 10", "smooth = false"),
        ("gradient-boosting", "n_estimators = 5", "smooth = false"),
        ("hist-boosting", "max_iter = 5", "smooth = true"),
    ],
)
def test_each_classifier(tmp_path, classifier, settings, others):
    (recipe := tmp_path / "recipe.toml").write_text(RECIPE.format(classifier, settings, others))
    bundle = trained(tmp_path, herd(2, bout_s=20), "--recipe", recipe)
    states = Probe(tmp_path, bundle).check_against_gateway(*wandering(16))
    assert len(kinds_of(states, "behavior")) >= 3
    assert kinds_of(states, "posture") == {"standing", "lying"}


def test_plain_training_on_dense_samples(tmp_path):
    table = herd(2, rate_hz=17.6, bout_s=40)
    cow = table[table.animal == "cow1"]
    states = Probe(tmp_path, trained(tmp_path, table), "--rate", 17.6).check_against_gateway(
        cow.time.to_numpy(), cow[list(ACCELEROMETER)].to_numpy()
    )
    assert len(kinds_of(states, "behavior")) == 4


@pytest.mark.parametrize("rate_hz", [0.5, 0.1])
def test_plain_training_on_single_samples_runs_with_or_without_a_gyroscope(tmp_path, rate_hz):
    table = herd(2, rate_hz=rate_hz, bout_s=1200, rounds=1)
    bundle = trained(tmp_path, table)
    cow = herd(3, rate_hz=rate_hz, bout_s=1000, rounds=1).query("animal == 'cow3'")
    for channels, options in (ACCELEROMETER, []), (ACCELEROMETER + GYROSCOPE, ["--sensor", "gyroscope"]):
        probe = Probe(tmp_path, bundle, *options)
        # The gateway takes the very first lone sample for the remains of an outage.
        states = probe.check_against_gateway(
            cow.time.to_numpy(), cow[list(channels)].to_numpy(), channels, 0.02
        )
        assert len(kinds_of(states, "behavior")) >= 3


def test_overlapping_windows_that_look_back_and_reach_across_intervals(tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text(RECIPE.format("logistic", "C = 0.01", "smooth = true"))
    options = ["--recipe", recipe, "--window", 14, "--hop", 7, "--shifts", 2]
    times, values = wandering(40)
    times[9000:] += 33
    states = Probe(tmp_path, trained(tmp_path, herd(2), *options)).check_against_gateway(times, values)
    assert len(kinds_of(states, "behavior")) >= 3
