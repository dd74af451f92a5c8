import csv
import json

import pytest

from support.browser import open_page
from support.command import herdgate, payloads, replay
from support.totals import HOUR, heat, herd_totals, sick, write_csv


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    totals = sick(heat(herd_totals(days=8, interval_s=HOUR), [1, 3]), 2)
    totals.collars[0] = "<b>Zoë"
    return write_csv(totals, tmp_path_factory.mktemp("backtest") / "totals.csv")


def backtest(table, folder, events, *options, status=0):
    (path := folder / "events.csv").write_text(events)
    return herdgate("backtest", table, "--events", path, "--timezone", "UTC", *options, status=status)


def test_it_scores_the_alerts_that_replay_raises(table, tmp_path):
    known = {"<b>Zoë": "Oestrus", "4": "heat", "2": "mastitis", "5": "trim"}
    events = "Cow;Date;Event\n" + "".join(f"{cow};2026-06-07;{event}\n" for cow, event in known.items())
    outputs = [
        f"--{name}={tmp_path / file}"
        for name, file in (("json", "j"), ("alerts", "a.csv"), ("report", "r.html"))
    ]
    printed = backtest(table, tmp_path, events, *outputs).stdout
    assert "Heat: 1 of 2 found, with 1 false alerts (1.56 per 100 cow-days)" in printed
    assert "Health: 1 of 1 found" in printed
    assert "'trim' is not heat" in printed
    rules = {each["rule"]: each for each in json.loads((tmp_path / "j").read_text())["scores"]["heat"]}
    assert (rules["herdgate at 1"]["precision"], rules["30% over her 10-day mean"]["found"]) == (0.5, 1)

    alerts = [each for each in payloads(replay(table), "alert") if each["status"] == "raised"]
    listed = list(csv.reader((tmp_path / "a.csv").open(encoding="utf-8-sig")))[1:]
    assert sorted(listed) == sorted([each["time"], each["animal"], each["kind"]] for each in alerts)
    page = open_page(tmp_path / "r.html")
    assert "Timelines" in page.headings
    assert "1 of 2" in page.text


def test_it_says_what_the_totals_cannot_show(tmp_path):
    table = write_csv(herd_totals(days=8, interval_s=HOUR, signals=["ruminating_min"]), tmp_path / "t.csv")
    printed = herdgate("backtest", table, "--timezone", "UTC").stdout
    assert "Heat was not looked for: it needs over five days of activity." in printed
    assert printed.count("not looked for") == 1


def test_it_reads_verdicts(table, tmp_path):
    rows = ["3,heat,true", "<b>Zoë,heat,false", "2,health,", "4,device,true"]
    verdicts = "time,animal,kind,verdict\n" + "\n".join(f"2026-06-07T12:00:00Z,{row}" for row in rows)
    printed = backtest(table, tmp_path, verdicts).stdout
    assert "Heat: 1 of 1 found, with 1 false alerts" in printed
    assert "no event is known" in printed


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("animal,date,event\n77,2026-06-07,heat\n", "not in the recordings"),
        ("animal,date,event\n2,,heat\n", "line 2"),
        ("animal,date\n2,2026-06-07\n", "event"),
    ],
)
def test_events_that_cannot_be_scored_are_an_error(table, tmp_path, events, message):
    assert message in backtest(table, tmp_path, events, status=2).stderr
