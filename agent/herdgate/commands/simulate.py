"""`herdgate simulate`."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import HOUR_S
from herdgate.messages import iso_time
from herdgate.simulation import Event, Simulator
from herdgate.simulation.routine import STEP_S
from herdgate.simulation.terminal import fake_port
from herdgate.simulation.traffic import START
from herdgate_bridge.readings import BEHAVIORS

OUT = click.Path(dir_okay=False, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.option("--cows", type=click.IntRange(1, 20_000), default=12)
@click.option("--hours", type=click.FloatRange(0, min_open=True), default=1.0)
@click.option("--out", type=OUT, help="Write a .frames capture. Without it, send in real time on a new pty.")
@click.option(
    "--rate", "rate_hz", type=click.IntRange(0, 50), default=20, help="IMU samples a second; 0: none."
)
@click.option("--axes", type=click.Choice([3, 6, 9]), default=9)
@click.option(
    "--fix-period", "fix_period_s", type=click.IntRange(0), default=1, help="In seconds; 0: no GNSS."
)
@click.option(
    "--start", type=datetime.fromisoformat, metavar="TIME", help="UTC. On a pty it is now by default."
)
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option(
    "--event",
    "events",
    type=Event.parse,
    multiple=True,
    metavar="KIND[:COLLAR]@HOUR[+HOURS]",
    help="heat, sick, escape, drop, silent, battery or move; for example heat:3@130.",
)
@click.option("--labels", type=OUT, help="Also write what each cow did, as a labels file.")
@click.option("--paddock", type=OUT, help="Also write the paddock's fence, as GeoJSON.")
def command(
    hours: float,
    out: Path | None,
    start: datetime | None,
    labels: Path | None,
    paddock: Path | None,
    **herd: Any,
) -> None:
    """Make the frames of a simulated herd."""
    if any(event.collar is not None and not 1 <= event.collar <= herd["cows"] for event in herd["events"]):
        raise click.BadParameter(f"collars are numbered 1 to {herd['cows']}", param_hint="--event")
    if start:
        begin = start.replace(tzinfo=start.tzinfo or UTC).timestamp()
    elif out:
        begin = START
    else:
        begin = time.time()
    simulator = Simulator(start=int(begin), **herd)
    simulator.history = [] if labels else None
    if paddock:
        paddock.write_text(json.dumps(simulator.paddock()))
    seconds = range(round(hours * HOUR_S))
    if out:
        with out.open("wb") as capture:
            capture.writelines(simulator.frames(1) for _ in seconds)
    else:
        _send(simulator, seconds)
    if labels:
        labels.write_text("animal,start,end,behavior\n" + "".join(_bouts(simulator)))


def _send(simulator: Simulator, seconds: range) -> None:
    with fake_port() as (path, line):
        click.echo(f'Sending. Give the gateway:\n[[source]]\nport = "{path}"')
        began = time.monotonic()
        for second in seconds:
            time.sleep(max(0, began + second + 1 - time.monotonic()))
            line.write(simulator.frames(1))
            line.flush()


def _bouts(simulator: Simulator) -> Iterator[str]:
    for cow, doing in enumerate(np.array(simulator.history).T, start=1):
        for first, stop in pairwise([*grouped.starts(doing).tolist(), len(doing)]):
            if doing[first] < len(BEHAVIORS):
                start, end = (iso_time(simulator.start + step * STEP_S) for step in (first, stop))
                yield f"{cow},{start},{end},{BEHAVIORS[doing[first]]}\n"
