"""What the history keeps, and what it answers."""

import csv

import numpy as np
import pytest
from msgspec.structs import replace

from herdgate.commands import export
from herdgate.config import Config, StoreSettings
from herdgate.core.history import EpisodeRow, HistoryRows, NamedRows
from herdgate.store import history as history_module
from herdgate.store.history import read_history
from herdgate.store.store import Store
from herdgate_bridge.readings import TOTALS, Total
from support.history import read, totals_row
from support.totals import DAY, START

SETTINGS = StoreSettings()


@pytest.fixture
def history(tmp_path):
    with Store(Config(state_dir=tmp_path)) as store:
        yield store.history


def fixes(time, animals, lat=46.8):
    columns = {"lat": np.broadcast_to(lat, len(time)), "lon": np.full(len(time), -107.15)}
    return HistoryRows(positions=[NamedRows(list(animals), np.asarray(time, float), columns)])


def test_it_keeps_every_published_decimal_and_can_be_read_meanwhile(tmp_path):
    values = {"activity": 51.237, "grazing_min": 7.25, "lying_min": None, "activity_index": 0.9876}
    values |= {"sensor": "imu", "model": "default-1", "interval_s": 900, "distance_m": 1e20}
    with Store(config := Config(state_dir=tmp_path)) as store:
        for _ in range(2):
            store.add_history(totals_row(START + 0.25, "007", **values))
            store.checkpoint({}, START)
        with read_history(config) as reader:
            (row,) = read(reader.totals())
    assert row.items() >= (values | {"animal": "007", "time": START + 0.25}).items()


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2, 1)])
def test_the_total_with_the_highest_coverage_stays_whole(history, order):
    copies = [{"coverage": 0.2, "lying_min": 1}, {"coverage": 0.9, "activity": 7}, {"coverage": 0.5}]
    for nth in order:
        history.add(totals_row(START, **copies[nth]), START, SETTINGS)
    history.add(totals_row(START, coverage=0.9, activity=8), START, SETTINGS)
    (row,) = read(history.totals())
    assert (row["coverage"], row["activity"], row["lying_min"]) == (0.9, 7, None)


@pytest.mark.parametrize("seed", range(3))
def test_the_earliest_position_of_each_ten_minutes_stays_in_any_order(history, seed):
    time = START + 30 + 60 * np.arange(300)
    for part in np.array_split(np.random.default_rng(seed).permutation(np.tile(time, 2)), 7):
        history.add(fixes(part, ["daisy"] * len(part), 46 + (part - START) / 1e5), START, SETTINGS)
    track = history.track_of("daisy")
    assert track.time.tolist() == time[::10].tolist()
    assert track["lat"] == pytest.approx(46 + (time[::10] - START) / 1e5, abs=1e-9)


def test_positions_keep_to_their_budget_and_the_oldest_go(history):
    settings, cows = StoreSettings(positions_mb=0.5), [str(cow) for cow in range(200)]
    empty_bytes = file_bytes(history)
    for step in range(200):
        history.add(fixes([START + 600 * step] * 200, cows), START, settings)
    assert 0.35e6 < file_bytes(history) - empty_bytes < 0.5e6
    assert history.track_of("7").time[-1] == START + 600 * 199
    assert history.track_of("7", until=START + 600 * 100).time.tolist() == []


def file_bytes(history):
    with history.database.transaction() as connection:
        return 4096 * connection.execute("PRAGMA page_count").fetchone()[0]


def test_an_episode_keeps_its_clearing_and_verdict(history):
    raised = EpisodeRow(
        animal="daisy", episode="heat/1", kind="heat", fault=None, subject=None, severity="warning",
        reason="up", figures={"score": 2.0}, onset=START - 60, raised=START,
    )  # fmt: skip
    judged = replace(raised, cleared=START + 60, verdict=False)
    of_gateway = replace(raised, animal=None, raised=START + 1)
    history.add(HistoryRows(episodes=[raised, judged, of_gateway, raised, of_gateway]), START, SETTINGS)
    history.add_past([HistoryRows(episodes=[replace(raised, reason="older", verdict=True)])])
    assert history.episodes() == [judged, of_gateway]
    assert history.episodes("daisy") == [judged]
    assert history.episodes("daisy", since=START + 1) == history.episodes("nobody") == []
    history.add(HistoryRows(episodes=[replace(raised, reopened=True)]), START, SETTINGS)
    assert history.episodes("daisy") == [replace(judged, cleared=None)]


def test_one_cows_rows_are_her_share_of_everyones(history, monkeypatch):
    monkeypatch.setattr(history_module, "BATCH_ROWS", 40)
    times = START + np.random.default_rng(0).permutation(150) * 1700.0
    history.add_past(totals_row(time, cow, activity=time % 97) for time in times for cow in ("b", "a"))
    everyone = read(history.totals())
    assert [(row["time"], row["animal"]) for row in everyone] == [(t, c) for t in sorted(times) for c in "ab"]
    since, until = START + 1700 * 11, START + 1700 * 120
    within = [row for row in everyone if since <= row["time"] < until]
    assert read(history.totals(since, until)) == within
    assert read([history.totals_of("b", since, until)]) == within[1::2]
    assert len(history.totals_of("nobody")) == len(history.days_of("b")) == 0


def test_it_rolls_on_after_400_days_and_a_wrong_time_does_not_wipe_it(history):
    history.add_past(totals_row(START + day * DAY) for day in range(400))
    for day in range(400, 420):
        history.add(totals_row(START + day * DAY), START + day * DAY, SETTINGS)
    assert [(row["time"] - START) // DAY for row in read(history.totals())] == list(range(19, 420))
    history.add(totals_row(START + 419 * DAY), START + 9000 * DAY, SETTINGS)
    history.add(totals_row(START + 9000 * DAY, "broken"), START + 419 * DAY, SETTINGS)
    assert len(read(history.totals())) == 401


def test_totals_are_compact(history):
    random, cows, empty_bytes = (
        np.random.default_rng(0),
        [str(cow) for cow in range(100)],
        file_bytes(history),
    )
    names = ["activity", "grazing_min", "ruminating_min", "resting_min", "walking_min", "distance_m"]
    for nth in range(96):
        columns = {name: 15 * random.random(100) for name in names}
        columns |= {"interval_s": np.full(100, 900), "coverage": np.ones(100)}
        totals = NamedRows(cows, np.full(100, START + 900 * nth), columns, "imu")
        history.add(HistoryRows(totals=[totals]), START, SETTINGS)
    assert (file_bytes(history) - empty_bytes) / 9600 < 55


def test_a_new_total_is_stored_and_exported_and_outlasts_its_row(tmp_path, monkeypatch):
    def exported():
        export.command(["--config", str(config), "--out", str(tmp_path)], standalone_mode=False)
        rows = csv.DictReader((tmp_path / "totals.csv").read_text().splitlines())
        return [(row["activity"], row["panting_min"]) for row in rows]

    (config := tmp_path / "herdgate.toml").write_text('state_dir = "state"')
    with Store(Config(state_dir=tmp_path / "state")) as store:
        store.history.add(totals_row(START, activity=1), START, SETTINGS)
        with monkeypatch.context() as patch:
            patch.setitem(TOTALS, "panting_min", Total("Minutes of panting", decimals=1))
            assert exported() == [("1.0", "")]
            store.history.add(totals_row(START + 900, activity=2, panting_min=3.14), START, SETTINGS)
        store.history.add(totals_row(START + 1800, activity=3), START, SETTINGS)
    assert exported() == [("1.0", ""), ("2.0", "3.1"), ("3.0", "")]
