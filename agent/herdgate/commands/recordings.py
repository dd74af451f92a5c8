"""The options of every command that reads recordings."""

import functools
import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from herdgate.commands.config_options import FILE
from herdgate.playback import Playback
from herdgate.replay.wording import short_reports
from herdgate_bridge.columns.dates import ORDERS
from herdgate_bridge.columns.words import check_encoding
from herdgate_bridge.wire.formats import FORMATS


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(f"{name!r} is unknown; use a name like Europe/Zurich or UTC") from None


DATE_ORDER_OPTION = click.option("--date-order", type=click.Choice(ORDERS), help="For dates like 01/02/2024.")
ENCODING_OPTION = click.option(
    "--encoding",
    type=check_encoding,
    metavar="NAME",
    help="Of text, such as windows-1250. Default: as it seems.",
)
OPTIONS = [
    click.argument("files", nargs=-1, required=True, type=FILE, metavar="FILE..."),
    click.option("--animal", help="Whose readings they are. Default: as the file says, or else its name."),
    click.option("--mapping", help="A mapping file, or the name of a preset, for another layout."),
    click.option("--timezone", type=_zone, metavar="ZONE", help="The zone of times written without one."),
    DATE_ORDER_OPTION,
    ENCODING_OPTION,
    click.option("--format", type=click.Choice(list(FORMATS)), help="Read the files as this serial format."),
    click.option(
        "--start",
        type=datetime.fromisoformat,
        metavar="TIME",
        help="When counted times begin, or the date of day 0.",
    ),
    click.option(
        "--rate",
        "rate_hz",
        type=click.FloatRange(0.5, 100),
        help="Samples per second, where they have no times.",
    ),
]


def recordings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `files` and a `playback` that reads them. Once it is done, say how they were read."""

    @functools.wraps(command)
    def with_playback(start: datetime | None, **options: Any) -> Any:
        names = ("animal", "mapping", "timezone", "date_order", "encoding", "format", "rate_hz")
        playback = Playback(**{name: options.pop(name) for name in names})
        zone = ZoneInfo(playback.timezone) if playback.timezone else UTC
        playback.start = start.replace(tzinfo=start.tzinfo or zone).timestamp() if start else math.nan
        result = command(playback=playback, **options)
        for line in short_reports(playback.summaries):
            click.echo(" ".join(line.splitlines()), err=True)
        return result

    for option in reversed(OPTIONS):
        option(with_playback)
    return with_playback
