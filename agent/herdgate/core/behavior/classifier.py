"""Features to states: each row goes to the first head that it can feed, and is then smoothed."""

from dataclasses import dataclass

import numpy as np

from herdgate.core import grouped
from herdgate.core.behavior.bundle import Bundle
from herdgate.core.behavior.familiarity import Familiarity, calibrated
from herdgate.core.behavior.manifest import Head, Origin, Target
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Rows

MIN_CHANCE = 1e-4  # in smoothing, so that no single window can rule a class out


class ModelError(Exception):
    """A bundle that passed its checks has failed on real rows."""


@dataclass
class Predictions:
    """What a bundle says of each row. `label` and `total` hold names, or None where it has no answer."""

    label: Array
    total: Array  # the standard total that the label counts toward
    confidence: Array
    offered: dict[str, Array]  # for each standard total: whether the row's head has a class for it
    unfamiliar: Array  # whether its head was fed, but was taught nothing like it
    counted: Array  # the total that its time is added to: `total`, unless its head has count weights

    @classmethod
    def unknown(cls, size: int) -> "Predictions":
        label, total, counted = np.full((3, size), None)
        return cls(label, total, np.full(size, np.nan), {}, np.zeros(size, bool), counted)


def smooth(probabilities: Array, who: Array, follows: Array, transitions: Array, belief: Array) -> Array:
    """Forward filtering. `belief`, by slot, carries over to rows that `follows` marks as without a gap."""
    result = probabilities.astype(np.float64).clip(MIN_CHANCE)
    for rows in grouped.turns(who):
        slots = who[rows]
        prior = np.einsum("wa,ab->wb", belief[slots], transitions)
        posterior = result[rows] * np.where(follows[rows, None], prior, 1)
        result[rows] = belief[slots] = posterior / posterior.sum(axis=1, keepdims=True)
    return result


class Classifier:
    """Runs one bundle's heads."""

    def __init__(self, herd: HerdState, bundle: Bundle) -> None:
        self._herd, self.bundle = herd, bundle
        self._memories: dict[str, tuple[Array, Array]] = {}
        heads = bundle.manifest.heads
        self._familiarities = {head.name: Familiarity(head.familiar) for head in heads if head.familiar}

    def heads(self, target: Target, source: Origin) -> list[Head]:
        return [head for head in self.bundle.manifest.heads if (head.target, head.source) == (target, source)]

    def classify(self, rows: Rows, target: Target, source: Origin) -> Predictions:
        size = len(rows)
        predictions = Predictions.unknown(size)
        waiting = np.ones(size, bool)
        for head in self.heads(target, source):
            if not waiting.any():
                break
            features = np.stack([rows.get(name) for name in head.features], axis=1, dtype=np.float32)
            # onnxruntime answers confidently to NaN, so it must never see one.
            fed = np.flatnonzero(waiting & np.isfinite(features).all(axis=1))
            if not len(fed):
                continue
            waiting[fed] = False
            features = features[fed]
            chances = self._run(head, features, rows.who[fed], rows.time[fed])
            confidence, unfamiliar = self._confidence(head, features, chances)
            predictions.unfamiliar[fed] = unfamiliar
            fed, chances = fed[~unfamiliar], chances[~unfamiliar]
            best = chances.argmax(axis=1)
            predictions.label[fed] = np.array(head.classes, object)[best]
            totals = np.array([head.counts_toward.get(name) for name in head.classes], object)
            counted = (chances * head.count_weights).argmax(axis=1) if head.count_weights else best
            predictions.total[fed], predictions.counted[fed] = totals[best], totals[counted]
            predictions.confidence[fed] = confidence[~unfamiliar]
            for total in head.counts_toward.values():
                predictions.offered.setdefault(total, np.zeros(size, bool))[fed] = True
        return predictions

    def _confidence(self, head: Head, features: Array, chances: Array) -> tuple[Array, Array]:
        """The chance that each row's likeliest class is right, and whether the row is unfamiliar."""
        confidence = chances.max(axis=1)
        if head.calibration:
            confidence = calibrated(confidence, head.calibration)
        if not head.familiar:
            return confidence, np.zeros(len(chances), bool)
        unfamiliar, taught_chance = self._familiarities[head.name].judge(features, chances.argmax(axis=1))
        return confidence * taught_chance, unfamiliar

    def _run(self, head: Head, features: Array, who: Array, time: Array) -> Array:
        try:
            chances = self.bundle.probabilities(head, features)
        except Exception as error:  # onnxruntime's own errors share no base but this
            raise ModelError(f"head {head.name} failed: {error}") from error
        if chances.shape != (len(who), len(head.classes)) or not np.isfinite(chances).all():
            raise ModelError(f"head {head.name} gave something other than probabilities")
        if head.transitions is None:
            return chances
        recipe = self.bundle.manifest.recipe
        belief, latest = self._memory(head)
        hop_s = recipe.imu.hop_s if head.source == "imu" else recipe.gps.step_s
        follows = np.abs(time - grouped.carry(who, time, latest) - hop_s) < 1e-3
        return smooth(chances, who, follows, np.array(head.transitions), belief)

    def _memory(self, head: Head) -> tuple[Array, Array]:
        """By slot: the belief in each class, and its time. It is claimed on first use, so that a bundle which
        is replaced at the start leaves alone what was saved for the one that follows."""
        if head.name not in self._memories:
            belief = self._herd.column(f"heads.{head.name}.belief", 1.0, [head.classes])
            self._memories[head.name] = belief, self._herd.column(f"heads.{head.name}.time", 0.0)
        return self._memories[head.name]
