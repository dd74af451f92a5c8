"""`herdgate firmware` and the desktop program, as a collar builder meets them."""

import json
import re
import subprocess

import numpy as np
import pytest
from msgspec.structs import replace
from onnx import TensorProto, helper

from herdgate.core.behavior.bundle import Bundle
from herdgate.core.behavior.manifest import Head, Manifest
from herdgate.core.features.recipe import ImuRecipe, Recipe
from herdgate.files.bundle_file import load_bundle
from herdgate_bridge.readings import ACCELEROMETER, GYROSCOPE
from support import firmware
from support.labelled import command, herd, saved

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wdouble-promotion", "-Werror", "-pedantic"]
SAMPLES = firmware.lines(*firmware.wandering(1))


def tiny_bundle(folder, features=("ax_mean", "az_std"), operator="Softmax", head=None, name="tiny", **imu):
    """A bundle whose two chances are one operator's results for two features."""
    inputs, outputs = ([helper.make_tensor_value_info(each, TensorProto.FLOAT, [None, 2])] for each in "xy")
    graph = helper.make_graph([helper.make_node(operator, ["x"], ["y"])], "tiny", inputs, outputs)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    sample = [[0.5, 0.5]]
    plain = Head("head", "behavior", "imu", features, ("grazing", "resting"), {}, sample, sample)
    recipe = Recipe(ImuRecipe(**{"sets": ("moments",)} | imu))
    manifest = Manifest(name, recipe, (replace(plain, **head or {}),))
    (folder / "tiny.bundle").write_bytes(Bundle.build(manifest, {"head": model.SerializeToString()}).data)
    return folder / "tiny.bundle"


@pytest.fixture(scope="module")
def desktop(tmp_path_factory):
    return firmware.build(tmp_path_factory.mktemp("library"))


def test_it_is_a_library_for_arduino_and_platformio(desktop):
    library = desktop.parent
    assert "includes=herdgate_monitor.h\n" in (library / "library.properties").read_text()
    assert json.loads((library / "library.json").read_text())["name"] == "herdgate"
    assert (library / "src/herdgate.h").is_file()
    assert (library / "examples/Collar/Collar.ino").is_file()


@pytest.mark.parametrize("language", [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]], ids=["C", "C++"])
def test_all_of_it_compiles_without_a_warning(tmp_path, desktop, language):
    every_set = tiny_bundle(tmp_path, ("ax_mean@1", "ax_q50"), sets=("moments", "quantiles"), shifts=1)
    for library in desktop.parent, firmware.make_library(tmp_path / "library", every_set):
        sources = [f"-I{library / 'src'}", library / "desktop.c"]
        subprocess.run(["cc", *language, *STRICT, "-fsyntax-only", *sources], check=True)


def test_the_frames_name_the_model_and_give_her_state(desktop):
    (capture := desktop.with_name("cow.frames")).write_bytes(
        firmware.run(desktop, firmware.lines(*firmware.wandering(40)))
    )
    messages = [json.loads(line) for line in command("replay", capture).stdout.splitlines()]
    states = [each["payload"] for each in messages if each["topic"].endswith("/1/state")]
    assert {state["model"] for state in states} == {f"collar-{load_bundle().id[-8:-4]}"}
    assert any(state["behavior"] for state in states)
    assert len(firmware.totals(desktop, firmware.lines(*firmware.wandering(40)))) == 3


def test_a_header_spaces_and_other_line_ends_change_nothing(desktop):
    saved = b"\xef\xbb\xbfunix_s,ax,ay,az\r\n\r\n" + SAMPLES.replace(b",", b" , ").replace(b"\n", b"\r\n")
    assert firmware.states(desktop, saved) == firmware.states(desktop, SAMPLES) != {}


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (SAMPLES.replace(b",", b";"), "Line 1 is not unix_s,ax,ay,az."),
        (SAMPLES + b"1780272100,0,0,1,5\n", "Line 601 is not"),
        (b"1780272100000,0,0,1\n", "Line 1 is not"),
        (firmware.lines(*firmware.wandering(1, 25)), "faster than 10 Hz. Make the library with --rate."),
    ],
    ids=["semicolons", "a column more", "milliseconds", "too fast"],
)
def test_other_input_is_refused_by_name(desktop, samples, message):
    done = subprocess.run([desktop], input=samples, capture_output=True)
    assert done.returncode == 2
    assert message in done.stderr.decode()


@pytest.mark.parametrize(("rate_hz", "scale"), [(5, 1), (10, 9.81)], ids=["too slow", "not in g"])
def test_it_says_why_no_window_has_a_behavior(desktop, rate_hz, scale):
    times, values = firmware.wandering(1, rate_hz)
    done = subprocess.run([desktop], input=firmware.lines(times, scale * values), capture_output=True)
    assert done.returncode == 0
    assert b"No window has a behavior. Samples must come at 10 Hz, and be in g" in done.stderr


@pytest.mark.parametrize(
    ("header", "right", "wrong"),
    [("mounting_free", "- 2 * axis[3]", "- 3 * axis[3]"), ("layers", "sum += in[input]", "sum -= in[input]")],
)
def test_the_golden_windows_catch_a_build_that_is_wrong(tmp_path, header, right, wrong):
    path = firmware.make_library(tmp_path) / f"src/herdgate_{header}.h"
    path.write_text(path.read_text().replace(right, wrong))
    done = subprocess.run([firmware.compile_desktop(tmp_path, [])], input=b"", capture_output=True)
    assert (done.returncode, b"golden windows" in done.stderr) == (1, True)


@pytest.mark.parametrize(("rate_hz", "window_s"), [(4, 3), (12.5, 10), (25, 2.5), (100, 5), (10, 120)])
def test_features_of_other_rates_and_windows(tmp_path, rate_hz, window_s):
    recipe = {"sets": ("mounting_free",), "rate_hz": rate_hz, "window_s": window_s, "hop_s": window_s}
    bundle = tiny_bundle(tmp_path, ("along_0.1_0.5hz", "across_1.3_1.7hz"), **recipe)
    states = firmware.Probe(tmp_path, bundle).check_against_gateway(*firmware.wandering(8, rate_hz))
    assert np.ptp([state["confidence"] or 0.5 for state in states]) > 0.05


def test_names_stay_text(tmp_path):
    classes = ('"; */ ??/ \\', "rumiação, deitada")
    bundle = tiny_bundle(tmp_path, head={"classes": classes}, name='a"\n#error')
    said = firmware.run(firmware.build(tmp_path, bundle, flags=STRICT), SAMPLES, "--states").decode()
    assert {line.partition(",")[2] for line in said.splitlines()} <= {
        '"""; */ ??/ \\"',
        f'"{classes[1]}"',
        "",
    }
    assert '"' in said


@pytest.mark.parametrize(
    ("bundle", "options", "advice"),
    [
        ({"operator": "Abs"}, [], "uses Abs, which a collar does not have; train it again with --classifier"),
        ({"head": {"source": "gnss"}}, [], "needs positions"),
        ({"features": ("ax_mean", "speed_m_s")}, [], "--source imu"),
        (
            {"features": ("ax_mean", "gx_std"), "channels": ACCELEROMETER + GYROSCOPE},
            [],
            "--sensor gyroscope",
        ),
        ({"window_s": 1800, "hop_s": 1800}, [], "shorter --hop"),
        ({"window_s": 900, "hop_s": 900, "rate_hz": 50}, [], "kB of RAM, and --ram allows 200"),
        ({"window_s": 1, "hop_s": 1, "rate_hz": 2}, [], "longer --window"),
        ({}, ["--flash", 8], "kB of flash, and --flash allows 8; the smallest models take 15 kB"),
        ({}, ["--rate", 5], "needs 10 Hz"),
        ({}, ["--rate", "nan"], "at most 500 Hz"),
    ],
)
def test_a_model_that_does_not_fit_is_told_what_to_change(tmp_path, bundle, options, advice):
    arguments = [tiny_bundle(tmp_path, **bundle), *options, "--out", tmp_path / "library"]
    assert advice in command("firmware", *arguments, status=2).stderr
    assert not (tmp_path / "library").exists()


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--flash", 10], "the smallest models take 15 kB, so allow more, or use the plain Arduino library"),
        (["--flash", 16], "its code alone takes 17 kB, so train a model on the moments features alone"),
        (["--flash", 19], "; train a model with --classifier logistic --keep 10"),
        (["--ram", 1], "the smallest models take 3 kB"),
        (["--ram", 3], "; train a model on the moments features alone, or on slower samples"),
        (["--ram", 4, "--rate", 100], "; lower --rate, or"),
    ],
)
def test_the_default_model_on_a_board_that_is_too_small(tmp_path, options, advice):
    assert advice in command("firmware", *options, "--out", tmp_path, status=2).stderr


def test_a_model_on_moments_alone_is_as_small_as_the_advice_says(tmp_path):
    bundle = tiny_bundle(tmp_path, window_s=5)
    said = command("firmware", bundle, "--flash", 15, "--ram", 3, "--out", tmp_path / "library").stdout
    assert "about 15 kB of flash and 3 kB of RAM" in said


def test_the_flags_advised_for_a_forest_that_is_too_large_give_a_smoothed_model_that_fits(tmp_path):
    bundle = tmp_path / "farm.bundle"
    train = ["train", saved(herd(), tmp_path / "herd.csv"), "--out", bundle]
    make = ["firmware", bundle, "--flash", 25, "--out", tmp_path / "library"]
    command(*train, "--classifier", "extra-trees")
    advised = re.search("train again with (.*?),", command(*make, status=2).stderr)[1]
    command(*train, *advised.split())
    command(*make)
    assert all(head.transitions for head in load_bundle(bundle).manifest.heads)


def test_a_new_model_keeps_changed_examples_and_other_folders_are_safe(tmp_path):
    library = firmware.make_library(tmp_path / "library")
    (sketch := library / "examples/Collar/Collar.ino").write_text("// my keys")
    assert "Kept your examples/Collar" in command("firmware", tiny_bundle(tmp_path), "--out", library).stdout
    assert sketch.read_text() == "// my keys"
    assert '"tiny-' in (library / "src/herdgate_model.h").read_text()

    (tmp_path / "desktop.c").write_text("// mine")
    assert "would be overwritten" in command("firmware", "--out", tmp_path, status=2).stderr
    assert (tmp_path / "desktop.c").read_text() == "// mine"
