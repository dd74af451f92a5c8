"""`herdgate features`."""

from itertools import chain
from pathlib import Path
from typing import Any, get_args

import click

from herdgate.commands.config_options import FILE
from herdgate.core.behavior.manifest import Origin
from herdgate.files.bundle_file import load_bundle
from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.writing import TableWriter
from herdgate_models.commands.training_options import OUTPUT, feature_options, labelled_recordings
from herdgate_models.data.feature_table import feature_table
from herdgate_models.training import Library, automatic_recipe, load_recipe
from herdgate_models.training.automatic import adapted
from herdgate_models.training.plan import overridden


@click.command()
@labelled_recordings
@click.option("--out", type=OUTPUT, help="A .csv or .parquet file. Default: print CSV.")
@click.option("--recipe", "preset", metavar="NAME|FILE", help="Use this preset's or recipe's features.")
@click.option("--model", type=FILE, metavar="BUNDLE", help="Use this bundle's features.")
@click.option(
    "--source",
    type=click.Choice(get_args(Origin)),
    help="IMU windows or GPS steps. Default: windows, if there are any.",
)
@feature_options
def command(
    library: Library,
    out: Path | None,
    preset: str | None,
    model: Path | None,
    source: Origin | None,
    overrides: dict[str, Any],
) -> None:
    """Write each window's or GPS step's labels and features: by default, those that `train` would use."""
    recordings = library.recordings(library.given)
    if model:
        features = load_bundle(model).manifest.recipe
    elif preset:
        features = adapted(load_recipe(preset), library).features
    else:
        features = automatic_recipe(library, source).features
    source = source or ("imu" if recordings.period_s("imu") and features.imu.sets else "gnss")
    pieces = feature_table(library, overridden(features, overrides), source)
    first = next(pieces, None)
    if first is None:
        raise InputError(
            f"{recordings.name}: no {source} features in it; try another --window, --step or --source"
        )
    with TableWriter(out, times=("time",)) as table:
        for columns in chain([first], pieces):
            table.write(columns)
