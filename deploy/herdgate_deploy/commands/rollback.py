"""`herdgate rollback`."""

from typing import Any

import click

from herdgate_deploy.commands.push_options import give_order, order_options


@click.command()
@order_options
def command(**options: Any) -> None:
    """Undo the last push on the farm's gateways. Exits 0 only if each has done so."""
    give_order(None, **options)
