"""The episodes of one kind at each sensitivity, by the gateway's own `Course`, without their words."""

from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from herdgate.core.alerts.course import RAISES, Course, Turn
from herdgate.core.alerts.episode import Watch
from herdgate.core.alerts.scores import AnimalHour, Scores
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array


class Alerts(NamedTuple):
    """Who had an alert, and when."""

    who: Array
    time: Array


class Sweep:
    """Follows each animal's scores of one kind, and notes when they raise an alert."""

    def __init__(self, herd: HerdState, kind: str, sensitivities: list[float]) -> None:
        """The `sensitivities` are in rising order."""
        self.kind, self._courses = kind, [Course(kind, each) for each in sensitivities]
        self._watches: dict[int, dict[Course, Watch]] = {}  # of the open episodes, by slot
        self._has_open = herd.column(f"backtest.{kind}", False)
        self._raised: dict[Course, list[tuple[int, float]]] = {course: [] for course in self._courses}

    def follow(self, scores: Scores, watched: Array) -> None:
        slots = scores.stretch.slots
        # Nothing can change for an animal with no open episode and a score too low to begin one.
        high = self._courses[-1].reaches(scores.by_kind[self.kind])
        may_change = watched & (np.logical_or.accumulate(high) | self._has_open[slots])
        for row, cells in groupby(np.argwhere(may_change.T).tolist(), key=itemgetter(0)):
            self._follow_animal(
                int(slots[row]), [AnimalHour(scores, self.kind, hour, row) for _, hour in cells]
            )

    def alerts(self) -> dict[float, Alerts]:
        """By sensitivity."""
        found = {}
        for course, raised in self._raised.items():
            who, time = np.array(raised).reshape(-1, 2).T
            found[course.sensitivity] = Alerts(who.astype(np.intp), time)
        return found

    def _follow_animal(self, slot: int, hours: list[AnimalHour]) -> None:
        before, watches = self._watches.pop(slot, {}), {}
        for course in self._courses:
            watch = before.get(course)
            for cow in hours:
                if watch:
                    turn = course.follow(watch, cow)
                elif course.score(cow) >= 1:
                    turn = Turn.ANEW
                else:
                    continue
                if turn is None:
                    continue
                if turn in RAISES:
                    self._raised[course].append((slot, cow.time))
                if watch and turn is Turn.WORSE:
                    course.note_raised(watch, cow)
                else:
                    watch = course.start(cow) if turn is Turn.ANEW else None
            if watch:
                watches[course] = watch
        self._watches[slot], self._has_open[slot] = watches, bool(watches)
