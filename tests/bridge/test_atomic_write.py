import pytest

from herdgate_bridge.atomic_write import open_atomically, write_atomically
from herdgate_bridge.tables.writing import TableWriter


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_old_contents_stand_until_the_new_ones_are_whole(tmp_path):
    write_atomically(tmp_path / "file", b"old")
    with open_atomically(tmp_path / "file") as file:
        file.write(b"new")
        file.flush()
        assert (tmp_path / "file").read_bytes() == b"old"
    assert contents(tmp_path) == {"file": b"new"}


def test_of_two_writers_the_later_to_finish_wins_whole(tmp_path):
    with open_atomically(tmp_path / "file") as file:
        file.write(b"slow")
        write_atomically(tmp_path / "file", b"quick, and longer")
    assert contents(tmp_path) == {"file": b"slow"}


def test_a_secret_is_never_readable_by_others(tmp_path):
    write_atomically(tmp_path / "key", b"old")
    with open_atomically(tmp_path / "key", 0o600):
        [partial] = tmp_path.glob(".*")
        assert partial.stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["herd.csv", "herd.parquet"])
def test_a_table_that_fails_halfway_leaves_the_old_one_and_nothing_else(tmp_path, name):
    write_atomically(tmp_path / name, b"old")
    with pytest.raises(KeyboardInterrupt), TableWriter(tmp_path / name) as writer:
        writer.write({"animal": ["Bella"]})
        raise KeyboardInterrupt
    assert contents(tmp_path) == {name: b"old"}
