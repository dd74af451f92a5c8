"""`herdgate simulate`."""

import json
import shlex
import time
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from herdgate.commands.config_options import OUT_FILE
from herdgate.core import grouped
from herdgate.core.durations import HOUR_S
from herdgate.messages import iso_time
from herdgate.simulation import Event, Simulator
from herdgate.simulation.farm import farm
from herdgate.simulation.farm.folder import write_season, write_setup
from herdgate.simulation.routine import STEP_S
from herdgate.simulation.terminal import fake_port
from herdgate.simulation.traffic import START
from herdgate_bridge.readings import BEHAVIORS

COWS = 12


@click.command(context_settings={"show_default": True})
@click.option(
    "--farm",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a farm's season to this new folder: totals frames, register, paddocks, records and truth.",
)
@click.option("--days", type=click.IntRange(1, 1000), default=farm.DAYS, help="With --farm.")
@click.option(
    "--interval-min",
    type=click.Choice([10, 15, 20, 30, 60, 120]),
    default=farm.INTERVAL_MIN,
    help="With --farm: how often a collar reports.",
)
@click.option("--cows", type=click.IntRange(1, 20_000), show_default=f"{COWS}; with --farm, {farm.COWS}")
@click.option("--hours", type=click.FloatRange(0, min_open=True), default=1.0)
@click.option(
    "--out", type=OUT_FILE, help="Write a .frames capture. Without it, send in real time on a new pty."
)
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
@click.option("--labels", type=OUT_FILE, help="Also write what each cow did, as a labels file.")
@click.option("--paddock", type=OUT_FILE, help="Also write the paddock's fence, as GeoJSON.")
def command(
    folder: Path | None,
    days: int,
    interval_min: int,
    cows: int | None,
    start: datetime | None,
    seed: int,
    **samples: Any,
) -> None:
    """Make the frames of a simulated herd: hours of raw samples or, with --farm, a season of totals."""
    begin = int(start.replace(tzinfo=start.tzinfo or UTC).timestamp()) if start else None
    if folder:
        _refuse(samples, "does not go with --farm")
        _season(
            folder,
            farm.Farm(
                cows or farm.COWS,
                days,
                start=START if begin is None else begin,
                seed=seed,
                interval_min=interval_min,
            ),
        )
    else:
        _refuse(("days", "interval_min"), "needs --farm")
        _samples(begin, cows=cows or COWS, seed=seed, **samples)


def _refuse(names: Collection[str], why: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"{option.opts[0]} {why}")


def _season(folder: Path, simulated: farm.Farm) -> None:
    if folder.exists() and any(folder.iterdir()):  # it could hold a real farm's register or records
        raise click.UsageError(f"{folder} is not empty; give --farm a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    write_setup(simulated, folder)
    write_season(simulated, folder)
    replay = ["herdgate", "replay", folder / "collars.frames", "--config", folder / "farm.toml"]
    click.echo(f"Written. Try: {shlex.join(map(str, [*replay, '--records', folder / 'records.csv']))}")


def _samples(
    begin: int | None, hours: float, out: Path | None, labels: Path | None, paddock: Path | None, **herd: Any
) -> None:
    if any(event.collar is not None and not 1 <= event.collar <= herd["cows"] for event in herd["events"]):
        raise click.BadParameter(f"collars are numbered 1 to {herd['cows']}", param_hint="--event")
    if begin is None:
        begin = START if out else int(time.time())
    simulator = Simulator(start=begin, **herd)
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
