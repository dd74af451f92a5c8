"""From version 1 of the databases, also when the way there is cut."""

import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from herdgate.config import Config
from herdgate.service import systemd
from herdgate.store import database
from herdgate.store.migrations import snapshot_v1, state
from herdgate.store.snapshots import append_link
from herdgate.store.store import Store
from support.command import herdgate
from support.disk import files_of_at_most
from support.gateway import Gateway
from support.history import read, totals_row, write_version_1
from support.totals import HOUR, START


def version_1(folder, days=3):
    with write_version_1(folder, days), closing(sqlite3.connect(folder / "state.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        state.MIGRATIONS[0].apply(connection)
        connection.execute("PRAGMA user_version = 1")
    return dump(folder)


def dump(folder):
    """Each database's version and all its content."""
    found = []
    for name in ("state.db", "history.db"):
        with closing(sqlite3.connect(folder / name)) as connection:
            found.append(
                (connection.execute("PRAGMA user_version").fetchone()[0], list(connection.iterdump()))
            )
    return found


def versions(folder):
    return [version for version, _ in dump(folder)]


def test_every_total_alert_and_verdict_is_kept(tmp_path):
    version_1(tmp_path)
    with Store(Config(state_dir=tmp_path)) as store:
        totals, episodes = read(store.history.totals()), store.history.episodes()
    names = ("time", "animal", "model", "activity", "ruminating_min", "lying_min")
    assert [tuple(row[name] for name in names) for row in totals] == [
        (START + 900 * n, cow, model, (50_000 + n) / 1000, 7.25, None)
        for n in range(3 * 96)
        for cow, model in (("007", ""), ("daisy", "m-1"))
    ]
    assert [(each.animal, each.kind, each.raised, each.cleared, each.verdict) for each in episodes] == [
        ("sold", "health", START - 9 * HOUR, START + HOUR, None),
        ("daisy", "heat", START + 5 * HOUR, START + 9 * HOUR, True),
        (None, "device", START + 20 * HOUR, None, None),
    ]
    heat = episodes[1]
    assert (heat.reason, heat.figures, heat.onset) == ("activity is up", {"score": 2.5}, START + 3 * HOUR)


def test_the_past_gets_the_farms_days(tmp_path):
    with write_version_1(tmp_path) as connection, connection:
        connection.execute("UPDATE totals SET time = time + 300")  # so that one lies across each midnight
    with Store(Config(state_dir=tmp_path, timezone="Europe/Zurich")) as store:
        days = read([store.history.days_of("daisy")])
    assert [row["time"] for row in days] == [START + (24 * day - 2) * HOUR for day in range(4)]
    assert [row["coverage"] for row in days] == [0.913, 1, 1, 0.087]
    assert [row["ruminating_min"] for row in days[1:3]] == [96 * 7.25] * 2
    assert sum(row["ruminating_min"] for row in days) == pytest.approx(3 * 96 * 7.25, abs=0.02)
    assert (days[1]["activity"], days[1]["lying_min"]) == (50.135, None)


def test_absurd_totals_do_not_stop_the_upgrade(tmp_path):
    with write_version_1(tmp_path) as connection, connection:
        connection.execute("UPDATE totals SET activity = 1e307, distance_m = 9e18, lying_min = 1e307")
    with Store(Config(state_dir=tmp_path, timezone="UTC")) as store:
        day = read(store.history.days())[0]
    assert (day["activity"], day["lying_min"], day["ruminating_min"]) == (None, None, 96 * 7.25)


def test_a_power_cut_in_the_middle_leaves_version_1(tmp_path):
    before = version_1(tmp_path, days=300)  # more than SQLite holds in memory
    script = f"""
import os, pathlib
from herdgate.config import Config
from herdgate.store.migrations import history
from herdgate.store.store import Store
history._make_episodes = lambda connection: os.kill(os.getpid(), 9)
Store(Config(state_dir=pathlib.Path({str(tmp_path)!r})), provisional=True)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert (tmp_path / "history.db-wal").stat().st_size > 100_000
    assert dump(tmp_path) == before
    with Store(Config(state_dir=tmp_path)) as store:
        assert sum(map(len, store.history.totals())) == 300 * 96 * 2


def test_on_a_full_disk_the_state_is_read_and_the_upgrade_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "RETRY_FACTOR", 0)
    monkeypatch.setattr(snapshot_v1, "upgrade", lambda parts: {"state": parts["state"] + b", upgraded"})
    version_1(tmp_path)
    with closing(sqlite3.connect(tmp_path / "state.db")) as connection, connection:
        append_link(connection, {}, {"state": b"learned"})
    with files_of_at_most(3000):
        store = Store(Config(state_dir=tmp_path), provisional=True)
        snapshot = store.load()
        store.confirm_upgrade()
        store.add_history(totals_row(START, "new"))
        saved = store.checkpoint(snapshot, START)
    with store:
        assert snapshot == {"state": b"learned, upgraded"}
        assert not saved and "cannot be written" in store.failure
        assert store.checkpoint(snapshot, START) and store.failure is None
        assert not any(each.troubles for each in store.databases)
        assert store.load() == snapshot
        assert len(read(store.history.totals())) == 3 * 96 * 2 + 1


def test_a_release_that_does_not_start_leaves_the_files_to_the_one_before(tmp_path, broker):
    gateway = Gateway(tmp_path, broker)
    before, settings = version_1(gateway.state_dir), gateway.config.read_text()
    gateway.config.write_text(
        settings.replace("[mqtt]", '[mqtt]\nusername = "barn"\npassword_file = "missing"')
    )
    assert "`password_file` names" in herdgate("run", "--config", gateway.config, status=2).stderr
    assert dump(gateway.state_dir) == before
    gateway.config.write_text(settings)
    with gateway:
        gateway.settle()
        gateway.kill()
    assert "Upgrading history.db" in gateway.log
    assert min(versions(gateway.state_dir)) > 1


def test_a_long_upgrade_keeps_systemd_waiting(tmp_path, monkeypatch):
    def slow_upgrade(parts):
        deadline = time.monotonic() + 30
        while len(notes) < 3 and time.monotonic() < deadline:
            time.sleep(0.01)
        return parts

    notes = []
    monkeypatch.setattr(systemd, "ALIVE_EVERY_S", 0.01)
    monkeypatch.setattr(systemd, "notify", lambda *lines: notes.append(lines))
    monkeypatch.setattr(snapshot_v1, "upgrade", slow_upgrade)
    version_1(tmp_path)
    with closing(sqlite3.connect(tmp_path / "state.db")) as connection, connection:
        append_link(connection, {}, {"state": b"learned"})
    with Store(Config(state_dir=tmp_path), keep_alive=systemd.keep_alive):
        assert notes[:3] == [("WATCHDOG=1", "EXTEND_TIMEOUT_USEC=120000000")] * 3
