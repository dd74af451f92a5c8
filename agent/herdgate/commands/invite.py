"""`herdgate invite`."""

import time
from pathlib import Path

import click
import segno

from herdgate.commands.config_options import INSTALLED_CONFIG_OPTION
from herdgate.config import WebSettings
from herdgate.core.herd.lists.cow import Calendar
from herdgate.files.config_file import load_gateways_config
from herdgate.store.access import INVITATION_S, ROLES, AccessStore
from herdgate.store.database import errors_for_users, prepare
from herdgate.web.certificate import fingerprint, own_certificate
from herdgate.web.invitations import join_link
from herdgate_bridge.errors import InputError


@click.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(ROLES, case_sensitive=False),
    default="viewer",
    show_default=True,
    help="Viewers read, workers also record, and managers do all.",
)
@click.option("--token", is_flag=True, help="Print only a bearer token, for a program.")
@INSTALLED_CONFIG_OPTION
def command(name: str, role: str, token: bool, config_path: Path | None) -> None:
    """Print a link, and its QR code, that signs one device of NAME's in to the herd page."""
    config = load_gateways_config(config_path)
    if config.role == "feeder":
        raise InputError("a feeder has no herd page; invite people on its hub")
    prepare(config.state_dir)
    access, now = AccessStore(config.state_dir), time.time()
    try:
        with errors_for_users():
            secret = access.issue_token(name, role, now) if token else access.invite(name, role, now)
    except ValueError as error:
        raise InputError(str(error)) from None
    if token:
        click.echo(secret)
        return
    settings = config.web or WebSettings()
    link = join_link(settings.page_url, secret)
    segno.make_qr(link).terminal(compact=True)
    click.echo(link)
    until = Calendar(now, config.zone).say_time(now + INVITATION_S)
    click.echo(f"It signs {name} in as a {role}, on one device, until {until}.")
    if settings.tls and not settings.cert_file:
        click.echo("The browser will warn of the gateway's own certificate. Its SHA-256 fingerprint is")
        click.echo(fingerprint(own_certificate(config.state_dir, settings)))
    if not config.web:
        click.echo("There is no [web] in the configuration, so phones cannot reach the page", err=True)
