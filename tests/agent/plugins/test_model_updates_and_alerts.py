"""A change of model must not look like a change in the cows."""

import numpy as np
import pytest

from herdgate_bridge.readings import Provenance, Readings
from support.collar import T0, leaf, new_pipeline

COWS = list("abcdefgh")


def alerts_after_a_drop(models):
    """From day 12, one cow's minutes of rumination and grazing halve. `models` made them before and after."""
    pipeline, random, messages = new_pipeline(), np.random.default_rng(0), []
    for hour in range(15 * 24):
        late, time = hour >= 12 * 24, T0 + 3600.0 * hour
        usual = {"ruminating_min": 18, "grazing_min": 20, "activity": 80}
        totals = {name: level * random.normal(1, 0.1, len(COWS)) for name, level in usual.items()}
        for name in "ruminating_min", "grazing_min":
            totals[name][0] *= 0.5 if late else 1
        totals["interval_s"] = np.full(len(COWS), 3600.0)
        about = {"kind": "totals", "collars": COWS, "provenance": Provenance(counted_by=models[late])}
        readings = Readings(np.arange(len(COWS)), np.full(len(COWS), time), totals, **about)
        messages += pipeline.feed([readings], time + 3600)
    return {(alert["animal"], alert["kind"]) for alert in leaf(messages, "alert")}


@pytest.mark.parametrize(("models", "alerts"), [(("old", "old"), {("a", "health")}), (("old", "new"), set())])
def test_a_drop_that_comes_with_a_new_model_raises_nothing(models, alerts):
    assert alerts_after_a_drop(models) == alerts
