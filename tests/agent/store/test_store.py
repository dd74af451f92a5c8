"""The snapshot, and what becomes of a file that is damaged or lost."""

import io
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdgate.config import Config
from herdgate.store.database import StoreError
from herdgate.store.history import read_history
from herdgate.store.snapshots import read_chain
from herdgate.store.store import Store
from herdgate_bridge.errors import InputError
from support.history import read, totals_row
from support.messages import message

T0 = 1_780_272_000


def opened(folder):
    return Store(Config(state_dir=Path(folder)))


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.binary(max_size=30)), min_size=1, max_size=6))
def test_the_last_snapshot_comes_back_whatever_came_before(snapshots):
    with tempfile.TemporaryDirectory() as folder:
        for number in range(0, len(snapshots), 2):
            with opened(folder) as store:
                assert store.load() == (snapshots[number - 1] if number else {})
                for snapshot in snapshots[number : number + 2]:
                    store.save(snapshot)
        with opened(folder) as store:
            assert store.load() == snapshots[-1]


def test_arrays_that_change_in_place_come_back_as_they_were_last_saved(tmp_path):
    random = np.random.default_rng(0)
    large, odd = random.random((100_000, 3)), np.zeros((300_001, 3), np.uint8)
    for lengths in ([5, 90_000, 90_000], [90_000, 90_000, 100_000, 0, 70_001, 70_001]):
        with opened(tmp_path) as store:
            store.load()
            for length in lengths:
                large[random.integers(len(large), size=500)] = random.random((500, 3))
                odd[random.integers(len(odd), size=500)] += 1
                parts = {"large": large[:length], "odd": odd[: 3 * length], "apart": large[:length, 1]}
                store.save(parts)
                with store.state.transaction() as connection:
                    links = [
                        link for (link,) in connection.execute("SELECT changes FROM snapshot ORDER BY id")
                    ]
                assert read_chain(links) == {name: as_npy(array) for name, array in parts.items()}


def as_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_only_what_changed_is_written_and_the_chain_stays_short(tmp_path):
    random = np.random.default_rng(0)
    state, sizes = random.random(50_000), []
    with opened(tmp_path) as store:
        for _ in range(200):
            state[random.integers(len(state), size=1000)] = random.random(1000)
            store.save({"state": state.tobytes()})
            with store.state.transaction() as connection:
                sizes.append(connection.execute("SELECT sum(length(changes)) FROM snapshot").fetchone()[0])
    assert np.median(np.diff(sizes)) < 12_000
    assert max(sizes) < 3.1 * sizes[0]
    with opened(tmp_path) as store:
        assert store.load() == {"state": state.tobytes()}


@pytest.mark.parametrize("name", ["state.db", "history.db"])
@pytest.mark.parametrize("place", [0, 4096, 12_000, None])
def test_a_damaged_file_is_set_aside_as_it_is(tmp_path, name, place):
    with opened(tmp_path) as store:
        store.save({"state": np.random.default_rng(0).bytes(40_000)})
        store.history.add_past(totals_row(T0 + 900 * n, activity=n) for n in range(2000))
    whole = (tmp_path / name).read_bytes()
    damaged = whole[:10_000] if place is None else whole[:place] + b"\xa7" * 12_000 + whole[place + 12_000 :]
    for _ in range(2):
        (tmp_path / name).write_bytes(damaged)
        with opened(tmp_path) as store:
            assert bool(store.load()) == (name != "state.db")
            assert [database.path.name for database in store.databases if database.troubles] == [name]
            store.save({"state": b"new"})
            store.history.add_past([totals_row(T0)])
    assert [path.read_bytes() for path in tmp_path.glob(f"{name}.damaged-*[Z0-9]")] == [damaged, damaged]


def test_a_reader_leaves_a_damaged_history_where_it_is(tmp_path):
    (tmp_path / "history.db").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match=r"history\.db"), read_history(Config(state_dir=tmp_path)) as history:
        list(history.totals())
    assert [path.name for path in tmp_path.iterdir()] == ["history.db"]


def test_a_newer_format_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "state.db").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(InputError, match="upgrade"):
        opened(tmp_path)


def test_a_state_directory_has_one_writer(tmp_path):
    with opened(tmp_path), pytest.raises(InputError, match="running"):
        opened(tmp_path)


def used(folder):
    with opened(folder) as store:
        store.add([message("daisy", "alert", T0, {})])
        store.add_history(totals_row(T0))
        assert store.checkpoint({"state": b"learned"}, T0)


def troubles(store):
    return [trouble for database in store.databases for trouble in database.troubles]


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.mark.parametrize(("name", "table"), [("state.db", "outbox"), ("history.db", "totals")])
@pytest.mark.parametrize("how", ["emptied", "deleted", "made anew", "table dropped"])
def test_a_lost_database_is_noticed_once(tmp_path, name, table, how):
    used(tmp_path)
    path = tmp_path / name
    if how == "table dropped":
        run_sql(path, f"DROP TABLE {table}")
    else:
        path.unlink()
    if how == "emptied":
        path.touch()
    if how == "made anew":
        run_sql(path, "VACUUM")
    with opened(tmp_path) as store:
        (trouble,) = troubles(store)
        assert trouble.startswith(name)
        assert bool(store.load()) == (name != "state.db")
        assert store.history.has_rows() == (name != "history.db")
    with opened(tmp_path) as store:
        assert troubles(store) == []


def test_a_first_start_that_came_to_nothing_is_no_loss(tmp_path):
    with Store(Config(state_dir=tmp_path), provisional=True) as store:
        assert troubles(store) == []
    with opened(tmp_path) as store:
        assert troubles(store) == []


@pytest.mark.parametrize("statement", ["SELECT no_such_column FROM totals", "SELECT ?"])
def test_a_mistaken_query_is_not_damage(tmp_path, statement):
    used(tmp_path)
    with opened(tmp_path) as store:
        with pytest.raises(StoreError), store.history.database.transaction() as connection:
            connection.execute(statement)
        assert troubles(store) == []
        assert len(read(store.history.totals())) == 1


def test_a_snapshot_that_cannot_be_read_is_kept_and_so_is_the_outbox(tmp_path):
    used(tmp_path)
    run_sql(tmp_path / "state.db", "UPDATE snapshot SET changes = x'0102'")
    with opened(tmp_path) as store:
        assert store.load() == {}
        assert "could not be read" in troubles(store)[0]
        for state in b"new", b"newer":
            store.save({"state": state})
    with opened(tmp_path) as store:
        assert store.load() == {"state": b"newer"}
        assert store.outbox.next().topic == "herdgate/hill/animal/daisy/alert"
    assert run_sql(tmp_path / "state.db", "SELECT changes FROM unread_snapshot") == [(b"\1\2",)]
