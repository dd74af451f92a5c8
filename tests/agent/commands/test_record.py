import json
import os
import sqlite3
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from herdgate.cli import herdgate as cli
from herdgate.config import Config
from herdgate.core.herd.records import Record
from herdgate.store.records import RecordStore


@pytest.fixture
def record(tmp_path):
    (tmp_path / "herd.csv").write_text("collar,animal,group\n1,Daisy,milkers\n2,Bella,milkers\n")
    (config := tmp_path / "farm.toml").write_text(
        'state_dir = "state"\nregister = "herd.csv"\ntimezone = "Europe/Zurich"\n'
    )

    def record(*words, status=0):
        done = CliRunner().invoke(
            cli, ["record", "--config", config, *map(str, words)], catch_exceptions=False
        )
        assert done.exit_code == status, done.output
        return done.output

    return record


def test_a_record_is_back_dated_shown_and_withdrawn(record, tmp_path):
    assert record("daisy", "AI", "Thor", "--time", "14.05.2026 06:30", "--by", "Jo").startswith(
        "#1  2026-05-14 06:30  Daisy  inseminated  Thor  (by Jo, "
    )
    assert "milkers  paddock  River" in record("--group", "Milkers", "paddock", "River")
    record("--withdraw", 1, "--by", "Al")
    assert "WITHDRAWN by Al" in record("Daisy")
    assert [each.event for each in RecordStore(tmp_path / "state").read().standing()] == ["paddock"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("Dasy calved", "nearest: Daisy"),
        ("Dasy collar 9", "nearest: Daisy"),
        ("Daisy clved", "did you mean `calved`"),
        ("Daisy calved --time 2062-01-01", "future"),
        ("Daisy calved --time 01/02/2026", "two ways"),
        ("--group milkrs paddock River", "nearest: milkers"),
        ("--withdraw 7", "no record 7"),
    ],
)
def test_a_mistake_is_refused_and_records_nothing(record, tmp_path, words, message):
    assert message in record(*words.split(), status=2)
    assert not RecordStore(tmp_path / "state").read().records


@pytest.mark.parametrize("words", [["record", "Daisy", "calved"], ["invite", "Jo"]])
def test_without_a_gateway_no_stray_state_is_begun(tmp_path, monkeypatch, words):
    monkeypatch.setattr("herdgate.commands.config_options.INSTALLED_CONFIG", tmp_path / "none.toml")
    monkeypatch.setattr("herdgate.files.config_file.Config", lambda: Config(state_dir=tmp_path / "state"))
    done = CliRunner().invoke(cli, words)
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "--config" in done.output


def test_a_book_can_be_exported_before_the_service_has_run(record, tmp_path):
    record("Daisy", "calved", "--time", "2026-05-14")
    done = CliRunner().invoke(cli, ["export", "--config", tmp_path / "farm.toml", "--out", tmp_path / "out"])
    assert done.exit_code == 0, done.output
    assert "Daisy,2026-05-13T22:00:00Z,calved" in (tmp_path / "out" / "records.csv").read_text()


def test_a_paddock_must_be_one_that_is_drawn(record, tmp_path):
    shape = {"type": "Polygon", "coordinates": [[[8, 47], [8.01, 47], [8, 47.01], [8, 47]]]}
    (tmp_path / "f.geojson").write_text(
        json.dumps({"type": "Feature", "properties": {"name": "River"}, "geometry": shape})
    )
    with (tmp_path / "farm.toml").open("a") as config:
        config.write('[alerts]\nfences = "f.geojson"\n')
    assert "nearest: River" in record("--group", "milkers", "paddock", "Rivr", status=2)
    assert "paddock  River" in record("--group", "milkers", "paddock", "river")


def test_a_new_cow_comes_with_a_collar_or_when_she_is_said_to_be_new(record):
    record("Zoë", "collar", 9)
    record("Maisy", "calved", "--new")
    assert "Zoë  heat" in record("zoë", "heat")


def test_a_table_adds_nothing_twice_and_names_what_it_leaves_out(record, tmp_path):
    record("Daisy", "served", "--time", "2026-05-14 06:30")
    (table := tmp_path / "t.csv").write_text(
        "cow,date,event\nDaisy,2026-05-14,AI\nBella,2026-05-14,fresh\nBela,2026-05-15,heat\n"
    )
    said = record("--from", table, status=2)
    assert "added: 1. In the book already: 1" in said
    assert "line 4: no animal is called 'Bela' (nearest: Bella" in said
    record("--withdraw", 2)
    assert "added: 0." in record("--from", table, status=2)


@pytest.mark.parametrize("kept_bytes", [0, 50, 5000])
def test_a_damaged_book_is_left_as_it_is(record, tmp_path, kept_bytes):
    record("Daisy", "calved")
    path = tmp_path / "state" / "records.db"
    path.write_bytes(damaged := path.read_bytes()[:kept_bytes])
    assert "is damaged" in record("Daisy", "heat", status=2)
    assert path.read_bytes() == damaged


def test_the_book_is_append_only(record, tmp_path):
    record("Daisy", "calved")
    connection = sqlite3.connect(tmp_path / "state" / "records.db")
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        connection.execute("DELETE FROM records")
    connection.close()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_root_leaves_the_book_to_the_services_user():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are closed to other users
        os.chown(folder, 4321, 4321)
        store = RecordStore(Path(folder))
        store.add([Record(time=0, event="calved", animal="Daisy")])
        assert (store.path.stat().st_uid, os.geteuid()) == (4321, 0)
