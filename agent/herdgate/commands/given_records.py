"""The `--records` option of the commands that read recordings."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

import click
from msgspec.structs import replace

from herdgate.commands.config_options import FILE
from herdgate.config import Config
from herdgate.core.herd.names import Names
from herdgate.core.herd.records import Record
from herdgate.core.herd.register import Register
from herdgate.playback import Playback
from herdgate_bridge.errors import InputError

MAX_TOLD = 5

RECORDS_OPTION = click.option(
    "--records",
    "record_paths",
    type=FILE,
    multiple=True,
    help="A table of the herd book's records. Each counts from its time on.",
)


def given_records(
    paths: Sequence[Path], register: Register, config: Config, playback: Playback
) -> list[Record]:
    """Raises InputError for a bad row, since a result that rests on some of the records would mislead."""
    if not paths:
        return []
    from herdgate.files.records_table import read_records  # loads the table library

    # A zone that is given for the recordings serves for the farm too, unless that has its own.
    zone = ZoneInfo(playback.timezone) if playback.timezone and not config.timezone else config.zone
    names, records = Names("animal", register.animals), []
    for path in paths:
        table = read_records(path, zone, playback.date_order, playback.encoding or config.encoding)
        if problems := table.problems():
            raise InputError(". ".join(problems[:MAX_TOLD]))
        for remark in table.remarks:
            click.echo(remark, err=True)
        for _, record in table.records:
            animal = names.find(record.animal) or record.animal
            names.add(animal)
            records.append(replace(record, animal=animal))
    return list(dict.fromkeys(records))


def warn_of_strangers(records: Iterable[Record], animals: Iterable[str]) -> None:
    """Say whose records came to nothing, because neither the recordings nor the register have her."""
    known = set(animals)
    if strangers := sorted({record.animal for record in records} - known - {""}):
        names, told = Names("animal", known), []
        for stranger in strangers[:MAX_TOLD]:
            nearest = ", ".join(names.nearest(stranger))
            told.append(f"{stranger!r} (nearest: {nearest})" if nearest else repr(stranger))
        more = f" and {len(strangers) - MAX_TOLD:,} more" if len(strangers) > MAX_TOLD else ""
        click.echo(f"Warning: there are records but no readings of {', '.join(told)}{more}", err=True)
