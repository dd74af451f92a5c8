"""Keeping what the lists need of the collars: heats, watched days, rumination and who is unheard.

Alerts are forgotten soon after they clear, and baselines know nothing of days, so this stage has a memory of
its own. It is kept as readings pass, and is made into an `Observed` only when somebody asks.
"""

import math

import numpy as np
from msgspec import Struct

from herdgate.alert_kinds import HEAT, SILENT
from herdgate.config import MAX_NO_HEAT_DAYS, Config
from herdgate.core.admission import Admission
from herdgate.core.alerts.episode import Episode
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.rules.heat import breeding_window
from herdgate.core.alerts.scores import GroupHour
from herdgate.core.durations import HOUR_S
from herdgate.core.herd.lists.observed import Heat, Observed, ObservedAnimal
from herdgate.core.history import EpisodeRow
from herdgate.core.state import HerdState
from herdgate.core.totals.accumulator import LocalDays
from herdgate_bridge.readings import OWN_SENSOR, Array, Rows

HEATS_KEPT = 6
WATCHED_H = 12  # a day is watched if a heat could have been raised in this many of its hours
RUMINATION_DAYS = 42
MIN_DAY_COVERAGE = 0.75
ROLL_CALL_EVERY_S = 60


class SavedHeats(Struct):
    """Each animal's last heats, by the time at which their alerts were raised."""

    animals: dict[str, dict[float, Heat]] = {}


class Observing:
    """The stage that follows scores, days and alerts for the lists."""

    def __init__(self, config: Config, herd: HerdState, admission: Admission, episodes: Episodes) -> None:
        self._settings, self._days = config.lists, LocalDays(config.zone)
        self._herd, self._admission, self._episodes = herd, admission, episodes
        self._heats = herd.record("lists.heats", SavedHeats).animals
        self._judged_at = herd.column("lists.judged_at", -np.inf, durable=True)
        self._judged_h = herd.column("lists.judged_h", np.uint8(0), durable=True)  # on that day
        # Both have her latest day first. Days are ordinals, and 0 is none.
        self._watched = herd.column("lists.watched_days", np.int32(0), [MAX_NO_HEAT_DAYS], durable=True)
        self._rumination = herd.column(
            "lists.rumination_min", np.float32("nan"), [RUMINATION_DAYS], durable=True
        )
        self._rumination_day = herd.column("lists.rumination_day", np.int32(0), durable=True)
        self._has_news = herd.column("lists.has_news", True)
        self._unheard = herd.column("lists.unheard", False)
        self._has_news[: len(herd)] = True
        self.observed = Observed()
        self._forgotten: set[str] = set()
        self._roll_called_at = -math.inf
        for name in self._heats.keys() - herd.slots.keys():
            self._forget(name)
        for name in herd.slots:
            self._note_heats(name)
        herd.on_release.append(self._forget)

    def scores(self, hour: GroupHour) -> None:
        slots, time, score = hour.slots, hour.time, hour.of(hour.scores.by_kind[HEAT.kind])
        heard_out = self._episodes.may_begin(slots, HEAT, time) | self._episodes.is_open(HEAT)[slots]
        slots = slots[np.isfinite(score) & heard_out & (self._judged_at[slots] < time)]
        if not len(slots):
            return
        day = self._days.number(np.array([time - HOUR_S]))
        same_day = self._judged_at[slots] - HOUR_S >= self._days.start(day)
        self._judged_at[slots], self._judged_h[slots] = time, self._judged_h[slots] * same_day + 1
        if len(watched := slots[self._judged_h[slots] == WATCHED_H]):
            self._watched[watched, 1:] = self._watched[watched, :-1]
            self._watched[watched, 0] = day
            self._has_news[watched] = True

    def days(self, days: Rows, sensor: str) -> None:
        usable = np.isfinite(days["ruminating_min"]) & (days["coverage"] >= MIN_DAY_COVERAGE)
        if sensor == OWN_SENSOR:  # minutes that were counted from position alone are too rough
            usable &= np.isfinite(days["activity"])
        if not len(days := days.take(usable)):
            return
        numbers = self._days.number(days.time)
        for day in np.unique(numbers).tolist():
            part = days.take(numbers == day)
            self._note_rumination(part.who, day, part["ruminating_min"] / part["coverage"])

    def episodes(self, rows: list[EpisodeRow]) -> None:
        """These episodes have changed."""
        for row in rows:
            if row.animal in self._herd.slots and row.kind in (HEAT.kind, SILENT.kind):
                self._note_heats(row.animal)
                self._has_news[self._herd.slots[row.animal]] = True

    def update(self, now: float) -> set[str]:
        """Bring `observed` up to date. Returns the animals whose part of it has changed."""
        count, animals = len(self._herd), self.observed.animals
        if abs(now - self._roll_called_at) >= ROLL_CALL_EVERY_S:
            unheard = now - self._admission.last_heard[:count] > self._settings.unheard_h * HOUR_S
            self._has_news[:count] |= unheard != self._unheard[:count]
            self._unheard[:count], self._roll_called_at = unheard, now
        changed, self._forgotten, self.observed.time = self._forgotten, set(), now
        heard_at = self._admission.truly_heard()
        for slot in np.flatnonzero(self._has_news[:count] & self._admission.established[:count]).tolist():
            name, animal = self._herd.names[slot], self._observed_animal(slot, float(heard_at[slot]))
            if animals.get(name) != animal:
                animals[name] = animal
                changed.add(name)
            self._has_news[slot] = False
        return changed

    def _observed_animal(self, slot: int, heard_at: float) -> ObservedAnimal:
        name, first_watched = self._herd.names[slot], self._watched[slot, [self._settings.no_heat_days - 1]]
        faults = [each for each in self._episodes.open_of(name) if each.kind == SILENT.kind]
        unheard = self._unheard[slot] or any(each.cause == SILENT.name for each in faults)
        minutes = self._rumination[slot, ::-1].tolist() if self._rumination_day[slot] else []
        return ObservedAnimal(
            heats=tuple(self._heats.get(name, {}).values()),
            watched_since=float(self._days.start(first_watched)[0]) if first_watched[0] else None,
            rumination_min=tuple(None if math.isnan(each) else round(each) for each in minutes),
            rumination_day=int(self._rumination_day[slot]),
            faults=tuple(each.finding.reason for each in faults if each.cause != SILENT.name),
            unheard_since=heard_at if unheard else None,
        )

    def _note_rumination(self, slots: Array, day: int, minutes: Array) -> None:
        latest = np.maximum(self._rumination_day[slots], day)
        was_at = np.arange(RUMINATION_DAYS) - (latest - self._rumination_day[slots])[:, None]
        moved = np.take_along_axis(self._rumination[slots], np.maximum(was_at, 0), axis=1)
        self._rumination[slots], self._rumination_day[slots] = np.where(was_at >= 0, moved, np.nan), latest
        kept = latest - day < RUMINATION_DAYS
        self._rumination[slots[kept], (latest - day)[kept]] = minutes[kept]
        self._has_news[slots] = True

    def _note_heats(self, name: str) -> None:
        episodes = [each for each in self._episodes.of_animal(name) if each.kind == HEAT.kind]
        if episodes:
            heats = self._heats.get(name, {}) | {each.raised: _heat_of(each) for each in episodes}
            false = {each.raised for each in episodes if each.verdict is False or each.retracted}
            self._heats[name] = {
                raised: heats[raised] for raised in sorted(heats.keys() - false)[-HEATS_KEPT:]
            }

    def _forget(self, name: str) -> None:
        self._heats.pop(name, None)
        if self.observed.animals.pop(name, None):
            self._forgotten.add(name)


def _heat_of(episode: Episode) -> Heat:
    """A cow who was taken to be in calf was given no window, and may yet be found open."""
    onset = episode.finding.onset
    if episode.breed_from is None or episode.breed_until is None:
        return Heat(onset, *breeding_window(onset, episode.raised))
    return Heat(onset, episode.breed_from, episode.breed_until)
