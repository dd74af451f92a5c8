"""`herdgate install`."""

import json
import os
import sys
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import click

from herdgate.commands import invite
from herdgate.commands.config_options import FILE
from herdgate.config import Config
from herdgate.files.config_file import load_config
from herdgate.files.load import read_farm_files
from herdgate.files.paths import INSTALLED_CONFIG
from herdgate.store.access import AccessStore
from herdgate.store.database import errors_for_users
from herdgate_bridge.errors import InputError
from herdgate_bridge.wire.formats import FORMATS
from herdgate_deploy import installer
from herdgate_deploy.first_config import InstallOptions


@click.command()
@click.option("--farm", metavar="NAME", help='The farm\'s name in topics. Default: "farm".')
@click.option("--gateway", metavar="NAME", help="This gateway's name. Default: the host name.")
@click.option(
    "--port", "ports", multiple=True, metavar="DEVICE", help="A receiver's serial port; repeatable."
)
@click.option("--format", type=click.Choice(list(FORMATS)), default="frames", help="What the ports send.")
@click.option("--broker", metavar="URL", help="mqtt://host or mqtts://host. Default: a local mosquitto.")
@click.option("--username", metavar="NAME", help="For the broker.")
@click.option("--password-file", type=FILE, help="A file that holds the broker's password.")
@click.option("--ca-file", type=FILE, help="The authority that signed the broker's certificate.")
@click.option("--trust", type=FILE, help="The .pub file of `herdgate keygen`, to accept pushed models.")
@click.option("--home-assistant", is_flag=True, help="Turn on Home Assistant discovery.")
@click.option("--web/--no-web", default=None, help="Serve the herd page. Default: only in a first install.")
def command(**given: Any) -> None:
    """Install or upgrade the systemd service. An existing configuration and all data are kept."""
    options, release = InstallOptions(**given), Path(sys.prefix).resolve()
    options.files()  # refuse bad options before anything is changed
    if os.geteuid():
        raise InputError("this needs root; in the herdgate folder, run: sudo deploy/install.sh")
    if release.parent != installer.RELEASES:
        _build_release()
    has_page = installer.install(release, options)
    config = load_config(INSTALLED_CONFIG)
    click.echo(f"herdgate is running as the gateway {config.gateway!r} of the farm {config.farm!r}.")
    if has_page:
        _tell_of_page(config)
    elif options.web is None and config.role != "feeder":
        click.echo("The herd page is off. To serve it, run this again with --web")
    if not (config.source or config.uplink or config.role == "hub"):
        click.echo(f"Next, name your receiver in {INSTALLED_CONFIG} and run: sudo systemctl reload herdgate")
    click.echo("Check it with: sudo herdgate doctor")
    # The service runs whatever is wrong in the register or the fences, so it would go unnoticed here.
    *_, problems = read_farm_files(config)
    for problem in problems:
        click.echo(f"Warning: {problem}", err=True)


def _tell_of_page(config: Config) -> None:
    """Until a manager has signed in, each install prints a way in."""
    with errors_for_users():
        devices = AccessStore(config.state_dir).devices()
    if config.web and any(each.role == "manager" for each in devices):
        click.echo(f"The herd page is at {config.web.page_url}")
    else:
        click.echo("Open the herd page with a phone's camera:")
        click.get_current_context().invoke(invite.command, name="Manager", role="manager")


def _build_release() -> None:
    """The service cannot run from a user's own environment, so hand over to the script that builds one."""
    origin = urlsplit(
        json.loads(distribution("herdgate").read_text("direct_url.json") or "{}").get("url", "")
    )
    source = Path(url2pathname(origin.path))
    if origin.scheme != "file" or not source.exists():
        raise InputError("cannot find what this was installed from; in a clone, run: sudo deploy/install.sh")
    arguments = sys.argv[sys.argv.index("install") + 1 :]
    script = str(installer.FILES / "install.sh")
    os.execve("/bin/sh", ["sh", script, *arguments], os.environ | {"HERDGATE_SOURCE": str(source)})
