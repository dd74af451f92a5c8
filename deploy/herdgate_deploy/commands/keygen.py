"""`herdgate keygen`."""

from pathlib import Path

import click

from herdgate_deploy.keys import generate


@click.command()
@click.option("--out", "name", required=True, type=Path, metavar="NAME", help="Writes NAME.key and NAME.pub.")
def command(name: Path) -> None:
    """Make a key pair for signing models."""
    private, public = generate(name)
    click.echo(f"{private}: keep it secret, and off the gateways.")
    click.echo(
        f'{public}: copy it beside each gateway\'s configuration, and set trusted_keys = ["{public.name}"]'
    )
    click.echo("under [models].")
