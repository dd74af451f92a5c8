"""`herdgate backup`."""

from pathlib import Path

import click

from herdgate.backup.saving import save_backup
from herdgate.commands.config_options import FILE, OUT_FILE
from herdgate.files.paths import INSTALLED_CONFIG
from herdgate_bridge.errors import InputError


@click.command()
@click.argument("path", type=OUT_FILE, metavar="FILE")
@click.option(
    "--config",
    "config_path",
    type=FILE,
    default=INSTALLED_CONFIG,
    show_default=True,
    help="The gateway's configuration.",
)
@click.option("--with-secrets", is_flag=True, help="Take the files of passwords, private keys and URLs too.")
def command(path: Path, config_path: Path, with_secrets: bool) -> None:
    """Write the configuration, herd book, history, baselines and models to one file, for `restore`.

    The service may be running. An earlier backup of that name gives way only once the new one is whole.
    """
    try:
        notes = save_backup(path, config_path, with_secrets=with_secrets)
    except PermissionError as error:
        raise InputError(f"{error.filename}: {error.strerror}; run this with sudo") from None
    except OSError as error:
        raise InputError(f"{path} was not written: {error}") from None
    click.echo("\n".join([f"{path}: {path.stat().st_size / 1e6:,.2f} MB", *notes]))
