"""States that a collar has worked out itself, and told with its status."""

import numpy as np

from herdgate_bridge.readings import Array, Rows
from herdgate_bridge.wire.compact import model_name
from herdgate_bridge.wire.compact_layout import DOINGS, POSTURES

UNKNOWN_REASON = "her collar could not tell"


def told_states(status: Rows) -> Rows:
    """A row for each status that names a model, with the columns of a `state` message."""
    status = status.take(np.isfinite(status.get("model")))
    if not len(status):
        return Rows()
    behavior = _names(status["behavior"], DOINGS)
    is_known = status["behavior"] < len(DOINGS)
    columns = {
        "behavior": behavior,
        "confidence": np.where(is_known, np.minimum(status["confidence"], 1), np.nan),
        "posture": _names(status["posture"], POSTURES),
        "reason": np.where(is_known, np.array(None), UNKNOWN_REASON),
        "model": np.array([model_name(code) for code in status["model"].tolist()], object),
        "window_s": np.where(status["window_s"] > 0, status["window_s"], np.nan),
    }
    return Rows(status.who, status.time, columns)


def _names(codes: Array, names: tuple[str, ...]) -> Array:
    """None for a code that is unknown, or that a later collar has added."""
    places = np.where(codes < len(names), codes, len(names)).astype(np.intp)
    return np.array([*names, None], object)[places]
