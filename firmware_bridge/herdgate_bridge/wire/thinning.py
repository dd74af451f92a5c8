"""A sensor may tell its temperature with every sample, where once a second says as much."""

import math

import numpy as np

from herdgate_bridge.readings import Readings


class StatusThinner:
    """Keeps the first status of each second, on a link with one collar."""

    def __init__(self) -> None:
        self._second = math.nan

    def __call__(self, batch: list[Readings]) -> list[Readings]:
        parts = (self._thinned(readings) if readings.kind == "status" else readings for readings in batch)
        return [readings for readings in parts if len(readings)]

    def _thinned(self, status: Readings) -> Readings:
        seconds = np.floor(status.time)
        first = np.diff(seconds, prepend=self._second) != 0
        self._second = seconds[-1]
        return status.take(np.flatnonzero(first))
