"""One head's models, side by side on the same folds."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from herdgate.core import grouped
from herdgate.core.behavior.classifier import Predictions
from herdgate.core.behavior.manifest import Total
from herdgate.core.behavior.states import stand_up
from herdgate.core.features.recipe import Recipe
from herdgate_bridge.readings import Array
from herdgate_models.data.classes import counts_toward
from herdgate_models.data.datasets import Library
from herdgate_models.evaluation.scores import Figures, mean_and_error, t_tests
from herdgate_models.parallel import Workers
from herdgate_models.training.examples import gather_examples
from herdgate_models.training.plan import HeadPlan, Model, TrainingPlan, overridden
from herdgate_models.training.validation import AS_RECORDED, Outcome, Validation


@dataclass
class ModelComparison:
    """One head's models on its examples. `score_head` fills in how they did and which is chosen."""

    recipe: TrainingPlan
    plan: HeadPlan
    features: Recipe
    validation: Validation
    outcomes: dict[str, Outcome] = field(init=False)  # of the models that have the head's own features
    outcome: Outcome = field(init=False)  # of choosing among the candidates
    chosen: Model = field(init=False)

    @property
    def totals(self) -> dict[str, Total]:
        """The standard total of each class that counts toward one."""
        assert self.plan.target
        return counts_toward(self.validation.examples.classes, self.plan.target, self.plan.counts_toward)

    def predictions(self, predicted: Array) -> Predictions:
        """Class numbers, with -1 for none, as the agent's classifier would give them."""
        classes, totals = self.validation.examples.classes, self.totals
        predictions = Predictions.unknown(len(predicted))
        predictions.label = np.array([*classes, None], object)[predicted]
        predictions.total = np.array([*map(totals.get, classes), None], object)[predicted]
        return predictions


def score_head(
    comparison: ModelComparison, earlier: list[ModelComparison], library: Library, workers: Workers
) -> Figures:
    """Score a head's candidates, comparisons and sweeps, and choose the candidate to export."""
    recipe, plan, examples = comparison.recipe, comparison.plan, comparison.validation.examples
    swept = [
        (key, value, model, _swept(model, key, value))
        for key in plan.sweep
        for value in plan.sweep[key]
        for model in plan.model
    ]
    # Models with the same feature recipe share one table of examples.
    tables: dict[Recipe, list[Model]] = {}
    with_own_features = [model for model in plan.compare if model.features]
    for model in with_own_features + [variant for _, _, _, variant in swept]:
        tables.setdefault(overridden(comparison.features, model.features), []).append(model)

    own = [model for model in plan.model + plan.compare if not model.features]
    rivals = plan.model if len(plan.model) > 1 else ()
    outcomes = comparison.outcomes = comparison.validation.run(own, rivals, workers, plan.title)
    comparison.outcome, picks = comparison.validation.choice([outcomes[model.title] for model in plan.model])
    if behavior := _behavior_beside(comparison, earlier):
        _stand_up(comparison, comparison.outcome, behavior, behavior.outcome)
        for outcome in outcomes.values():
            _stand_up(comparison, outcome, behavior, behavior.outcomes[behavior.chosen.title])
    rows = {model.title: _row(model, comparison.validation, outcomes[model.title]) for model in own}
    for features, alike in tables.items():
        validation = Validation(
            gather_examples(library, recipe, plan, features, alike, strict=False), recipe, plan.scored_as
        )
        others = validation.run(alike, (), workers, alike[0].title)
        rows |= {model.title: _row(model, validation, others[model.title]) for model in alike}

    comparison.chosen = max(
        plan.model,
        key=lambda model: comparison.validation.choice_score(
            model, outcomes[model.title].answers[AS_RECORDED]["best"]
        ),
    )
    models = [rows[model.title] | {"candidate": model in plan.model} for model in plan.model + plan.compare]
    return _row(comparison.chosen, comparison.validation, comparison.outcome) | {
        "name": plan.title,
        "target": plan.target,
        "source": plan.source,
        "classes": examples.classes,
        "labelled_rows": examples.labelled,
        "folds": comparison.validation.folds,
        "chosen": comparison.chosen.title,
        "chosen_in_folds": dict(Counter(plan.model[pick].title for pick in picks)),
        "reliability": comparison.validation.reliability(outcomes[comparison.chosen.title]),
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
    scores = {check: validation.score(outcome.published(check)) for check in outcome.answers}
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


def _behavior_beside(comparison: ModelComparison, earlier: list[ModelComparison]) -> ModelComparison | None:
    """For a posture head, the behavior head that serves the same collars: its namesake, or else the first."""

    def windows(each: ModelComparison) -> object:
        return each.plan.data, each.plan.source, each.features

    if comparison.plan.target != "posture":
        return None
    alike = [
        each for each in earlier if each.plan.target == "behavior" and windows(each) == windows(comparison)
    ]
    namesakes = [each for each in alike if each.plan.name == comparison.plan.name]
    return next(iter(namesakes + alike), None)


def _stand_up(posture: ModelComparison, outcome: Outcome, behavior: ModelComparison, told: Outcome) -> None:
    """Correct a posture model's `outcome` as the agent does, by what a behavior model `told`."""
    own, other = posture.validation.examples, behavior.validation.examples
    standing = [number for number, name in enumerate(own.classes) if posture.totals.get(name) == "standing"]
    if not standing:
        return
    index = grouped.find(grouped.key(other.who, other.time), grouped.key(own.who, own.time))
    for check in outcome.answers.keys() & told.answers.keys():
        answers = outcome.answers[check]
        predictions = posture.predictions(outcome.published(check))
        before = predictions.total.copy()
        stand_up(predictions, behavior.predictions(np.append(told.published(check), -1)[index]))
        corrected = (predictions.total != before) & (answers["best"] >= 0)
        answers["best"][corrected], answers["unfamiliar"][corrected] = standing[0], False
