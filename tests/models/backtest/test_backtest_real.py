"""The figures in docs/alert-accuracy.md. Run with `-s` to see them."""

import json
import os

import numpy as np
import pandas as pd
import pytest

from herdgate.messages import iso_time
from herdgate_bridge.readings import Provenance, Readings
from support import herds
from support.command import herdgate
from support.herds import DAY
from support.totals import feed, gateway, raised

SEEDS = int(os.environ.get("HERDGATE_CUTS", 1))  # rounds of injected cuts


@pytest.fixture(scope="module")
def lotek(data):
    return herds.load(sorted((data / "lotek" / "activity").glob("*.csv")))


def test_heats_of_inrae_herd_3(data, tmp_path):
    inrae, figures = data / "inrae", tmp_path / "figures.json"
    known = ("--events", inrae / "herd3_events.csv", "--animals", inrae / "herd3_cows_with_events_known.csv")
    options = ("--window", "heat", 0, 3, "--timezone", "UTC", "--json", figures)
    print(herdgate("backtest", inrae / "herd3_hourly.csv", *known, *options).stdout)
    (score,) = (each for each in json.loads(figures.read_text())["scores"]["heat"] if each["in_use"])
    assert (score["found"] >= 10, score["events"]) == (True, 15)
    assert score["false_per_100_cow_days"] <= 1.0


@pytest.mark.parametrize("herd", ["herd2", "herd3", "lotek"])
def test_health_alerts_are_few_and_injected_cuts_are_found(data, herd, request):
    if herd == "lotek":
        totals = request.getfixturevalue("lotek")
        sound = totals.who != totals.collars.index("80341")
        totals = totals.take(
            sound & (totals.time >= herds.LOTEK_WORN[0]) & (totals.time < herds.LOTEK_WORN[1])
        )
    else:
        totals = herds.load([data / "inrae" / f"{herd}_hourly.csv"])
    outcome = herds.trial(totals)
    rates = {
        kind: 2400 * len(each[1.0].who) / outcome.observed.sum() for kind, each in outcome.alerts.items()
    }
    print(
        f"\n{herd}: {outcome.observed.sum() / 24:.0f} cow-days; per 100:",
        {k: f"{v:.2f}" for k, v in rates.items()},
    )
    assert rates["health"] <= 1.5
    for cut in (0.6, 0.4)[:SEEDS]:
        found = []
        for seed in range(SEEDS):
            changed, cuts = herds.cut_activity(totals, cut, seed)
            outcome = herds.trial(changed)
            who, time = outcome.alerts["health"][1.0]
            for cow, start in cuts:
                hers = time[who == outcome.animals.index(totals.collars[cow])]
                found.append(((hers > start) & (hers <= start + DAY)).any())
        print(f"{herd}: {sum(found)} of {len(found)} cuts of {cut:.0%} found within 24 h")
        assert cut < 0.6 or np.mean(found) >= 0.9


def test_the_broken_lotek_collar_raises_device_alerts_only(lotek):
    broken = lotek.take(lotek.who == lotek.collars.index("80341"))
    faults = {fault for _, fault in raised(feed(gateway(), broken))}
    assert "erratic" in faults
    assert faults <= {"erratic", "silent", "fallen_off"}


def test_calving_with_cows_left_out(data, tmp_path):
    totals, calved = herds.calvings(data / "calving")
    (register := tmp_path / "register.csv").write_text(
        "\n".join(["animal,due", *(f"{name},{iso_time(time)[:10]}" for name, time in calved.items())])
    )
    outcome = herds.trial(totals, register)
    moment = np.array([calved[name] for name in outcome.animals])
    cow = np.array([name.split()[0] for name in outcome.animals])
    watched_days = (np.isfinite(outcome.scores[2]) & (outcome.hours[:, None] < moment - DAY)).sum() / 24
    found, false, leads_h = {}, {}, {}
    for setting, (who, time) in outcome.alerts["calving"].items():
        in_time = time > moment[who] - DAY
        found[setting], false[setting] = (
            np.bincount(who[each], minlength=len(cow)) for each in (in_time, ~in_time)
        )
        leads_h[setting] = np.median((moment[who] - time)[in_time]) / 3600
    # Each cow is scored at the setting that does best on the other cows.
    chosen = [max(found, key=lambda each: (found[each] - false[each])[cow != own].sum()) for own in cow]
    left_out = [
        sum(counts[setting][index] for index, setting in enumerate(chosen)) for counts in (found, false)
    ]
    print(f"\ncalving: {len(cow)} calvings, {watched_days:.0f} days watched before the last 24 h")
    print(f"default: {found[1].sum()} found, {false[1].sum()} false, {leads_h[1]:.0f} h ahead")
    print(f"cows left out: {left_out[0]} found, {left_out[1]} false")
    assert left_out[0] >= 15
    assert left_out[1] <= 12


def test_the_alert_comes_with_the_signal_of_scrs_own_collar(data):
    """The export covers a week, so one strong signal falls after the five days of learning."""
    table = pd.read_excel(data / "scr" / "February 4 2019.xlsx", engine="openpyxl")
    start = pd.to_datetime(table.Date.astype(str) + " " + table.Time, format="%Y-%m-%d %I:%M %p")
    table = table.assign(start=(start - pd.Timestamp(0)).dt.total_seconds()).sort_values("start")
    who, names = pd.factorize(table["Cow Number"].astype(str))
    columns = {"activity": table["Raw Activity Data"].to_numpy(), "interval_s": np.full(len(table), 7200.0)}
    provenance = Provenance("scr", names="either")
    totals = Readings(
        who, table.start.to_numpy(), columns, kind="totals", collars=list(names), provenance=provenance
    )
    signal = table.start[(table["Cow Number"] == 5011) & (table["Activity Change"] >= 35)].min() + 7200
    outcome = herds.trial(totals)
    cows, times = outcome.alerts["heat"][1.0]
    assert times[cows == outcome.animals.index("5011")] - signal == pytest.approx([0], abs=3600)
