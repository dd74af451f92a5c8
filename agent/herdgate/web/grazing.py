"""Where the herd has grazed, as a grid of squares in five shades."""

from collections.abc import Collection
from typing import Any

import numpy as np

from herdgate.core.geo import LocalFrame
from herdgate.core.herd.paddock_use import LONGEST_TOTAL_S
from herdgate.store.history import History
from herdgate.store.summaries import Sample, sample
from herdgate_bridge.readings import Array

MAX_SPELLS = 500  # of four hours of one animal, which is 12,000 positions at most
SQUARES_M = (10, 15, 20, 30, 50, 100, 200, 500, 1000, 5000, 50_000)
MAX_SQUARES = 3000
MIN_POSITIONS_PER_SQUARE = 5  # on average; with fewer, chance would paint the map
SHADES = 5


def grazing_grid(history: History, animals: Collection[str], since: float, until: float) -> dict[str, Any]:
    """Where no collar counts grazing, every position weighs the same, and the caption says so."""
    taken = sample(history, animals, since, until, ("grazing_min", "interval_s"), MAX_SPELLS)
    share = _grazing_share(taken)
    knows_grazing = bool((share > 0).any())
    weight = share if knows_grazing else np.ones(len(share))
    lat, lon, weight = (each[weight > 0] for each in (taken.positions["lat"], taken.positions["lon"], weight))
    if not len(weight):
        return {"cells": [], "extent": [], "caption": "No positions were stored in this time."}
    frame = LocalFrame(float(np.median(lat)), float(np.median(lon)))
    east_m, north_m = frame.to_meters(lat, lon)
    for side_m in SQUARES_M:
        # As a complex number, a square's row and column are one value, which sorts quickly.
        squares, which = np.unique(north_m // side_m + 1j * (east_m // side_m), return_inverse=True)
        if len(squares) <= min(MAX_SQUARES, max(len(weight) / MIN_POSITIONS_PER_SQUARE, 50)):
            break
    next_lat, next_lon = frame.to_degrees(np.array(side_m), np.array(side_m))
    source = "" if taken.is_whole else ", from a sample of the positions"
    caption = (
        "Time spent grazing" if knows_grazing else "No collar counted grazing, so this is all their time"
    )
    return {
        "cells": np.column_stack([squares.real, squares.imag, _shades(np.bincount(which, weight))])
        .astype(int)
        .tolist(),
        "south": frame.lat,
        "west": frame.lon,
        "lat_step": float(next_lat - frame.lat),
        "lon_step": float((next_lon - frame.lon) % 360),
        "extent": extent(lat, lon),
        "caption": f"{caption}, in squares of {side_m:,} m{source}.",
    }


def extent(lat: Array, lon: Array) -> list[list[float]]:
    """Two corners around nearly all, since one wild fix must not shrink the farm to a dot."""
    return np.quantile([lat, lon], [0.01, 0.99], axis=1, method="nearest").tolist() if len(lat) else []


def _grazing_share(taken: Sample) -> Array:
    """For each position, how much of the interval around it she grazed; 0 if that is not known."""
    positions, totals = taken.positions, taken.totals
    totals = totals.take(np.isfinite(totals["grazing_min"]) & (totals["interval_s"] <= LONGEST_TOTAL_S))
    if not len(totals):
        return np.zeros(len(positions))
    totals = totals.take(np.lexsort((totals.time, totals.who)))
    before = np.searchsorted(totals.who + 1j * totals.time, positions.who + 1j * positions.time, "right") - 1
    around = totals.take(np.maximum(before, 0))
    is_within = (
        (before >= 0) & (around.who == positions.who) & (positions.time < around.time + around["interval_s"])
    )
    return np.where(is_within, 60 * around["grazing_min"] / np.maximum(around["interval_s"], 1), 0)


def _shades(weights: Array) -> Array:
    """In even steps up to nearly the most, so that a crowd at a gate does not pale all the rest."""
    return np.minimum(weights / np.quantile(weights, 0.95) * SHADES, SHADES - 1).astype(int)
