"""The options of every command that reads recordings."""

import functools
import math
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from herdgate.playback import Playback
from herdgate_bridge.wire.formats import FORMATS

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(f"{name!r} is unknown; use a name like Europe/Zurich or UTC") from None


OPTIONS = [
    click.argument("files", nargs=-1, required=True, type=FILE, metavar="FILE..."),
    click.option("--animal", help="Whose readings they are, where a file does not say. Default: its name."),
    click.option("--mapping", help="A mapping file, or the name of a preset, for another layout."),
    click.option("--timezone", type=_zone, metavar="ZONE", help="The zone of times written without one."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates like 01/02/2024."),
    click.option("--format", type=click.Choice(list(FORMATS)), help="Read the files as this serial format."),
    click.option(
        "--start", type=datetime.fromisoformat, metavar="TIME", help="When a stream without times began."
    ),
    click.option("--rate", "rate_hz", type=click.FloatRange(0.5, 100), help="Its samples per second."),
]


def recordings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `files` and a `playback` that reads them."""

    @functools.wraps(command)
    def with_playback(start: datetime | None, **options: Any) -> Any:
        names = ("animal", "mapping", "timezone", "date_order", "format", "rate_hz")
        playback = Playback(**{name: options.pop(name) for name in names})
        zone = ZoneInfo(playback.timezone) if playback.timezone else UTC
        playback.start = start.replace(tzinfo=start.tzinfo or zone).timestamp() if start else math.nan
        return command(playback=playback, **options)

    for option in reversed(OPTIONS):
        option(with_playback)
    return with_playback
