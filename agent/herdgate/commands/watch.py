"""`herdgate watch`."""

from pathlib import Path

import click

from herdgate.commands.recordings import FILE
from herdgate.commands.watch_view import show
from herdgate.files.config_file import load_config
from herdgate.messages import Topics
from herdgate.mqtt.connect import BrokerError


@click.command()
@click.option(
    "--config", "config_path", type=FILE, help="Names the farm and the broker. Default: this machine's."
)
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Stop after this long.")
def command(config_path: Path | None, seconds: float | None) -> None:
    """Show the herd from a broker: a live table, or a line for each change when not on a terminal."""
    config = load_config(config_path)
    try:
        show(config.mqtt, Topics(config.farm, config.gateway), f"Farm {config.farm}", seconds)
    except BrokerError as error:
        raise click.ClickException(str(error)) from error
