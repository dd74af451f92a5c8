"""Keeps the pipeline's herd book the same as records.db, whoever writes that.

Snoozes and pauses are in the book, and the pipeline's are made to follow it. So that they work while the book
cannot be written, their records wait in the state until it can.
"""

import logging
import time
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from herdgate.alert_kinds import HERD_BOOK
from herdgate.config import Config
from herdgate.core.herd.mutes import Acknowledgement, mutes_of
from herdgate.core.herd.records import Record
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Command, Message
from herdgate.service.plugins import Plugin
from herdgate.store.database import StoreError
from herdgate.store.records import RecordStore, Stored
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Readings

RETRY_S = 5
MAX_WAITING = 10_000

log = logging.getLogger(__name__)


class KeptBook(Struct):
    """What the state remembers of the book."""

    has_mutes: bool = False  # whether those that the state had before there was a book have gone into it
    last_number: int = 0  # of the records that have been acted on
    lost_at: int | None = None  # how many records the book had when it was found to have shrunk
    waiting: list[Record] = []


class BookKeeper(Plugin):
    """Reads the book when it has changed, and writes what comes by MQTT."""

    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        self._store, self._pipeline = RecordStore(config.state_dir), pipeline
        self._kept = pipeline.herd.record("book", KeptBook)
        self._stored = Stored([], {}, set())
        self._stamp: tuple[int, ...] | None = None
        self._failure: str | None = None  # why the book cannot be read
        self._retry_at = self._write_at = 0.0
        self._messages: list[Message] = []
        self._withdrawn: set[int] = set()  # the numbers of those that this run has acted on
        self._is_mute_stale = True
        if not self._kept.has_mutes:
            self._keep_mutes_of_state()
        self._read()

    def add(self, record: Record, now: float) -> Record:
        """Returns it with its number. Raises ValueError if it is not on the disk."""
        try:
            (added,) = self._store.add([replace(record, made_by="mqtt", made_at=now)])
        except (StoreError, InputError) as error:
            raise ValueError(f"nothing was recorded: {error}") from None
        self._read()
        return added

    def add_obeyed(self, records: list[Record], now: float) -> None:
        """Keep the records of a command that has been carried out already."""
        own = [replace(record, made_by="mqtt", made_at=now) for record in records]
        self._kept.waiting = [*self._kept.waiting, *own][-MAX_WAITING:]
        self._is_mute_stale, self._write_at = True, 0

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        self._write()
        if self._store.stamp() != self._stamp or (self._failure and time.monotonic() >= self._retry_at):
            self._read()
        answers = self._follow_book(now)
        return messages + answers + self._pipeline.gateway_fault(HERD_BOOK, "", self._problem(), now)

    def readings(self, now: float) -> list[Readings]:
        """It brings none, but this is the last call before a paused cow's readings could raise an alert."""
        self._messages = self._follow_book(now)
        return []

    def _keep_mutes_of_state(self) -> None:
        now = time.time()
        for animal, mute in self._pipeline.mutes().items():
            self._kept.waiting += [
                replace(record, made_by="upgrade", made_at=now) for record in mute.as_records(animal, now)
            ]
        self._kept.has_mutes = True

    def _read(self) -> None:
        """While it cannot be read, what was last read stays in force."""
        self._stamp, before = self._store.stamp(), self._stored
        try:
            self._stored, self._failure = self._store.read(), None
        except (StoreError, InputError) as error:
            if str(error) != self._failure:
                log.error("%s", error)
            self._failure, self._retry_at = str(error), time.monotonic() + RETRY_S
            return
        if (self._stored.records, self._stored.withdrawals) != (before.records, before.withdrawals):
            self._pipeline.use_records(self._stored.in_book())
            self._is_mute_stale = True

    def _write(self) -> None:
        if self._failure or time.monotonic() < self._write_at:
            return
        self._write_at = time.monotonic() + 1
        herd, kept = self._pipeline.herd, self._kept
        unlisted = herd.slots.keys() - self._stored.heard
        heard = [name for name in unlisted if self._pipeline.established[herd.slots[name]]]
        try:
            if kept.waiting:
                self._store.add(kept.waiting)
                kept.waiting, self.unsaved = [], True
                self._read()
            if heard:
                self._store.note_heard(heard)
        except (StoreError, InputError):  # a disk that fails has an alert of its own
            self._write_at = time.monotonic() + RETRY_S

    def _follow_book(self, now: float) -> list[Message]:
        """Act on the snoozes, pauses and acknowledgements that the pipeline does not have yet."""
        messages, self._messages = self._messages, []
        if self._failure or not self._is_mute_stale:
            return messages
        self._is_mute_stale, kept, standing = False, self._kept, self._stored.standing()
        messages += self._pipeline.use_mutes(mutes_of(standing + kept.waiting), now)
        for record in standing:
            if (
                record.number > kept.last_number
                and record.event == "acknowledged"
                and record.made_by != "mqtt"
            ):
                command = Command(
                    "acknowledge", episode=record.alert, verdict=Acknowledgement.of(record).verdict
                )
                with suppress(KeyError, ValueError):  # she, or that alert, has been forgotten
                    messages += self._pipeline.obey(record.animal, command, now)
        messages += self._take_back_withdrawn(standing + kept.waiting, now)
        self._pipeline.book_changes = len(self._stored.records) + len(self._stored.withdrawals)
        if (count := len(self._stored.records)) != kept.last_number:
            kept.lost_at = count if count < kept.last_number else None
            kept.last_number, self.unsaved = count, True
        return messages

    def _take_back_withdrawn(self, standing: list[Record], now: float) -> list[Message]:
        """Doing this twice changes nothing, so which withdrawals have been acted on need not be saved."""
        fresh = self._stored.withdrawals.keys() - self._withdrawn
        self._withdrawn = set(self._stored.withdrawals)
        left: dict[tuple[str, str], list[Acknowledgement]] = {
            (record.animal, record.alert): []
            for record in self._stored.records
            if record.number in fresh and record.event == "acknowledged"
        }
        for record in standing:
            if record.event == "acknowledged" and (record.animal, record.alert) in left:
                left[record.animal, record.alert].append(Acknowledgement.of(record))
        messages = []
        for (animal, episode), acknowledgements in left.items():
            messages += self._pipeline.take_back(animal, episode, acknowledgements, now)
        self.unsaved |= bool(messages)
        return messages

    def _problem(self) -> str | None:
        if self._failure or self._kept.lost_at is None:
            return self._failure
        return (
            f"{self._store.path} has lost records, and holds {self._kept.lost_at:,}; "
            "put the right copy back, or make a new record to carry on with this one"
        )
