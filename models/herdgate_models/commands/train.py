"""`herdgate train`."""

from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from herdgate.core.behavior.manifest import Target, Total
from herdgate_bridge.errors import InputError
from herdgate_models.commands.training_options import (
    OUTPUT,
    feature_options,
    labelled_recordings,
    pairs,
    present,
    result_options,
)
from herdgate_models.parallel import Workers, parallel_options
from herdgate_models.training import Library, automatic_recipe, load_recipe, train
from herdgate_models.training.automatic import adapted
from herdgate_models.training.classifiers import BALANCERS, CLASSIFIERS
from herdgate_models.training.plan import Split, Swept, TrainingPlan, overridden
from herdgate_models.training.selection import WITH_TILT


def _counts(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    totals = click.Choice(get_args(Total), case_sensitive=False)
    given = pairs(context, parameter, values)
    return {name: totals.convert(total, parameter, context) for name, total in given.items()}


def _sweeps(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> dict[str, list[float]]:
    keys, sweeps = click.Choice(get_args(Swept)), {}
    for key, text in pairs(context, parameter, values).items():
        try:
            sweeps[keys.convert(key, parameter, context)] = [float(each) for each in text.split(",")]
        except ValueError:
            raise click.BadParameter(f"{text!r} is no list of numbers") from None
    return sweeps


@click.command()
@labelled_recordings
@click.option(
    "--out", type=OUTPUT, metavar="BUNDLE", help="Where to write the bundle. Without it, only score."
)
@result_options
@click.option(
    "--recipe",
    "preset",
    metavar="NAME|FILE",
    help="A preset or a TOML recipe. Default: picked to suit the data.",
)
@click.option(
    "--source",
    type=click.Choice(["imu", "gnss", "both"]),
    help="Use samples alone, fixes alone, or both in one head.",
)
@click.option("--target", type=click.Choice(get_args(Target)), help="Learn only this label group.")
@click.option("--head", "heads", multiple=True, metavar="NAME", help="Train only these heads of the recipe.")
@feature_options
@click.option(
    "--classifier",
    multiple=True,
    type=click.Choice(list(CLASSIFIERS)),
    metavar="NAME",
    help=f"Candidates in place of the recipe's: {', '.join(CLASSIFIERS)}.",
)
@click.option("--balance", type=click.Choice(list(BALANCERS)), help="How to even out the classes.")
@click.option("--smooth/--no-smooth", default=None, help="Carry belief from one window to the next.")
@click.option("--keep", type=click.IntRange(1), metavar="N", help="Use only the N most important features.")
@click.option("--without", multiple=True, metavar="PATTERN", help="Leave out features, such as 'angle*'.")
@click.option(
    "--counts",
    multiple=True,
    callback=_counts,
    metavar="CLASS=TOTAL",
    help="The standard total that a class counts toward.",
)
@click.option(
    "--sweep",
    multiple=True,
    callback=_sweeps,
    metavar="KEY=A,B,...",
    help="Also score other values of window_s, shifts or keep.",
)
@click.option(
    "--split", type=click.Choice(get_args(Split)), help="What to leave out in turn. Default: animal."
)
@click.option("--folds", type=click.IntRange(2), metavar="N", help="The most folds. Default: 20.")
@click.option("--name", help="The model's name in messages. Default: the bundle file's.")
@click.option("--seed", type=click.IntRange(0), help="Of all random draws. Default: 0.")
@parallel_options
def command(
    library: Library,
    out: Path | None,
    report: Path | None,
    json: Path | None,
    preset: str | None,
    overrides: dict[str, Any],
    workers: Workers,
    **flags: Any,
) -> None:
    """Fit models to labelled recordings, score them on animals left out, and export the best as a bundle."""
    recipe = adapted(load_recipe(preset), library) if preset else automatic_recipe(library, flags["source"])
    recipe = recipe.but(
        features=overridden(recipe.features, overrides), name=recipe.name or (out.stem if out else "")
    )
    training = train(
        library,
        _with_flags(recipe, flags),
        exported=bool(out),
        explained=bool(report or json),
        workers=workers,
    )
    if out:
        training.save(out)
    present(training.figures, report, json)
    if training.bundle:
        click.echo(f"\nWrote {out}: {training.bundle.id}, {len(training.bundle.data) / 1000:,.0f} kB")


def _with_classifiers(models: list[dict[str, Any]], classifiers: tuple[str, ...]) -> list[dict[str, Any]]:
    """Each classifier on the first model's features, and with the tilt if a later model adds that."""
    first = models[0]["sets"]
    selection = {key: models[0][key] for key in ("sets", "columns", "without")}
    tilted = [model for model in models if first and set(model["sets"]) > set(first)][:1]
    names = list(dict.fromkeys(classifiers))
    return [{"classifier": name} | selection for name in names] + [
        {"name": name + WITH_TILT, "classifier": name, "sets": each["sets"], "handicap": each["handicap"]}
        for each in tilted
        for name in names
    ]


def _with_flags(recipe: TrainingPlan, flags: dict[str, Any]) -> TrainingPlan:
    """The recipe as the flags change it, checked as a file would be."""

    def given(*names: str) -> dict[str, Any]:
        return {name: flags[name] for name in names if flags[name] is not None}

    def is_wanted(head: dict[str, Any]) -> bool:
        names = {head["name"], f"{head['target']}-{head['name'] or head['source']}"}
        if flags["heads"] and names.isdisjoint(flags["heads"]):
            return False
        if flags["source"] not in (None, "both", head["source"]):
            return False
        return flags["target"] is None or head["target"] in (None, flags["target"])

    fields = msgspec.to_builtins(recipe) | given("split", "folds", "name", "seed")
    fields["head"] = [head for head in fields["head"] if is_wanted(head)]
    if not fields["head"]:
        raise InputError("the recipe has no such head; check --head, --source and --target")
    for head in fields["head"]:
        head |= given("target")
        head["without"] = [*head["without"], *flags["without"]]
        head["counts_toward"] |= flags["counts"]
        head["sweep"] |= {
            key: values for key, values in flags["sweep"].items() if head["source"] == "imu" or key == "keep"
        }
        if flags["classifier"]:
            head |= {"model": _with_classifiers(head["model"], flags["classifier"]), "compare": []}
        for model in head["model"]:
            model |= given("balance", "smooth", "keep")
    try:
        return msgspec.convert(fields, TrainingPlan, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}; see `herdgate train --help`") from None
