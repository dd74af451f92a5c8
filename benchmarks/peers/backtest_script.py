"""A backtest by pandas, NumPy and SciPy: the six rules that the benchmark's totals feed, at seven settings.

An hour is learned only if no alert followed it within a day, so the hours go in a loop, each herd-wide.
It takes one group in UTC with no hour missing, and has no checks on the collars.
"""

import os
import sys

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as herdgate does: idle threads would only spin

import numpy as np
import pandas as pd
from scipy import special

SETTINGS = np.array([0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5], np.float32)
SIGNALS = ["activity", "ruminating_min", "grazing_min", "lying_min"]
# The measures: restlessness, stillness, activity, rumination, eating and lying.
SIGNAL, WINDOW_H = [0, 0, 0, 1, 2, 3], np.array([[15], [8], [24], [15], [24], [8]])
FIRST_SPREAD = np.array([[0.14], [0.2], [0.11], [0.11], [0.13], [6]], np.float32)
SCALING = np.array([[0, 0, -0.3, -0.3, -0.3, 0], [np.inf] * 5 + [0]], np.float32)[..., None]
DROP_RANGE = np.array([[0.35, 0.3, 0.5], [0.47, 0.6, 0.7]], np.float32)[..., None]


def median(rows):
    ordered = np.sort(rows)
    return (ordered[..., [rows.shape[-1] // 2]] + ordered[..., [(rows.shape[-1] - 1) // 2]]) / 2


def rules(own, departure, spread, seen, usual):
    rise, drop = np.minimum(departure, 2 * own), np.minimum(-departure, -2 * own)
    heat = rise[0] / np.maximum(4.2 * spread[0], 0.35) * (1 + 0.5 * (-departure[3]).clip(0, 0.5))
    drops = drop[2:5] / (4.5 * spread[2:5]).clip(*DROP_RANGE)
    drops[1:] *= (departure[0] <= 0.15) & (departure[2] <= 0.15)
    still, down = drop[1] / 0.9 * (seen[1] <= 0.1 * usual[1]), rise[5] / 18 * (seen[5] >= 59)
    return heat, np.max([*drops, still, down], axis=0)


def judge(values):
    """Heat and health scores as (2, hours, cows), from values as (hours, signals, cows)."""
    hours, _, cows = values.shape
    windows = (np.arange(24, 0, -1) <= WINDOW_H) / WINDOW_H
    windows, by_signal = windows.astype(np.float32)[:, None], values.transpose(1, 0, 2)[SIGNAL]
    expected, scores = np.zeros_like(by_signal), np.zeros((2, hours, cows), np.float32)
    by_clock, days = np.zeros((24, len(SIGNAL), cows), np.float32), np.zeros((24, cows), np.float32)
    sizes, spread = np.zeros_like(by_clock), np.repeat(FIRST_SPREAD, cows, axis=1)
    event_at, heat_at, peak, spent = np.full(cows, -99), np.full(cows, -999), np.ones(cows), np.zeros(cows)
    for hour in range(24, hours):
        clock, learnable, day = hour % 24, event_at < hour - 24, slice(hour - 23, hour + 1)
        days[clock] = np.minimum(days[clock] + learnable, 5)
        by_clock[clock] += (by_signal[:, hour - 24] - by_clock[clock]) * learnable / days[clock]
        expected[:, hour] = by_clock[clock]
        if hour < 119:
            continue
        if hour >= 143:
            spread += (np.minimum(sizes[clock], 3 * spread) - spread) / min(hour - 70, 480)
        seen, usual = ((windows @ each[:, day])[:, 0] for each in (by_signal, expected))
        level = np.maximum(usual[2], median(usual[2]))
        own = (seen - usual) / np.array([level, level, *usual[2:5], np.ones_like(level)])
        shared = median(own)
        departure = (own - shared) / (1 + shared.clip(*SCALING))
        sizes[clock] = np.abs(departure)
        rise, health = rules(own, departure, spread, seen, usual)
        since_h = hour - heat_at
        heat = rise / np.where((since_h > 24) & (since_h < 16 * 24), np.minimum(peak, 1.75), 1)
        peak = np.where(heat >= 1, np.where(since_h <= 24, np.maximum(peak, rise), rise), peak)
        heat_at[heat >= 1] = hour
        spent = (spent + np.where(health >= 1, 1 / 168, np.where(heat >= 1, 1 / 30, -1 / 504))).clip(0, 1)
        event_at[((heat >= 1) | (health >= 1)) & (spent < 1)] = hour
        scores[:, hour] = heat, health
    return scores


def episodes(scores, calm_h):
    is_open = np.zeros((len(SETTINGS), scores.shape[1]), bool)
    high_at, raised = np.zeros(is_open.shape), []
    for hour, row in enumerate(scores):
        weighed = SETTINGS[:, None] * row
        high_at[weighed >= 0.5] = hour
        raised += [(setting, cow, hour) for setting, cow in np.argwhere(~is_open & (weighed >= 1))]
        is_open = (is_open | (weighed >= 1)) & (hour - high_at < calm_h)
    return pd.DataFrame(raised, columns=["setting", "cow", "hour"], dtype=int)


def main(table, events_path):
    types = {"animal": "category", "time": "category"} | dict.fromkeys(SIGNALS, "float32")
    totals = pd.read_csv(table, dtype=types)
    hour = pd.Categorical(pd.to_datetime(totals.time.cat.categories).floor("h"))[totals.time.cat.codes]
    hourly = totals[SIGNALS].groupby([hour, totals.animal], observed=False).mean()
    hours, cows = pd.DatetimeIndex(hour.categories), totals.animal.cat.categories
    values = hourly.to_numpy().reshape(len(hours), len(cows), -1).transpose(0, 2, 1)
    heat, health = judge(values * np.array([[1], [4], [4], [4]], np.float32))
    found = {"heat": episodes(heat, 24), "health": episodes(health, 18)}

    seen = pd.DataFrame(values[:, 0], hours)
    days, pairs = seen.resample("D").mean(), seen.resample("2h").mean()
    ratio = days / days.rolling(10, 5).mean().shift()
    positive = pairs.to_numpy(float)[pairs > 0]
    gap = np.log(positive.mean()) - np.log(positive).mean()
    shape = 0.5 / gap
    for _ in range(8):
        shape -= (np.log(shape) - special.digamma(shape) - gap) / (1 / shape - special.zeta(2, shape))
    high = (pairs > positive.mean() / shape * special.gammaincinv(shape, 0.9)).resample("D").max()
    for flagged in (ratio >= 1.3, ratio <= 0.7, high):
        print((flagged & ~flagged.shift(fill_value=False)).sum().sum())

    events = pd.read_csv(events_path, dtype={"animal": str}, parse_dates=["date"])
    for kind, alerts in found.items():
        alerts["animal"] = cows.astype(str)[alerts.cow]
        alerts["time"] = hours.tz_localize(None)[alerts.hour] + pd.Timedelta("1h")
        both = alerts.merge(events[events.event == kind].reset_index())
        true = both[(both.time - both.date).dt.days.between(-1, 3)]
        print(kind, alerts.groupby("setting").size(), true.groupby("setting")["index"].nunique())


if __name__ == "__main__":
    main(*sys.argv[1:])
