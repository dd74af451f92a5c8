"""`herdgate record`."""

import getpass
import os
import time
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import click
from msgspec.structs import replace

from herdgate.commands.config_options import FILE, INSTALLED_CONFIG_OPTION
from herdgate.commands.recordings import DATE_ORDER_OPTION, ENCODING_OPTION
from herdgate.config import Config
from herdgate.core.herd.drawings import Drawing
from herdgate.core.herd.names import UnknownName
from herdgate.core.herd.records import DRAWN, EVENTS, Record
from herdgate.core.herd.repeats import Repeats
from herdgate.core.herd.roll import Roll
from herdgate.core.herd.wording import event_of, make_record, read_time, refuse_future
from herdgate.files.config_file import load_gateways_config
from herdgate.files.herd_book import book_of
from herdgate.files.imports import checked_records
from herdgate.files.places import Place, fences_file_of, new_drawings, paddock_names, places_of
from herdgate.files.reader import Request, read_now
from herdgate.store.database import errors_for_users, prepare
from herdgate.store.records import RecordStore, Stored, Withdrawal
from herdgate_bridge.columns.words import printable
from herdgate_bridge.errors import InputError

MAX_TOLD = 20
NEW_CURE = "if the name is right, add --new"
MAP_SUFFIXES = (".geojson", ".json", ".kml", ".kmz")


@click.command(epilog=f"Events: {', '.join(EVENTS)}.")
@click.argument("words", nargs=-1, metavar="[ANIMAL [EVENT [VALUE]]]")
@INSTALLED_CONFIG_OPTION
@click.option(
    "--time", "--date", "when", metavar="TIME", help="When it happened, in the farm's zone. Default: now."
)
@click.option("--note", default="", help="Anything else to remember.")
@click.option("--group", default="", help="In place of ANIMAL: `--group milkers paddock River`.")
@click.option("--new", is_flag=True, help="The name is new to the farm, and not mistyped.")
@click.option("--from", "table_path", type=FILE, help="Add the records of a table, or the paddocks of a map.")
@click.option("--drawings", is_flag=True, help="Show the records of paddocks and water that were drawn.")
@DATE_ORDER_OPTION
@ENCODING_OPTION
@click.option("--withdraw", type=int, metavar="NUMBER", help="Withdraw the record with this number.")
@click.option("--by", metavar="NAME", help="Who makes the record. Default: your user name.")
def command(
    words: tuple[str, ...],
    config_path: Path | None,
    when: str | None,
    note: str,
    group: str,
    new: bool,
    table_path: Path | None,
    drawings: bool,
    date_order: str | None,
    encoding: str | None,
    withdraw: int | None,
    by: str | None,
) -> None:
    """Add to the herd book, whether or not the service runs. With only ANIMAL, show her records."""
    if [bool(words or group), table_path is not None, withdraw is not None, drawings].count(True) != 1:
        raise InputError(
            "give ANIMAL EVENT [VALUE], or only ANIMAL, or --from FILE, --drawings or --withdraw NUMBER"
        )
    is_adding = len(words) > (0 if group else 1)
    if (when or note) and not is_adding:
        raise InputError("--time and --note go with ANIMAL EVENT")
    config = load_gateways_config(config_path)
    if config.role == "feeder":
        raise InputError("a feeder has no herd book; make the record on its hub")
    prepare(config.state_dir)
    with errors_for_users():
        book = _OpenBook(config, by or os.environ.get("SUDO_USER") or getpass.getuser(), new=new)
        try:
            if drawings:
                book.show_drawings()
            elif table_path and table_path.suffix.lower() in MAP_SUFFIXES:
                book.add_map(table_path)
            elif table_path:
                book.add_table(table_path, date_order, encoding or config.encoding)
            elif withdraw is not None:
                book.withdraw(withdraw)
            elif is_adding:
                moment = read_time(when, config.zone, date_order) if when else time.time()
                book.add(_record_of(words, moment, note, group))
            else:
                book.show(words[0] if words else "", group)
        except UnknownName as error:
            raise InputError(f"{error}; {NEW_CURE}" if is_adding else str(error)) from None
        except ValueError as error:
            raise InputError(str(error)) from None


def _record_of(words: tuple[str, ...], moment: float, note: str, group: str) -> Record:
    if group and event_of(words[0]) == "paddock":
        words = ("", *words)
    elif len(words) < 2:
        raise InputError("give ANIMAL EVENT, or for a whole group: --group GROUP paddock PADDOCK")
    animal, event, *value = words
    if event_of(event) == "paddock" and not group:
        animal, group = "", animal
    return make_record(moment, event, animal=animal, value=" ".join(value), note=note, group=group)


class _OpenBook:
    """A gateway's book, as one person reads and writes it."""

    def __init__(self, config: Config, person: str, *, new: bool) -> None:
        self._config, self._zone, self._person, self._new = config, config.zone, person, new
        self._store = RecordStore(config.state_dir)
        self._stored = self._store.read()

    def add(self, record: Record) -> None:
        record = self._signed(self._roll([record]).check(record, new=self._new))
        added = self._store.add([record], lambda stored: Repeats(stored.standing(), self._zone))
        click.echo(_line(added[0], self._zone) if added else "The book has that already")

    def add_table(self, path: Path, date_order: str | None, encoding: str | None) -> None:
        from herdgate.files.records_table import read_records  # loads the table library

        table = read_records(path, self._zone, date_order, encoding)
        roll = self._roll(record for _, record in table.records)
        checked = checked_records(table, roll, time.time(), new=self._new, new_cure=NEW_CURE)
        records = [self._signed(record) for record in checked]
        # Withdrawn records count too, or each import would bring a mistake back.
        added = self._store.add(records, lambda stored: Repeats(stored.records, self._zone))
        click.echo(f"Records added: {len(added):,}. In the book already: {len(records) - len(added):,}")
        problems = table.problems()
        for text in table.remarks + problems[:MAX_TOLD]:
            click.echo(text, err=True)
        if problems:
            raise InputError(f"rows left out: {len(table.left_out):,}; mend them and import the file again")

    def add_map(self, path: Path) -> None:
        contents = read_now(Request("fences", str(path)))
        places = places_of(contents)
        changed = new_drawings(places, fences_file_of(self._config), self._stored.standing())
        self._store.add(self._signed(drawing.as_record(time.time())) for drawing in changed)
        click.echo(f"Places drawn: {len(changed):,}. Drawn so already: {len(places) - len(changed):,}")
        for remark in contents.remarks:
            click.echo(printable(f"{path}: {remark}"), err=True)

    def show_drawings(self) -> None:
        lines = [
            _line(each, self._zone, self._stored) for each in self._stored.records if each.event == DRAWN
        ]
        click.echo("\n".join(lines) or "Nothing has been drawn in the book")

    def withdraw(self, number: int) -> None:
        record = next((each for each in self._stored.records if each.number == number), None)
        if record is None:
            raise InputError(
                f"there is no record {number}; `herdgate record ANIMAL` shows her records' numbers"
            )
        numbers = self._stored.with_their_answers([record])
        self._store.withdraw_all(numbers, Withdrawal(self._person, time.time()))
        click.echo(_line(record, self._zone, self._store.read()))

    def show(self, animal: str, group: str) -> None:
        if animal:
            book = book_of(self._config, self._stored)
            names = Roll(book, self._stored.heard).animals
            for record in self._stored.records:
                names.add(record.animal)
            animal = names.require(animal)
            if marks := book.register.animal(animal).marks:
                click.echo(f"In the register: {', '.join(sorted(marks))}")
        own = [
            each
            for each in self._stored.records
            if each.animal == animal and (animal or each.group.casefold() == group.casefold())
        ]
        lines = [_line(each, self._zone, self._stored) for each in sorted(own, key=lambda each: each.time)]
        click.echo("\n".join(lines) or f"There are no records of {animal or group}")

    def _roll(self, records: Iterable[Record]) -> Roll:
        has_paddock = any(record.event == "paddock" for record in records)
        paddocks = paddock_names(self._places()) if has_paddock else []
        return Roll(book_of(self._config, self._stored), self._stored.heard, paddocks)

    def _places(self) -> list[Place]:
        return places_of(fences_file_of(self._config), self._stored.standing())

    def _signed(self, record: Record) -> Record:
        refuse_future(record, time.time())
        return replace(record, made_by=self._person, made_at=time.time())


def _line(record: Record, zone: ZoneInfo, stored: Stored | None = None) -> str:
    def local(moment: float) -> str:
        return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d %H:%M}"

    made = f"by {record.made_by}, {local(record.made_at)}"
    if stored and (withdrawal := stored.withdrawals.get(record.number)):
        made += f"; WITHDRAWN by {withdrawal.made_by}, {local(withdrawal.made_at)}"
    what = (record.animal or record.group, record.event, record.alert, record.value, record.note)
    if record.event == DRAWN:
        drawing = Drawing.of(record)
        what = (drawing.name, "drawn" if drawing.wkt else "erased", drawing.kind, "", "")
    line = "  ".join([f"#{record.number}", local(record.time), *filter(None, what), f"({made})"])
    return printable(line)
