"""Simulated overall budgets that mimic a sensor's noise and an animal's plasticity (LIT, section 2.2).

Redrawing every hour for every simulation would be nearly all of the work. Instead each animal-day is redrawn,
hour by hour, some dozens of times, and a simulation takes one redraw of each of its days. Days are
independent in the model, so every simulation is still an exact draw from it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from herdgate.core import grouped
from herdgate_bridge.readings import Array
from herdgate_models.analysis.budgets.tensor import TimeBudgets, shares
from herdgate_models.parallel import Workers

PAPER_DAYS, PAPER_SUBSAMPLE = 65, 14
MIN_REDRAWS = 32  # of a day; the noise variance comes out low by one part in this many
PRIOR_MIN = 1.0  # shared among the behaviors of an hour, so that one that was not seen can still be drawn
MIN_VARIANCE = 1e-12  # a behavior that two animals never show adds nothing to their distance


def _observed_shares(minutes: Array, redraws: int, random: Generator) -> Array:
    return np.broadcast_to(shares(minutes), (redraws, *minutes.shape))


def _dirichlet_shares(minutes: Array, redraws: int, random: Generator) -> Array:
    return shares(random.standard_gamma(minutes + PRIOR_MIN / minutes.shape[1], (redraws, *minutes.shape)))


def _counted(drawn: Array, total_min: Array, random: Generator) -> Array:
    trials = np.rint(total_min).astype(np.int64).clip(min=1)
    return random.multinomial(trials, drawn) * (total_min / trials)[:, None]


def _scaled(drawn: Array, total_min: Array, random: Generator) -> Array:
    return drawn * total_min[:, None]


# How an hour's shares are drawn, and how they become minutes.
SAMPLERS: dict[
    str, tuple[Callable[[Array, int, Generator], Array], Callable[[Array, Array, Generator], Array]]
] = {
    "multinomial": (_observed_shares, _counted),
    "dirichlet": (_dirichlet_shares, _scaled),
    "dirichlet-multinomial": (_dirichlet_shares, _counted),
}


@dataclass(frozen=True)
class Ensemble:
    """A herd's simulated overall budgets, and how much each animal's vary."""

    budgets: Array  # (simulations, animals, behaviors) shares
    variance: Array  # (animals, behaviors)
    days: Array  # (animals,) how many of her days a simulation takes


def usual_subsample(days: float) -> int:
    """The paper's 14 days, or the same share of a shorter record."""
    return int(np.clip(round(days * PAPER_SUBSAMPLE / PAPER_DAYS), 1, PAPER_SUBSAMPLE))


def simulate(
    budgets: TimeBudgets, sampler: str, subsample_days: int, simulations: int, seed: int, workers: Workers
) -> dict[str, Ensemble]:
    """The `noise` ensemble, which takes all days, and the `plasticity` ensemble, which takes a subsample."""
    days = budgets.days_observed
    # An animal with gaps gives the same share of her days, so that a short record counts as less certain.
    taken = np.rint(subsample_days * np.minimum(days / np.median(days), 1)).astype(int).clip(1, days)
    # One order of the days for each simulation, so that the whole herd is seen on the same days.
    priority = np.random.default_rng([seed, 0]).random((simulations, len(budgets.day_starts)))
    day = np.searchsorted(budgets.day_starts, np.arange(len(budgets.day)), side="right") - 1
    mimic = partial(_mimic, sampler, day, priority)
    drawn = workers.seeded_map(
        mimic, zip(budgets.minutes, taken, strict=True), "Simulating", [seed, 1], threads=True
    )
    simulated, variance = (np.stack(part, axis=-2) for part in zip(*drawn, strict=True))
    variance = variance.clip(min=MIN_VARIANCE)
    return {
        "noise": Ensemble(simulated[0], variance[0], days),
        "plasticity": Ensemble(simulated[1], variance[1], taken),
    }


def _mimic(
    sampler: str, day: Array, priority: Array, animal: tuple[Array, int], random: Generator
) -> tuple[Array, Array]:
    """Her budgets (2, simulations, behaviors) over all days and over a subsample, and their variances."""
    minutes, taken = animal
    observed = minutes.any(axis=1)
    minutes, day = minutes[observed].astype(float), day[observed]
    starts, simulations = grouped.starts(day), len(priority)
    redraws = min(simulations, max(MIN_REDRAWS, math.ceil(2 * simulations / len(starts))))
    draw_shares, to_minutes = SAMPLERS[sampler]
    hours = to_minutes(draw_shares(minutes, redraws, random), minutes.sum(axis=1), random)
    redrawn_days = np.add.reduceat(hours, starts, axis=1)
    choice = random.permuted(np.tile(np.arange(simulations)[:, None] % redraws, len(starts)), axis=0)
    order = np.argsort(priority[:, day[starts]], axis=1)
    days = redrawn_days[np.take_along_axis(choice, order, axis=1), order]
    # Any `taken` days in a row, round the shuffled order, are a subsample. The days that come first are the
    # simulation's own. The variance takes them all, or it would hang on how often an odd day was drawn.
    running = np.concatenate([days, days[:, :taken]], axis=1).cumsum(axis=1)
    subsamples = shares(running[:, taken:] - running[:, :-taken])
    whole = shares(running[:, len(starts) - 1])
    return np.stack([whole, subsamples[:, -1]]), np.stack([whole.var(axis=0), subsamples.var(axis=(0, 1))])
