"""`herdgate analyze`. Each analysis is imported only when it is called."""

from collections.abc import Callable, Iterable
from datetime import date
from pathlib import Path
from typing import Any

import click

from herdgate.commands.config_options import FILE
from herdgate.commands.recordings import recordings
from herdgate.playback import Playback
from herdgate_bridge.errors import InputError
from herdgate_models.analysis.budgets.distances import DISTANCES
from herdgate_models.analysis.budgets.ensembles import SAMPLERS
from herdgate_models.analysis.information import ESTIMATORS
from herdgate_models.parallel import Workers, parallel_options

MAX_ANNOTATIONS = 12
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _pair(text: str) -> tuple[float, float]:
    try:
        one, other = map(float, _names(text))
    except ValueError:
        raise click.BadParameter(
            "write two numbers with a comma between them, such as 38.54,-109.51"
        ) from None
    return one, other


def _common_options(command: Callable[..., Any]) -> Callable[..., Any]:
    folder = click.Path(file_okay=False, path_type=Path)
    command = parallel_options(command)
    command = click.option(
        "--seed", type=click.IntRange(0), default=0, help="The same seed gives the same results."
    )(command)
    return click.option(
        "--out", required=True, type=folder, metavar="DIR", help="For report.html and the tables."
    )(command)


FIRST = click.option(
    "--from", "first", type=date.fromisoformat, metavar="DATE", help="The first day to take."
)
LAST = click.option("--to", "last", type=date.fromisoformat, metavar="DATE", help="The last day to take.")


def _refuse_overwriting(inputs: Iterable[Path | None], out: Path, tables: Iterable[str]) -> None:
    written = {(out / f"{name}.csv").resolve() for name in tables}
    for path in filter(None, inputs):
        if path.resolve() in written:
            raise InputError(f"{path} would be replaced by the results; give --out another folder")


def _print_findings(out: Path, findings: Iterable[str], notes: Iterable[str] = ()) -> None:
    for note in notes:
        click.echo(note, err=True)
    click.echo("\n".join([*findings, f"Report: {out / 'report.html'}"]))


@click.group(context_settings={"show_default": True})
def command() -> None:
    """Study a herd. Each analysis writes report.html, clusters.csv and other tables to a folder."""


@command.command()
@recordings
@_common_options
@click.option(
    "--behaviors",
    type=_names,
    metavar="A,B,...",
    help="The budget's columns, or the one that has a state in each row.",
)
@FIRST
@LAST
@click.option(
    "--distance", type=click.Choice(list(DISTANCES)), default="plasticity", help="What grows the tree."
)
@click.option(
    "--pruning",
    type=click.Choice(["noise", "plasticity"]),
    default="plasticity",
    help="The ensemble that cuts it.",
)
@click.option(
    "--sampler",
    type=click.Choice(list(SAMPLERS)),
    default="dirichlet-multinomial",
    help="The sensor's noise.",
)
@click.option(
    "--simulations", type=click.IntRange(40, 10_000), default=500, help="The size of each ensemble."
)
@click.option(
    "--subsample-days",
    type=click.IntRange(1),
    help="Fewer give coarser clusters. Default: 14 in 65, at most 14.",
)
@click.option(
    "--retest-to",
    type=click.IntRange(2, 10),
    default=4,
    help="Retest a failed fork up to this many clusters.",
)
@click.option("--annotate", type=FILE, help="A table about the animals, to draw beside the heat map.")
def budgets(
    files: tuple[Path, ...],
    playback: Playback,
    out: Path,
    behaviors: list[str] | None,
    first: date | None,
    last: date | None,
    distance: str,
    pruning: str,
    retest_to: int,
    annotate: Path | None,
    **simulation: Any,
) -> None:
    """Cluster animals by how they spend their time."""
    from herdgate_models.analysis.attributes import read_attributes
    from herdgate_models.analysis.budgets import BudgetStudy, read_budgets, write_results
    from herdgate_models.analysis.budgets.report import TABLES

    _refuse_overwriting([*files, annotate], out, TABLES)
    herd = read_budgets(files, playback, behaviors=behaviors or (), first=first, last=last)
    annotations = read_attributes(annotate).of(herd.animals) if annotate else None
    if annotations and len(annotations.numbers) + len(annotations.words) > MAX_ANNOTATIONS:
        raise InputError(
            f"{annotate}: only {MAX_ANNOTATIONS} columns or dates fit beside the map; remove some"
        )
    study = BudgetStudy(herd, **simulation)
    contrast = "noise" if pruning == "plasticity" else "plasticity"
    chosen, other = study.encode(distance, pruning, retest_to), study.encode(contrast, contrast, retest_to)
    write_results(out, study, chosen, other, annotations)
    found = "are all one cluster" if chosen.count == 1 else f"fall into {chosen.count} clusters"
    finding = f"{len(herd.animals)} animals {found}; a {contrast} cut gives {other.count}."
    if study.too_small_to_split and chosen.count == 1:
        finding = f"{len(herd.animals)} animals are too few to split, so they are left as one cluster."
    _print_findings(out, [finding], study.notes())


@command.command()
@click.argument("first", type=FILE_OR_FOLDER)
@click.argument("second", type=FILE_OR_FOLDER)
@_common_options
@click.option("--first-columns", type=_names, metavar="A,B,...", help="Take only these columns of FIRST.")
@click.option("--second-columns", type=_names, metavar="A,B,...", help="Take only these columns of SECOND.")
@click.option("--most-clusters", type=click.IntRange(2, 30), default=10, help="The grid runs from 2 to this.")
@click.option(
    "--estimator",
    type=click.Choice(list(ESTIMATORS)),
    default="ml",
    help="Maximum likelihood, or James-Stein shrinkage.",
)
@click.option("--permutations", type=click.IntRange(100, 100_000), default=2000, help="How many shuffles.")
@click.option(
    "--alpha", type=click.FloatRange(0, 1, min_open=True), default=0.05, help="The level of significance."
)
def associate(
    first: Path,
    second: Path,
    out: Path,
    first_columns: list[str] | None,
    second_columns: list[str] | None,
    alpha: float,
    **test: Any,
) -> None:
    """Test whether two groupings of the same animals are related.

    Each of FIRST and SECOND is a folder that another analysis wrote, a file of time budgets, or a table about
    animals. A column of words is a category, and columns of numbers are made a tree.
    """
    from herdgate_models.analysis.associate import associate, read_grouping, write_results
    from herdgate_models.analysis.associate.report import TABLES, verdict

    read = [path / "clusters.csv" if path.is_dir() else path for path in (first, second)]
    _refuse_overwriting(read, out, TABLES)
    groupings = [
        read_grouping(path, columns or (), test["seed"])
        for path, columns in ((first, first_columns), (second, second_columns))
    ]
    result = associate(*groupings, **test)
    write_results(out, result, alpha)
    _print_findings(out, [verdict(result, alpha)])


@command.command()
@recordings
@_common_options
@click.option("--target", type=_pair, metavar="X,Y|LAT,LON", help="The point of interest.")
@click.option("--area", type=FILE, help="An area of interest, as GeoJSON.")
@click.option(
    "--radius", type=click.FloatRange(0), help="How near is contact, in meters or the unit of x and y."
)
@click.option(
    "--by", type=click.Choice(["trial", "day"]), help="What one trajectory is. Default: as the files suggest."
)
@FIRST
@LAST
@click.option(
    "--smallest", type=click.IntRange(1), help="Set aside clusters of fewer trials. Default: 5%, at least 3."
)
@click.option("--components", type=click.IntRange(1, 11), help="Take this scenario in place of the best.")
@click.option(
    "--scores", "scores_path", type=FILE, help="A table of outside scores, to compare between clusters."
)
def trajectories(
    files: tuple[Path, ...],
    playback: Playback,
    out: Path,
    smallest: int | None,
    components: int | None,
    scores_path: Path | None,
    seed: int,
    workers: Workers,
    **reading: Any,
) -> None:
    """Cluster trials or animal-days by movement about a place of interest."""
    from herdgate_models.analysis.attributes import read_attributes
    from herdgate_models.analysis.trajectories import cluster_trajectories, read_arena, write_results
    from herdgate_models.analysis.trajectories.report import TABLES

    _refuse_overwriting([*files, scores_path], out, TABLES)
    if reading["target"] and reading["area"]:
        raise InputError("there is one place of interest; give --target or --area, not both")
    scores = read_attributes(scores_path) if scores_path else None
    if scores and not scores.numbers:
        raise InputError(
            f"{scores_path}: it has no column of numbers; test a category with `analyze associate`"
        )
    arena = read_arena(files, playback, **reading)
    study = cluster_trajectories(arena, smallest=smallest, components=components, seed=seed, workers=workers)
    write_results(out, study, scores)
    _print_findings(out, study.sentences(), study.notes())
