"""`herdgate watch`."""

from pathlib import Path

import click

from herdgate.commands.config_options import FILE
from herdgate.commands.watch_view import WatchView, show
from herdgate.files.config_file import load_config
from herdgate.mqtt.connect import BrokerError


@click.command()
@click.option(
    "--config", "config_path", type=FILE, help="Names the farm and the broker. Default: this machine's."
)
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Stop after this long.")
@click.option(
    "--filter",
    "filters",
    multiple=True,
    metavar="TEXT",
    help="Only animals with this in their name, behavior, paddock or kind of alert; repeatable.",
)
@click.option("--alerts", "only_alerts", is_flag=True, help="Only animals with an open alert.")
def command(
    config_path: Path | None, seconds: float | None, filters: tuple[str, ...], only_alerts: bool
) -> None:
    """Show the herd from a broker: a live table, or a line for each change when not on a terminal."""
    config = load_config(config_path)
    try:
        show(config, WatchView(f"Farm {config.farm}", config.zone, filters, only_alerts=only_alerts), seconds)
    except BrokerError as error:
        raise click.ClickException(str(error)) from error
