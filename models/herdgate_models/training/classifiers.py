"""The classifiers, and the ways to balance their classes. scikit-learn is imported when one is made."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array

Estimator = Any  # scikit-learn ships no types
# However much data there is, a hundred trees of this size stay within a gateway's limit.
FOREST = {"n_estimators": 100, "max_leaf_nodes": 512}
SMOTE_NEIGHBORS = 5


def _plain(estimator: Estimator, y: Array) -> Estimator:
    return estimator


def _with_probabilities(svm: Estimator, y: Array) -> Estimator:
    """Platt's scaling, which is what gives an SVM a confidence."""
    from sklearn.calibration import CalibratedClassifierCV

    rows = np.arange(len(y))
    fold_of = np.argsort(np.argsort(y, kind="stable")) % 3  # each class is dealt out evenly
    lone = np.bincount(y)[y] < 3  # too rare to be held out of any fold
    folds = [(rows[(fold_of != fold) | lone], rows[fold_of == fold]) for fold in range(3)]
    return CalibratedClassifierCV(svm, cv=folds, ensemble=False)


@dataclass(frozen=True)
class ClassifierKind:
    """How one of the classifiers that a recipe can name is made and fitted."""

    path: str  # of the estimator's class
    defaults: dict[str, Any] = field(default_factory=dict)
    # Trees get no scaler: they gain nothing by it, and its rounding moves rows across their thresholds.
    standardized: bool = False
    max_rows: int = 200_000
    wrap: Callable[[Estimator, Array], Estimator] = _plain
    shuffled: bool = False  # fitted to shuffled labels
    sequential: bool = False  # it reads whole tracks, and so cannot run in the agent

    def make(self, settings: dict[str, Any], seed: int) -> Estimator:
        module, _, name = self.path.rpartition(".")
        estimator = getattr(import_module(module), name)()
        seeded = {"random_state": seed} if "random_state" in estimator.get_params() else {}
        if unknown := set(settings) - set(estimator.get_params()):
            raise InputError(f"{name} has no setting {min(unknown)!r}; see scikit-learn's manual")
        return estimator.set_params(**seeded | self.defaults | settings)


TREE = "sklearn.tree.DecisionTreeClassifier"
CLASSIFIERS = {
    # A tree that never splits answers with the majority class, and has an ONNX form.
    "baseline": ClassifierKind(TREE, {"min_samples_split": 2**30}),
    # Grown in full on shuffled labels, a tree draws classes at random in their abundance.
    "null": ClassifierKind(TREE, {"splitter": "random"}, max_rows=5000, shuffled=True),
    "logistic": ClassifierKind(
        "sklearn.linear_model.LogisticRegression", {"max_iter": 500}, standardized=True
    ),
    "evened-logistic": ClassifierKind(
        "herdgate_models.training.prior_adjusted.PriorAdjustedLogistic", standardized=True
    ),
    "lda": ClassifierKind("sklearn.discriminant_analysis.LinearDiscriminantAnalysis", standardized=True),
    "svm": ClassifierKind("sklearn.svm.SVC", standardized=True, max_rows=10_000, wrap=_with_probabilities),
    "decision-tree": ClassifierKind(TREE, {"max_leaf_nodes": 20_000}),
    "random-forest": ClassifierKind("sklearn.ensemble.RandomForestClassifier", FOREST),
    "extra-trees": ClassifierKind("sklearn.ensemble.ExtraTreesClassifier", FOREST),
    # Each tree is grown on as many rows of each class as the rarest has.
    "balanced-forest": ClassifierKind(
        "imblearn.ensemble.BalancedRandomForestClassifier",
        FOREST | {"sampling_strategy": "all", "replacement": True, "bootstrap": False},
    ),
    "gradient-boosting": ClassifierKind("sklearn.ensemble.GradientBoostingClassifier", max_rows=50_000),
    "hist-boosting": ClassifierKind(
        "sklearn.ensemble.HistGradientBoostingClassifier", {"early_stopping": False}
    ),
    "mlp": ClassifierKind(
        "sklearn.neural_network.MLPClassifier", {"hidden_layer_sizes": (32,)}, standardized=True
    ),
    "random-walk": ClassifierKind("herdgate_models.training.random_walk.RandomWalk", sequential=True),
}

Balanced = tuple[Array, Array, Array | None]  # rows, classes and weights


def _weights(x: Array, y: Array, seed: int) -> Balanced:
    counts = np.bincount(y)
    return x, y, len(y) / np.count_nonzero(counts) / counts[y]


def _undersample(x: Array, y: Array, seed: int) -> Balanced:
    from imblearn.under_sampling import RandomUnderSampler

    x, y = RandomUnderSampler(random_state=seed).fit_resample(x, y)
    return x, y, None


def _smote(x: Array, y: Array, seed: int) -> Balanced:
    from imblearn.over_sampling import SMOTE

    counts = np.bincount(y)
    grown = np.flatnonzero(counts > 1)  # a lone row has no neighbor to draw a line to
    neighbors = min(SMOTE_NEIGHBORS, counts[grown].min(initial=len(y)) - 1)
    smote = SMOTE(
        sampling_strategy=dict.fromkeys(grown, counts.max()), k_neighbors=neighbors, random_state=seed
    )
    x, y = smote.fit_resample(x, y)
    return x, y, None


BALANCERS: dict[str, Callable[[Array, Array, int], Balanced]] = {
    "none": lambda x, y, seed: (x, y, None),
    "weights": _weights,
    "undersample": _undersample,
    "smote": _smote,
}
