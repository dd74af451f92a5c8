"""Fitting one model to some examples. Whatever it chooses, it chooses without the animals left out."""

import time
import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from herdgate.core import grouped
from herdgate.core.behavior.classifier import smooth
from herdgate.core.behavior.manifest import Familiar
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_models.training.classifiers import BALANCERS, CLASSIFIERS, Estimator
from herdgate_models.training.confidence import describe_classes, learn_limit
from herdgate_models.training.examples import Examples
from herdgate_models.training.plan import Model
from herdgate_models.training.transitions import learn_transitions, uniform_transitions

INNER_FOLDS = 3
INNER_ROWS = 20_000  # tell candidates apart as well as more would, and three fits in four are inner ones
KEPT_FITS = 6  # of each model: all that four animals give, and the last two folds' of more
FAMILIAR_ROWS = 10_000  # are plenty for a center and a spread
MIN_CHANCE = 1e-6
TEMPERATURES = np.geomspace(0.2, 10, 69)


@dataclass
class Fitted:
    """A fitted model: the estimator, the features that it takes, and its calibration and smoothing."""

    estimator: Estimator
    columns: list[int]
    classes: int
    sequential: bool
    fit_s: float
    temperature: float = 1
    transitions: Array | None = None
    familiar: Familiar | None = None
    count_weights: list[float] | None = None

    def probabilities(self, x: Array) -> Array:
        """What the ONNX graph is to give, from rows of all the examples' features."""
        chances = np.zeros((len(x), self.classes))
        if len(x):
            chances[:, self.estimator.classes_] = self.estimator.predict_proba(
                x[:, self.columns].astype(float)
            )
        return tempered(chances, self.temperature)

    def decide(self, chances: Array, examples: Examples, rows: Array) -> Array:
        """The likeliest class of each of some rows, after smoothing."""
        return self.smoothed(chances, examples, rows).argmax(axis=1)

    def smoothed(self, chances: Array, examples: Examples, rows: Array) -> Array:
        if self.transitions is None or not len(rows):
            return chances
        # A hop's number less its row's stays the same for as long as no hop is missing.
        skipped_hops = np.rint(examples.time[rows] / examples.hop_s) - np.arange(len(rows))
        first = grouped.starts(examples.who[rows], skipped_hops)
        run, nth = grouped.expand(np.diff(first, append=len(rows)))
        if self.sequential:
            from herdgate_models.training.random_walk import forward_backward

            return forward_backward(chances, run, self.transitions)
        no_belief = np.ones((len(first), self.classes))
        return smooth(chances, run, nth > 0, self.transitions, no_belief)


def tempered(chances: Array, temperature: float) -> Array:
    """Probabilities after temperature scaling: flatter above 1, and sharper below."""
    if temperature == 1:
        return chances
    powers = chances.clip(MIN_CHANCE) ** (1 / temperature)
    return powers / powers.sum(axis=1, keepdims=True)


class InnerFits:
    """One model's latest inner fits on one table of examples, by the rows that they were fitted to.

    The fold without animal A has an inner fold without B, and the fold without B has one without A. Both
    need the same fit. With three or four animals that halves the inner fits, and with more it saves a third.
    """

    def __init__(self) -> None:
        self._fits: dict[bytes, Fitted] = {}

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()  # another process starts without, since forests are large

    def fit(self, examples: Examples, model: Model, training: Array, seed: int) -> Fitted:
        key = np.packbits(training).tobytes()
        if fitted := self._fits.get(key):
            return fitted
        fitted = _fit_once(examples, model, training, seed)
        self._fits = dict([*self._fits.items(), (key, fitted)][-KEPT_FITS:])
        return fitted


def fit(
    examples: Examples,
    model: Model,
    training: Array,
    seed: int,
    *,
    scored_within: bool = False,
    inner_fits: InnerFits | None = None,
) -> tuple[Fitted, Array]:
    """Fit to the rows marked in `training`.

    With `scored_within`, also give each such row's class as predicted by an inner fold that left it out.
    """
    fitted = _fit_once(examples, model, training, seed)
    classes, taught = len(examples.classes), np.flatnonzero(training & (examples.taught >= 0))
    if model.smooth is True or fitted.sequential:
        hop = np.rint(examples.time[taught] / examples.hop_s).astype(np.int64)
        fitted.transitions = learn_transitions(examples.who[taught], hop, examples.taught[taught], classes)
    elif model.smooth:
        fitted.transitions = uniform_transitions(model.smooth, classes)
    if examples.source == "imu" and model.max_distance != np.inf:
        fitted.familiar = _familiar(examples, model, taught, fitted.columns, seed)
    predicted = np.full(len(training), -1)
    if scored_within or model.calibrate:
        rows = np.flatnonzero(training & ((examples.taught >= 0) | (fitted.transitions is not None)))
        chances = _inner_chances(examples, model, rows, seed, inner_fits or InnerFits())
        if model.calibrate:
            fitted = replace(fitted, temperature=_temperature(chances, examples.taught[rows]))
        predicted[rows] = fitted.decide(tempered(chances, fitted.temperature), examples, rows)
    return fitted, predicted


def deal_folds(group: Array, scored: Array, folds: int) -> Array:
    """Each row's fold. The `scored` groups are dealt out in turn; others get -1, and are never left out."""
    return np.where(np.isin(group, scored), np.searchsorted(scored, group) % folds, -1)


def _inner_folds(examples: Examples, rows: Array) -> Array:
    scored = np.unique(examples.group[rows][examples.truth[rows] >= 0])
    if len(scored) > 1:
        return deal_folds(examples.group[rows], scored, INNER_FOLDS)
    seen = np.cumsum(examples.taught[rows] >= 0)  # a lone animal gives blocks of her time
    return (seen - 1).clip(0) * INNER_FOLDS // seen[-1]


def _inner_chances(examples: Examples, model: Model, rows: Array, seed: int, fits: InnerFits) -> Array:
    """Each row's probabilities by a model that was fitted without the row's group."""
    fold = _inner_folds(examples, rows)
    model = model.but(most_rows=min(model.most_rows or CLASSIFIERS[model.classifier].max_rows, INNER_ROWS))
    chances = np.full((len(rows), len(examples.classes)), 1 / len(examples.classes))
    for number in np.unique(fold[fold >= 0]):
        training = np.zeros(len(examples.x), bool)
        training[rows[fold != number]] = True
        if (examples.taught[training] >= 0).any():
            inner = fits.fit(examples, model, training, seed)
            chances[fold == number] = inner.probabilities(examples.x[rows[fold == number]])
    return chances


def _temperature(chances: Array, label: Array) -> float:
    """The temperature under which the labels are most likely."""
    chances, label = chances[label >= 0], label[label >= 0]
    likelihoods = [
        np.log(tempered(chances, each)[np.arange(len(label)), label].clip(MIN_CHANCE)).sum()
        for each in TEMPERATURES
    ]
    return float(TEMPERATURES[np.argmax(likelihoods)])


def _familiar(examples: Examples, model: Model, rows: Array, columns: list[int], seed: int) -> Familiar:
    rows = _sampled(examples, rows, FAMILIAR_ROWS, np.random.default_rng(seed))
    x, source = _augmented(examples, model, rows, columns)
    y, fold = examples.taught[rows][source], _inner_folds(examples, rows)[source]
    classes, animals = len(examples.classes), len(np.unique(examples.animal[rows]))
    limit = model.max_distance or learn_limit(x, y, fold, classes, animals)
    return describe_classes(x, y, classes, limit, model.least_doubt)


def _sampled(examples: Examples, rows: Array, size: int, random: np.random.Generator) -> Array:
    """About `size` of the rows at most, among which no class is lost."""
    if len(rows) <= size:
        return rows
    firsts = rows[np.unique(examples.taught[rows], return_index=True)[1]]
    return np.union1d(random.choice(rows, size, replace=False), firsts)


def _augmented(examples: Examples, model: Model, rows: Array, columns: list[int]) -> tuple[Array, Array]:
    """The features of some rows and of their augmented copies, and which of the rows each comes from."""
    copies = [examples.x, *(examples.copies[change, nth] for nth, change in enumerate(model.augment))]
    x = np.concatenate([copy[rows][:, columns] for copy in copies], dtype=np.float64)
    finite = np.flatnonzero(np.isfinite(x).all(axis=1))
    return x[finite], finite % len(rows)


def _fit_once(examples: Examples, model: Model, training: Array, seed: int) -> Fitted:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.utils.validation import has_fit_parameter

    kind, random = CLASSIFIERS[model.classifier], np.random.default_rng(seed)
    rows, columns = np.flatnonzero(training & (examples.taught >= 0)), examples.columns[model.title]
    max_rows = max((model.most_rows or kind.max_rows) // (1 + len(model.augment)), 1)
    rows = _sampled(examples, rows, max_rows, random)
    x, source = _augmented(examples, model, rows, columns)
    y = examples.taught[rows][source]
    if len(np.unique(y)) < 2:
        kind, model = CLASSIFIERS["baseline"], Model()
    estimator = kind.make(model.settings, seed)
    began = time.process_time()
    if model.keep and model.keep < len(columns):
        ranking = CLASSIFIERS["random-forest"].make({"class_weight": "balanced"}, seed).fit(x, y)
        kept = np.sort(np.argsort(-ranking.feature_importances_, kind="stable")[: model.keep])
        x, columns = x[:, kept], [columns[each] for each in kept]
    scaler = StandardScaler().fit(x) if kind.standardized else None
    x, y, weights = BALANCERS[model.balance](scaler.transform(x) if scaler else x, y, seed)
    if weights is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(f"{model.classifier} takes no weights; balance it by undersample or smote")
    estimator = kind.wrap(estimator, y)
    weighting = {} if weights is None else {"sample_weight": weights}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the score says how good the fit is
        warnings.filterwarnings("ignore", "The number of unique classes|Variables are collinear")
        try:
            estimator.fit(x, random.permutation(y) if kind.shuffled else y, **weighting)
        except ValueError as error:
            raise InputError(f"model {model.title}: {error}") from error
    if scaler:
        estimator = Pipeline([("standardize", scaler), ("classify", estimator)])
    return Fitted(estimator, columns, len(examples.classes), kind.sequential, time.process_time() - began)
