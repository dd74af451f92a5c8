"""A backtest as a careful pandas script: heat and health scores from activity, at seven sensitivities.

It works on whole (hours, cows) frames, and leaves out what cannot be done that way: keeping events out of
the baselines, the checks on the collar, and the rules on other totals.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

SENSITIVITIES = np.array([0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5])


def score(departure, first_spread, spreads, least, most):
    spread = departure.abs().shift(24).fillna(first_spread).ewm(alpha=1 / 480).mean()
    return (departure / (spreads * spread).clip(least, most)).to_numpy()


def episodes(scores, calm_h):
    is_open = np.zeros((len(SENSITIVITIES), scores.shape[1]), bool)
    high_at, raised = np.zeros(is_open.shape), []
    for hour, row in enumerate(scores):
        weighed = SENSITIVITIES[:, None] * row
        high_at[weighed >= 0.5] = hour
        raised += [(setting, cow, hour) for setting, cow in np.argwhere(~is_open & (weighed >= 1))]
        is_open = (is_open | (weighed >= 1)) & (hour - high_at < calm_h)
    return pd.DataFrame(raised, columns=["setting", "cow", "hour"], dtype=int)


def main(table, events_path):
    totals = pd.read_csv(table, dtype={"animal": "category", "time": "category"})
    hour = pd.to_datetime(totals.time.cat.categories).floor("h")[totals.time.cat.codes]
    seen = totals.activity.groupby([hour, totals.animal], observed=True).mean().unstack().asfreq("h")
    usual = seen.groupby(seen.index.hour).transform(lambda same: same.ewm(alpha=0.2).mean().shift())
    usual.iloc[: 4 * 24] = np.nan
    level = usual.rolling(24, 18).mean()
    rise = (seen - usual).rolling(15, 12).mean() / level.clip(lower=level.median(axis=1), axis=0)
    drop = 1 - seen.rolling(24, 18).mean() / level
    rise, drop = (each.sub(each.median(axis=1), axis=0) for each in (rise, drop))
    found = {
        "heat": episodes(score(rise, 0.14, 4.2, 0.35, None), 24),
        "health": episodes(score(drop, 0.11, 4.5, 0.35, 0.47), 18),
    }

    days, pairs = seen.resample("D").mean(), seen.resample("2h").mean()
    ratio = days / days.rolling(10, 5).mean().shift()
    values = pairs.to_numpy().ravel()
    high = (pairs > stats.gamma.ppf(0.9, *stats.gamma.fit(values[values > 0], floc=0))).resample("D").max()
    for flagged in (ratio >= 1.3, ratio <= 0.7, high):
        print((flagged & ~flagged.shift(fill_value=False)).sum().sum())

    events = pd.read_csv(events_path, dtype={"animal": str}, parse_dates=["date"])
    for kind, alerts in found.items():
        alerts["animal"] = seen.columns.astype(str)[alerts.cow]
        alerts["time"] = seen.index.tz_localize(None)[alerts.hour]
        both = alerts.merge(events[events.event == kind].reset_index())
        true = both[(both.time - both.date).dt.days.between(-1, 3)]
        print(kind, alerts.groupby("setting").size(), true.groupby("setting")["index"].nunique())


if __name__ == "__main__":
    main(*sys.argv[1:])
