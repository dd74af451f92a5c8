"""`herdgate label`."""

import os
import re
import signal
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from herdgate.commands.config_options import OUT_FILE
from herdgate.commands.labeling.keys import (
    ANIMAL_KEYS,
    BEHAVIOR_KEYS,
    POSTURE_KEYS,
    KeyPresses,
    read_bouts,
    write_bouts,
)
from herdgate.service.clock import synchronized

QUIT = "q"
SPECIAL_KEYS = r"\x1b[\[O][\d;]*.|[\r\n]"  # an arrow or function key ends in a letter


def _key(text: str) -> tuple[str, str]:
    key, _, behavior = (part.strip().lower() for part in text.partition("="))
    if len(key) != 1 or not key.isalpha() or key in (QUIT, *POSTURE_KEYS) or not behavior:
        raise click.BadParameter(f"{text!r} is not like d=drinking; the letters s, l and q are taken")
    return key, behavior


@click.command()
@click.option(
    "--animal", "animals", multiple=True, required=True, help="Her name or collar number. Up to nine times."
)
@click.option(
    "--out",
    type=OUT_FILE,
    default="labels.csv",
    show_default=True,
    help="The labels file. One that is there is added to.",
)
@click.option(
    "--key", "keys", type=_key, multiple=True, metavar="d=drinking", help="A key for another behavior."
)
def command(animals: tuple[str, ...], out: Path, keys: tuple[tuple[str, str], ...]) -> None:
    """Press a key whenever an animal that you watch starts something new. The file is saved at each key."""
    if len(animals) > len(ANIMAL_KEYS):
        raise click.BadParameter("nine animals are the most that have a key", param_hint="--animal")
    presses, earlier = KeyPresses(animals, BEHAVIOR_KEYS | dict(keys)), read_bouts(out)
    write_bouts(out, earlier)
    Console().print(_legend(presses))
    if not synchronized():
        click.echo(f"This clock is not set from the network. It must be right to a second: {time.ctime()}")
    for key in _read_keys():
        presses.press(key, time.time())
        write_bouts(out, earlier + presses.bouts(time.time()))
        latest = presses.latest(presses.watched)
        doing = ", ".join(filter(None, (latest.behavior, latest.posture))) or "not watched"
        click.echo(f"{time.strftime('%H:%M:%S')}  {presses.watched}: {doing}")
    bouts = presses.bouts(time.time())
    write_bouts(out, earlier + bouts)
    click.echo(
        f"Added {len(bouts)} bouts, {sum(bout.end - bout.start for bout in bouts) / 60:.1f} min, to {out}"
    )


def _read_keys() -> Iterator[str]:
    """Keys as they are pressed, until the observer quits or the terminal goes, as when SSH drops."""
    for ending in signal.SIGHUP, signal.SIGTERM:
        signal.signal(ending, signal.default_int_handler)
    keyboard = sys.stdin.fileno()
    with suppress(KeyboardInterrupt, OSError, termios.error), ExitStack() as stack:
        if os.isatty(keyboard):  # click.getchar would throw away keys pressed during a save
            stack.callback(termios.tcsetattr, keyboard, termios.TCSANOW, termios.tcgetattr(keyboard))
            tty.setcbreak(keyboard, termios.TCSANOW)
        while typed := os.read(keyboard, 1024):
            for key in re.sub(SPECIAL_KEYS, "", typed.decode(errors="ignore")).lower():
                if key in (QUIT, "\x04"):
                    return
                yield key


def _legend(presses: KeyPresses) -> Table:
    rows = {
        "Animal": dict(zip(ANIMAL_KEYS, presses.animals, strict=False)),
        "Behavior": presses.behavior_keys,
        "Posture": POSTURE_KEYS,
        "Also": {"space": "out of sight", "backspace": "undo", QUIT: "quit"},
    }
    legend = Table.grid(padding=(0, 2))
    for title, row in rows.items():
        keys = [Text.assemble((key, "bold"), f" {meaning}") for key, meaning in row.items()]
        legend.add_row(title, Text("   ").join(keys))
    return legend
