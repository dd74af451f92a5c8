"""`herdgate uninstall`."""

import os

import click

from herdgate.config import Config
from herdgate.files.paths import INSTALLED_CONFIG
from herdgate_bridge.errors import InputError
from herdgate_deploy import installer


@click.command()
def command() -> None:
    """Stop and remove the service, the page and the program. Configuration, data and mosquitto stay."""
    if os.geteuid():
        raise InputError("this needs root; run: sudo herdgate uninstall")
    kept = f"{INSTALLED_CONFIG.parent} and {Config().state_dir}"
    installer.uninstall()
    click.echo(f"herdgate is removed. {kept} are kept, and a new install takes them up.")
