"""Hourly scores to the episodes about an animal's condition, her collar's wear and her group."""

from collections.abc import Iterator

import numpy as np

from herdgate.config import Config
from herdgate.core.alerts import kinds, reasons
from herdgate.core.alerts.availability import HINDRANCES, UNLEARNED, hindrances
from herdgate.core.alerts.baselines import LEARNING_H
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.kinds import Finding
from herdgate.core.alerts.measures import implausible
from herdgate.core.alerts.rules.table import GROUP_LIMITS, KINDS, OF_KIND, RULES, group_scores
from herdgate.core.alerts.scoring import HourScores, Scorer
from herdgate.core.alerts.triggers import WATCH, trigger
from herdgate.core.herd.columns import RegisterColumns
from herdgate.core.state import HerdState
from herdgate.core.totals.hours import HOUR_S, SIGNALS
from herdgate_bridge.readings import Array, Rows

CAUSE_OF = {cause.kind: cause for cause in (kinds.HEAT, kinds.HEALTH, kinds.CALVING)}
WEAR = {  # by cause: its flag, the figure that goes with it, and the reason
    kinds.FALLEN_OFF: ("off", "flat_h", "no movement at all for {:.0f} h: her collar has likely come off"),
    kinds.STUCK: ("stuck", "steady_h", "her collar has given the same activity for {:.0f} h"),
    kinds.ERRATIC: (
        "erratic",
        "spikes",
        "her collar has sent {:.0f} impossible values lately, so she is not judged",
    ),
}


class HourlyAlerts:
    def __init__(self, config: Config, herd: HerdState, roster: RegisterColumns, episodes: Episodes) -> None:
        self._herd, self._roster, self._episodes = herd, roster, episodes
        self._sensitivity, self._zone = config.alerts.sensitivity, config.zone
        self.judges: dict[str, Scorer] = {}  # by sensor
        self.group_watch: dict[str, list[float]] = {}
        self.rumination_min = herd.column("alerts.rumination_min", np.float32("nan"), durable=True)
        self._watch = herd.column("alerts.watch", WATCH, (len(KINDS), len(WATCH)), durable=True)
        # By sensor. Her standing changes whenever anything else that can be said of her rules does.
        self._hindered: dict[str, Array] = {}
        self._standing: dict[str, Array] = {}

    def judge(self, sensor: str) -> Scorer:
        if sensor not in self.judges:
            self.judges[sensor] = Scorer(
                self._herd, self._roster, sensor, self._zone, self._sensitivity.device
            )
            self._standing[sensor] = self._herd.column(f"alerts.{sensor}.standing", -1.0)
            self._hindered[sensor] = self._herd.column(
                f"alerts.{sensor}.hindered",
                np.uint8(HINDRANCES.index(UNLEARNED)),
                (len(RULES),),
                durable=True,
            )
        return self.judges[sensor]

    def totals(self, totals: Rows, sensor: str, model: str | None) -> None:
        self._take(sensor, self.judge(sensor).feed(totals, model))

    def finish(self) -> None:
        for sensor, judge in self.judges.items():
            self._take(sensor, judge.finish())

    def usable_from(self, slot: int, time: float) -> Array:
        """By signal, from whichever sensor is soonest. Before her first hour is over, any may yet come."""
        judged = [each.baselines for each in self.judges.values() if each.baselines.latest[slot] >= 0]
        if not judged:
            return np.full(len(SIGNALS), (time // HOUR_S + LEARNING_H) * HOUR_S)
        return np.fmin.reduce([baselines.usable_from(np.array([slot]))[0] for baselines in judged])

    def hindered(self, slot: int) -> Array:
        """By rule, from whichever sensor is least so."""
        each = [column[slot] for column in self._hindered.values()]
        return np.min([np.full(len(RULES), HINDRANCES.index(UNLEARNED)), *each], axis=0)

    def _take(self, sensor: str, judgements: Iterator[HourScores]) -> None:
        for judged in judgements:
            self._note_standing(sensor, judged)
            self._wear(sensor, judged)
            for index, kind in enumerate(KINDS):
                self._animals(sensor, judged, index, kind)
            if judged.first:
                self._group(sensor, judged)

    def _note_standing(self, sensor: str, judged: HourScores) -> None:
        slots, rumination_min = judged.slots, judged.cows.rumination_min
        self.rumination_min[slots] = np.where(
            np.isnan(rumination_min), self.rumination_min[slots], rumination_min
        )
        standing = np.nan_to_num(self.judges[sensor].baselines.usable_from(slots), nan=8).sum(axis=1)
        standing += implausible(self.rumination_min[slots]) + 2 * self._roster.near_calving(
            slots, judged.time
        )
        standing += 4 * self._roster.can_be_in_heat(slots, judged.time)
        hindered = hindrances(judged).T
        changed = (standing != self._standing[sensor][slots]) | (
            hindered != self._hindered[sensor][slots]
        ).any(axis=1)
        self._standing[sensor][slots], self._hindered[sensor][slots] = standing, hindered
        for slot in slots[changed].tolist():
            self._episodes.tell(slot, judged.time)

    def _wear(self, sensor: str, judged: HourScores) -> None:
        episodes, slots, time = self._episodes, judged.slots, judged.time
        for cause, (flag, figure, reason) in WEAR.items():
            holds, is_open = judged.wear[flag], episodes.is_open(cause)[slots]
            for slot in slots[is_open & ~holds].tolist():
                episodes.end(slot, cause, time, origin=sensor)
            # A frozen accelerometer looks like a collar on the ground, and has its own alert.
            for row in np.flatnonzero(holds & ~is_open & ~episodes.is_open(kinds.STUCK)[slots]).tolist():
                amount = float(judged.wear[figure][row])
                onset = time - amount * HOUR_S * figure.endswith("_h")
                finding = Finding(reason.format(amount), onset, {figure: round(amount)})
                episodes.begin(int(slots[row]), cause, time, finding, origin=sensor)

    def _animals(self, sensor: str, judged: HourScores, index: int, kind: str) -> None:
        slots, time, cause = judged.slots, judged.time, CAUSE_OF[kind]
        score, is_open = judged.scores[index] * self._sensitivity[kind], self._episodes.is_open(cause)[slots]
        if not (is_open | (score >= 1)).any():
            return
        begins, ends, calm, self._watch[slots, index] = trigger(
            kind, score, judged.by_rule[OF_KIND[kind]], is_open, self._watch[slots, index], time, sensor
        )
        for row in np.flatnonzero(ends).tolist():
            why = "" if calm[row] else "she can no longer be judged"
            self._episodes.end(int(slots[row]), cause, time, why=why)
        for row in np.flatnonzero(begins).tolist():
            finding = reasons.about_animal(kind, judged, row, self.judges[sensor].baselines, self._zone)
            self._episodes.begin(int(slots[row]), cause, time, finding)

    def _group(self, sensor: str, judged: HourScores) -> None:
        scores = group_scores(judged.cows)
        score = np.fmax.reduce(scores) * self._sensitivity.herd
        is_open = self._episodes.of_gateway(kinds.HERD, judged.group) is not None
        if not (is_open or score >= 1):
            return
        watch = np.array(self.group_watch.get(judged.group, WATCH))
        turn = trigger("herd", score, scores, np.array(is_open), watch, judged.time, sensor)
        self.group_watch[judged.group] = turn.watch.tolist()
        if turn.begins:
            finding = reasons.about_group(judged, list(GROUP_LIMITS)[np.nanargmax(scores)])
            self._episodes.begin_for_gateway(kinds.HERD, judged.group, judged.time, finding)
        elif turn.ends:
            why = "" if turn.calm else "the group can no longer be judged"
            self._episodes.end_for_gateway(kinds.HERD, judged.group, judged.time, why)
