"""One sensor's hours to scores. The gateway, `replay` and `backtest` all score through here.

A group's hours are scored when they are due, as a *stretch* of up to a day: the collars' wear is followed,
the baselines move on, each measure is taken, and each rule gives a score. The group's medians for each hour
are kept as its *norm*.

An hour is learned a day late, so all that a stretch learns is known before it. Only whether an hour is
learned is not, since an event keeps her whole last day out. So a stretch is scored on trial, as if no event
began in it, and again with the events that were found, until those stay the same. Each trial gets at least
one more hour right, and two are mostly enough.

Invariants:
- The scores are those that one hour at a time would give.
- Each animal's hours are scored in order, and each once. One that comes after her group's meets the stored
  norm. One that comes after a later hour of her own only fills in her last day. Nothing is retracted.
- Scores do not depend on the sensitivities of the rules that they are for.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from herdgate.config import Config
from herdgate.core.alerts.baselines import Baselines
from herdgate.core.alerts.circumstances import in_calf
from herdgate.core.alerts.due_hours import COLUMNS, DueHours
from herdgate.core.alerts.judging import Judge, Judged
from herdgate.core.alerts.measures import MIN_PEERS, NORMS_KEPT, Comparison, Measuring, Norm
from herdgate.core.alerts.rules import heat
from herdgate.core.alerts.rules.collar_wear import Wear, Worn
from herdgate.core.alerts.rules.table import MEASURES, SIGNALS
from herdgate.core.alerts.scores import Scores
from herdgate.core.alerts.spreads import Spreads
from herdgate.core.alerts.stretch import Stretch, delayed
from herdgate.core.durations import DAY_H, DAY_S, HOUR_S
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.state import StatePart
from herdgate.core.totals.hours import Hours, adds_up
from herdgate_bridge.readings import Array, Provenance, Rows

SAME_INTERVAL = (0.6, 1.6)  # an interval within these ratios of her last is taken for the same length


class Norms(Struct):
    """Each group's norms, by the hour since 1970."""

    groups: dict[str, dict[int, Norm]] = {}


class Scorer:
    """The stage that keeps one sensor's baselines, and scores its hours."""

    def __init__(
        self, config: Config, state: StatePart, facts: HerdFacts, sensor: str, progress: Hours
    ) -> None:
        self._facts, self._sensor, self._zone = facts, sensor, config.zone
        self._in_milli_g = Provenance(sensor).in_milli_g
        self.norms = state.herd.record(f"{state.name}.norms", Norms).groups
        self._due = DueHours(state, facts, config.zone, progress, self.norms)
        self.wear = Wear(state, sensor, config.alerts.sensitivity["device"])
        self._spreads, self._absences = Spreads(state, MEASURES), heat.Absences(state)
        self._measuring = Measuring(SIGNALS, MEASURES)
        self._model = state.column("model", np.int32(-1))
        self._interval_s = state.column("interval_s", np.nan)
        # A trial changes only these two parts of the state, so that it can be undone.
        self._learning, self._judging = state.part(), state.part()
        self.baselines, self._judge = Baselines(self._learning, SIGNALS), Judge(config, self._judging, facts)

    def add(self, hours: Rows) -> None:
        """Take what `Hours.add` gave."""
        if len(hours) and hours["late"].any():
            scored = hours["late"] & (hours.time // HOUR_S <= self.baselines.latest[hours.who])
            self._fill_in(hours.take(scored))
            hours = hours.take(~scored)
        self._due.add(hours)

    def score_due(self, *, everything: bool = False) -> Iterator[list[Scores]]:
        """All the groups' scores for up to a day, and so on. Each is worked out as it is asked for."""
        for stretches in self._due.take(everything=everything):
            yield [scores for stretch in stretches for scores in self._score_in_parts(stretch)]

    def _score_in_parts(self, stretch: Stretch) -> Iterator[Scores]:
        """An hour is scored alone if it discards what was learned, or is tied to the others.

        After a change of the farm's clock, what it learns is another hour's usual. And the new norms of the
        hours before it may push out its stored one.
        """
        worn, start = self.wear.advance(stretch), 0
        while start < len(stretch):
            rest = stretch.between(start, len(stretch))
            new_model, new_interval = self._other_scales(rest)
            alone = (worn.spoiled[start:] | new_model | new_interval).any(axis=1)
            stored = np.array([norm is not None for norm in self._stored_norms(rest)])
            alone |= self.baselines.clock_changed(rest) | (stored & ~np.logical_and.accumulate(stored))
            if alone[0]:
                self._discard(rest, worn.spoiled[start], new_model[0], new_interval[0])
                stop = start + 1
            else:
                stop = start + int(alone.argmax()) if alone.any() else len(stretch)
            yield self._score(stretch.between(start, stop), worn.between(start, stop))
            start = stop

    def _score(self, hours: Stretch, worn: Worn) -> Scores:
        usable = hours.without(worn.unusable, SIGNALS)
        cows, judged = self._try_until_settled(usable)
        self.baselines.keep_out(hours, judged.in_event)
        self._spreads.note(hours, np.where(self._measuring.patchy(cows.recent), np.nan, cows.departure))
        unjudged = worn.off | worn.stuck | worn.doubtful | worn.erratic
        norms, sets_norm = self._keep_norms(hours, cows)
        return Scores(
            sensor=self._sensor,
            stretch=hours,
            norms=norms,
            sets_norm=sets_norm,
            cows=cows,
            by_rule=judged.by_rule,
            by_kind={kind: np.where(unjudged, np.nan, score) for kind, score in judged.by_kind.items()},
            explained=judged.explained,
            in_calf=in_calf(self._facts, hours.slots, hours.ends),
            worn=worn,
        )

    def _try_until_settled(self, hours: Stretch) -> tuple[Comparison, Judged]:
        """Learn and judge until the hours that were learned are those that no event keeps out."""
        slots, facts = hours.slots, self._facts.at(hours.ends)
        spread, just_back = self._spreads.advance(hours), self._absences.just_back(hours)
        stored = self._stored_norms(hours)
        days_to_due = (facts.expected_calving[slots] - hours.ends) / DAY_S

        before_learning, before_judging = self._learning.copy(slots), self._judging.copy(slots)
        learns = learnable = self.baselines.learnable(hours)
        recent = self.baselines.advance(hours, learns)
        while True:
            cows = self._measuring.compare(recent, spread, stored, facts.synchronized[slots], days_to_due)
            judged = self._judge.judge(hours, cows, just_back)
            after_event = delayed(np.zeros(len(slots), bool), np.logical_or.accumulate(judged.in_event))
            tried, learns = learns, learnable & ~after_event
            if not len(wrong := np.flatnonzero((learns != tried).any(axis=0))):
                return cows, judged
            before_judging.put_back()
            before_learning.put_back(wrong)
            recent.correct(wrong, self.baselines.advance(hours.of_animals(wrong), learns[:, wrong]))

    def _stored_norms(self, hours: Stretch) -> list[Norm | None]:
        kept = self.norms.get(hours.group, {})
        return [kept.get(number) for number in range(hours.first, hours.first + len(hours))]

    def _keep_norms(self, hours: Stretch, cows: Comparison) -> tuple[list[Norm], list[bool]]:
        """Each hour's norm, and whether it is new."""
        kept, norms, sets_norm = self.norms.setdefault(hours.group, {}), cows.norms(), []
        for hour, count in enumerate(hours.present.sum(axis=1).tolist()):
            sets_norm.append(hours.first + hour not in kept and count > MIN_PEERS)
            if sets_norm[-1]:
                kept[hours.first + hour] = norms[hour]
        while len(kept) > NORMS_KEPT:
            del kept[next(iter(kept))]
        return norms, sets_norm

    def _fill_in(self, hours: Rows) -> None:
        """Take hours that have come after a later one of her own."""
        usable = ~self.wear.is_off(hours.who, hours.time + HOUR_S, hours["activity"])
        usable &= hours["model"] == self._model[hours.who]
        usable &= self.baselines.latest[hours.who] - hours.time // HOUR_S < DAY_H
        for start in np.unique(hours.time[usable]).tolist():
            hour = Stretch.of("", hours.take(usable & (hours.time == start)), COLUMNS, self._zone)
            lacking = hour.of_animals(self.baselines.fill_in(hour))
            self._spreads.advance(lacking)
            self._spreads.note(lacking, np.nan)

    def _other_scales(self, hours: Stretch) -> tuple[Array, Array]:
        """Where her model is new, and where her interval is.

        Another model counts minutes differently, and a vendor's sum grows with its interval.
        """
        observed = hours.any_of(SIGNALS)
        ratio = hours["interval_s"] / self._interval_s[hours.slots]
        same_interval = self._in_milli_g | ((ratio > SAME_INTERVAL[0]) & (ratio < SAME_INTERVAL[1]))
        return observed & (hours["model"] != self._model[hours.slots]), observed & ~same_interval

    def _discard(self, hours: Stretch, spoiled: Array, new_model: Array, new_interval: Array) -> None:
        """What the first of these hours has made worthless."""
        slots = hours.slots
        was_known = self._model[slots] >= 0  # released state may not name the model that she has had
        self.baselines.forget(slots[new_model & was_known], list(filter(adds_up, SIGNALS)))
        self._model[slots[new_model]] = hours["model"][0, new_model]
        self.baselines.forget(slots[new_interval], ["activity"])
        self._interval_s[slots[new_interval]] = hours["interval_s"][0, new_interval]
        self.baselines.discard_last_day(slots[spoiled])
        self._spreads.discard_last_day(slots[spoiled])
