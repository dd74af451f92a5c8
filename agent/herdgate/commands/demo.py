"""`herdgate demo`: a simulated herd, a real pty, the real service and a broker, with time running fast."""

import json
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import click

from herdgate.commands.watch_view import show
from herdgate.files.config_file import load_config
from herdgate.messages import Topics
from herdgate.plugins.configured import configured_plugins
from herdgate.service.clock import GivenClock
from herdgate.service.loop import Service
from herdgate.simulation import Event, Simulator
from herdgate.simulation.broker import embedded_broker
from herdgate.simulation.terminal import fake_port
from herdgate.simulation.traffic import START

SPEED = 600  # ten minutes a second
TICK_S = 0.1
COWS = ("Bella", "Clover", "Daisy", "Fern", "Hazel", "Maple", "Olive", "Poppy")
EVENTS = (Event("escape", 3, at_h=1, for_h=2), Event("silent", 6, at_h=2.5, for_h=1.5))
CONFIG = """
farm = "demo"
gateway = "barn"
timezone = "UTC"
state_dir = "state"
register = "register.csv"
mqtt = {{ url = "{url}", version = "3.1.1" }}
source = [{{ port = "{port}" }}]
activity = {{ learn_hours = 1 }}
alerts = {{ fences = "paddock.geojson" }}
"""


@click.command()
@click.option("--seconds", type=click.FloatRange(0, min_open=True), default=45, show_default=True)
def command(seconds: float) -> None:
    """Watch a simulated herd go through the whole gateway. Daisy escapes, and Maple's collar goes quiet."""
    simulator = Simulator(
        len(COWS), start=START + 9 * 3600, rate_hz=10, axes=3, fix_period_s=20, events=EVENTS
    )
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        port, line = stack.enter_context(fake_port())
        (folder / "demo.toml").write_text(
            CONFIG.format(url=stack.enter_context(embedded_broker()), port=port)
        )
        (folder / "paddock.geojson").write_text(json.dumps(simulator.paddock()))
        register = "".join(f"{collar},{name}\n" for collar, name in enumerate(COWS, start=1))
        (folder / "register.csv").write_text(f"collar,animal\n{register}")
        config = load_config(folder / "demo.toml")
        service, done = (
            Service(config, configured_plugins, clock=GivenClock(lambda: simulator.time), turn_s=TICK_S),
            threading.Event(),
        )
        gateway = threading.Thread(target=service.run, daemon=True)
        collars = threading.Thread(target=_send, args=(simulator, line, done), daemon=True)

        def start() -> None:
            gateway.start()
            collars.start()
            for step in (gateway.join, service.stop, lambda: collars.join(5), done.set):  # undone in reverse
                stack.callback(step)

        show(
            config.mqtt,
            Topics(config.farm, config.gateway),
            "A simulated herd, ten minutes a second",
            seconds,
            start,
        )


def _send(simulator: Simulator, line: BinaryIO, done: threading.Event) -> None:
    while not done.wait(TICK_S):
        line.write(simulator.frames(round(SPEED * TICK_S)))
        line.flush()
