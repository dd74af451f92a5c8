"""Whether a collar is on a cow and its sensor sound, from hourly totals alone."""

import numpy as np

from herdgate.core.state import HerdState
from herdgate.core.totals.hours import HOUR_S, SIGNALS
from herdgate_bridge.readings import Array, Rows

NOISE_MG = 8.5  # no living neck is this still for a whole interval
STEADY_NOISE_MG = 30  # nor this still and unchanging; a poor accelerometer may be
NIL_SHARE = 0.02  # of her mean, on a vendor's scale
# Vendors' scales count a resting cow as zero, and healthy cows have shown eight such hours in a row.
OFF_H = {"milli-g": 3, "steady": 9, "vendor": 10}
CHEWING_MIN = 2  # an hour; a collar on the ground neither ruminates nor eats
ON_AGAIN_H = 3
STEADY = 1.04  # the highest activity of a steady run over its lowest
STUCK_H = 24
STUCK_INTERVALS = 12
LEVEL_MEMORY_H = 240
SPIKE = 6  # times the most that she has done lately
MAX_SPIKE_H = 2  # anything longer is her doing
SPIKE_MEMORY_H = 14 * 24
ERRATIC_SPIKES = (2.5, 0.25)  # to begin and to end

State = dict[str, Array]
_CHEWING = [SIGNALS.index("ruminating_min"), SIGNALS.index("grazing_min")]
_FIELDS = (
    *("level", "level_h", "flat_h", "moving_h", "off"),
    *("steady_h", "low", "peak"),
    *("ceiling", "spike_h", "spikes", "erratic"),
)


class Wear:
    def __init__(self, herd: HerdState, name: str, sensitivity: float) -> None:
        self._state = herd.column(f"{name}.wear", np.float32(0), (len(_FIELDS),), durable=True)
        self._sensitivity = sensitivity or 1  # the other rules need to know, even if nobody is to be told

    def advance(self, hours: Rows) -> State:
        """For one hour of each animal: the fields above, and `stuck`, `doubtful` and `came_off`."""
        stored = self._state.take(hours.who, axis=0).T.copy()
        before = dict(zip(_FIELDS, stored, strict=True))
        after = _steadiness(before, hours) | self._spikes(before, hours)
        chewing = np.nansum(hours["values"][:, _CHEWING], axis=1) >= CHEWING_MIN
        after |= self._stillness(before, after, hours, chewing)
        known = np.isfinite(hours["values"][:, 0])
        stored = np.where(known, np.array([after[name] for name in _FIELDS], np.float32), stored)
        self._state[hours.who] = stored.T
        state = dict(zip(_FIELDS, stored, strict=True))
        off = state["off"] > 0
        stuck = ~off & (
            state["steady_h"] >= np.maximum(STUCK_H / self._sensitivity, STUCK_INTERVALS * _interval_h(hours))
        )
        came_off = off & (before["off"] == 0)
        # A collar that lies quite still may be on the ground. Until it moves, nothing is said of the cow.
        lay_still = hours["in_milli_g"] & (hours["low"] < NOISE_MG) & ~chewing
        state["doubtful"] = (state["flat_h"] > 1) | lay_still
        return state | {"off": off, "came_off": came_off, "stuck": stuck, "erratic": state["erratic"] > 0}

    def _stillness(self, before: State, after: State, hours: Rows, chewing: Array) -> State:
        activity, milli_g, level = hours["values"][:, 0], hours["in_milli_g"], before["level"]
        humming = milli_g & (after["peak"] < STEADY_NOISE_MG)
        nil = np.where(milli_g, hours["peak"] < NOISE_MG, activity <= NIL_SHARE * level)
        hummed_h = humming * after["steady_h"] * (after["steady_h"] > 2 * _interval_h(hours))
        flat_h = np.where(nil, before["flat_h"] + 1, hummed_h) * ~chewing
        steady_h = after["steady_h"] * ~(chewing & (nil | humming))  # nor are a still cow's totals stuck
        moving_h = (flat_h == 0) * (before["moving_h"] + 1)
        limit_h = np.where(milli_g, np.where(nil, OFF_H["milli-g"], OFF_H["steady"]), OFF_H["vendor"])
        limit_h = limit_h / self._sensitivity
        off = (flat_h >= limit_h) | ((before["off"] > 0) & (moving_h < ON_AGAIN_H))
        worn = ~off & (after["spike_h"] == 0)
        level_h = np.minimum(before["level_h"] + worn, LEVEL_MEMORY_H)
        level = level + worn * (activity - level) / np.maximum(level_h, 1)
        return {
            "level": level,
            "level_h": level_h,
            "flat_h": flat_h,
            "moving_h": moving_h,
            "off": off,
            "steady_h": steady_h,
        }

    def _spikes(self, before: State, hours: Rows) -> State:
        """Corrupt records show as lone values far above anything that she does."""
        above = (hours["peak"] > SPIKE * before["ceiling"]) & (before["level_h"] >= 48) & (before["off"] == 0)
        spike = above & (before["spike_h"] < MAX_SPIKE_H)
        spikes = before["spikes"] * (1 - 1 / SPIKE_MEMORY_H) + (~above & (before["spike_h"] > 0))
        fading = before["ceiling"] * (1 - (before["off"] == 0) / SPIKE_MEMORY_H)
        limit = np.where(before["erratic"] > 0, ERRATIC_SPIKES[1], ERRATIC_SPIKES[0] / self._sensitivity)
        return {
            "ceiling": np.where(spike, fading, np.fmax(fading, hours["peak"])),
            "spike_h": spike * (before["spike_h"] + 1),
            "spikes": spikes,
            "erratic": spikes >= limit,
        }


def _interval_h(hours: Rows) -> Array:
    """A longer interval is spread evenly over its hours, which makes them no evidence of steadiness."""
    return np.maximum(hours["interval_s"] / HOUR_S, 1)


def _steadiness(before: State, hours: Rows) -> State:
    low, peak = np.fmin(before["low"], hours["low"]), np.fmax(before["peak"], hours["peak"])
    goes_on = peak <= STEADY * low
    low, peak = np.where(goes_on, low, hours["low"]), np.where(goes_on, peak, hours["peak"])
    return {
        "steady_h": np.where(goes_on, before["steady_h"] + 1, peak <= STEADY * low),
        "low": low,
        "peak": peak,
    }
