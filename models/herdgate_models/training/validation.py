"""Scoring models on the animals, sequences or blocks that they were not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from herdgate.core.behavior.familiarity import Familiarity
from herdgate.core.behavior.manifest import Calibration
from herdgate_bridge.readings import Array
from herdgate_models.evaluation.scores import Figures, confusion, measures, reliability, score
from herdgate_models.parallel import Workers
from herdgate_models.training.confidence import cross_calibrated, learn_calibration
from herdgate_models.training.examples import Examples
from herdgate_models.training.fitting import Fitted, InnerFits, deal_folds, fit
from herdgate_models.training.plan import Model, TrainingPlan

AS_RECORDED = ""


# What a fitted model says of a row. `best` is its likeliest class, or -1 if the row cannot feed it.
ANSWER = np.dtype([("best", "i1"), ("chance", "f4"), ("unfamiliar", "?"), ("taught_chance", "f4")])
NO_ANSWER = np.array((-1, np.nan, False, 1), ANSWER)
FoldResult = tuple[dict[str, Array], float, float]  # an `Outcome`'s fields for one fold


class _Task(NamedTuple):
    """One model in one fold."""

    model: Model
    fold: int
    scored_within: bool
    inner_fits: InnerFits


@dataclass
class Outcome:
    """How one model did in each fold."""

    answers: dict[str, Array]  # an `ANSWER` for each row, as recorded and under each check
    fit_s: Array
    choice_score: Array  # by `choose_by` and less its handicap, in the folds within the fold

    def published(self, check: str = AS_RECORDED) -> Array:
        """Each row's class, or -1 where a gateway would give none."""
        answers = self.answers[check]
        return np.where(answers["unfamiliar"], -1, answers["best"]).astype(np.intp)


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
        inner_fits = {model.title: InnerFits() for model in models}
        tasks = [
            _Task(model, number, model in scored_within, inner_fits[model.title])
            for number in range(self.folds)
            for model in models
        ]
        results = workers.map(self._one_fold, tasks, title)
        outcomes = {}
        for nth, model in enumerate(models):
            by_fold, fit_s, choice_score = zip(*results[nth :: len(models)], strict=True)
            answers = {check: np.full(len(self.fold), NO_ANSWER) for check in by_fold[0]}
            for number, own in enumerate(by_fold):
                for check in answers:
                    answers[check][self.fold == number] = own[check]
            outcomes[model.title] = Outcome(answers, np.array(fit_s), np.array(choice_score))
        return outcomes

    def choice(self, candidates: Sequence[Outcome]) -> tuple[Outcome, Array]:
        """In each fold, the candidate that did best within it: its answers, and which it was."""
        best = np.argmax([each.choice_score for each in candidates], axis=0)
        folds, rows = np.arange(self.folds), np.arange(len(self.fold))
        answers = {
            check: np.stack([each.answers[check] for each in candidates])[best[self.fold], rows]
            for check in candidates[0].answers
        }
        fit_s = np.array([each.fit_s for each in candidates])[best, folds]
        return Outcome(answers, fit_s, np.max([each.choice_score for each in candidates], axis=0)), best

    def score(self, predicted: Array) -> Figures:
        examples = self.examples
        return score(
            self.merged[examples.truth], self.merged[predicted], examples.group, self.classes, examples.groups
        )

    def choice_score(self, model: Model, best: Array) -> float:
        """What models are chosen by. Unfamiliar rows count, so that none gains by passing over hard ones."""
        both = (self.examples.truth >= 0) & (best >= 0)
        matrix = confusion(self.merged[self.examples.truth[both]], self.merged[best[both]], len(self.classes))
        return float(np.nan_to_num(measures(matrix)[self._choose_by])) - model.handicap

    def calibration(self, outcome: Outcome) -> Calibration:
        """The calibration for a model that gave these answers on the groups left out."""
        rows, right = self._judged(outcome)
        return learn_calibration(outcome.answers[AS_RECORDED]["chance"][rows], right)

    def reliability(self, outcome: Outcome) -> list[Figures]:
        """How often a model was right at each level of the confidence that it would publish."""
        rows, right = self._judged(outcome)
        answers = outcome.answers[AS_RECORDED][rows]
        confidence = cross_calibrated(answers["chance"], right, self.fold[rows]) * answers["taught_chance"]
        return reliability(confidence, right)

    def _judged(self, outcome: Outcome) -> tuple[Array, Array]:
        """The rows that have both a label and a state, and whether the two agree."""
        published, taught = outcome.published(), self.examples.taught
        rows = np.flatnonzero((published >= 0) & (taught >= 0))
        return rows, published[rows] == taught[rows]

    def _one_fold(self, task: _Task) -> FoldResult:
        examples, model, left_out = self.examples, task.model, self.fold == task.fold
        fitted, inner = fit(
            examples,
            model,
            ~left_out,
            self._seed,
            scored_within=task.scored_within,
            inner_fits=task.inner_fits,
        )
        wanted = np.flatnonzero(left_out & (examples.has_label | (fitted.transitions is not None)))
        answers = {
            check: _answers(fitted, examples, x, wanted)[left_out]
            for check, x in ({AS_RECORDED: examples.x} | examples.checks).items()
        }
        return answers, fitted.fit_s, self.choice_score(model, inner)


def _answers(fitted: Fitted, examples: Examples, x: Array, wanted: Array) -> Array:
    """An `ANSWER` for each row of `x`, given for those of the `wanted` rows that have all their features."""
    rows = wanted[np.isfinite(x[wanted][:, fitted.columns]).all(axis=1)]
    chances = fitted.smoothed(fitted.probabilities(x[rows]), examples, rows)
    best, answers = chances.argmax(axis=1), np.full(len(x), NO_ANSWER)
    answers["best"][rows], answers["chance"][rows] = best, chances.max(axis=1)
    if fitted.familiar:
        judged = Familiarity(fitted.familiar).judge(x[rows][:, fitted.columns], best)
        answers["unfamiliar"][rows], answers["taught_chance"][rows] = judged
    return answers
