"""Why a head decides as it does: importance, mutual information, densities and example stretches."""

import warnings
from functools import partial

import numpy as np

from herdgate.core.features.gps import ABOUT_STEP
from herdgate_bridge.readings import Array, Rows
from herdgate_models.data.datasets import Library
from herdgate_models.evaluation.scores import Figures
from herdgate_models.evaluation.traces import timelines, track
from herdgate_models.parallel import Workers
from herdgate_models.training.compare import ModelComparison
from herdgate_models.training.examples import Examples, gather_examples
from herdgate_models.training.fitting import fit
from herdgate_models.training.plan import Model
from herdgate_models.training.validation import Validation

IMPORTANCE_FOLDS = 3
IMPORTANCE_ROWS = 80  # of each class in each fold
INFORMATION_ROWS = 1500
SPEED_EDGES_M_S = np.geomspace(1e-3, 3, 25)
ANGLE_EDGES = np.linspace(0, np.pi, 13)


def explain(comparison: ModelComparison, library: Library, workers: Workers) -> Figures:
    validation, plan = comparison.validation, comparison.plan
    examples, merged = validation.examples, validation.merged
    plain = plan.but(sets=(), columns=(), without=(), check=())
    truth, predicted = (
        merged[examples.truth],
        merged[comparison.outcomes[comparison.chosen.title].published()],
    )
    figures: Figures = {
        "importance": importance(validation, comparison.chosen, comparison.recipe.seed, workers),
        "timelines": timelines(truth, predicted, examples.group, examples.groups, examples.time),
    }

    def table(model: Model) -> Examples:
        return gather_examples(library, comparison.recipe, plain, comparison.features, [model], strict=False)

    if plan.source == "imu":
        figures["mutual_information"] = mutual_information(
            table(Model(without=("*@*",))), comparison.recipe.seed
        )
    else:
        figures["densities"] = densities(table(Model(columns=ABOUT_STEP)))
    own = {name: merged[each.published()] for name, each in comparison.outcomes.items()}
    recordings = [library.recordings(data) for data in plan.data or (library.given,)]
    return figures | {"track": track(recordings, Rows(examples.who, examples.time), truth, own)}


def importance(validation: Validation, model: Model, seed: int, workers: Workers) -> Figures:
    """By feature and class: how much of the right class's probability is lost when the feature is shuffled.

    It is measured on groups left out. For a forest, that is its trees' mean loss of accuracy.
    """
    examples = validation.examples
    folds = range(min(validation.folds, IMPORTANCE_FOLDS))
    plain = model.but(calibrate=False, smooth=False, max_distance=np.inf)
    losses, counts = zip(
        *workers.map(partial(_losses, validation, plain, seed), folds, "Importance"), strict=True
    )
    count = np.sum(counts, axis=0)
    mean = np.sum(losses, axis=0) / count.clip(1)
    return {
        examples.names[column]: {
            name: float(mean[column, n]) for n, name in enumerate(examples.classes) if count[n]
        }
        for column in examples.columns[model.title]
    }


def _losses(validation: Validation, model: Model, seed: int, number: int) -> tuple[Array, Array]:
    examples, random = validation.examples, np.random.default_rng(seed)
    left_out = (validation.fold >= 0) & (validation.fold % IMPORTANCE_FOLDS == number)
    fitted, _ = fit(examples, model, ~left_out, seed)
    classes = len(examples.classes)
    by_class = [np.flatnonzero(left_out & (examples.truth == each)) for each in range(classes)]
    rows = np.concatenate([random.permutation(each)[:IMPORTANCE_ROWS] for each in by_class])
    x, truth = examples.x[rows], examples.truth[rows]
    others = examples.x[random.choice(np.flatnonzero(examples.taught >= 0), len(rows))]
    losses = np.zeros((len(examples.names), classes))
    right = fitted.probabilities(x)[np.arange(len(rows)), truth]
    for columns in np.array_split(fitted.columns, len(fitted.columns) // 32 + 1):
        # One copy of the rows for each of these features, with that feature taken from other rows.
        shuffled = np.where(columns[:, None, None] == np.arange(x.shape[1]), others, x)
        chances = fitted.probabilities(shuffled.reshape(-1, x.shape[1])).reshape(
            len(columns), len(rows), classes
        )
        losses[columns] = (right - chances[:, np.arange(len(rows)), truth]) @ np.eye(classes)[truth]
    return losses, np.bincount(truth, minlength=classes)


def mutual_information(examples: Examples, seed: int) -> dict[str, float]:
    """Between each feature and the class, in nats."""
    from sklearn.feature_selection import mutual_info_classif

    rows = np.random.default_rng(seed).permutation(np.flatnonzero(examples.taught >= 0))[:INFORMATION_ROWS]
    with warnings.catch_warnings(action="ignore"):  # about features that never vary, which rightly get 0
        nats = mutual_info_classif(examples.x[rows], examples.taught[rows], random_state=seed)
    return dict(zip(examples.names, nats.tolist(), strict=True))


def densities(examples: Examples) -> Figures:
    """The share of each class's steps in each bin of speed and of turning angle."""
    figures = {}
    for column, (name, edges) in enumerate(zip(ABOUT_STEP, (SPEED_EDGES_M_S, ANGLE_EDGES), strict=True)):
        values = {
            each: examples.x[examples.taught == n, column].astype(float)
            for n, each in enumerate(examples.classes)
        }
        figures[name] = {
            "edges": edges.tolist(),
            "classes": {
                each: {
                    "shares": (np.histogram(own.clip(edges[0], edges[-1]), edges)[0] / len(own)).tolist(),
                    "mean": float(own.mean()),
                    "quantiles_5_95": np.quantile(own, [0.05, 0.95]).tolist(),
                }
                for each, own in values.items()
                if len(own)
            },
        }
    return figures
