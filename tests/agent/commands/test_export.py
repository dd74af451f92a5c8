"""From a running gateway's history to a new card."""

import csv
from datetime import datetime

import numpy as np
import pytest

from herdgate.core.herd.records import Record
from herdgate.core.history import EpisodeRow, HistoryRows, NamedRows
from herdgate.files.config_file import load_config
from herdgate.messages import Command, iso_time
from herdgate.store.records import RecordStore, Withdrawal
from herdgate.store.store import Store
from herdgate_bridge.readings import Provenance
from support.command import herdgate, payloads, replay
from support.history import read, totals_row, write_version_1
from support.totals import DAY, HOUR, START, at, feed, gateway, heat, herd_totals, raised, sick

TOTALS_HEADER = (
    "time,animal,sensor,model,interval_s,activity,grazing_min,ruminating_min,resting_min,walking_min,"
    "lying_min,lying_bouts,distance_m,temperature,coverage,activity_index"
)
ALERTS_HEADER = "time,animal,kind,fault,subject,severity,reason,onset,cleared,verdict,episode,figures"


def card(folder, register=None):
    folder.mkdir()
    (path := folder / "herdgate.toml").write_text('timezone = "UTC"\ngateway = "barn"\nstate_dir = "state"\n')
    if register:
        (folder / "herd.csv").write_text(register)
        path.write_text(path.read_text() + 'register = "herd.csv"\n')
    return path


def exported(config, name="totals.csv"):
    herdgate("export", "--config", config, "--out", config.parent / "out")
    return list(csv.DictReader((config.parent / "out" / name).read_text().splitlines()))


def test_an_export_rebuilds_baselines_and_history_on_a_new_card(tmp_path):
    totals = sick(heat(herd_totals(days=9, interval_s=HOUR), 1, start_h=130), 2, start_h=170)
    totals.collars[0], totals.provenance = "=Zoë", Provenance("tag", "default", "either")
    old, new, pipeline, cut = card(tmp_path / "old"), card(tmp_path / "new"), gateway(), START + 7 * DAY
    feed(pipeline, totals.take(totals.time < cut))
    pipeline.obey("=Zoë", Command("acknowledge", verdict=True), cut)
    with Store(load_config(old)) as store:
        store.add_history(pipeline.take_history())
        store.checkpoint(pipeline.snapshot(), cut)
        first = tmp_path / "herdgate-export"
        told = herdgate("export", "--config", old, cwd=tmp_path).stdout
        assert "1344 intervals\n" in told
        assert "1 alert\n" in told
        assert herdgate("restore", first, "--config", old, status=2).stderr
    (alert,) = csv.DictReader((first / "alerts.csv").open(encoding="utf-8-sig"))
    assert (alert["animal"], alert["kind"], alert["verdict"]) == ("'=Zoë", "heat", "true")
    assert (
        "1 of 1 found" in herdgate("backtest", first / "totals.csv", "--events", first / "alerts.csv").stdout
    )

    herdgate("restore", first, "--config", new)
    herdgate("export", "--config", new, "--out", second := tmp_path / "second")
    for name in ("totals.csv", "alerts.csv"):
        assert (second / name).read_text() == (first / name).read_text()
    with Store(load_config(new)) as store:
        pipeline = gateway(store.load())
    assert raised(feed(pipeline, totals.take(totals.time >= cut))) == [("2", "health")]


def test_an_empty_history_exports_headers(tmp_path):
    config = card(tmp_path / "card")
    assert "no history" in herdgate("export", "--config", config, status=2).stderr
    with Store(load_config(config)):
        herdgate("export", "--config", config, "--out", tmp_path)
    assert (tmp_path / "totals.csv").read_text().startswith(TOTALS_HEADER)
    assert (tmp_path / "alerts.csv").read_text().startswith(ALERTS_HEADER)


@pytest.mark.parametrize("model", ["default-1", ""])
def test_a_cow_whose_name_is_another_cows_collar_keeps_her_own_history(tmp_path, model):
    """The export is as version 1 wrote it. Cow 2 is in heat on the seventh day."""
    config = card(tmp_path / "card", "animal,collar\n1,2\n2,3\n")
    totals = heat(herd_totals(cows=2, days=8, interval_s=HOUR), 2)
    wanted = [
        (at((time - START) / HOUR), totals.collars[who], round(activity, 3))
        for time, who, activity in zip(totals.time, totals.who, totals["activity"].tolist(), strict=True)
    ]
    lines = [f"{time},{cow},imu,{model},3600.0,{activity},,,,,,,,,1.0," for time, cow, activity in wanted]
    (folder := tmp_path / "saved").mkdir()
    (table := folder / "totals.csv").write_text("\n".join([TOTALS_HEADER, *lines]))
    (folder / "alerts.csv").write_text(ALERTS_HEADER + "\n")
    for source in folder, table:
        herdgate("restore", source, "--config", config)
        assert [(row["time"], row["animal"], float(row["activity"])) for row in exported(config)] == wanted

    replayed = payloads(replay(table, "--config", config), "activity")
    assert sorted((each["time"], each["animal"], each["activity"]) for each in replayed) == wanted
    (events := tmp_path / "events.csv").write_text("animal,date,event\n2,2026-06-07,heat\n")
    assert "1 of 1 found" in herdgate("backtest", table, "--events", events, "--config", config).stdout


def test_a_restore_replaces_only_what_it_covers_better(tmp_path):
    config = card(tmp_path / "card")
    with Store(load_config(config)) as store:
        store.history.add_past(totals_row(START + 900 * n, activity=10, coverage=0.5) for n in range(3))
    lines = [
        f"{at(n / 4)},daisy,imu,,900,99,,,,,,,,,{cover}," for n, cover in enumerate([0.4, 0.5, 0.6, 0.1])
    ]
    (table := tmp_path / "totals.csv").write_text("\n".join([TOTALS_HEADER, *lines]))
    herdgate("restore", table, "--config", config)
    assert [float(row["activity"]) for row in exported(config)] == [10, 10, 99, 99]


def test_a_restore_gives_the_past_its_days_and_a_bad_row_changes_nothing(tmp_path):
    config, folder = card(tmp_path / "card"), tmp_path / "saved"
    folder.mkdir()
    lines = [f"{at(hour)},daisy,imu,,3600,50,,20,,,,,,,1," for hour in range(48)]
    (folder / "totals.csv").write_text("\n".join([TOTALS_HEADER, *lines]))
    (folder / "alerts.csv").write_text(
        f"{ALERTS_HEADER}\n{at(1)},daisy,heat,,,warning,up,,,maybe,heat/1,{{}}"
    )
    assert "verdict" in herdgate("restore", folder, "--config", config, status=2).stderr
    assert not (tmp_path / "card" / "state").exists()
    (folder / "alerts.csv").unlink()
    herdgate("restore", folder, "--config", config)
    with Store(load_config(config)) as store:
        assert [each["ruminating_min"] for each in read(store.history.days())] == [480, 480]


def test_a_history_of_version_1_is_exported_and_left_as_it_is_while_its_service_writes(tmp_path):
    config = card(tmp_path / "card")
    with write_version_1(tmp_path / "card" / "state") as service:
        service.execute("BEGIN IMMEDIATE")
        service.execute("DELETE FROM totals")
        assert len(exported(config)) == 3 * 96 * 2
        assert [row["verdict"] for row in exported(config, "alerts.csv")] == ["", "true", ""]
        assert service.execute("PRAGMA user_version").fetchone() == (1,)


def test_a_bad_row_of_the_register_is_told_once(tmp_path):
    config = card(tmp_path / "card", "animal,collar,due\ndaisy,1,\nbella,2,someday\n")
    (table := tmp_path / "totals.csv").write_text(f"{TOTALS_HEADER}\n{at(0)},daisy,imu,,900,99,,,,,,,,,1,")
    assert herdgate("restore", table, "--config", config).stderr.count("Warning") == 1


@pytest.fixture
def auckland(tmp_path):
    """Two cows, from 4 to 6 April 2026 in Auckland. The clocks go back on the 5th."""
    config, midnight = card(tmp_path / "card"), datetime.fromisoformat("2026-04-04T00:00+13:00").timestamp()
    config.write_text(config.read_text().replace("UTC", "Pacific/Auckland"))
    times = midnight + HOUR * np.arange(73)
    lines = [
        f"{iso_time(time)},{cow},imu,,3600,50,,20,,,,,,,1," for time in times for cow in ("Daisy", "=Zoë")
    ]
    (table := tmp_path / "totals.csv").write_text("\n".join([TOTALS_HEADER, *lines]))
    herdgate("restore", table, "--config", config)
    place = {"lat": np.full(73, -37.78123), "lon": np.full(73, 175.25)}
    fixes = [NamedRows([cow] * 73, times, place) for cow in ("Daisy", "=Zoë")]
    alert = EpisodeRow(
        animal="Daisy", episode="heat/1", kind="heat", fault=None, subject=None, severity="warning",
        reason="up", figures={}, onset=times[24], raised=times[24],
    )  # fmt: skip
    with Store(load_config(config)) as store:
        store.history.add_past([HistoryRows(positions=fixes, episodes=[alert])])
    book = RecordStore(config.parent / "state")
    book.add(
        [
            Record(time=times[23], event="heat", animal="Daisy"),
            Record(time=times[30], event="note", animal="Daisy", note='=cmd, "quoted"', made_by="@vet"),
            Record(time=times[31], event="calved", animal="Daisy"),
            Record(time=times[32], event="paused", animal="Daisy"),
            Record(time=times[33], event="inseminated", animal="=Zoë", value="007"),
        ]
    )
    book.withdraw(3, Withdrawal("vet", times[40]))
    return config


def tables(folder):
    return {path.stem: list(csv.DictReader(path.read_text().splitlines())) for path in folder.iterdir()}


def test_one_animal_on_one_local_day_of_25_hours(auckland, tmp_path):
    options = ("--config", auckland, "--out", out := tmp_path / "out")
    herdgate("export", *options, "--animal", "daisy", "--from", "2026-04-05", "--to", "2026-04-05")
    found = tables(out)
    assert {row["animal"] for rows in found.values() for row in rows} == {"Daisy"}
    assert [len(found[name]) for name in ("totals", "positions", "alerts")] == [25, 25, 1]
    assert list(found["positions"][0].values()) == ["2026-04-04T11:00:00Z", "Daisy", "-37.78123", "175.25"]
    (day,), (record,) = found["daily"], found["records"]
    assert (day["date"], float(day["ruminating_min"]), day["alerts"]) == ("2026-04-05", 500, "1")
    assert (record["note"], record["made_by"]) == ('\'=cmd, "quoted"', "'@vet")

    herdgate("export", *options, "--animal", "Daisy", "--from", "2030-01-01")
    assert list(tables(out).values()) == [[]] * 5
    herdgate("export", *options, "--to", "2026-04-04")
    assert [(row["date"], row["animal"], row["alerts"]) for row in tables(out)["daily"]] == [
        ("2026-04-04", "'=Zoë", "0"),
        ("2026-04-04", "Daisy", "0"),
    ]
    assert "nearest: Daisy" in herdgate("export", *options, "--animal", "Dasy", status=2).stderr
    assert "--from" in herdgate("export", *options, "--from", "soon", status=2).stderr
    assert (
        "after" in herdgate("export", *options, "--from", "2026-04-06", "--to", "2026-04-05", status=2).stderr
    )


def test_exported_records_are_read_back_and_the_farms_own_table_is_spared(auckland, tmp_path):
    new, out = card(tmp_path / "new"), tmp_path / "out"
    herdgate("export", "--config", auckland, "--out", out)
    herdgate("record", "--from", out / "records.csv", "--new", "--config", new)
    old, copied = (
        [
            (each.time, each.animal, each.event, each.value, each.note)
            for each in RecordStore(folder).read().records
        ]
        for folder in (auckland.parent / "state", new.parent / "state")
    )
    assert copied == [old[0], old[1], old[4]]
    (out / "records.csv").write_text(own := "animal,date,event\nDaisy,2026-01-01,calved\n")
    assert "stays as it is" in herdgate("export", "--config", auckland, "--out", out).stderr
    assert (out / "records.csv").read_text() == own
