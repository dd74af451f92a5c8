"""How long an interval waits for an animal's samples and fixes before it is closed."""

import numpy as np

from herdgate.core.features.extractor import Extractor
from herdgate.core.features.gps import FIXES_LEAD_S
from herdgate.core.features.recipe import Recipe
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array

PATIENCE_S = 900  # an interval waits for each of her streams that was heard this recently
MAX_PATIENCE_S = 7200  # or, for a slow receiver, within one and a half of its steps


def complete_until(herd: HerdState, extractor: Extractor, recipe: Recipe, now: float) -> Array:
    """By slot: the time up to which her totals are complete."""
    imu, fix, everyone = extractor.imu_streams, extractor.fix_streams, np.arange(len(herd))
    by_imu = np.floor(imu.latest[everyone] / recipe.imu.hop_s) * recipe.imu.hop_s
    by_fix = fix.latest[everyone]
    # On fixes alone, her behavior is known only after the look-ahead; or her IMU is yet to be heard.
    by_fix -= np.where(extractor.lacks_imu(everyone, by_fix), max(recipe.gps.span_s, FIXES_LEAD_S), 0)
    fix_patience_s = np.clip(1.5 * extractor.tracks.step_s[everyone], PATIENCE_S, MAX_PATIENCE_S)
    imu_patience_s = np.maximum(1.5 * extractor.imu_period_s[everyone], PATIENCE_S)
    waited_for = (now - imu.heard[everyone] < imu_patience_s) & (now - fix.heard[everyone] < fix_patience_s)
    return np.where(waited_for, np.minimum(by_imu, by_fix), np.maximum(by_imu, by_fix))
