"""Loggers that take one sample in five seconds or more.

Such a sample is alone in its span, and shows no motion by itself. It is measured together with her next one,
and stands for the time until then. The next one is always in hand, since it is what closes the span.
"""

import numpy as np

from herdgate.core import grouped
from herdgate.core.features import motion
from herdgate.core.features.windows import Block
from herdgate.core.state import HerdState
from herdgate_bridge.readings import ACCELEROMETER, Array, Rows

SPARSE_SAMPLES = 2  # a span with more is of a collar that samples densely, whose gaps are outages
# A gap is an outage too if it is longer than both this and so many times her gap before.
USUAL_GAP_S, USUAL_GAPS = 60, 3


class LoneSamples:
    """Gives motion to the spans that have a single sample."""

    def __init__(self, herd: HerdState) -> None:
        self._last_end = herd.column("lone_samples.last_end", -np.inf)  # of her last span, if that was sparse

    def measure(self, spans: Rows, samples: Rows, first: Array) -> None:
        """Fill in those spans. `first` is where each span begins among the `samples`."""
        sparse_end = np.where(spans["samples"] <= SPARSE_SAMPLES, spans.time, -np.inf)
        before_s = spans.time - grouped.carry(spans.who, sparse_end, self._last_end)
        lone = np.flatnonzero((spans["samples"] == 1) & (before_s <= motion.MAX_PERIOD_S))
        if not len(lone):
            return
        own = first[lone]
        following = np.minimum(own + 1, len(samples) - 1)
        start = spans.time[lone] - motion.SPAN_S
        until = np.floor(samples.time[following] / motion.SPAN_S) * motion.SPAN_S
        longest_s = np.clip(USUAL_GAPS * before_s[lone], USUAL_GAP_S, motion.MAX_PERIOD_S)
        paired = (samples.who[following] == samples.who[own]) & (until > start) & (until - start <= longest_s)
        lone, own, start, until = (each[paired] for each in (lone, own, start, until))
        if not len(lone):
            return
        for name, values in motion.motion(Block(samples.only(ACCELEROMETER), own, 2)).items():
            spans[name][lone] = values
        spans["seconds"][lone], spans["weight"][lone] = motion.SPAN_S, (until - start) / motion.SPAN_S
        spans["stands_for_s"][lone], spans["stands_until"][lone] = until - start, until
