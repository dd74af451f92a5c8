"""Made-up herds whose groups are known."""

import numpy as np
import pandas as pd

from herdgate_models.analysis.budgets import TimeBudgets
from herdgate_models.analysis.trajectories import Trial

USUAL = np.array([0.25, 0.35, 0.25, 0.1, 0.05])


def planted_budgets(seed, animals=36, days=21, groups=3, apart=0.35, individual=0.0):
    """Hourly budgets of five behaviors, and each animal's group.

    Each group favors one behavior by the factor exp(`apart`). Days differ for the herd and for each animal,
    some animals are steadier than others, and hours are spent in bouts.
    """
    random = np.random.default_rng(seed)
    group = np.arange(animals) % groups
    own = apart * np.eye(5)[group] + random.normal(0, individual, (animals, 5))
    plasticity = random.uniform(0.06, 0.18, (animals, 1, 1))
    daily = random.normal(0, 0.05, (days, 5)) + plasticity * random.normal(size=(animals, days, 5))
    weight = np.repeat(USUAL * np.exp(own[:, None] + daily), 24, axis=1)
    bouts = random.standard_gamma(8 * weight)
    minutes = random.multinomial(60, bouts / bouts.sum(axis=2, keepdims=True)).astype(np.float32)
    behaviors = ["eating", "ruminating", "nonactive", "active", "highly_active"]
    return TimeBudgets(
        [f"cow{n:03}" for n in range(animals)], behaviors, minutes, np.arange(24 * days) // 24
    ), group


# Where an animal is at which second, in an arena 10 units wide with a stranger at 0, 0.
TEMPERS = {
    "bold": {0: (-4, -4), 2: (-4, -4), 7: (0, 0), 40: (0, 0)},
    "shy": {0: (-4, -4), 20: (-4, -1), 40: (-3, -4)},
    "wary": {0: (-4, -4), 15: (-4, 3), 24: (-3, 4), 32: (0, 0), 40: (3, -3)},
    "restless": {0: (-4, -4), 6: (4, -4), 12: (4, 4), 18: (-4, 4), 24: (-4, -4), 32: (4, -4), 40: (4, 4)},
}


def planted_trials(seed, tempers=("bold", "shy", "wary"), each=10):
    """Forty seconds at 5 Hz, each along its temper's route with its own pace and detours; and the groups."""
    random = np.random.default_rng(seed)
    groups, time, trials = np.arange(each * len(tempers)) % len(tempers), np.arange(200) / 5, []
    for number, group in enumerate(groups):
        route = TEMPERS[tempers[group]]
        when = np.array(list(route)) * random.lognormal(0, 0.08)
        where = np.array(list(route.values())) + random.normal(0, 0.3, (len(route), 2))
        points = np.column_stack([np.interp(time, when, axis) for axis in where.T])
        trials.append(Trial(f"dog{number}", "", time, points + random.normal(0, 0.02, points.shape)))
    return trials, groups


def budget_table(budgets, start_s=1_780_272_000):
    """A row for each animal and hour, with the first four behaviors under their standard names."""
    who, hour = np.nonzero(budgets.minutes.any(axis=2))
    minutes = budgets.minutes[who, hour].astype(float)
    minutes = np.column_stack([minutes[:, :3], minutes[:, 3:].sum(axis=1)])
    table = pd.DataFrame(minutes, columns=["grazing_min", "ruminating_min", "resting_min", "walking_min"])
    time = pd.to_datetime(start_s + 3600 * hour, unit="s").strftime("%Y-%m-%dT%H:%M:%SZ")
    return table.assign(time=time, animal=np.array(budgets.animals)[who])


def trial_table(trials):
    parts = [
        {"animal": each.animal, "time": each.time, "x": each.points[:, 0], "y": each.points[:, 1]}
        for each in trials
    ]
    return pd.concat(map(pd.DataFrame, parts))
