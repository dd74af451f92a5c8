"""A collar whose clock is wrong. `collar_clocks` finds it, and has timed its readings by arrival."""

import numpy as np

from herdgate.alert_kinds import WRONG_CLOCK
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.collar_clocks import ClockNews
from herdgate.core.durations import DAY_S
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array

REPLACED_S = DAY_S  # if she is heard for this long with no wrong stamp, she has been given another collar
LAST_DATE_S = 253402214400  # in the year 9999


class WrongClocks:
    """Raises and clears the alert."""

    def __init__(self, herd: HerdState, episodes: Episodes) -> None:
        self._episodes = episodes
        self._wrong_at = herd.column("alerts.wrong_clock.at", -np.inf, durable=True, arrival=True)

    def follow(self, slot: int, news: ClockNews, now: float) -> None:
        if news.stamp is None:
            self._episodes.end(slot, WRONG_CLOCK, now)
            return
        self._wrong_at[slot] = now
        if not self._episodes.is_open(WRONG_CLOCK)[slot]:
            self._episodes.begin(
                slot, WRONG_CLOCK, now, _finding("her collar's", news.stamp, news.since, now)
            )

    def follow_on_feeder(self, news: ClockNews, now: float) -> None:
        """The hub sees only the times that were put right, so the feeder raises this one, by collar."""
        if news.stamp is None:
            self._episodes.end_for_gateway(WRONG_CLOCK, news.collar, now)
        else:
            finding = _finding(f"collar {news.collar}'s", news.stamp, news.since, now)
            self._episodes.begin_for_gateway(WRONG_CLOCK, news.collar, now, finding)

    def heard(self, slots: Array, now: float) -> None:
        slots = slots[self._episodes.is_open(WRONG_CLOCK)[slots]]
        for slot in slots[now - self._wrong_at[slots] > REPLACED_S].tolist():
            self._episodes.end(slot, WRONG_CLOCK, now)


def _finding(whose: str, stamp: float, since: float, now: float) -> Finding:
    date = np.datetime64(int(np.clip(stamp, 0, LAST_DATE_S)), "s").astype("datetime64[D]")
    reason = f"{whose} clock says {date}, so its readings are timed as they arrive"
    return Finding(reason, min(since, now), {"days_off": float(round((stamp - now) / DAY_S))})
