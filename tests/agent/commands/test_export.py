"""From a running gateway's history to a new card."""

import csv

import pytest

from herdgate.files.config_file import load_config
from herdgate.messages import Command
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
        assert "1344 intervals" in herdgate("export", "--config", old, cwd=tmp_path).stdout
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
