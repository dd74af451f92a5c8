"""One head's models, side by side on the same folds."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from herdgate.core import grouped
from herdgate.core.behavior.classifier import Predictions
from herdgate.core.behavior.states import stand_up
from herdgate.core.features.recipe import Recipe
from herdgate_bridge.readings import Array
from herdgate_models.data.classes import counts_toward
from herdgate_models.data.datasets import Library
from herdgate_models.evaluation.scores import Figures, mean_and_error, t_tests
from herdgate_models.parallel import Workers
from herdgate_models.training.examples import gather
from herdgate_models.training.plan import HeadPlan, Model, TrainingPlan, overridden
from herdgate_models.training.validation import AS_RECORDED, Outcome, Validation


@dataclass
class ModelComparison:
    recipe: TrainingPlan
    plan: HeadPlan
    features: Recipe
    validation: Validation
    outcomes: dict[str, Outcome] = field(init=False)  # of the models that have the head's own features
    outcome: Outcome = field(init=False)  # of choosing among the candidates
    chosen: Model = field(init=False)

    def verdicts(self, predicted: Array) -> Predictions:
        assert self.plan.target
        classes = self.validation.examples.classes
        totals = counts_toward(classes, self.plan.target, self.plan.counts_toward)
        label, total = np.array([[*classes, None], [*map(totals.get, classes), None]], object)[:, predicted]
        return Predictions(label, total, np.ones(len(predicted)), {})


def score_head(
    trial: ModelComparison, earlier: list[ModelComparison], library: Library, workers: Workers
) -> Figures:
    """Score a head's candidates, comparisons and sweeps, and choose the candidate to export."""
    recipe, plan, examples = trial.recipe, trial.plan, trial.validation.examples
    swept = [
        (key, value, model, _swept(model, key, value))
        for key in plan.sweep
        for value in plan.sweep[key]
        for model in plan.model
    ]
    tables: dict[Recipe, list[Model]] = {}
    for model in (*(each for each in plan.compare if each.features), *(each[-1] for each in swept)):
        tables.setdefault(overridden(trial.features, model.features), []).append(model)

    own = [model for model in plan.model + plan.compare if not model.features]
    outcomes = trial.outcomes = trial.validation.run(
        own, plan.model if len(plan.model) > 1 else (), workers, plan.title
    )
    for outcome in outcomes.values():
        _stand_up(trial, outcome, earlier)
    rows = {model.title: _row(model, trial.validation, outcomes[model.title]) for model in own}
    for features, alike in tables.items():
        validation = Validation(
            gather(library, recipe, plan, features, alike, strict=False), recipe, plan.scored_as
        )
        others = validation.run(alike, (), workers, alike[0].title)
        rows |= {model.title: _row(model, validation, others[model.title]) for model in alike}

    trial.outcome, picks = trial.validation.choice([outcomes[model.title] for model in plan.model])
    trial.chosen = max(
        plan.model, key=lambda model: trial.validation.merit(outcomes[model.title].predicted[AS_RECORDED])
    )
    models = [rows[model.title] | {"candidate": model in plan.model} for model in plan.model + plan.compare]
    return _row(trial.chosen, trial.validation, trial.outcome) | {
        "name": plan.title,
        "target": plan.target,
        "source": plan.source,
        "classes": examples.classes,
        "labelled_rows": examples.labelled,
        "folds": trial.validation.folds,
        "chosen": trial.chosen.title,
        "chosen_in_folds": dict(Counter(plan.model[pick].title for pick in picks)),
        "models": models,
        "t_tests": t_tests(models),
        "sweeps": [
            rows[each.title] | {"over": key, "value": value, "name": model.title}
            for key, value, model, each in swept
        ],
    }


def _swept(model: Model, key: str, value: float) -> Model:
    model = model.but(name=f"{model.title}, {key} {value:g}")
    if key == "keep":
        return model.but(keep=max(int(value), 1))
    return model.but(features={"imu": {key: int(value) if key == "shifts" else value}})


def _row(model: Model, validation: Validation, outcome: Outcome) -> Figures:
    scores = {check: validation.score(predicted) for check, predicted in outcome.predicted.items()}
    mean_s, error_s = mean_and_error(outcome.fit_s)
    count = len(validation.examples.columns[model.title])
    return {
        "name": model.title,
        "classifier": model.classifier,
        "feature_count": min(count, model.keep or count),
        "scores": scores.pop(AS_RECORDED),
        "checks": scores,
        "fit_s": {"mean": mean_s, "error": error_s},
    }


def _stand_up(trial: ModelComparison, outcome: Outcome, earlier: list[ModelComparison]) -> None:
    """Correct a posture head as the agent does, by the first behavior head that has the same windows."""

    def windows(each: ModelComparison) -> object:
        return each.plan.data, each.plan.source, each.features

    behavior = next((each for each in earlier if windows(each) == windows(trial)), None)
    own = trial.validation.examples
    standing = np.flatnonzero(trial.verdicts(np.arange(len(own.classes))).total == "standing")
    if behavior is None or behavior.plan.target == trial.plan.target or not len(standing):
        return
    other = behavior.validation.examples
    index = grouped.find(grouped.key(other.who, other.time), grouped.key(own.who, own.time))
    for check in outcome.predicted.keys() & behavior.outcome.predicted.keys():
        predicted = outcome.predicted[check]
        posture = trial.verdicts(predicted)
        before = posture.total.copy()
        stand_up(posture, behavior.verdicts(np.append(behavior.outcome.predicted[check], -1)[index]))
        predicted[(posture.total != before) & (predicted >= 0)] = standing[0]
