import csv
import os
import pty
import signal
import subprocess

import pytest

from herdgate.commands.labeling.keys import BEHAVIOR_KEYS, Bout, KeyPresses, read_bouts, write_bouts
from support.broker import wait_for
from support.command import HERDGATE, herdgate


def pressed(keys, animals=("daisy", "bella")):
    """The bouts of a key each second."""
    notebook = KeyPresses(animals, BEHAVIOR_KEYS)
    for second, key in enumerate(keys):
        notebook.press(key, second)
    return notebook.bouts(len(keys))


@pytest.mark.parametrize(
    ("keys", "bouts"),
    [
        ("gG..w", [("daisy", 0, 4, "grazing", "standing"), ("daisy", 4, 5, "walking", "standing")]),
        ("r ..i", [("daisy", 0, 1, "ruminating", ""), ("daisy", 4, 5, "resting", "")]),
        ("gw\x7f.", [("daisy", 0, 4, "grazing", "standing")]),
        ("r2i9", [("daisy", 0, 4, "ruminating", ""), ("bella", 2, 4, "resting", "")]),
        ("gl", [("daisy", 0, 1, "grazing", "standing"), ("daisy", 1, 2, "", "lying")]),
        ("\x7f", []),
    ],
)
def test_keys_make_bouts(keys, bouts):
    assert pressed(keys) == bouts


def test_a_file_is_read_back_as_it_was_written(tmp_path):
    bouts = [Bout(name, 1.78e9, 1.78e9 + 0.25, "grazing", "") for name in ("007", "=Bärbel, jr")]
    write_bouts(tmp_path / "labels.csv", bouts)
    assert read_bouts(tmp_path / "labels.csv") == bouts
    write_bouts(tmp_path / "labels.csv", [])
    assert read_bouts(tmp_path / "labels.csv") == []


def test_two_sittings_at_a_terminal_add_up_even_if_one_is_cut_off(tmp_path):
    out, shown = tmp_path / "labels.csv", tmp_path / "shown"
    for key, word in ("g", "grazing"), ("\x1b[Dd", "drinking"):
        keyboard, terminal = pty.openpty()
        command = [*HERDGATE, "label", "--animal", "daisy", "--out", out, "--key", "d=drinking"]
        with shown.open("w") as screen, subprocess.Popen(command, stdin=terminal, stdout=screen) as process:
            wait_for(lambda: "undo" in shown.read_text())
            os.write(keyboard, key.encode() + b"x")
            wait_for(lambda word=word: shown.read_text().count(f"daisy: {word}") == 2)
            os.write(keyboard, b"q") if word == "grazing" else process.send_signal(signal.SIGHUP)
        assert process.returncode == 0
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert [(row["animal"], row["behavior"]) for row in rows] == [("daisy", "grazing"), ("daisy", "drinking")]


def test_another_kind_of_file_is_left_alone(tmp_path):
    out = tmp_path / "notes.csv"
    out.write_text(text := "animal,start,end,behavior,weather\n1,1780000000,1780000060,grazing,rain\n")
    assert "another --out" in herdgate("label", "--animal", "1", "--out", out, input="g", status=2).stderr
    assert out.read_text() == text
