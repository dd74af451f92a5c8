"""Features to states: from her IMU where a head can use it, and otherwise from her position."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from herdgate.core.behavior.bundle import Bundle
from herdgate.core.behavior.classifier import Classifier, ModelError, Predictions
from herdgate.core.behavior.familiarity import UNFAMILIAR_REASON
from herdgate.core.behavior.manifest import Origin
from herdgate.core.features import motion
from herdgate.core.features.extractor import Extractor
from herdgate.core.features.gps import longest_bridge_s
from herdgate.core.features.mounting_free import MIN_RATE_SHARE
from herdgate.core.features.recipe import Recipe
from herdgate.core.features.windows import stand_for_themselves
from herdgate.core.state import HerdState
from herdgate.core.streams import REPEATED_S
from herdgate_bridge.readings import Array, Rows


@dataclass
class Classified:
    """What a model has said of some windows or steps."""

    source: Origin
    model: str
    window_s: float
    counted: Rows  # for each prediction: its `seconds`, and the time that they stand for (see `ABOUT_WINDOW`)
    behavior: Predictions
    posture: Predictions
    states: Rows  # those to publish, with `behavior`, `confidence`, `posture` and `reason`
    activity: Array  # in each of those states' windows; NaN for a step
    movements: Rows

    def make_unknown(self, applies: Callable[[Array, Array, Array], Array], reason: str) -> None:
        """Take back what was said of the rows that `applies` picks by their slots, times and activity."""
        for rows, activity in (self.states, self.activity), (self.movements, self.movements["activity"]):
            blank_states(rows, applies(rows.who, rows.time, activity), reason)


def blank_states(rows: Rows, unknown: Array, reason: str) -> None:
    """Take back what was said of the marked rows."""
    blanks = {"behavior": None, "posture": None, "confidence": np.nan, "reason": reason}
    if unknown.any():
        for name in blanks.keys() & rows.columns.keys():
            rows.columns[name][unknown] = blanks[name]


class States:
    """The stage that runs the bundle, and falls back on the one before if that fails."""

    def __init__(self, herd: HerdState, bundle: Bundle, extractor: Extractor) -> None:
        self._herd, self._extractor = herd, extractor
        self._classifier = Classifier(herd, bundle)
        self._fallback: Bundle | None = None
        self.failure: str | None = None  # why the last bundle was given up
        self._by_position = herd.column("states.by_position", -np.inf)  # the time of her last such state

    @property
    def bundle(self) -> Bundle:
        return self._classifier.bundle

    def use(self, bundle: Bundle, fallback: Bundle | None = None) -> None:
        self._fallback = fallback
        if bundle.id != self.bundle.id:
            self._extractor.use(bundle.manifest.recipe)
            self._classifier = Classifier(self._herd, bundle)

    def of_windows(self, windows: Rows) -> Classified:
        recipe, extractor = self.bundle.manifest.recipe, self._extractor
        behavior, posture = self._classify(windows, "imu")
        unanswered = np.isnan(behavior.confidence) & np.isnan(posture.confidence)
        unfamiliar = behavior.unfamiliar | (posture.unfamiliar & unanswered)
        unknown = unanswered & ~unfamiliar
        # Where her samples will never do for the model, her position speaks in their place if it can.
        unfit = unknown & (
            _too_slow(windows, recipe) | (np.isnan(windows["gravity_g"]) & (windows["samples"] > 1))
        )
        unfit |= not any(head.source == "imu" for head in self.bundle.manifest.heads)
        telling = unfit | np.isfinite(windows["rate_hz"])  # a stray sample says nothing of her collar
        extractor.imu_unfit[windows.who[telling]] = unfit[telling]
        located = extractor.fix_streams.latest[windows.who] > windows.time - longest_bridge_s(recipe.gps)
        # The window that was open when her IMU fell silent closes after states that are newer.
        overtaken_s = self._by_position[windows.who] - windows.time
        overtaken = (overtaken_s >= 0) & (overtaken_s < REPEATED_S)
        wanted = ~(unfit & located & bool(recipe.gps.sets)) & ~overtaken & ~windows["leftover"]
        reasons = _reasons(windows, unknown, recipe)
        reasons[unfamiliar] = UNFAMILIAR_REASON
        rows = _rows(windows, behavior, posture, reasons).take(wanted)
        return Classified(
            "imu",
            self.bundle.id,
            recipe.imu.window_s,
            windows,
            behavior,
            posture,
            rows,
            windows["activity"][wanted],
            Rows(),
        )

    def of_steps(self, steps: Rows, *, everyone: bool) -> Classified:
        """With `everyone`, an animal with an IMU gets `movement` messages too."""
        step_s = self.bundle.manifest.recipe.gps.step_s
        behavior, posture = self._classify(steps, "gnss")
        alone = self._extractor.lacks_imu(steps.who, steps.time)
        counted = Rows(steps.who, steps.time + step_s, {"seconds": np.where(alone, step_s, np.nan)})
        stand_for_themselves(counted, step_s)
        reasons = np.full(len(steps), None)
        reasons[np.isnan(behavior.confidence)] = "too few fixes around this time"
        rows = _rows(steps, behavior, posture, reasons)
        movement = rows.only(("behavior", "confidence"))
        movement.columns["speed_m_s"] = steps["speed_m_s"]
        movement.columns["turning_angle_deg"] = np.degrees(steps["turning_angle"])
        movement = movement.take(alone | everyone)
        rows = rows.take(alone)
        self._by_position[rows.who] = rows.time
        return Classified(
            "gnss",
            self.bundle.id,
            step_s,
            counted,
            behavior,
            posture,
            rows,
            rows["activity"],
            movement,
        )

    def _classify(self, rows: Rows, source: Origin) -> tuple[Predictions, Predictions]:
        try:
            behavior = self._classifier.classify(rows, "behavior", source)
            posture = self._classifier.classify(rows, "posture", source)
        except ModelError as error:
            if self._fallback is None:
                raise
            self.failure = f"{self.bundle.id}: {error}"
            self.use(self._fallback)
            return self._classify(rows, source)
        stand_up(posture, behavior)
        return behavior, posture


def stand_up(posture: Predictions, behavior: Predictions) -> None:
    """A cow that grazes or walks is standing, whatever a posture head says, and without one."""
    afoot = (behavior.total == "grazing") | (behavior.total == "walking")
    corrected = afoot & (posture.total != "standing")
    posture.label[corrected] = posture.total[corrected] = posture.counted[corrected] = "standing"


def _rows(rows: Rows, behavior: Predictions, posture: Predictions, reason: Array) -> Rows:
    columns = {"behavior": behavior.label, "confidence": behavior.confidence, "posture": posture.label}
    return Rows(rows.who, rows.time, columns | {"reason": reason})


def _too_slow(windows: Rows, recipe: Recipe) -> Array:
    return windows["rate_hz"] < MIN_RATE_SHARE * recipe.imu.rate_hz


def _reasons(windows: Rows, unknown: Array, recipe: Recipe) -> Array:
    """Why each window has no state, or None."""
    reasons, imu = np.full(len(windows), None), recipe.imu
    believable, too_slow = motion.believable(windows["gravity_g"]), _too_slow(windows, recipe)
    for row in np.flatnonzero(unknown).tolist():
        gravity_g, rate_hz = float(windows["gravity_g"][row]), float(windows["rate_hz"][row])
        if math.isfinite(gravity_g) and not believable[row]:
            reasons[row] = motion.unit_fault(gravity_g)
        elif not windows["usable"][row] and (believable[row] or math.isnan(rate_hz)):
            reasons[row] = f"too few samples: {windows['samples'][row]} in {imu.window_s:g} s"
        elif not imu.sets:
            reasons[row] = "the model works from position alone"
        elif too_slow[row]:
            reasons[row] = f"the collar sends {rate_hz:.2g} Hz; the model needs {imu.rate_hz:g} Hz"
        else:
            fixes = " and recent fixes" if recipe.mixed else ""
            reasons[row] = f"the model needs {', '.join(imu.channels)}{fixes}"
    return reasons
