"""The farm as the page sees it: the book, the lists, what the service shares, and the history.

`FarmSource` reads each file again only when it has changed. A `Farm` is what it held at one moment, and is
never changed, so a request's thread may use it without a lock.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from herdgate.config import Config
from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.lists.cow import Calendar
from herdgate.core.herd.lists.entries import ANIMAL_LISTS
from herdgate.core.herd.lists.herd_lists import HerdLists
from herdgate.core.herd.lists.observed import Observed
from herdgate.core.herd.records import DRAWN, Record
from herdgate.core.herd.register import Register
from herdgate.core.herd.repeats import Repeats
from herdgate.core.herd.roll import Roll
from herdgate.core.live import LiveAnimal, LiveView, Usual
from herdgate.files.contents import FileContents
from herdgate.files.last_good import LastGood
from herdgate.files.places import Place, paddock_names, places_of
from herdgate.files.reader import FileKind
from herdgate.files.register_file import register_of
from herdgate.files.watched_file import WatchedFile
from herdgate.messages import ListedAnimal, Rates
from herdgate.store import history, observed_file
from herdgate.store.database import Database, StoreError
from herdgate.store.history import History
from herdgate.store.live_files import LiveReader
from herdgate.store.migrations.history import migrations
from herdgate.store.records import RecordStore, Stored, Withdrawal
from herdgate.web.animals import Animal, Animals
from herdgate.web.second_taps import without_second_taps
from herdgate_bridge.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Farm:
    """All that a screen may show, as of `now`."""

    config: Config
    config_path: Path | None
    calendar: Calendar
    stored: Stored
    book: HerdBook
    animals: dict[str, Animal]  # in the order in which people count: 9 comes before 10
    fences_file: FileContents
    places: list[Place]  # by that file and the book together
    live: LiveView
    is_watching: bool  # if not, the service has stopped or hangs, and `live` is how things last stood
    usual: Callable[[str], dict[str, Usual]]  # one animal's, by sensor
    observed: Observed
    lists: dict[str, list[ListedAnimal]]
    breeding_rates: Rates
    book_failure: str | None  # why the book cannot be read, so that what was last read is shown

    @property
    def now(self) -> float:
        return self.calendar.now

    @property
    def unheard(self) -> list[str]:
        """The animals whose collars are overdue, or have never been heard."""
        return self.live.roll_call.unheard if self.live.roll_call else []

    def live_of(self, name: str) -> LiveAnimal:
        """It has nothing but her name if she has never been heard."""
        return self.live.animals.get(name) or LiveAnimal(name)

    def roll(self) -> Roll:
        heard = self.stored.heard | self.live.animals.keys()
        return Roll(self.book, heard, paddock_names(self.places))

    @contextmanager
    def history(self) -> Iterator[History]:
        """Before the service has run, it is empty."""
        path = self.config.state_dir / history.FILE_NAME
        steps = migrations(self.calendar.zone)
        database = Database(path if path.exists() else Path(":memory:"), steps, shared=True, owned=False)
        with closing(database):
            yield History(database)


class FarmSource:
    """Follows one gateway's files, and writes its book. Any thread may call it."""

    def __init__(self, config: Config, config_path: Path | None) -> None:
        self._config, self._config_path, self._zone = config, config_path, config.zone
        self._lock = threading.Lock()
        self._store, self._stored = RecordStore(config.state_dir), Stored([], {}, set())
        self._book_failure: str | None = None
        self._stamps: dict[str, object] = {}
        self._book = HerdBook(Register(), (), self._zone)
        self._in_book: list[Record] = []
        self._observed, self._animals = Observed(), Animals()
        self._live = LiveReader(config.state_dir)
        self._places: list[Place] = []
        self._lists = HerdLists(config)
        self._listed: dict[str, list[ListedAnimal]] = {name: [] for name in ANIMAL_LISTS}
        self._rates = self._lists.rates()
        # These begin with the service's last reading, and leave the keeping of a new one to it.
        last_good = LastGood(config.state_dir)
        paths: dict[FileKind, Path | None] = {"register": config.register, "fences": config.alerts.fences}
        self._files = {
            kind: WatchedFile(kind, path, config, last_good) for kind, path in paths.items() if path
        }
        self._contents = {kind: FileContents() for kind in paths}
        for file in self._files.values():
            file.collect(None)

    def farm(self) -> Farm:
        with self._lock:
            live = self._live.view()
            now = live.now(time.time())
            self._follow_book()
            self._follow_lists(now)
            return Farm(
                config=self._config,
                config_path=self._config_path,
                calendar=Calendar(now, self._zone),
                stored=self._stored,
                book=self._book,
                animals=self._animals.update(self._book, self._stored.heard | live.animals.keys(), now),
                fences_file=self._contents["fences"],
                places=self._places,
                live=live,
                is_watching=live.is_current(time.time()),
                usual=self._live.usual,
                observed=self._observed,
                lists=self._listed,
                breeding_rates=self._rates,
                book_failure=self._book_failure,
            )

    def look_at_files(self) -> None:
        """To be called every second or so. The register and the fences are read in the background."""
        with self._lock:
            for file in self._files.values():
                file.collect()
                file.look()

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def add(self, records: Sequence[Record], person: str) -> list[Record]:
        """Returns those that were added. What the book has already, or was just told, is left out."""
        with self._lock:
            self._follow_book()
            now, animals = self._now(), {record.animal for record in records}
            theirs = [each for each in self._stored.standing() if each.animal in animals]
            is_repeat = Repeats(theirs, self._zone)
            signed = [replace(each, made_by=person, made_at=now) for each in records]
            fresh = without_second_taps(signed, theirs, now)
            return self._store.add(each for each in fresh if not is_repeat(each))

    def withdraw(self, numbers: Sequence[int], person: str) -> None:
        with self._lock:
            self._store.withdraw_all(numbers, Withdrawal(person, self._now()))

    def _now(self) -> float:
        return self._live.view().now(time.time())

    def _has_changed(self, name: str, stamp: object) -> bool:
        before, self._stamps[name] = self._stamps.get(name), stamp
        return stamp != before

    def _follow_book(self) -> None:
        register, in_book = self._book.register, self._in_book
        contents = {kind: file.contents for kind, file in self._files.items() if file.contents}
        if any(new is not self._contents[kind] for kind, new in contents.items()):
            self._contents |= contents
            register = register_of(self._contents["register"].rows, self._contents["fences"].regrouped_at)
        if self._has_changed("records", self._store.stamp()) or self._book_failure:
            try:
                self._stored, self._book_failure = self._store.read(self._stored.records), None
            except (StoreError, InputError) as error:
                self._book_failure = str(error)
            in_book = self._stored.in_book()
        if register is not self._book.register or (in_book is not self._in_book and in_book != self._in_book):
            self._book = HerdBook(register, in_book, self._zone, self._config.lists.gestation_days)
            drawn = [each for each in self._book.records if each.event == DRAWN]
            if self._has_changed("places", (self._contents["fences"], drawn)):
                self._places = places_of(self._contents["fences"], drawn)
        self._in_book = in_book

    def _follow_lists(self, now: float) -> None:
        before, news_of = self._observed.animals, []
        if self._has_changed("observed", _stamp(self._config.state_dir / observed_file.NAME)):
            try:
                self._observed = observed_file.read_observed(self._config.state_dir)
            except (InputError, OSError) as error:
                log.warning("%s", error)
            after = self._observed.animals
            news_of = [name for name in before.keys() | after.keys() if before.get(name) != after.get(name)]
        if self._lists.update(self._book, self._observed, now, news_of):
            self._listed = {name: self._lists.animals(name) for name in ANIMAL_LISTS}
            self._rates = self._lists.rates()


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
