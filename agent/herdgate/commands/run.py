"""`herdgate run`."""

import os
import signal
from pathlib import Path

import click

from herdgate.allocator import return_freed_memory
from herdgate.commands.config_options import REQUIRED_CONFIG_OPTION


@click.command()
@REQUIRED_CONFIG_OPTION
def command(config_path: Path) -> None:
    """Read the collars and publish to the broker, until stopped. SIGHUP reloads the configuration."""
    return_freed_memory()
    # Signals are held until there is a service to take them, since loading it is slow on a Pi.
    signals = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    # The state's arrays have room for `max_collars`, and only the pages in use take memory. With the huge
    # pages that NumPy asks for, each large array would take 2 MB even for the smallest herd.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")

    from herdgate.config import Config
    from herdgate.files.kept_config import KeptConfig
    from herdgate.plugins.configured import configured_plugins
    from herdgate.service.loop import Service
    from herdgate.service.systemd import log_to_stderr

    log_to_stderr()
    config_file = KeptConfig(config_path)

    def run(config: Config) -> None:
        service = Service(config, configured_plugins, config_file=config_file)
        signal.signal(signal.SIGTERM, lambda *_: service.stop())
        signal.signal(signal.SIGINT, lambda *_: service.stop())
        signal.signal(signal.SIGHUP, lambda *_: service.reload(config_file.load))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
        service.run()

    config_file.start(run)
