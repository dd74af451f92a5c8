"""What a group does together, and what of that it does on most days.

An animal is *away* while she is unheard, or outside her paddock; each has a `Routine` of its own. An *outing*
is a time in which a good part of a group is away together. It begins when a quarter have gone, and ends when
all are back, or when most are and the rest have stopped coming.

An outing is *usual* if, on most of the last days, one began or was under way at about that time on the farm's
clock and, where places are known, went to the same place. It stays usual until it has lasted well beyond
those. Every outing is learned from, so a routine that wanders is followed, and one that stops is forgotten
within four days.
"""

import math
from datetime import datetime
from statistics import median_high
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct

from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array

MIN_TOGETHER = 3  # fewer animals are not a group's doing
TOGETHER_S = 3 * HOUR_S  # one who left longer ago than this has not left with the others
STRAGGLER_S = 1800  # the last few are waited for this long after the latest return
BATCH_S = 5400  # and more than a few for this long, since a herd may be milked in batches
GATHERING_S = 300  # while others left this lately, the rest may be about to follow

MOST_DAYS = ((2, 3), (4, 7))  # on two of the last three days, or on four of the last seven
MEMORY_DAYS = 7
WANDER_S = 2 * HOUR_S  # wide enough for a clock change that the farm's day does not follow
OVERSTAY_S = 5400
LONGEST_S = 18 * HOUR_S  # a night indoors is a routine, and a day-long outage is not
MAX_OUTINGS = 100
MAX_PLACES = 100
PLACE_STEP_M = 50

Point = tuple[float, float, float]  # in space, as in geo.py


class Place(Struct, array_like=True):
    """Where the middle of a group has been, and how far the group reached from there."""

    point: Point
    reach_m: float


class Outing(Struct):
    """A time in which a good part of a group was away."""

    start: float
    returned_at: float  # when the number away last fell, or its start
    away: int = 0
    size: int = 0  # of the group
    peak: int = 0  # the most that were away at once
    fewest: int = 0  # since a good part was last away
    end: float = math.inf
    places: list[Place] = []

    @property
    def is_most(self) -> bool:
        """Whether most of the group is away now."""
        return 2 * self.away > self.size

    @property
    def is_good_part(self) -> bool:
        return _is_good_part(self.away, self.size)

    @property
    def given_up_at(self) -> float:
        """When it ends, unless another animal comes back first."""
        if self.is_most:
            return math.inf
        if 2 * self.away > self.peak:
            return self.start + LONGEST_S
        return self.returned_at + (STRAGGLER_S if self.away <= few_of(self.size) else BATCH_S)

    def visit(self, place: Place) -> None:
        if len(self.places) < MAX_PLACES and self.distances_m(np.array([place.point]))[0] > PLACE_STEP_M:
            self.places.append(place)

    def distances_m(self, points: Array) -> Array:
        """From each point to the nearest of its places."""
        places = np.array([each.point for each in self.places]).reshape(-1, 1, 3)
        return np.asarray(np.linalg.norm(points - places, axis=2).min(axis=0, initial=np.inf))

    def reached(self, point: Point, within_m: float) -> bool:
        return any(math.dist(point, each.point) <= min(each.reach_m, within_m) for each in self.places)


class Outings(Struct):
    """Those of one group or port."""

    current: Outing | None = None
    past: list[Outing] = []  # oldest first


class SavedRoutine(Struct):
    """A routine as it is saved."""

    subjects: dict[str, Outings] = {}


class Absences(NamedTuple):
    """For each animal of a group: when she last left and last came back, or -inf if she never has."""

    left_at: Array
    back_at: Array

    @property
    def away(self) -> Array:
        return self.left_at > self.back_at

    @property
    def gathering(self) -> float:
        """How many must be leaving for the rest to be expected to follow."""
        size = len(self.left_at)
        return max(1, size // 50) if size >= MIN_TOGETHER else math.inf

    def leaving(self, time: float, step_s: float) -> Array:
        """Whether each has only just left. `step_s` is how often animals report."""
        return self.away & (self.left_at >= time - max(step_s, GATHERING_S))


def few_of(size: int) -> int:
    """How many of a group are the odd ones out."""
    return max(2, size // 10)


def _is_good_part(away: int, size: int) -> bool:
    return away >= max(MIN_TOGETHER, size / 4)


class Routine:
    """The outings of one kind, by subject: a group, or the collars of a port."""

    def __init__(self, herd: HerdState, name: str, zone: ZoneInfo) -> None:
        self._subjects, self._zone = herd.record(f"routine.{name}", SavedRoutine).subjects, zone

    def under_way(self) -> dict[str, Outing]:
        return {subject: each.current for subject, each in self._subjects.items() if each.current}

    def current(self, subject: str) -> Outing | None:
        return self._subjects[subject].current if subject in self._subjects else None

    def previous(self, subject: str) -> Outing | None:
        past = self._subjects[subject].past if subject in self._subjects else []
        return past[-1] if past else None

    def follow(self, subject: str, time: float, absences: Absences) -> Outing | None:
        """Count who is away at this time. Returns the outing that is under way, if one is."""
        outing, previous = self.current(subject), self.previous(subject)
        since = (outing.start if outing else time) - TOGETHER_S
        together = absences.away & (absences.left_at >= max(since, previous.end if previous else since))
        away = int(together.sum())
        size = away + int((~absences.away).sum())
        is_good_part = _is_good_part(away, size)
        if outing is None:
            if not is_good_part:
                return None
            outing = self.begin(subject, float(np.median(absences.left_at[together])))
        if away < outing.fewest:
            outing.returned_at = max(outing.returned_at, float(absences.back_at.max(initial=-math.inf)))
        outing.fewest = away if is_good_part else min(away, outing.fewest)
        outing.away, outing.size, outing.peak = away, size, max(away, outing.peak)
        if away and time < outing.given_up_at:
            return outing
        self.end(subject, outing.returned_at if 2 * away <= outing.peak else time)
        return None

    def begin(self, subject: str, start: float) -> Outing:
        outing = self._subjects.setdefault(subject, Outings()).current = Outing(start, start)
        return outing

    def end(self, subject: str, time: float) -> None:
        outings = self._subjects.get(subject)
        if outings and outings.current:
            outings.current.end = time
            recent = [each for each in outings.past if abs(time - each.start) < (MEMORY_DAYS + 1) * DAY_S]
            outings.past, outings.current = [*recent[-MAX_OUTINGS:], outings.current], None

    def usual_until(
        self, subject: str, start: float, point: Point | None = None, within_m: float = math.inf
    ) -> float:
        """Until when an outing that began at `start`, and has come to `point`, is usual; or -inf."""
        ends: dict[int, float] = {}  # by how many days ago
        clock_s = self._on_clock(start)
        for past in self._subjects[subject].past if subject in self._subjects else ():
            lasted_s = past.end - past.start
            days, later_s = divmod(clock_s - self._on_clock(past.start) + WANDER_S, DAY_S)
            later_s -= WANDER_S
            fits = days >= 1 and lasted_s <= LONGEST_S and later_s <= max(WANDER_S, lasted_s)
            if fits and (point is None or past.reached(point, within_m)):
                end = start + lasted_s - min(later_s, 0) - max(later_s - WANDER_S, 0)
                ends[int(days)] = max(end, ends.get(int(days), end))
        if any(sum(days <= last for days in ends) >= needed for needed, last in MOST_DAYS):
            return median_high(ends.values()) + OVERSTAY_S
        return -math.inf

    def clock_stepped(self, by_s: float) -> None:
        """For a routine on arrival time. Past outings keep their hours, which are the farm's."""
        for outing in self.under_way().values():
            outing.start += by_s
            outing.returned_at += by_s

    def _on_clock(self, time: float) -> float:
        """Seconds that give the farm's time of day, whichever side of a clock change they are on."""
        offset = datetime.fromtimestamp(time, self._zone).utcoffset()
        return time + (offset.total_seconds() if offset else 0)
