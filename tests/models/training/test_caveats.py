import numpy as np
import pytest

from support.labelled import command, cow, herd, intervals, saved

QUICK = ("--classifier", "logistic", "--target", "behavior", "--without", "a?_*")
HERD = herd(3, rounds=1)


def test_a_sound_run_has_no_caveat(tmp_path):
    flags = ("--class", "Grazing=at trough", "--counts", "At trough=Grazing", "--ignore", "walking")
    output = command("train", saved(HERD, tmp_path / "herd.csv"), *QUICK, *flags).stdout
    assert output.splitlines()[-1].startswith("ruminating")  # the table by class


def test_mistyped_classes_and_patterns_are_pointed_out(tmp_path):
    flags = ["--class", "grazng=eating", "--ignore", "wlk", "--counts", "resting=lying", "--without", "lean*"]
    output = command("train", saved(HERD, tmp_path / "herd.csv"), *QUICK, *flags).stdout
    assert "No label says grazng or wlk" in output
    assert "No posture is called resting" in output
    assert "No feature matches lean*" in output


@pytest.mark.parametrize(("apart_s", "told"), [(86400, True), (0, False)])
def test_files_that_may_be_of_one_animal_are_pointed_out(tmp_path, apart_s, told):
    for number in (1, 2):
        table = cow(number, rounds=1).drop(columns="animal")
        saved(table.assign(time=table.time + number * apart_s), tmp_path / f"daisy-{number}.csv")
    output = command("train", tmp_path, *QUICK).stdout
    assert ("an animal of its own (daisy-1, daisy-2)" in output) == told


@pytest.mark.parametrize("job", [("train", *QUICK), ("evaluate",)], ids=["train", "evaluate"])
def test_labels_that_miss_the_readings_are_counted(tmp_path, job):
    notes = intervals(HERD)
    notes.loc[notes.animal == "cow3", ["start", "end"]] += 7200
    recording = saved(HERD.drop(columns=["behavior", "posture"]), tmp_path / "herd.csv")
    output = command(*job, recording, "--labels", saved(notes, tmp_path / "notes.csv")).stdout
    assert "5 of 15 behavior labels fall on no readings, among those of cow3" in output


def test_labels_that_have_nothing_to_do_with_the_readings_are_pointed_out(tmp_path):
    labels = np.random.default_rng(0).choice(["grazing", "resting"], len(HERD) // 50).repeat(50)
    output = command("train", saved(HERD.assign(behavior=labels), tmp_path / "herd.csv"), *QUICK).stdout
    assert "behavior-imu is hardly better than guessing" in output
