"""How often each collar reports, how many of its reports are lost, and so how long a gap can be chance.

A thin radio loses reports at random. If it loses a share p of them, n in a row are lost with the chance p^n.
So the worse a collar's link, the more reports it must miss before its silence means anything.

The share is learned from the gaps in which one report is missing, against those in which none is. Longer gaps
are left out, since a milking or an outage says nothing of the link.

A new collar is taken for a slow one until it has shown its pace, which one that streams does at once.
"""

import numpy as np

from herdgate.core.durations import DAY_S
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array

MISSED_REPORTS = (3, 12)  # on a perfect link, and on the worst
CHANCE_EVERY_S = 1000 * DAY_S  # how seldom one collar's link may lose so many in a row
MEMORY_REPORTS = 300
HERD_REPORTS = 30  # the herd's loss counts for this many of a collar's own reports
GAPS_TO_LEARN = 3  # the cadence needs two, and the one after switching on may be any part of a gap
ASSUMED_GAP_S = 1800  # until then
UNKNOWN_PACE_LIMIT_S = (MISSED_REPORTS[0] + 0.5) * ASSUMED_GAP_S


class ReportPace:
    """Each collar's usual gap and its link's loss."""

    def __init__(self, herd: HerdState, shortest_limit_s: float) -> None:
        self._herd, self._shortest_limit_s = herd, shortest_limit_s
        self._gap_s = herd.column("silence.gap_s", np.float32("nan"))
        self._cadence_s = herd.column("silence.cadence_s", np.float32(0), durable=True)
        self._interval_s = herd.column("silence.interval_s", np.float32(0), durable=True)
        self._gaps_to_learn = herd.column("silence.gaps_to_learn", np.int8(0), durable=True)
        # Fading counts of her gaps in which no report was lost, and in which one was.
        self._none_lost = herd.column("silence.none_lost", np.float32(0), durable=True)
        self._one_lost = herd.column("silence.one_lost", np.float32(0), durable=True)

    def note_new(self, slots: Array) -> None:
        """These collars have been heard for the first time."""
        self._gaps_to_learn[slots] = GAPS_TO_LEARN

    def note_streaming(self, slots: Array) -> None:
        """These send many readings between two looks, so their pace is not in doubt."""
        self._gaps_to_learn[slots] = 0

    def note_intervals(self, slots: Array, interval_s: Array) -> None:
        """Totals come no more often than their intervals end."""
        self._interval_s[slots] = np.nan_to_num(interval_s)

    def note_gaps(self, slots: Array, gap_s: Array) -> None:
        """These collars have been heard again, after so long."""
        if gap_s.max(initial=0) * MISSED_REPORTS[1] > self._shortest_limit_s:
            self._learn_loss(slots, gap_s)
        # The shorter of the last two gaps is her cadence, so that one outage is not taken for it.
        self._cadence_s[slots] = np.fmin(gap_s, self._gap_s[slots])
        self._gap_s[slots] = gap_s
        self._gaps_to_learn[slots] = np.maximum(self._gaps_to_learn[slots] - 1, 0)

    def usual_gap_s(self, slots: Array) -> Array:
        return np.maximum(self._cadence_s[slots], self._interval_s[slots]).astype(float)

    def limit_s(self, slots: Array) -> Array:
        """The gap after which each is silent: half a usual gap past the last report that she may miss."""
        usual_s = np.maximum(self.usual_gap_s(slots), ASSUMED_GAP_S * (self._gaps_to_learn[slots] > 0))
        return np.maximum(self._shortest_limit_s, (self._reports_to_miss(slots, usual_s) + 0.5) * usual_s)

    def _learn_loss(self, slots: Array, gap_s: Array) -> None:
        usual_s = self.usual_gap_s(slots)
        lost = np.rint(gap_s / np.where(usual_s > 0, usual_s, np.nan)) - 1
        for counts, counted in (self._none_lost, lost == 0), (self._one_lost, lost == 1):
            counts[slots] = counts[slots] * (1 - 1 / MEMORY_REPORTS) + counted

    def _reports_to_miss(self, slots: Array, usual_s: Array) -> Array | int:
        count = len(self._herd)
        if not self._one_lost[:count].any():
            return MISSED_REPORTS[0]
        herd_loss = self._one_lost[:count].sum() / (self._none_lost[:count].sum() + HERD_REPORTS)
        loss = (self._one_lost[slots] + HERD_REPORTS * herd_loss) / (self._none_lost[slots] + HERD_REPORTS)
        chance = np.maximum(usual_s, 1) / CHANCE_EVERY_S
        return np.ceil(np.log(chance) / np.log(loss.clip(1e-9, 0.9))).clip(*MISSED_REPORTS)
