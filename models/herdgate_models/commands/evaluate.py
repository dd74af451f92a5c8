"""`herdgate evaluate`."""

from pathlib import Path

import click

from herdgate.bundles.bundle import Bundle
from herdgate.commands.recordings import FILE
from herdgate.config import load_config
from herdgate.push.shelf import Shelf
from herdgate_models.training import Library, evaluate
from herdgate_models.training.options import labelled_recordings, present, result_options


@click.command()
@labelled_recordings
@click.option("--model", type=FILE, metavar="BUNDLE", help="The bundle to score. Default: the one in use.")
@click.option("--against", multiple=True, metavar="BUNDLE|default", help="Another bundle to score beside it.")
@click.option("--config", type=FILE, help="A gateway's configuration: score its bundle in use too.")
@result_options
def command(
    library: Library,
    model: Path | None,
    against: tuple[str, ...],
    config: Path | None,
    report: Path | None,
    json: Path | None,
) -> None:
    """Score what a bundle would publish for labelled recordings, beside other bundles."""
    bundles = [Bundle.load(model)] if model else []
    if config or not model:
        bundles.append(Shelf(load_config(config)).current() if config else Bundle.load())
    bundles += [Bundle.load(None if name == "default" else Path(name)) for name in against]
    present(evaluate(library, list({bundle.id: bundle for bundle in bundles}.values())), report, json)
