"""`herdgate demo`: a simulated farm, a real pty, the real service, a broker and the herd page."""

import gc
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click
import tzlocal

from herdgate.commands.watch_view import WatchView, show
from herdgate.config import WebSettings
from herdgate.simulation.broker import free_address
from herdgate.simulation.demo.farm import DAYS, DemoFarm
from herdgate.simulation.farm.farm import COWS
from herdgate.store.access import AccessStore
from herdgate.web.invitations import join_link
from herdgate_bridge.errors import InputError


@click.command()
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Stop this long after it is ready.")
@click.option("--cows", type=click.IntRange(10, 5000), default=COWS, show_default=True)
@click.option(
    "--listen",
    metavar="HOST:PORT",
    help="Such as 0.0.0.0:8443, for a phone. Default: a free port on loopback.",
)
def command(seconds: float | None, cows: int, listen: str | None) -> None:
    """Run a simulated farm through the whole gateway, and serve its herd page, until Ctrl-C."""
    try:
        web = WebSettings(listen or free_address())
    except ValueError as error:
        raise InputError(str(error).replace("`listen`", "--listen")) from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too leaves nothing behind
    gc.freeze()  # the weeks are lived through sooner if what was imported is not walked again and again
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        click.echo(f"Simulating {DAYS} days of a farm with {cows} cows...")
        farm = DemoFarm(
            Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="herdgate-demo-"))),
            cows,
            zone=tzlocal.get_localzone_name() or "UTC",
            settings=f"\n[web]\nlisten = {json.dumps(web.listen)}\n",
        )
        config = stack.enter_context(farm.running())
        stack.enter_context(_serving_page(farm.config_path, web))
        secret = AccessStore(config.state_dir).invite("Manager", "manager", time.time())
        lines = [
            "The herd page is ready. This link signs one browser in, and Settings makes more:",
            f"\n    {join_link(web.page_url, secret)}\n",
            f"The configuration is {farm.config_path}. Ctrl-C stops the demo and removes it.",
        ]
        click.echo("\n".join(lines))
        show(config, WatchView("A simulated farm", config.zone), seconds, spare_lines=8)


@contextmanager
def _serving_page(config_path: Path, web: WebSettings) -> Iterator[None]:
    """In a process of its own, as on a gateway. Its first line is that it is ready, or else why it is not."""
    arguments = [sys.executable, "-m", "herdgate", "web", "--config", str(config_path)]
    log_path = config_path.with_name("web.log")
    with log_path.open("w") as log, subprocess.Popen(arguments, stderr=log) as page:
        try:
            while web.page_url not in log_path.read_text():
                if page.poll() is not None:
                    raise InputError(log_path.read_text().strip().removeprefix("Error: "))
                time.sleep(0.05)
            yield
        finally:
            page.terminate()
