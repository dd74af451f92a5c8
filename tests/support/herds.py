"""The real recordings as totals, and the backtest's trial over them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from herdgate.config import Config
from herdgate.core.herd.book import HerdBook
from herdgate.files.register_file import read_register
from herdgate_bridge.readings import Provenance, Readings
from herdgate_bridge.tables.recording import read_rows
from herdgate_models.backtest.run import Backtest

HOUR, DAY = 3600, 86400
LOTEK_WORN = (pd.Timestamp("2021-11-12").timestamp(), pd.Timestamp("2022-03-15").timestamp())
CALVING = {"activity": "Activity", "ruminating_min": "rumination", "lying_bouts": "lyingbouts"}


def load(paths, span=(0, np.inf)):
    """Several files' totals as one batch in time order."""
    parts = [
        each
        for path in paths
        for rows in read_rows(path)
        for each in rows.readings()
        if each.kind == "totals"
    ]
    names, who = np.unique(
        np.concatenate([np.array(each.collars)[each.who] for each in parts]), return_inverse=True
    )
    rows = Readings.concat(parts)
    totals = replace(parts[0], who=who, time=rows.time, columns=rows.columns, collars=names.tolist())
    totals = totals.take(np.argsort(totals.time, kind="stable"))
    return totals.take((totals.time >= span[0]) & (totals.time < span[1]))


def trial(totals, register=None):
    config = Config(timezone="UTC", register=register)
    book = HerdBook(read_register(register, config.zone, config.encoding), (), config.zone)
    return Backtest(config, book).run([(float(totals.time[-1]), [totals])])


def cut_activity(totals, cut, seed):
    """Cut the activity of one cow in seven at a time, for 48 h. Returns the totals, and who was cut when."""
    random, cuts, activity = np.random.default_rng(seed), [], totals["activity"].copy()
    cows, per_day = len(totals.collars), DAY / totals["interval_s"][0]
    for start in np.arange(
        totals.time[0] + (7 * 24 + random.integers(75)) * HOUR, totals.time[-1] - 2 * DAY, 75 * HOUR
    ):
        for cow in random.choice(cows, max(1, cows // 7), replace=False):
            since = np.where(totals.who == cow, totals.time - start, np.inf)
            worn = ((since >= -6 * DAY) & (since < 2 * DAY)).sum() > 0.95 * 8 * per_day
            if worn and all(cow != other or start - then > 10 * DAY for other, then in cuts):
                activity[(since >= 0) & (since < 2 * DAY)] *= 1 - cut
                cuts.append((cow, start))
    return replace(totals, columns=totals.columns | {"activity": activity}), cuts


def calvings(folder):
    """Each calving as an animal of her own, with two-hour totals, and when each calved.

    The last 72 h are as recorded. Before them there are only daily means, which get the herd's daily rhythm.
    """
    hours, days = (pd.read_csv(folder / name).dropna(subset="cow") for name in ("hour.csv", "day.csv"))
    for table in (hours, days):
        table["animal"] = table.cow.astype(int).astype(str) + " " + table.calvdate
        table["time"] = (
            pd.to_datetime(table.date, format="%d%b%y:%H:%M:%S") - pd.Timestamp(0)
        ).dt.total_seconds()
    hours["time"] += (hours.TIME - 2) * HOUR
    calved = hours[hours.hoursbefore == 0].groupby("animal").time.max() + 2 * HOUR
    early = hours[hours.hoursbefore <= -24].groupby("TIME")[list(CALVING.values())].mean()
    spread = days.merge((early / early.mean()).reset_index(), how="cross")
    spread["time"] += (spread.TIME - 2) * HOUR
    for column in CALVING.values():
        spread[column] *= spread[f"m{column.lower()}"]
    spread = spread[spread.time < spread.animal.map(hours.groupby("animal").time.min())]
    table = pd.concat([spread, hours]).drop_duplicates(["animal", "time"]).sort_values("time", kind="stable")
    table = table[table.animal.isin(calved.index)]
    who, names = pd.factorize(table.animal)
    columns = {ours: table[theirs].to_numpy(float) for ours, theirs in CALVING.items()}
    columns["interval_s"] = np.full(len(table), 2.0 * HOUR)
    totals = Readings(
        who,
        table.time.to_numpy(),
        columns,
        kind="totals",
        collars=list(names),
        provenance=Provenance("calving", names="either"),
    )
    return totals, calved.to_dict()


def write_days(table, folder):
    """A table with `animal`, `date` and daily totals, as a file that `replay` and `backtest` read."""
    path = folder / "days.csv"
    table = table.sort_values("date", kind="stable").rename(columns={"date": "time"})
    table.assign(interval_s=DAY).to_csv(path, index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
    return path


def daily_calvings(folder, seed=0):
    """Daily totals on made-up dates, and each cow's `calved` and `due` dates, which are some days apart."""
    days, random = pd.read_csv(folder / "days.csv", dtype={"animal": str}), np.random.default_rng(seed)
    cows = pd.DataFrame(index=pd.Index(days.animal.unique(), name="animal"))
    cows["calved"] = pd.Timestamp("2026-03-01") + pd.to_timedelta(random.integers(0, 45, len(cows)), "D")
    cows["due"] = cows.calved + pd.to_timedelta(random.normal(0, 5, len(cows)).round(), "D")
    days["date"] = days.animal.map(cows.calved) + pd.to_timedelta(days.day, "D")
    days = days.rename(columns={"eating_min": "grazing_min", "active_min": "activity"})
    return days[["date", "animal", "activity", "grazing_min", "ruminating_min"]], cows


def mastitis_cases(folder):
    """Daily totals of each case as an animal of her own, and each one's `cow`, `farm` and `diagnosed` date.

    The cases are years apart, so their dates are drawn within one season to keep the run short.
    """
    days = pd.read_csv(folder / "days.csv").query("mastitis == 1")
    days["animal"] = days.farm + days.cow.astype(str) + " " + days.diagnosed
    cases = days.groupby("animal")[["cow", "farm"]].first()
    offsets = np.random.default_rng(0).integers(0, 45, len(cases))
    cases["diagnosed"] = pd.Timestamp("2026-03-01") + pd.to_timedelta(offsets, "D")
    days["date"] = days.animal.map(cases.diagnosed) + pd.to_timedelta(days.day, "D")
    return days[["date", "animal", "activity", "lying_min"]], cases
