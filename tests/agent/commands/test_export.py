"""From a running gateway's history to a new card."""

import csv

from herdgate.files.config_file import load_config
from herdgate.plugins.animal_commands import AnimalCommands
from herdgate.store.store import Store
from herdgate_bridge.readings import Provenance
from support.command import herdgate
from support.totals import DAY, HOUR, START, feed, gateway, heat, herd_totals, raised, sick


def card(folder):
    folder.mkdir()
    (path := folder / "herdgate.toml").write_text('timezone = "UTC"\ngateway = "barn"\nstate_dir = "state"\n')
    return path


def test_an_export_rebuilds_baselines_and_history_on_a_new_card(tmp_path):
    totals = sick(heat(herd_totals(days=9, interval_s=HOUR), 1, start_h=130), 2, start_h=170)
    totals.collars[0], totals.provenance = "=Zoë", Provenance("tag", "default", "either")
    old, new, pipeline, cut = card(tmp_path / "old"), card(tmp_path / "new"), gateway(), START + 7 * DAY
    messages = feed(pipeline, totals.take(totals.time < cut))
    topic, command = "herdgate/farm/animal/%3DZo%C3%AB/command", b'{"action": "acknowledge", "verdict": true}'
    messages += AnimalCommands(load_config(old), pipeline).receive(topic, command, cut)
    with Store(load_config(old)) as store:
        store.add(messages)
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
        assert sorted((second / name).read_text().splitlines()) == sorted(
            (first / name).read_text().splitlines()
        )
    with Store(load_config(new)) as store:
        pipeline = gateway(store.load())
    assert raised(feed(pipeline, totals.take(totals.time >= cut))) == [("2", "health")]


def test_an_empty_history_exports_headers(tmp_path):
    config = card(tmp_path / "card")
    assert "no history" in herdgate("export", "--config", config, status=2).stderr
    with Store(load_config(config)):
        herdgate("export", "--config", config, "--out", tmp_path)
    assert (tmp_path / "totals.csv").read_text(encoding="utf-8-sig").startswith("time,animal,sensor,model,")
