"""`herdgate evaluate`."""

from pathlib import Path

import click

from herdgate.commands.config_options import FILE
from herdgate.core.behavior.bundle import Bundle
from herdgate.files.bundle_file import load_bundle
from herdgate.files.config_file import load_config
from herdgate.plugins.model_updates.installed_models import InstalledModels
from herdgate_models.commands.training_options import labelled_recordings, present, result_options
from herdgate_models.training import Library, evaluate


@click.command()
@labelled_recordings
@click.option("--model", metavar="BUNDLE|default", help="The bundle to score. Default: the one in use.")
@click.option("--against", multiple=True, metavar="BUNDLE|default", help="Another bundle to score beside it.")
@click.option("--config", type=FILE, help="A gateway's configuration: score its bundle in use too.")
@result_options
def command(
    library: Library,
    model: str | None,
    against: tuple[str, ...],
    config: Path | None,
    report: Path | None,
    json: Path | None,
) -> None:
    """Score what a bundle would publish for labelled recordings, beside other bundles."""
    bundles = [_bundle(model)] if model else []
    if config or not model:
        bundles.append(InstalledModels(load_config(config)).current() if config else load_bundle())
    bundles += map(_bundle, against)
    present(evaluate(library, list({bundle.id: bundle for bundle in bundles}.values())), report, json)


def _bundle(name: str) -> Bundle:
    return load_bundle(None if name == "default" else Path(name))
