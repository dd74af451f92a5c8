"""Scoring models on the animals, sequences or blocks that they were not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from herdgate_bridge.readings import Array
from herdgate_models.evaluation.scores import Figures, confusion, measures, score
from herdgate_models.parallel import Workers
from herdgate_models.training.examples import Examples
from herdgate_models.training.fitting import deal_folds, fit
from herdgate_models.training.plan import Model, TrainingPlan

AS_RECORDED = ""


@dataclass
class Outcome:
    """How one model did in each fold."""

    predicted: dict[str, Array]  # each row's class or -1, as recorded and under each check
    fit_s: Array
    choice_score: Array  # by `choose_by`, in the folds within the fold


class Validation:
    """A head's examples dealt into folds, in which models are fitted and scored."""

    def __init__(self, examples: Examples, recipe: TrainingPlan, scored_as: dict[str, str]) -> None:
        self.examples, self._seed, self._choose_by = examples, recipe.seed, recipe.choose_by
        scored = np.unique(examples.group[examples.truth >= 0])
        self.folds = min(len(scored), recipe.folds)
        self.fold = deal_folds(examples.group, scored, self.folds)
        merged = [scored_as.get(name, name) for name in examples.classes]
        self.classes = sorted(set(merged))
        self.merged = np.array([*map(self.classes.index, merged), -1])  # -1 stays -1

    def run(
        self, models: Sequence[Model], scored_within: Sequence[Model], workers: Workers, title: str
    ) -> dict[str, Outcome]:
        """Every model in every fold. Those in `scored_within` also get a `choice_score` in each."""
        tasks = [(model, number, model in scored_within) for number in range(self.folds) for model in models]
        results = workers.map(partial(_one_fold, self), tasks, title)
        outcomes = {}
        for nth, model in enumerate(models):
            predictions, fit_s, choice_score = zip(*results[nth :: len(models)], strict=True)
            predicted = {check: np.full(len(self.fold), -1) for check in predictions[0]}
            for number, prediction in enumerate(predictions):
                for check, classes in prediction.items():
                    predicted[check][self.fold == number] = classes
            outcomes[model.title] = Outcome(predicted, np.array(fit_s), np.array(choice_score))
        return outcomes

    def choice(self, candidates: Sequence[Outcome]) -> tuple[Outcome, Array]:
        """In each fold, the candidate that did best within it: its predictions, and which it was."""
        best = np.argmax([each.choice_score for each in candidates], axis=0)
        folds, rows = np.arange(self.folds), np.arange(len(self.fold))
        predicted = {}
        for check in candidates[0].predicted:
            by_candidate = np.array([each.predicted[check] for each in candidates])
            predicted[check] = by_candidate[best[self.fold], rows]
        fit_s = np.array([each.fit_s for each in candidates])[best, folds]
        return Outcome(predicted, fit_s, np.max([each.choice_score for each in candidates], axis=0)), best

    def score(self, predicted: Array) -> Figures:
        examples = self.examples
        return score(
            self.merged[examples.truth], self.merged[predicted], examples.group, self.classes, examples.groups
        )

    def choice_score(self, predicted: Array) -> float:
        """The measure that the recipe chooses models by, over the rows that have a prediction."""
        both = (self.examples.truth >= 0) & (predicted >= 0)
        matrix = confusion(
            self.merged[self.examples.truth[both]], self.merged[predicted[both]], len(self.classes)
        )
        return float(np.nan_to_num(measures(matrix)[self._choose_by]))

    def one_fold(
        self, model: Model, number: int, scored_within: bool
    ) -> tuple[dict[str, Array], float, float]:
        examples, left_out = self.examples, self.fold == number
        fitted, inner = fit(examples, model, ~left_out, self._seed, scored_within=scored_within)
        wanted = left_out & (examples.has_label | (fitted.transitions is not None))
        predictions = {}
        for check, x in ({AS_RECORDED: examples.x} | examples.checks).items():
            rows = np.flatnonzero(wanted)
            rows = rows[np.isfinite(x[rows][:, fitted.columns]).all(axis=1)]
            predicted = np.full(len(x), -1, np.int8)
            predicted[rows] = fitted.decide(fitted.probabilities(x[rows]), examples, rows)
            predictions[check] = predicted[left_out]
        return predictions, fitted.fit_s, self.choice_score(inner)


def _one_fold(validation: Validation, task: tuple[Model, int, bool]) -> tuple[dict[str, Array], float, float]:
    return validation.one_fold(*task)
