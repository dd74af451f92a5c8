"""A run without the real recordings says so, and in CI it fails."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
SUITE = """
import pytest

def test_on_real_cows(data):
    assert data.is_dir()

def test_for_another_machine():
    pytest.skip("not on this machine")
"""


@pytest.mark.parametrize(
    ("ci", "folder", "options", "skipped", "status"),
    [("", "absent", [], 1, 0), ("true", "absent", ["-n", "1"], 1, 1), ("true", ".", [], 0, 0)],
)
def test_skips_for_lack_of_data_are_counted(tmp_path, ci, folder, options, skipped, status):
    shutil.copy(TESTS / "conftest.py", tmp_path)
    (tmp_path / "test_suite.py").write_text(SUITE)
    environment = os.environ | {"CI": ci, "HERDGATE_DATA": folder, "PYTHONPATH": str(TESTS)}
    command = [sys.executable, "-m", "pytest", "-q", *options]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert f"for lack of real recordings: {skipped}." in done.stdout.splitlines()[-2]
    assert done.returncode == status
