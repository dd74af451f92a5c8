import numpy as np
import pytest

from herdgate.service import checkpoints
from herdgate.service.checkpoints import Checkpoints


@pytest.mark.parametrize(
    ("waited_s", "progress", "asked", "due"),
    [
        (40, [40, 40, 40], {}, False),
        (45, [0, 0, 0], {}, True),
        (0, [0, 0, 0], {"urgent": True}, True),
        (2, [50, 50, 0], {}, True),  # a backlog
        (1, [50, 50, 50], {}, False),
        (10, [900, 10, 10, 1e9], {}, False),  # one collar's totals, and a new collar
        (10, [0, 0, 0], {"wanted": True}, False),
        (20, [0, 0, 0], {"wanted": True}, True),
        (0, [0, 0, 0], {"wanted": True, "awaited": True}, True),
    ],
)
def test_when_one_is_due(monkeypatch, waited_s, progress, asked, due):
    monkeypatch.setattr(checkpoints.time, "monotonic", lambda: 0)
    schedule = Checkpoints(np.zeros(3))
    monkeypatch.setattr(checkpoints.time, "monotonic", lambda: waited_s)
    assert (
        schedule.due(
            np.array(progress, float), **{"urgent": False, "wanted": False, "awaited": False} | asked
        )
        == due
    )
