"""Heat stress, which is one alert for all whom it touches.

A group has it when its collars are hot, well above their usual, and it eats or ruminates less. The whole herd
has it when the air's temperature-humidity index stays high. Whichever tells first speaks for both. It lasts
through the nights of a hot spell, until a whole day has been cooler.
"""

import math

import numpy as np
from msgspec import Struct

from herdgate.alert_kinds import HEAT_STRESS, HERD
from herdgate.config import Config
from herdgate.core.alerts.episode import UNJUDGED_H, Finding, Level, Watch
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.measures import GroupComparison
from herdgate.core.alerts.rules.temperature import WARMTH
from herdgate.core.alerts.signals import DAY_EATING, RUMINATING
from herdgate.core.alerts.words import change_in, figure_name, whole_group
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.state import HerdState

HOT_C = 25  # a mild day in winter is no stress, however unusual
RISE_C = 4
BODY_C, BODY_RISE_C = 37, 0.5  # a sensor that usually reads this much is inside the cow, and moves far less
INTAKE_DROPS = {DAY_EATING: 0.15, RUMINATING: 0.12}
MAX_EXPLAINED = 1.75  # a deeper drop, as when the water fails, is told beside the heat

INDEX_MARGIN = 4  # the air is cooler once its index is this far under the limit
LASTING_S = HOUR_S
MAX_STEP_S = 3 * HOUR_S  # between two readings of the air that count as one stretch
ASSUMED_HUMIDITY_PERCENT = 50


class AirSpell(Struct):
    """When the air was last read, and since when it has been hot or cool."""

    read_at: float = -math.inf
    hot_since: float | None = None
    cool_since: float | None = None


def temperature_humidity_index(temperature_c: float, humidity_percent: float) -> float:
    """The National Research Council's formula of 1971."""
    return 1.8 * temperature_c + 32 - (0.55 - 0.0055 * humidity_percent) * (1.8 * temperature_c - 26)


class HeatStress:
    """An episode that collars raised has a `watch`, and its group as its subject. The air's has neither."""

    def __init__(self, config: Config, herd: HerdState, episodes: Episodes) -> None:
        self._episodes, self._sensitivity = episodes, config.alerts.sensitivity[HEAT_STRESS.kind]
        self._air_settings, self._air = config.air, herd.record("alerts.air", AirSpell)
        self._scored_at = -math.inf  # by the collars' time, which a backlog leaves behind the clock

    def explains(self, group: str, change: float, score: float) -> bool:
        """Whether a change in this group, which has this score, needs no alert of its own."""
        return change < 0 and score < MAX_EXPLAINED and self._covers(group)

    def follow_group(self, cows: GroupComparison, sensor: str, group: str, time: float) -> None:
        rise_c, self._scored_at = cows.group_change(WARMTH), time
        if not math.isfinite(_usual_c(cows) + rise_c):
            return
        episode = self._episodes.of_gateway(HEAT_STRESS).get(group)
        if episode and (watch := episode.watch):
            if watch.sensor != sensor:
                return
            # Their usual catches up with a long spell, so it is judged by the usual from before.
            before_c = watch.before[WARMTH.signal.column].group
            score = (_usual_c(cows) + rise_c - before_c) / _rise_limit_c(before_c) * self._sensitivity
            if watch.follow(HEAT_STRESS.kind, score if _is_hot(cows) else 0, True, time):
                self._episodes.end_for_gateway(HEAT_STRESS, group, time)
        elif self._is_stressed(cows) and not self._covers(group):
            before = {WARMTH.signal.column: Level(math.nan, _usual_c(cows))}
            watch = Watch(sensor, WARMTH.name, time, before=before)
            self._episodes.end_for_gateway(HERD, group, time, "the cause is heat stress")
            self._episodes.begin_for_gateway(HEAT_STRESS, group, time, _finding(cows, group, time), watch)

    def follow_air(self, temperature_c: float, humidity_percent: float | None, now: float) -> None:
        if not (settings := self._air_settings):
            return
        humidity = ASSUMED_HUMIDITY_PERCENT if humidity_percent is None else humidity_percent
        air, index = self._air, temperature_humidity_index(temperature_c, humidity)
        if not 0 <= now - air.read_at <= MAX_STEP_S:
            air.hot_since = air.cool_since = None
        air.read_at = now
        air.hot_since = (air.hot_since or now) if index >= settings.index_limit else None
        air.cool_since = (air.cool_since or now) if index < settings.index_limit - INDEX_MARGIN else None
        if air.cool_since and now - air.cool_since >= DAY_S and self._is_open_by_air():
            self._episodes.end_for_gateway(HEAT_STRESS, "", now)
        if air.hot_since and now - air.hot_since >= LASTING_S and not self._episodes.of_gateway(HEAT_STRESS):
            figures = {"temperature": round(temperature_c, 1), "temperature_humidity_index": round(index, 1)}
            reason = f"the whole herd: heat stress, with the air at {temperature_c:.0f} °C"
            if humidity_percent is not None:
                reason += f" and {humidity_percent:.0f}% humidity (an index of {index:.0f})"
                figures["humidity"] = round(humidity_percent)
            self._episodes.begin_for_gateway(HEAT_STRESS, "", now, Finding(reason, air.hot_since, figures))

    def end_unjudged(self, now: float) -> None:
        """End the alerts whose thermometers have gone quiet, or whose group is no more."""
        for group, episode in self._episodes.of_gateway(HEAT_STRESS).items():
            unknown_s = self._scored_at - episode.watch.high_at if episode.watch else now - self._air.read_at
            if unknown_s >= UNJUDGED_H * HOUR_S:
                self._episodes.end_for_gateway(HEAT_STRESS, group, now, "the heat can no longer be judged")

    def _covers(self, group: str) -> bool:
        return group in self._episodes.of_gateway(HEAT_STRESS) or self._is_open_by_air()

    def _is_open_by_air(self) -> bool:
        episode = self._episodes.of_gateway(HEAT_STRESS).get("")
        return episode is not None and episode.watch is None

    def _is_stressed(self, cows: GroupComparison) -> bool:
        warmth = cows.group_change(WARMTH) / _rise_limit_c(_usual_c(cows))
        intake = np.fmax.reduce([-cows.group_change(each) / drop for each, drop in INTAKE_DROPS.items()])
        learned = cows.is_mostly_known(WARMTH)
        return bool(learned and np.minimum(warmth, intake) * self._sensitivity >= 1 and _is_hot(cows))


def _usual_c(cows: GroupComparison) -> float:
    """The group's, over a whole day."""
    return cows.norm.levels.get(WARMTH.signal.column, math.nan)


def _seen_c(cows: GroupComparison) -> float:
    """The group's, over the last hours."""
    return float(np.nanmedian(cows.seen(WARMTH)))


def _is_hot(cows: GroupComparison) -> bool:
    return _seen_c(cows) >= HOT_C


def _rise_limit_c(usual_c: float) -> float:
    return BODY_RISE_C if usual_c >= BODY_C else RISE_C


def _finding(cows: GroupComparison, group: str, time: float) -> Finding:
    changes = {WARMTH.signal: cows.group_change(WARMTH)}
    for measure, drop in INTAKE_DROPS.items():
        if (change := cows.group_change(measure)) <= -drop / 2:
            changes[measure.signal] = change
    signs = ", ".join(change_in(signal, change, "its") for signal, change in changes.items())
    figures = {figure_name(signal): round(change, 2) for signal, change in changes.items()}
    figures["temperature"] = round(_seen_c(cows), 1)
    return Finding(
        f"{whole_group(group)}: heat stress, with {signs}", time - WARMTH.window_h * HOUR_S, figures
    )
