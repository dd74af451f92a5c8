"""`herdgate list`."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from herdgate.commands.config_options import INSTALLED_CONFIG_OPTION
from herdgate.core.durations import HOUR_S
from herdgate.core.herd.lists.cow import Calendar
from herdgate.core.herd.lists.entries import ANIMAL_LISTS
from herdgate.core.herd.lists.herd_lists import HerdLists
from herdgate.files.config_file import load_config
from herdgate.files.herd_book import book_of
from herdgate.files.places import fences_file_of, paddock_names, places_of
from herdgate.messages import Rates
from herdgate.store.database import errors_for_users
from herdgate.store.observed_file import read_observed
from herdgate.store.records import RecordStore, Stored
from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.writing import write_table

NAMES = (*ANIMAL_LISTS, "paddocks", "rates")
OWN_COLUMNS = {
    "breed": ("breed_from", "breed_until"),
    "calving": ("due",),
    "fresh": ("rumination_min", "recovery"),
}
PADDOCK_COLUMNS = ("paddock", "animal_hours", "grazing_hours", "rest_days", "groups", "animals")
STALE_S = HOUR_S  # a running service renews what it shares more often than this


@click.command()
@click.argument("name", type=click.Choice(NAMES, case_sensitive=False))
@INSTALLED_CONFIG_OPTION
def command(name: str, config_path: Path | None) -> None:
    """Print one of the farm's lists, or its breeding rates, as CSV, whether or not the service runs."""
    config = load_config(config_path)
    if config.role == "feeder":
        raise InputError("a feeder has no lists; ask its hub")
    if not (config.state_dir.exists() or config.register):
        raise InputError(f"{config.state_dir}: no herd book there; check `state_dir`, or give --config")
    now, observed = time.time(), read_observed(config.state_dir)
    if observed.time is None:
        click.echo("The service has not run, so the collars have shown nothing yet", err=True)
    elif now - observed.time > STALE_S:
        since = Calendar(now, config.zone).say_time(observed.time)
        click.echo(f"The service has passed on nothing from the collars since {since}", err=True)
    with errors_for_users():
        stored = RecordStore(config.state_dir).read() if config.state_dir.exists() else Stored([], {}, set())
    if name == "paddocks":
        drawn = paddock_names(places_of(fences_file_of(config), stored.standing()))
        _print(observed.use_of(drawn), PADDOCK_COLUMNS)
        return
    lists = HerdLists(config)
    lists.update(book_of(config, stored), observed, now)
    if name == "rates":
        _print([lists.rates()], Rates.__struct_fields__)
    else:
        _print(lists.animals(name), ("animal", "group", "days", *OWN_COLUMNS.get(name, ()), "reason"))


def _print(rows: Sequence[Struct], columns: Sequence[str]) -> None:
    write_table(None, {column: [_cell(getattr(row, column)) for row in rows] for column in columns})


def _cell(value: Any) -> Any:
    return "; ".join(value) if isinstance(value, list) else value
