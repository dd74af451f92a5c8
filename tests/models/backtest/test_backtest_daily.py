"""The figures in docs/alert-accuracy.md that come from daily totals. Run with `-s` to see them."""

import pandas as pd
import pytest

from support import herds
from support.command import herdgate


def alerts_by_day(days, day_0, folder, *options):
    """What `backtest` raises, with each alert's `day` counted from the animal's `day_0`."""
    path = folder / "alerts.csv"
    (config := folder / "farm.toml").write_text('timezone = "UTC"\nregister = "register.csv"')
    herdgate("backtest", herds.write_days(days, folder), "--config", config, "--alerts", path, *options)
    alerts = pd.read_csv(path, dtype={"animal": str}, encoding="utf-8-sig")
    raised = pd.to_datetime(alerts.time).dt.tz_localize(None)
    return alerts.assign(day=(raised - alerts.animal.map(day_0)).dt.days)


@pytest.mark.parametrize(("half", "parity"), [("tuned on", 0), ("left out", 1)])
def test_calving_from_daily_totals(data, tmp_path, half, parity):
    days, cows = herds.daily_calvings(data / "calving_daily")
    cows = cows[cows.index.astype(int) % 2 == parity]
    days = days[days.animal.isin(cows.index)]
    cows[["due"]].to_csv(tmp_path / "register.csv")
    alerts = alerts_by_day(days, cows.calved, tmp_path)

    # A day is watched once she has five before it. A calving counts if both of its days are watched.
    day = (days.date - days.animal.map(cows.calved)).dt.days
    watched = days.groupby("animal").cumcount() >= 5
    counted = (watched & day.isin([-1, 0])).groupby(days.animal).sum().loc[lambda count: count == 2].index
    calving, health = (alerts[alerts.kind == kind] for kind in ("calving", "health"))
    found = counted.isin(calving.animal[calving.day.isin([-1, 0])])
    false, watched_days = (calving.day < -1).sum(), (watched & (day < -1)).sum()
    sick = counted.isin(health.animal)
    print(f"\n{half}: {found.sum()} of {len(counted)} found, {sick.sum()} called sick")
    print(f"{false} false in {watched_days} watched days")
    assert found.mean() >= 0.68
    assert 100 * false / watched_days <= 2.7
    assert sick.mean() <= 0.05


def test_the_stir_after_mastitis_is_no_heat(data, tmp_path):
    days, cases = herds.mastitis_cases(data / "mastitis")
    cases[["farm"]].rename(columns={"farm": "group"}).to_csv(tmp_path / "register.csv")
    records = tmp_path / "records.csv"
    cases[["diagnosed"]].rename(columns={"diagnosed": "date"}).assign(event="treated").to_csv(records)
    day = (days.date - days.animal.map(cases.diagnosed)).dt.days
    known = days.activity.notna()
    before, after = ((known & span).groupby(days.animal).sum() for span in (day < 0, day.between(0, 3)))
    counted = before.index[(before >= 7) & (after > 0)]

    def share(alerts, kind, first, last):
        chosen = counted.isin(alerts.animal[(alerts.kind == kind) & alerts.day.between(first, last)])
        print(f"{kind}, days {first} to {last}: {chosen.sum()} of {len(counted)}")
        return chosen.mean()

    print("\nwithout records")
    assert share(alerts_by_day(days, cases.diagnosed, tmp_path), "heat", 0, 7) > 0.25
    print("with records")
    alerts = alerts_by_day(days, cases.diagnosed, tmp_path, "--records", records)
    assert share(alerts, "heat", 0, 7) <= 0.03
    share(alerts, "heat", 8, 14)
    share(alerts, "heat", -7, -1)
    share(alerts, "health", -3, 2)
