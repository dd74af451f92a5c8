"""Scoring models on the animals, sequences or blocks that they were not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from herdgate_bridge.readings import Array
from herdgate_models.evaluation.scores import Figures, confusion, measures, score
from herdgate_models.parallel import Workers
from herdgate_models.training.examples import Examples
from herdgate_models.training.fitting import fit
from herdgate_models.training.plan import Model, TrainingPlan

AS_RECORDED = ""


@dataclass
class Outcome:
    """How one model did in each fold."""

    predicted: dict[str, Array]  # each row's class or -1, as recorded and under each check
    fit_s: Array
    merit: Array  # by `choose_by`, in the folds within the fold


class Validation:
    def __init__(self, examples: Examples, recipe: TrainingPlan, scored_as: dict[str, str]) -> None:
        self.examples, self._seed, self._choose_by = examples, recipe.seed, recipe.choose_by
        scored = np.unique(examples.group[examples.truth >= 0])
        self.folds = min(len(scored), recipe.folds)
        self.fold = np.where(
            np.isin(examples.group, scored), np.searchsorted(scored, examples.group) % self.folds, -1
        )
        merged = [scored_as.get(name, name) for name in examples.classes]
        self.classes = sorted(set(merged))
        self.merged = np.array([*map(self.classes.index, merged), -1])  # -1 stays -1

    def run(
        self, models: Sequence[Model], judged: Sequence[Model], workers: Workers, title: str
    ) -> dict[str, Outcome]:
        """Every model in every fold. Those `judged` are also scored within each fold, to be chosen by."""
        tasks = [(model, number, model in judged) for number in range(self.folds) for model in models]
        results = workers.map(partial(_one_fold, self), tasks, title)
        outcomes = {}
        for nth, model in enumerate(models):
            predictions, fit_s, merit = zip(*results[nth :: len(models)], strict=True)
            predicted = {check: np.full(len(self.fold), -1) for check in predictions[0]}
            for number, prediction in enumerate(predictions):
                for check, classes in prediction.items():
                    predicted[check][self.fold == number] = classes
            outcomes[model.title] = Outcome(predicted, np.array(fit_s), np.array(merit))
        return outcomes

    def choice(self, candidates: Sequence[Outcome]) -> tuple[Outcome, Array]:
        """In each fold, the candidate that did best within it: its predictions, and which it was."""
        best, folds = np.argmax([each.merit for each in candidates], axis=0), np.arange(self.folds)
        predicted = {
            check: np.array([each.predicted[check] for each in candidates])[
                best[self.fold], np.arange(len(self.fold))
            ]
            for check in candidates[0].predicted
        }
        fit_s = np.array([each.fit_s for each in candidates])[best, folds]
        return Outcome(predicted, fit_s, np.max([each.merit for each in candidates], axis=0)), best

    def score(self, predicted: Array) -> Figures:
        examples = self.examples
        return score(
            self.merged[examples.truth], self.merged[predicted], examples.group, self.classes, examples.groups
        )

    def merit(self, predicted: Array) -> float:
        both = (self.examples.truth >= 0) & (predicted >= 0)
        matrix = confusion(
            self.merged[self.examples.truth[both]], self.merged[predicted[both]], len(self.classes)
        )
        return float(np.nan_to_num(measures(matrix)[self._choose_by]))

    def one_fold(self, model: Model, number: int, judged: bool) -> tuple[dict[str, Array], float, float]:
        examples, left_out = self.examples, self.fold == number
        fitted, inner = fit(examples, model, ~left_out, self._seed, judged=judged)
        wanted = left_out & (examples.noted | (fitted.transitions is not None))
        predictions = {}
        for check, x in ({AS_RECORDED: examples.x} | examples.checks).items():
            rows = np.flatnonzero(wanted)
            rows = rows[np.isfinite(x[rows][:, fitted.columns]).all(axis=1)]
            predicted = np.full(len(x), -1, np.int8)
            predicted[rows] = fitted.decide(fitted.probabilities(x[rows]), examples, rows)
            predictions[check] = predicted[left_out]
        return predictions, fitted.fit_s, self.merit(inner)


def _one_fold(validation: Validation, task: tuple[Model, int, bool]) -> tuple[dict[str, Array], float, float]:
    return validation.one_fold(*task)
