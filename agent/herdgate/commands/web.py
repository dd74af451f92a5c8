"""`herdgate web`."""

import gc
import os
import signal
from contextlib import suppress
from pathlib import Path

import click

from herdgate.allocator import return_freed_memory
from herdgate.commands.config_options import REQUIRED_CONFIG_OPTION

NICENESS = 5  # where both want the processor, the service comes first


@click.command()
@REQUIRED_CONFIG_OPTION
def command(config_path: Path) -> None:
    """Serve the herd page, until stopped. `herdgate invite` lets people in."""
    return_freed_memory()
    with suppress(PermissionError):  # a unit may forbid the call, and set the priority itself
        os.nice(NICENESS)

    from herdgate.files.kept_config import KeptConfig
    from herdgate.service.systemd import log_to_stderr
    from herdgate.web.server import PageServer

    log_to_stderr()
    server = PageServer(KeptConfig(config_path).start(lambda config: config), config_path)
    # What has been loaded is never walked again. A request's garbage is collected soon, since it holds on to
    # a whole live view.
    gc.collect()
    gc.freeze()
    gc.set_threshold(700)
    # Once it has shut down, uvicorn raises the signal again, for this handler.
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, server.handle_exit)
    server.serve_until_stopped()
