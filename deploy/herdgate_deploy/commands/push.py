"""`herdgate push`."""

from pathlib import Path
from typing import Any

import click

from herdgate.bundles.bundle import Bundle
from herdgate_deploy.commands.ordering import FILE, give_order, ordering


@click.command()
@click.argument("bundle", type=FILE)
@ordering
def command(bundle: Path, **options: Any) -> None:
    """Sign a bundle and send it to the farm's gateways. Exits 0 only if each is then running it."""
    give_order(Bundle.load(bundle), **options)
