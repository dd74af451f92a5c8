"""The alerts stage: it shows each rule what that rule watches, and takes people's commands.

Rows are sorted by animal and time, with `who` as slots. What the rules raise is taken from `episodes`.
"""

import math
from collections.abc import Sequence

import numpy as np

from herdgate.alert_kinds import CAUSES, HEAT, KEEP_OUT, OUTSIDE
from herdgate.config import Config
from herdgate.core import grouped
from herdgate.core.admission import Admission
from herdgate.core.alerts.availability import Availability
from herdgate.core.alerts.baselines import Baselines
from herdgate.core.alerts.circumstances import Stir, stir_of
from herdgate.core.alerts.episode import Episode
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.hourly import HourlyAlerts
from herdgate.core.alerts.location import Location
from herdgate.core.alerts.muting import Muting
from herdgate.core.alerts.rules.collar_accelerometer import Accelerometers
from herdgate.core.alerts.rules.collar_battery import Batteries
from herdgate.core.alerts.rules.collar_clock import WrongClocks
from herdgate.core.alerts.rules.collar_silence import Silence
from herdgate.core.alerts.rules.heat_stress import HeatStress
from herdgate.core.alerts.rules.never_heard import NeverHeard
from herdgate.core.alerts.rules.no_fix import NoFix
from herdgate.core.alerts.scores import GroupHour
from herdgate.core.collar_clocks import ClockNews
from herdgate.core.durations import HOUR_S
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.herd.mutes import Acknowledgement, Mute
from herdgate.core.herd.retirement import Retirement
from herdgate.core.live import RollCall
from herdgate.core.state import HerdState
from herdgate.messages import Command, Topics
from herdgate_bridge.readings import Array, Readings, Rows

REVIEW_EVERY_S = 60
POOR_HDOP = 5
MIN_SATELLITES = 4


class Alerting:
    """All the rules. A feeder's watch only its ports, and none watches a stranger."""

    def __init__(
        self,
        config: Config,
        herd: HerdState,
        admission: Admission,
        facts: HerdFacts,
        retirement: Retirement,
        topics: Topics,
    ) -> None:
        self._herd, self._admission, self._facts = herd, admission, facts
        self._judges_animals = config.role != "feeder"
        sensitivity = config.alerts.sensitivity
        self._muting = muting = Muting(config, herd, facts)
        self._availability = Availability(herd, facts, muting)
        self.episodes = episodes = Episodes(
            herd, topics, muting, self._availability.statuses, self._sees_anyone
        )
        self.heat_stress = HeatStress(config, herd, episodes)
        self._hourly = HourlyAlerts(config, facts, episodes, self.heat_stress)
        self._silence = Silence(config, herd, admission, facts, episodes, muting)
        self._never_heard = NeverHeard(herd, facts, admission.last_heard, episodes, retirement)
        self._no_fix = NoFix(herd, muting, episodes)
        self._clocks = WrongClocks(herd, episodes)
        self._accelerometers = Accelerometers(herd, episodes, sensitivity["device"] or 1)
        self._batteries = Batteries(herd, episodes, config.alerts.low_battery_mv)
        self.location = Location(config, herd, facts, episodes, muting)
        self._reviewed_at, self._review_all = -math.inf, True

    def use_baselines(self, sensor: str, baselines: Baselines) -> None:
        self._availability.use_baselines(sensor, baselines)

    def book_changed(self) -> None:
        self._review_all = True
        self._silence.book_changed()

    def clock_stepped(self, by_s: float) -> None:
        self._silence.clock_stepped(by_s)

    def tick(self, now: float) -> None:
        """Arrival time has come to `now`. Called before the readings that arrived then."""
        self._silence.tick(now)
        if self._review_all or abs(now - self._reviewed_at) >= REVIEW_EVERY_S:
            self._review_herd(now)
            self.heat_stress.end_unjudged(now)

    def heard(self, readings: Readings, now: float) -> None:
        """These readings have arrived, in any order."""
        slots = grouped.present(readings.who)
        if len(slots):
            self._silence.heard(readings, slots)
            self._no_fix.heard(readings, slots)
        self._clocks.heard(slots, now)

    def clock(self, slot: int, news: ClockNews, now: float) -> None:
        if not self._judges_animals:
            self._clocks.follow_on_feeder(news, now)
        elif self._admission.established[slot]:
            self._clocks.follow(slot, news, now)

    def motion(self, spans: Rows) -> None:
        """Five-second spans with `activity` and `gravity_g`."""
        self._accelerometers.follow_motion(self._judged(spans))

    def status(self, status: Rows) -> None:
        self._batteries.follow(self._judged(status))

    def fixes(self, fixes: Rows) -> None:
        fixes = self._judged(fixes)
        too_few = (fixes["satellites"] < MIN_SATELLITES) & (fixes["satellites"] > 0)
        fixes = fixes.take(~(too_few | (fixes["hdop"] > POOR_HDOP)))  # a poor fix is no evidence either way
        if not len(fixes):
            return
        self._availability.located[fixes.who] = True
        self.location.follow(fixes)

    def totals(self, totals: Rows, *, made_here: bool) -> None:
        """Totals that are about to be scored. Those `made_here` have had their samples checked."""
        first = grouped.starts(totals.who)
        for row in first[~self.episodes.has_been_told()[totals.who[first]]].tolist():
            self.episodes.tell(int(totals.who[row]), float(totals.time[row]))
        if not made_here and "gravity_g" in totals.columns:
            self._accelerometers.follow_gravity(totals.take(~totals["late"]))

    def scores(self, hour: GroupHour) -> None:
        for slot in self._availability.note(hour).tolist():
            self.episodes.tell(slot, hour.time)
        self._hourly.follow(hour)

    def past_scores(self, hour: GroupHour) -> None:
        """Scores from the history, which raise nothing."""
        self._availability.note(hour)
        self._review_all = True

    def finish(self) -> None:
        self.location.finish()
        self._never_heard.review(self._reviewed_at)

    def count_raised(self, days: Rows) -> Array:
        """For each animal's day, how many alerts she has had in it."""
        counts = []
        for slot, start, end in zip(days.who.tolist(), days.time.tolist(), days["end"].tolist(), strict=True):
            counts.append(
                sum(start <= each.raised < end for each in self.episodes.of_animal(self._herd.names[slot]))
            )
        return np.array(counts)

    def obey(self, slot: int, command: Command, now: float) -> None:
        """Raises ValueError for a command that cannot be carried out."""
        muting = self._muting
        if command.action == "acknowledge":
            self._acknowledge(slot, command, now)
        elif command.action == "snooze":
            ends = muting.snooze_end(command.kind) if command.kind else muting.snoozed_until
            ends[slot] = now + command.hours * HOUR_S
        elif command.action == "pause":
            muting.paused[slot] = True
        else:
            muting.paused[slot], muting.snoozed_until[slot] = False, -math.inf
        self._review(slot, now)
        self._silence.answered(now)

    def take_back(self, slot: int, episode: str, standing: Sequence[Acknowledgement], now: float) -> None:
        for each in self.episodes.of_animal(self._herd.names[slot]):
            if each.name == episode:
                self.episodes.take_back(slot, each, standing, now)
        self._silence.answered(now)

    def roll_call(self, now: float) -> RollCall:
        count, overdue = self._silence.roll_call(now)
        names, slots, last_heard = self._herd.names, self._herd.slots, self._admission.last_heard

        def still_unheard(animals: list[str]) -> list[str]:  # they are reviewed only each minute
            return [name for name in animals if name not in slots or math.isnan(last_heard[slots[name]])]

        never_heard = still_unheard(self._never_heard.animals)
        count += len(never_heard) + len(still_unheard(self._never_heard.just_fitted))
        return RollCall(count, sorted([names[slot] for slot in overdue] + never_heard))

    def mutes(self) -> dict[str, Mute]:
        return self._muting.mutes()

    def use_mutes(self, mutes: dict[str, Mute], now: float) -> None:
        for slot in self._muting.use_mutes(mutes, now):
            if self.episodes.has_been_told()[slot]:
                self._review(slot, now)
        self._silence.answered(now)

    def _sees_anyone(self, time: float) -> bool:
        return self._judges_animals and self._silence.has_heard_anyone(time)

    def _judged(self, rows: Rows) -> Rows:
        return rows.kept(self._admission.established[rows.who] & self._judges_animals)

    def _acknowledge(self, slot: int, command: Command, now: float) -> None:
        meant = [
            episode
            for episode in self.episodes.of_animal(self._herd.names[slot])
            if command.kind in (None, episode.kind) and command.episode in (None, episode.name)
        ]
        if not meant:
            raise ValueError("she has had no such alert lately")
        latest = max(meant, key=lambda episode: episode.raised)
        for episode in [each for each in meant if each.is_open] or [latest]:
            self.episodes.acknowledge(slot, episode, command.verdict, now)

    def _review_herd(self, now: float) -> None:
        """Look at the animals whose snooze has ended or whose facts have changed, or at all."""
        count, changed = len(self._herd), self.episodes.has_been_told()
        if self._review_all:
            self.episodes.end_unknown_causes(now)
            self.location.book_changed(now)
        else:
            ends = self._muting.snoozed_until[:count]
            woken = ((ends > self._reviewed_at) & (ends <= now)).any(axis=1)
            changed &= woken | self._facts.changed_since(self._reviewed_at, now)
        self.location.review(now)
        if self._judges_animals:
            self._never_heard.review(now, book_changed=self._review_all)
            self._no_fix.review(now)
        self._reviewed_at, self._review_all = now, False
        for slot in np.flatnonzero(changed).tolist():
            self._review(slot, now)

    def _review(self, slot: int, now: float) -> None:
        """End those of her episodes that nothing watches any more, and say how things stand.

        If what ended one no longer holds, as after a wrong tap is undone, she has it back.
        """
        episodes, name = self.episodes, self._herd.names[slot]
        for episode in episodes.open_of(name):
            if why := self._why_over(slot, episode, now):
                if self._stir_behind(slot, episode):
                    episode.retract()
                episodes.set_aside(slot, episode, now, why)
            else:  # this cannot wait for her next totals, which may be a day away
                self._hourly.advise_breeding(slot, episode, now)
        for episode in reversed(episodes.of_animal(name)):
            if self._should_reopen(slot, episode, now):
                episode.retracted = False
                self._hourly.advise_breeding(slot, episode, now)
                episodes.reopen(slot, episode, now)
        episodes.tell(slot, now)

    def _why_over(self, slot: int, episode: Episode, now: float) -> str | None:
        why = self._muting.why_off(slot, episode.kind, now)
        if not why and episode.cause in (OUTSIDE.name, KEEP_OUT.name):
            why = self._availability.statuses(slot, now)[episode.kind].why
            why = why or self.location.why_in_place(slot, episode, now)
        if not why and (stir := self._stir_behind(slot, episode)):
            why = f"it was no heat: {stir.why}"
        return why

    def _should_reopen(self, slot: int, episode: Episode, now: float) -> bool:
        if not episode.may_reopen(now) or episode.cause not in CAUSES:
            return False
        has_another = self.episodes.is_open(CAUSES[episode.cause])[slot]
        return not has_another and not self._why_over(slot, episode, now)

    def _stir_behind(self, slot: int, episode: Episode) -> Stir | None:
        """A record that came late may explain a heat. One that was raised before the event stands."""
        return stir_of(self._facts, slot, episode.raised) if episode.kind == HEAT.kind else None
