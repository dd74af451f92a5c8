"""The `--config` option, and the types of file options. This imports little, so that `run` starts at once."""

from pathlib import Path

import click

from herdgate.files.paths import INSTALLED_CONFIG

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

OUT_FILE = click.Path(dir_okay=False, path_type=Path)
REQUIRED_CONFIG_OPTION = click.option(
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),  # its last good copy may stand in
    required=True,
    help="The gateway's configuration.",
)
INSTALLED_CONFIG_OPTION = click.option(
    "--config",
    "config_path",
    type=FILE,
    default=lambda: INSTALLED_CONFIG if INSTALLED_CONFIG.exists() else None,
    help=f"Default: {INSTALLED_CONFIG}, if it exists.",
)
