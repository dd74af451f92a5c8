"""A training recipe: the bundle's features, and for each head its data and the models to choose among."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from herdgate.core.behavior.manifest import Origin, Target, Total
from herdgate.core.features.gps import GPS_SETS
from herdgate.core.features.imu import IMU_SETS
from herdgate.core.features.recipe import Recipe
from herdgate_bridge.errors import InputError
from herdgate_bridge.toml_file import read_toml
from herdgate_models.data.augmentations import AUGMENTATIONS
from herdgate_models.data.options import Data, RecipeTable
from herdgate_models.training.classifiers import BALANCERS, CLASSIFIERS

PRESETS = Path(__file__).parent / "presets"
MIN_STEPS = 3  # in a span
Split = Literal["animal", "sequence", "blocks"]
Swept = Literal["window_s", "shifts", "keep"]
Count = Annotated[int, Meta(ge=1)]


def _require_known(kind: str, names: list[str], table: Mapping[str, object]) -> None:
    if unknown := [name for name in names if name not in table]:
        raise ValueError(f"no {kind} {unknown[0]!r}; there are {', '.join(table)}")


class Selection(RecipeTable, frozen=True):
    """A choice of features: those of `sets` that match a pattern in `columns` and none in `without`."""

    sets: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    features: dict[str, Any] = {}  # overrides of the feature recipe


class Model(Selection, frozen=True):
    """One model of a head: its classifier, its features, and how it is fitted."""

    name: str = ""
    classifier: str = "extra-trees"
    settings: dict[str, Any] = {}  # scikit-learn's
    balance: str = "none"
    augment: tuple[str, ...] = ()  # one more copy of the training animals for each
    keep: Count | None = None  # this many of the most important features
    calibrate: bool = False
    smooth: bool | Annotated[float, Meta(gt=0, lt=1)] = False  # learned, or the chance of staying in a class
    most_rows: Count | None = None
    # A window further than this from every class gets no state. It is learned unless given; inf is no limit.
    max_distance: Annotated[float, Meta(gt=0)] | None = None
    # A broad class has look-alikes however common it is, so its odds of being untaught are at least these.
    least_doubt: Annotated[float, Meta(ge=0, le=0.25)] = 0.06
    handicap: Annotated[float, Meta(ge=0, le=1)] = 0  # taken off its score when candidates are compared

    def __post_init__(self) -> None:
        _require_known("classifier", [self.classifier], CLASSIFIERS)
        _require_known("balance", [self.balance], BALANCERS)
        _require_known(
            "augmentation", [each for copy in self.augment for each in copy.split("+")], AUGMENTATIONS
        )

    @property
    def title(self) -> str:
        return self.name or self.classifier


class Check(RecipeTable, frozen=True):
    """Another way of recording the animals left out, under which they are scored too."""

    name: str
    augment: str = ""
    mapping: str | None = None

    def __post_init__(self) -> None:
        _require_known("augmentation", self.augment.split("+") if self.augment else [], AUGMENTATIONS)


class HeadPlan(Selection, frozen=True):
    """A `[[head]]` of a recipe: what it predicts, from which data, and the models to try."""

    name: str = ""
    target: Target | None = None  # without it, a head for each label group that the data has
    source: Origin = "imu"
    optional: bool = False  # left out, with a note, if the data cannot teach it
    classes: dict[str, str] = {}
    ignore: tuple[str, ...] = ()
    counts_toward: dict[str, Total] = {}
    scored_as: dict[str, str] = {}
    data: tuple[Data, ...] = ()
    model: Annotated[tuple[Model, ...], Meta(min_length=1)] = (Model(),)
    compare: tuple[Model, ...] = ()
    check: tuple[Check, ...] = ()
    sweep: dict[Swept, tuple[Annotated[float, Meta(ge=0)], ...]] = {}

    def __post_init__(self) -> None:
        titles = [model.title for model in self.model + self.compare]
        if len(set(titles)) < len(titles):
            raise ValueError("two models of one head have the same name")
        if self.source == "imu" and any(
            CLASSIFIERS[each.classifier].sequential for each in self.model + self.compare
        ):
            raise ValueError("the random walk reads positions, so its head needs the source gnss")
        if any(model.features for model in self.model):
            raise ValueError("only a head, or a model under `compare`, may have `features` of its own")

    @property
    def title(self) -> str:
        return f"{self.target}-{self.name or self.source}"


class TrainingPlan(RecipeTable, frozen=True):
    """A whole training recipe: the features, the heads, and how they are scored."""

    head: Annotated[tuple[HeadPlan, ...], Meta(min_length=1)]
    features: Recipe = Recipe()
    name: str = ""
    about: str = ""
    split: Split = "animal"
    folds: Annotated[int, Meta(ge=2)] = 20  # with more animals or sequences, several are left out at a time
    choose_by: Literal["macro_f1", "accuracy", "balanced_accuracy", "kappa", "phi"] = "macro_f1"
    seed: Annotated[int, Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        overridden(self.features, {})


def overridden(features: Recipe, *overrides: dict[str, Any]) -> Recipe:
    """The feature recipe with some keys changed."""
    fields = msgspec.to_builtins(features)
    for override in overrides:
        for key, value in override.items():
            if isinstance(value, dict) and isinstance(fields.get(key), dict):
                value = fields[key] | _implied(fields[key], value) | value
            fields[key] = value
    try:
        changed = msgspec.convert(fields, Recipe)
        _require_known("IMU feature set", list(changed.imu.sets), IMU_SETS)
        _require_known("GPS feature set", list(changed.gps.sets), GPS_SETS)
    except ValueError as error:
        raise InputError(f"features: {error}; see docs/training.md") from None
    return changed


def _implied(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """A new window is also the hop, and a new step stretches the span to a whole number of steps."""
    implied = {"hop_s": new["window_s"]} if "window_s" in new else {}
    if "span_s" in old and isinstance(step_s := new.get("step_s"), int) and step_s > 0:
        implied["span_s"] = step_s * max(MIN_STEPS, math.ceil(old["span_s"] / step_s))
    return implied


def presets() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def load_recipe(name: str | Path) -> TrainingPlan:
    """The recipe in a TOML file, or a preset. `gps-a` to `gps-h` and `gps-null` are parts of `gps-paper`."""
    name = str(name)
    if name not in presets() and not Path(name).is_file():
        paper = load_recipe("gps-paper")
        head = paper.head[0]
        parts = {f"gps-{model.title.lower()}": model for model in head.model + head.compare}
        if name not in parts:
            known = [*presets(), *sorted(each for each in parts if " " not in each)]
            raise InputError(f"{name}: no such recipe file or preset; the presets are {', '.join(known)}")
        alone = head.but(model=(parts[name].but(features={}),), compare=(), sweep={})
        return paper.but(features=overridden(paper.features, parts[name].features), head=(alone,))
    path = PRESETS / f"{name}.toml" if name in presets() else Path(name)
    settings = read_toml(path).settings
    try:
        recipe = msgspec.convert(settings, TrainingPlan)
    except (ValueError, InputError) as error:
        raise InputError(f"{path}: {str(error).split('; see docs')[0]}; see docs/training.md") from None

    def beside(name: str) -> str:
        file = path.absolute().parent / name
        return str(file) if file.is_file() else name

    def located(data: Data) -> Data:
        labels, teaching = (tuple(map(beside, names)) for names in (data.labels, data.teaching_labels))
        return data.but(
            labels=labels, teaching_labels=teaching, register=data.register and beside(data.register)
        )

    return recipe.but(head=tuple(head.but(data=tuple(map(located, head.data))) for head in recipe.head))
