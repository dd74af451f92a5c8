"""`herdgate push`."""

from pathlib import Path
from typing import Any

import click

from herdgate.commands.config_options import FILE
from herdgate.files.bundle_file import load_bundle
from herdgate_deploy.commands.push_options import give_order, order_options


@click.command()
@click.argument("bundle", type=FILE)
@order_options
def command(bundle: Path, **options: Any) -> None:
    """Sign a bundle and send it to the farm's gateways. Exits 0 only if each is then running it."""
    give_order(load_bundle(bundle), **options)
