import os
import subprocess
import sys

import pytest

from herdgate.cli import herdgate as group
from support.command import herdgate


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "herdgate", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rsplit("|")[-1].strip() for line in lines}


def test_help_imports_no_numeric_library():
    assert not imported("--help") & {"numpy", "scipy", "onnxruntime", "polars"}


def test_every_listed_command_loads():
    names = group.list_commands(None)
    assert len(names) > 15
    assert all(group.get_command(None, name).help for name in names)


def test_replay_of_a_capture_is_light_and_leaves_no_trace(tmp_path, monkeypatch):
    herdgate("simulate", "--hours", 0.01, "--out", tmp_path / "herd.frames")
    (tmp_path / "home").mkdir()
    monkeypatch.setitem(os.environ, "HOME", str(tmp_path / "home"))
    monkeypatch.delitem(os.environ, "ORT_DISABLE_TELEMETRY")
    assert not imported("replay", tmp_path / "herd.frames") & {
        "sklearn",
        "pandas",
        "scipy",
        "polars",
    }
    assert list((tmp_path / "home").iterdir()) == [], "onnxruntime's telemetry leaves a device id here"


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["replay", "missing.frames"], "missing.frames"),
        (["replay", "junk.frames"], "junk.frames: no readings"),
        (["replay", "junk.frames", "--model", "junk.frames"], "not a usable model bundle"),
        (["simulate", "--event", "party@3"], "heat, sick"),
        (["simulate", "--out", "no/such/folder.frames"], "no/such/folder.frames"),
        (["nonsense"], "nonsense"),
    ],
)
def test_bad_input_is_one_line_and_status_2(tmp_path, arguments, told):
    (tmp_path / "junk.frames").write_bytes(b"junk" * 99)
    [line] = herdgate(*arguments, status=2, cwd=tmp_path).stderr.splitlines()
    assert told in line
