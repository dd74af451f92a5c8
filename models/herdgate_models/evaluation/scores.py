"""The papers' scores, all from confusion matrices, whose rows are observed and columns predicted."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from herdgate_bridge.readings import Array

FIGURES_VERSION = 1
Figures = dict[str, Any]  # as in the JSON file
TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "macro_f1": "Macro F1",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "kappa": "Cohen's κ",
    "phi": "Matthews' φ",
}
QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
CONFIDENCE_EDGES = (0, 0.5, 0.7, 0.8, 0.9, 1)


def confusion(truth: Array, predicted: Array, classes: int) -> Array:
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def class_measures(matrix: Array) -> dict[str, Array]:
    """Each class's scores. One that has nothing to divide by is 0."""
    observed, predicted, hits = matrix.sum(axis=1), matrix.sum(axis=0), np.diag(matrix)
    return {
        "f1": 2 * hits / (observed + predicted).clip(1),
        "precision": hits / predicted.clip(1),
        "recall": hits / observed.clip(1),
    }


def measures(matrix: Array, *, observed_only: bool = False) -> dict[str, float]:
    """The scores, as scikit-learn defines them. Plain F1, precision and recall weigh by class size.

    With `observed_only`, a class that was predicted but never observed takes no part in the macro means.
    """
    observed, predicted, hits = matrix.sum(axis=1), matrix.sum(axis=0), np.diag(matrix)
    size = max(float(matrix.sum()), 1)
    by_class = class_measures(matrix)
    accuracy, chance = hits.sum() / size, (observed / size) @ (predicted / size)
    spread = np.sqrt((1 - ((observed / size) ** 2).sum()) * (1 - ((predicted / size) ** 2).sum()))
    occurring = max(np.count_nonzero(observed if observed_only else observed + predicted), 1)
    figures = {
        "accuracy": accuracy,
        "balanced_accuracy": by_class["recall"].sum() / max(np.count_nonzero(observed), 1),
        **{name: values @ observed / size for name, values in by_class.items()},
        **{f"macro_{name}": values.sum() / occurring for name, values in by_class.items()},
        "kappa": (accuracy - chance) / (1 - chance) if chance < 1 else np.nan,
        "phi": (accuracy - chance) / spread if spread > 0 else 0,
    }
    return {name: float(value) for name, value in figures.items()}


def mean_and_error(values: Sequence[float] | Array) -> tuple[float, float]:
    """The mean of the known values, and its standard error."""
    known = np.asarray(values)[np.isfinite(values)]
    error = known.std(ddof=1) / np.sqrt(len(known)) if len(known) > 1 else np.nan
    return float(known.mean()) if len(known) else np.nan, float(error)


def score(
    truth: Array,
    predicted: Array,
    group: Array,
    classes: Sequence[str],
    groups: Sequence[str],
    *,
    observed_only: bool = False,
) -> Figures:
    """Scores of all rows together, of each group, and averaged over groups. Rows with a -1 are left out."""
    both = (truth >= 0) & (predicted >= 0)
    size = len(classes)
    cells = np.bincount(
        (group[both] * size + truth[both]) * size + predicted[both], minlength=len(groups) * size**2
    )
    matrices = {
        name: each for name, each in zip(groups, cells.reshape(-1, size, size), strict=True) if each.any()
    }
    pooled = cells.reshape(-1, size, size).sum(axis=0)
    labelled = np.bincount((group * size + truth)[truth >= 0], minlength=len(groups) * size).reshape(-1, size)
    by_group = {
        name: measures(matrix, observed_only=observed_only) | {"rows": int(matrix.sum())}
        for name, matrix in matrices.items()
    }
    averages = {name: mean_and_error([each[name] for each in by_group.values()]) for name in TITLES}

    def quantiles(values: list[float]) -> list[float]:
        return np.quantile(values or np.nan, QUANTILES).tolist()

    return {
        "rows": int(pooled.sum()),
        "covered": float(pooled.sum() / max(np.count_nonzero(truth >= 0), 1)),
        "pooled": measures(pooled, observed_only=observed_only),
        "mean": {name: mean for name, (mean, _) in averages.items()},
        "error": {name: error for name, (_, error) in averages.items()},
        "quantiles": quantiles([each["accuracy"] for each in by_group.values()]),
        "classes": list(classes),
        "confusion": pooled.tolist(),
        "by_class": {
            name: {
                **{measure: float(values[n]) for measure, values in class_measures(pooled).items()},
                "rows": int(pooled[n].sum()),
                "labelled_rows": int(labelled[:, n].sum()),  # with a state or without
                "groups": [each for each, count in zip(groups, labelled[:, n], strict=True) if count],
                "accuracy": float(pooled[n, n] / pooled[n].sum()) if pooled[n].any() else np.nan,
                "quantiles": quantiles(
                    [each[n, n] / each[n].sum() for each in matrices.values() if each[n].any()]
                ),
                "observed_share": float(pooled[n].sum() / max(pooled.sum(), 1)),
                "predicted_share": float(pooled[:, n].sum() / max(pooled.sum(), 1)),
            }
            for n, name in enumerate(classes)
        },
        "by_group": by_group,
    }


def reliability(confidence: Array, right: Array) -> list[Figures]:
    """For each band of confidence: its rows, their mean confidence, and the share that is right."""
    band = np.digitize(confidence, CONFIDENCE_EDGES[1:-1])
    return [
        {
            "from": low,
            "to": high,
            "rows": int(within.sum()),
            "confidence": float(confidence[within].mean()),
            "right": float(right[within].mean()),
        }
        for number, (low, high) in enumerate(pairwise(CONFIDENCE_EDGES))
        if (within := band == number).any()
    ]


def t_tests(models: Sequence[Figures]) -> list[Figures]:
    """For each two models: a paired t-test of their accuracies on the groups that both were scored on."""
    from scipy.special import stdtr

    tests = []
    for first, second in combinations(models, 2):
        one, other = first["scores"]["by_group"], second["scores"]["by_group"]
        gains = [one[name]["accuracy"] - other[name]["accuracy"] for name in one if name in other]
        mean, error = mean_and_error(gains)
        p = float(2 * stdtr(len(gains) - 1, -abs(mean) / error)) if error > 0 else np.nan
        tests.append({"first": first["name"], "second": second["name"], "difference": mean, "p": p})
    return tests
