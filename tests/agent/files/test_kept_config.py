"""The last good copy of the configuration."""

import pytest

from herdgate.files.kept_config import KeptConfig
from herdgate_bridge.errors import InputError

GOOD = 'farm = "hill"\nstate_dir = "state"\nregister = "herd.csv"\n'


def start(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    file = KeptConfig(path)

    def run(config):
        if config.farm == "unusable":
            raise InputError("it cannot run")
        file.in_force(config.state_dir)
        return config

    return file.start(run), file.problem


@pytest.mark.parametrize(
    "spoiled",
    [
        GOOD + "colour = 1",
        "farm = “dale”\r\n" + GOOD,
        GOOD.replace("hill", "unusable"),
        GOOD.replace("hill", "Höhe").encode("latin-1"),
    ],
)
def test_it_stands_in_for_a_spoiled_file_at_every_start(tmp_path, spoiled):
    with pytest.raises(InputError):
        start(path := tmp_path / "herdgate.toml", spoiled)
    good, problem = start(path, GOOD)
    assert (good.register, problem) == (tmp_path / "herd.csv", None)
    for _ in range(2):
        config, problem = start(path, spoiled)
        assert (config, bool(problem)) == (good, True)
    with pytest.raises(InputError):
        start(tmp_path / "another.toml", spoiled)


def test_it_follows_good_edits_and_only_its_owner_can_read_it(tmp_path):
    start(path := tmp_path / "herdgate.toml", GOOD)
    start(path, GOOD.replace("hill", "dale"))
    assert start(path, GOOD + "[")[0].farm == "dale"
    (copy,) = (tmp_path / "state" / "last_good" / "config").iterdir()
    assert copy.stat().st_mode & 0o777 == 0o600


def test_in_the_default_state_directory_it_stands_in_for_an_emptied_or_deleted_file(tmp_path, monkeypatch):
    monkeypatch.setattr("herdgate.files.kept_config.DEFAULT_STATE_DIR", tmp_path / "state")
    good, _ = start(path := tmp_path / "herdgate.toml", GOOD)
    assert start(path, "")[0] == good
    path.unlink()
    assert KeptConfig(path).start(lambda config: config) == good


@pytest.mark.parametrize("spoiled", ["", "state_dir = “moved”"])
def test_a_gateway_whose_state_has_moved_never_starts_on_what_it_left_behind(tmp_path, monkeypatch, spoiled):
    monkeypatch.setattr("herdgate.files.kept_config.DEFAULT_STATE_DIR", tmp_path / "state")
    start(path := tmp_path / "herdgate.toml", GOOD)
    moved, _ = start(path, GOOD.replace('"state"', '"moved"'))
    assert start(path, spoiled)[0] == moved
