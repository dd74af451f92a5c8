"""Features to states: from her IMU where a head can use it, and otherwise from her position."""

import math

import numpy as np

from herdgate.announcer import Announcer
from herdgate.bundles.bundle import Bundle
from herdgate.bundles.classifier import Classifier, ModelError, Verdicts
from herdgate.bundles.manifest import Origin
from herdgate.features import motion
from herdgate.features.extractor import Extractor
from herdgate.features.mounting_free import SLOWEST
from herdgate.features.recipe import Recipe
from herdgate.herd import Herd
from herdgate.intervals import REPEATED_S, Intervals
from herdgate.messages import Message
from herdgate_bridge.readings import Array, Rows


class States:
    def __init__(
        self, herd: Herd, bundle: Bundle, extractor: Extractor, intervals: Intervals, announcer: Announcer
    ) -> None:
        self._herd, self._extractor, self._intervals, self._announcer = herd, extractor, intervals, announcer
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

    def of_windows(self, windows: Rows) -> list[Message]:
        recipe, extractor = self.bundle.manifest.recipe, self._extractor
        behavior, posture = self._classify(windows, "imu")
        self._intervals.add_behavior(windows, recipe.imu.hop_s, behavior, "imu")
        if posture.offered:
            self._intervals.add_posture(windows, recipe.imu.hop_s, posture)
        unknown = np.isnan(behavior.confidence) & np.isnan(posture.confidence)
        # Where her samples will never do for the model, her position speaks in their place if it can.
        unfit = unknown & (
            _too_slow(windows, recipe) | (np.isnan(windows["gravity_g"]) & (windows["samples"] > 1))
        )
        unfit |= not any(head.source == "imu" for head in self.bundle.manifest.heads)
        extractor.imu_unfit[windows.who] = unfit
        located = extractor.fix_streams.latest[windows.who] > windows.time - recipe.gps.longest_gap_s
        # The window that was open when her IMU fell silent closes after states that are newer.
        overtaken_s = self._by_position[windows.who] - windows.time
        wanted = ~(unfit & located & bool(recipe.gps.sets)) & ~(
            (overtaken_s >= 0) & (overtaken_s < REPEATED_S)
        )
        rows = _rows(windows, behavior, posture, _reasons(windows, unknown, recipe)).take(wanted)
        return self._announcer.states(rows, source="imu", model=self.bundle.id, window_s=recipe.imu.window_s)

    def of_steps(self, steps: Rows, *, everyone: bool) -> list[Message]:
        """With `everyone`, an animal with an IMU gets `movement` messages too."""
        step_s = self.bundle.manifest.recipe.gps.step_s
        behavior, posture = self._classify(steps, "gnss")
        alone = self._extractor.lacks_imu(steps.who, steps.time)
        counted = Rows(steps.who, steps.time + step_s, {"seconds": np.where(alone, step_s, np.nan)})
        self._intervals.add_behavior(counted, step_s, behavior, "gnss")
        reasons = np.full(len(steps), None)
        reasons[np.isnan(behavior.confidence)] = "too few fixes around this time"
        rows = _rows(steps, behavior, posture, reasons)
        movement = rows.only(("behavior", "confidence"))
        movement.columns["speed_m_s"] = steps["speed_m_s"]
        movement.columns["turning_angle_deg"] = np.degrees(steps["turning_angle"])
        messages = self._announcer.movements(movement.take(alone | everyone), model=self.bundle.id)
        rows = rows.take(alone)
        self._by_position[rows.who] = rows.time
        return messages + self._announcer.states(rows, source="gnss", model=self.bundle.id, window_s=step_s)

    def _classify(self, rows: Rows, source: Origin) -> tuple[Verdicts, Verdicts]:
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


def stand_up(posture: Verdicts, behavior: Verdicts) -> None:
    """A cow that grazes or walks is standing, whatever a posture head says, and without one."""
    afoot = (behavior.total == "grazing") | (behavior.total == "walking")
    corrected = afoot & (posture.total != "standing")
    posture.label[corrected] = posture.total[corrected] = "standing"


def _rows(rows: Rows, behavior: Verdicts, posture: Verdicts, reason: Array) -> Rows:
    columns = {"behavior": behavior.label, "confidence": behavior.confidence, "posture": posture.label}
    return Rows(rows.who, rows.time, columns | {"reason": reason})


def _too_slow(windows: Rows, recipe: Recipe) -> Array:
    return windows["rate_hz"] < SLOWEST * recipe.imu.rate_hz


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
            reasons[row] = f"the model needs {', '.join(imu.channels)}" + " and recent fixes" * recipe.mixed
    return reasons
