"""`herdgate export`."""

import math
from datetime import datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from herdgate.commands import export_tables as tables
from herdgate.commands.config_options import INSTALLED_CONFIG_OPTION
from herdgate.commands.export_tables import Selection
from herdgate.config import Config
from herdgate.core.herd.names import Names, UnknownName
from herdgate.core.herd.wording import read_time
from herdgate.files.config_file import load_config
from herdgate.files.places import fences_file_of, places_of
from herdgate.store.database import errors_for_users
from herdgate.store.history import FILE_NAME as HISTORY_FILE
from herdgate.store.history import History, read_history
from herdgate.store.records import RecordStore
from herdgate_bridge.errors import InputError


@click.command()
@INSTALLED_CONFIG_OPTION
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="herdgate-export",
    show_default=True,
    help="The folder for the tables.",
)
@click.option("--animal", metavar="NAME", help="Only this animal.")
@click.option("--from", "--since", "first", metavar="DATE", help="The first day, in the farm's zone.")
@click.option("--to", "--until", "last", metavar="DATE", help="The last day, which is included.")
def command(
    config_path: Path | None, out: Path, animal: str | None, first: str | None, last: str | None
) -> None:
    """Write the totals, alerts, days, positions, records and paddocks. The service may be running."""
    config = load_config(config_path)
    since = _moment("--from", first, config.zone) if first else 0
    until = _moment("--to", last, config.zone) if last else math.inf
    if since >= until:
        raise InputError("--from must not be after --to")
    if RecordStore(config.state_dir).path.exists() and not (config.state_dir / HISTORY_FILE).exists():
        out.mkdir(parents=True, exist_ok=True)  # the service has not run yet, but the book has been begun
        with errors_for_users():
            _export_book(config, out, Selection(animal, since, until))
        return
    with read_history(config) as history, errors_for_users():
        chosen = Selection(None if animal is None else _spelling(animal, config, history), since, until)
        out.mkdir(parents=True, exist_ok=True)
        _tell(out / "totals.csv", tables.write_totals(out / "totals.csv", history, chosen), "intervals")
        _tell(out / "alerts.csv", tables.write_alerts(out / "alerts.csv", history, chosen), "alerts")
        if _is_free(path := out / "daily.csv", tables.DAILY_START):
            _tell(path, tables.write_daily(path, history, chosen, config.zone), "days")
        if _is_free(path := out / "positions.csv", tables.POSITIONS_START):
            _tell(path, tables.write_positions(path, history, chosen), "positions")
        _export_book(config, out, chosen)


def _export_book(config: Config, out: Path, chosen: Selection) -> None:
    records = RecordStore(config.state_dir).read().standing()
    if _is_free(path := out / "records.csv", tables.RECORDS_START):
        _tell(path, tables.write_records(path, records, chosen), "records")
    places = [] if chosen.animal else places_of(fences_file_of(config), records)
    if places and _is_free(path := out / "paddocks.geojson", tables.PLACES_START):
        _tell(path, tables.write_places(path, places), "places")


def _moment(option: str, text: str, zone: ZoneInfo) -> float:
    """A bare date is its day's start, or for `--to` its end."""
    try:
        moment = read_time(text, zone)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
    if option == "--to" and ":" not in text:
        next_day = datetime.fromtimestamp(moment, zone).date() + timedelta(days=1)
        return datetime.combine(next_day, time(), zone).timestamp()
    return moment


def _spelling(animal: str, config: Config, history: History) -> str:
    stored = RecordStore(config.state_dir).read()
    names = Names("animal", [*history.names(), *stored.heard, *(each.animal for each in stored.records)])
    try:
        return names.require(animal)
    except UnknownName as error:
        raise InputError(f"among the stored rows, {error}") from None


def _is_free(path: Path, header_start: str) -> bool:
    """A farm may keep a table of its own under such a name, and that is never written over."""
    if not path.is_file():
        return True
    with path.open("rb") as file:
        if file.read(len(header_start)) == header_start.encode():
            return True
    click.echo(f"Warning: {path} is not as exported, and stays as it is; choose another --out", err=True)
    return False


def _tell(path: Path, count: int, what: str) -> None:
    click.echo(f"{path}: {count} {what.removesuffix('s') if count == 1 else what}")
