"""The snapshot, the history, and what becomes of a damaged file."""

import sqlite3
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdgate.config import Config
from herdgate.messages import Topics
from herdgate.store.history import DAY_S, History
from herdgate.store.store import Store
from herdgate_bridge.errors import InputError
from support import messages

TOPICS = Topics("hill", "barn")
T0 = 1_780_272_000


def opened(folder):
    return Store(Config(state_dir=Path(folder)))


def totals(time, animal="daisy", **values):
    return {"time": time, "animal": animal, "sensor": "imu", "interval_s": 900} | values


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
        store.history.add([totals(T0 + 900 * n, activity=n) for n in range(2000)])
    whole = (tmp_path / name).read_bytes()
    damaged = whole[:10_000] if place is None else whole[:place] + b"\xa7" * 12_000 + whole[place + 12_000 :]
    for _ in range(2):
        (tmp_path / name).write_bytes(damaged)
        with opened(tmp_path) as store:
            assert bool(store.load()) == (name != "state.db")
            assert [database.path.name for database in store.databases if database.troubles] == [name]
            store.save({"state": b"new"})
            store.history.add([totals(T0)])
    assert [path.read_bytes() for path in tmp_path.glob(f"{name}.damaged-*[Z0-9]")] == [damaged, damaged]


def test_a_reader_leaves_a_damaged_history_where_it_is(tmp_path):
    (tmp_path / "history.db").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match=r"history\.db"), History(tmp_path) as history:
        list(history.totals())
    assert [path.name for path in tmp_path.iterdir()] == ["history.db"]


def test_a_newer_format_is_refused(tmp_path):
    sqlite3.connect(tmp_path / "state.db").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(InputError, match="upgrade"):
        opened(tmp_path)


def test_a_state_directory_has_one_writer(tmp_path):
    with opened(tmp_path), pytest.raises(InputError, match="running"):
        opened(tmp_path)


def test_history_keeps_what_was_published_and_can_be_read_meanwhile(tmp_path):
    values = {"activity": 51.237, "grazing_min": 7.25, "lying_min": None, "activity_index": 0.9876}
    values |= {"sensor": "imu", "model": "default-1", "interval_s": 900, "distance_m": 1e30}
    alert = messages.message("007", "alert", T0, {"kind": "heat", "status": "raised"})
    verdict = messages.message("007", "verdict", T0 + 5, {"verdict": True})
    with opened(tmp_path) as store:
        for _ in range(2):
            store.add([verdict, alert, messages.message("007", "activity", T0, values)])
            store.checkpoint({}, T0)
        with History(tmp_path) as history:
            (record,) = history.totals()
            assert record.items() >= (values | {"animal": "007", "time": T0}).items()
            assert list(history.alerts()) == [alert.payload, verdict.payload]


def test_history_rolls_on_after_400_days_and_a_wrong_time_does_not_wipe_it(tmp_path):
    with History(tmp_path, create=True) as history:
        history.add([totals(T0 + day * DAY_S) for day in range(400)])
        for day in range(400, 420):
            history.roll([totals(T0 + day * DAY_S)], [], T0 + day * DAY_S, 400)
        assert [(each["time"] - T0) // DAY_S for each in history.totals()] == list(range(19, 420))
        history.roll([totals(T0 + 419 * DAY_S)], [], T0 + 9000 * DAY_S, 400)
        history.roll([totals(T0 + 9000 * DAY_S, "broken")], [], T0 + 419 * DAY_S, 400)
        assert len(list(history.totals())) == 402


def test_history_is_compact(tmp_path):
    random = np.random.default_rng(0)
    names = ["activity", "grazing_min", "ruminating_min", "resting_min", "walking_min", "distance_m"]
    with History(tmp_path, create=True) as history:
        history.add(
            totals(T0 + 900 * n, str(cow), coverage=1, **dict(zip(names, 15 * random.random(6), strict=True)))
            for n in range(96)
            for cow in range(100)
        )
    assert (tmp_path / "history.db").stat().st_size / 9600 < 55
