"""The `herdgate` command. Each package lists its subcommands, and one is imported only when it is called."""

import gc
import os
from importlib import import_module
from typing import Any

import click

from herdgate.allocator import keep_freed_memory
from herdgate_bridge.errors import InputError

PACKAGES = ("herdgate", "herdgate_models", "herdgate_deploy")


class BadInput(click.ClickException):
    """A fault in what the user gave: one line on stderr, and exit status 2."""

    exit_code = 2


class Commands(click.Group):
    """The subcommands of all packages, with their errors turned into one line each."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.listings = [import_module(f"{package}.commands") for package in PACKAGES]

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for listing in self.listings for name in listing.COMMANDS]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for listing in self.listings:
            with formatter.section(listing.HEADING):
                formatter.write_dl(list(listing.COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for listing in self.listings:
            if cmd_name in listing.COMMANDS:
                return import_module(f"{listing.__name__}.{cmd_name}").command
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise BadInput(" ".join(str(error).splitlines())) from error
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise BadInput(error.format_message()) from error
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
            raise BadInput(f"{error.filename}: {error.strerror}") from error
        except ModuleNotFoundError as error:
            if str(error.name).startswith("herdgate"):
                raise
            cure = 'in the herdgate folder, run: pip install ".[train]"'
            raise click.ClickException(f"this command needs {error.name}; {cure}") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="herdgate")
def herdgate() -> None:
    """Cattle collars in; behavior, activity and alerts out."""


def main() -> None:
    # Our matrices are small: idle BLAS threads would only spin. Parallel work uses processes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make a million objects that never become garbage. Walking them again and again, and once more
    # at exit, would be a tenth of a short command's time.
    gc.set_threshold(50_000)
    keep_freed_memory()
    try:
        herdgate(prog_name="herdgate")
    finally:
        gc.freeze()
