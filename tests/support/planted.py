"""Made-up herds whose groups are known."""

import numpy as np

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
    return TimeBudgets([f"cow{n:03}" for n in range(animals)], behaviors, minutes, np.arange(24 * days) // 24), group


# How strongly she is drawn to the middle, how fast she moves, and when she sets out.
TEMPERS = {"bold": (0.5, 0.8, 2), "shy": (0.0, 0.15, 0), "slow": (0.12, 0.4, 20), "restless": (0.0, 1.6, 0)}


def planted_trials(seed, tempers=("bold", "shy", "restless"), each=10):
    """Forty seconds at 5 Hz in an arena 10 units wide with a stranger at 0, 0; and each trial's group."""
    random = np.random.default_rng(seed)
    group = np.arange(each * len(tempers)) % len(tempers)
    pull, speed, wait_s = np.array([TEMPERS[tempers[n]] for n in group]).T * random.lognormal(
        0, 0.1, (3, len(group))
    )
    time = np.arange(200) / 5
    place, velocity, path = np.full((len(group), 2), -4.0), np.zeros((len(group), 2)), []
    for now in time:
        velocity = 0.8 * velocity + 0.6 * speed[:, None] * random.normal(size=place.shape)
        place = (place + (velocity - (pull * (now > wait_s))[:, None] * place) / 5).clip(-5, 5)
        path.append(place)
    return [Trial(f"dog{n}", "", time, points) for n, points in enumerate(np.stack(path, axis=1))], group
