"""Commands that are sent to an animal's `command` topic.

Every gateway of the farm hears each command, and says on her `answer` topic what it made of it.

A command that was published as retained comes again with every connection. It is obeyed only if it is not one
of those that have come for her before.
"""

import logging
import math
import zlib
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from herdgate.config import Config
from herdgate.core.durations import HOUR_S
from herdgate.core.herd.mutes import snooze
from herdgate.core.herd.names import Names, UnknownName
from herdgate.core.herd.records import Record
from herdgate.core.herd.repeats import REPEAT_S, Repeats
from herdgate.core.herd.roll import Roll
from herdgate.core.herd.wording import MAX_NAME_LENGTH, event_of, make_record, read_time, refuse_future
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Answer, Command, Message, Verdict
from herdgate.plugins.book_keeper import BookKeeper
from herdgate.service.plugins import Plugin

MAX_BYTES = 4096
REDELIVERY_S = 5  # what the broker sends again, it sends at once
MAX_REMEMBERED = 32  # for each animal, beside the one that is known to be retained

log = logging.getLogger(__name__)


class SeenCommands(msgspec.Struct):
    """By animal, the checksums of the commands that the broker may be retaining."""

    retained: dict[str, int] = {}  # the last that came as retained
    since: dict[str, list[int]] = {}  # those that came later, of which it does not say
    complete: bool = False  # False for a state from before this was kept
    running_at: float | None = None
    answered: int = 0  # it makes each answer's id its own


class AnimalCommands(Plugin):
    """Reads each command, has it carried out and kept in the book, and answers it."""

    def __init__(self, config: Config, pipeline: Pipeline, keeper: BookKeeper) -> None:
        self.subscriptions = [f"{pipeline.topics.root}/animal/+/command"]
        self._config, self._pipeline, self._keeper = config, pipeline, keeper
        self._seen = pipeline.herd.record("commands", SeenCommands)
        self._may_have_obeyed_any = not self._seen.complete and bool(pipeline.herd.slots)
        self._stopped_at, self._connected_at = self._seen.running_at, -math.inf

    def connected(self, now: float) -> list[Message]:
        self._seen.complete = True
        if self._connected_at < 0:
            self._connected_at = now
        return []

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        self._seen.running_at = now - now % REPEAT_S  # coarse, so that an idle gateway's state stays the same
        return messages

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        if not payload:  # a retained command is being cleared
            return []
        animal = _animal_of(topic)
        if self._is_known(animal):
            earlier = self._seen.since.get(animal, [])
            self._seen.since[animal] = [*earlier, zlib.crc32(payload)][-MAX_REMEMBERED:]
        return self._answer(animal, payload, now, retained=False)

    def receive_retained(self, topic: str, payload: bytes, now: float) -> list[Message]:
        if not (payload and self._is_known(animal := _animal_of(topic))):
            return []
        seen, checksum = self._seen, zlib.crc32(payload)
        before = [seen.retained.get(animal), *seen.since.pop(animal, [])]
        seen.retained[animal] = checksum
        if checksum in before or self._may_have_obeyed_any:
            log.info("A retained command for %r is not obeyed again; send commands unretained", animal)
            return []
        return self._answer(animal, payload, now, retained=True)

    def _is_known(self, animal: str) -> bool:
        return animal in self._pipeline.herd.slots or animal in self._pipeline.book.animals

    def _answer(self, animal: str, payload: bytes, now: float, *, retained: bool) -> list[Message]:
        answer, messages = Answer(answered_by=self._config.gateway, status="done"), []
        try:
            command = _parse(payload)
            answer.action, answer.request = command.action, command.request
            if command.action != "record":
                messages = self._obey(self._spelled(animal), command, now)
            elif retained and not command.time:
                raise ValueError("a retained record needs its `time`; send commands unretained")
            else:
                answer.record = self._record(animal, command, now).number
        except UnknownName as error:
            answer.status, answer.reason = "unknown_animal", str(error)
        except ValueError as error:
            answer.status, answer.reason = "refused", str(error)
            self._pipeline.herd.counts["bad_commands"] += 1
            log.warning("A command for %r is refused: %s", animal, error)
        self._seen.answered += 1
        message = self._pipeline.topics.animal(
            animal, now, answer, self._config.gateway, str(self._seen.answered)
        )
        message.animal = None  # an answer must not make other plugins take a mistyped name for an animal
        return [*messages, message]

    def _roll(self) -> Roll:
        return Roll(self._pipeline.book, self._pipeline.herd.slots)

    def _spelled(self, animal: str) -> str:
        return animal if self._is_known(animal) else self._roll().animals.require(animal)

    def _obey(self, animal: str, command: Command, now: float) -> list[Message]:
        messages = []
        if animal in self._pipeline.herd.slots:
            messages = self._pipeline.obey(animal, command, now)
        elif command.action == "acknowledge":
            raise UnknownName("this gateway has never heard her")
        self._keeper.add_obeyed(_records_of(animal, command, messages, now), now)
        self.unsaved = True
        return messages

    def _record(self, animal: str, command: Command, now: float) -> Record:
        """Returns the book's record, which is an earlier one if this command only repeats it."""
        zone = self._config.zone
        if not command.event:
            raise ValueError('say what happened, as in {"action": "record", "event": "calved"}')
        moment = read_time(command.time, zone) if command.time else now
        value = "" if command.value is None else str(command.value)
        if event_of(command.event) == "paddock":
            return self._send_group(animal, value, command, moment, now)
        record = make_record(moment, command.event, animal=animal, value=value, note=command.note or "")
        refuse_future(record, now)
        # Every gateway of the farm hears a command, so none takes in a new animal unless it is told to.
        record = replace(record, animal=animal if command.new else self._spelled(animal))
        record = self._roll().check(record, new=True)
        alike = [each for each in self._pipeline.book.records_of(record.animal) if each.event == record.event]
        return self._add_once(record, alike, command, now)

    def _send_group(self, name: str, paddock: str, command: Command, moment: float, now: float) -> Record:
        """`name` is that of the group, or of any animal in it."""
        book, fences = self._pipeline.book, self._pipeline.fences
        group = (
            Names("group", book.groups()).find(name) or book.spell(self._spelled(name), moment).facts.group
        )
        record = make_record(moment, "paddock", value=paddock, note=command.note or "", group=group)
        try:
            record = Roll(book, (), fences.paddocks if fences else ()).check(record, new=command.new)
        except UnknownName as error:  # the group is this gateway's, so no other will do better
            raise ValueError(str(error)) from None
        alike = [each for each in book.records if each.event == "paddock" and each.group == group]
        return self._add_once(record, alike, command, now)

    def _add_once(self, record: Record, alike: list[Record], command: Command, now: float) -> Record:
        if command.time:
            earlier = next((each for each in alike if Repeats([each], self._config.zone)(record)), None)
        else:
            earlier = self._delivered_before(record, alike, now)
        return earlier or self._keeper.add(record, now)

    def _delivered_before(self, record: Record, alike: list[Record], now: float) -> Record | None:
        """After a crash, the broker sends again what it had sent just before, however long ago that was."""
        since = now - REPEAT_S
        if self._stopped_at is not None and now - self._connected_at < REDELIVERY_S:
            since = self._stopped_at - REPEAT_S
        last = max(alike, key=lambda each: each.number, default=None)
        if last and since <= last.time <= now and (last.value, last.note) == (record.value, record.note):
            return last
        return None


def _animal_of(topic: str) -> str:
    return unquote(topic.split("/")[-2])[:MAX_NAME_LENGTH]


def _records_of(animal: str, command: Command, answers: list[Message], now: float) -> list[Record]:
    """What the book keeps of a command about her alerts."""
    if command.action == "snooze":
        return [snooze(animal, command.kind, now, now + command.hours * HOUR_S)]
    if command.action != "acknowledge":
        return [Record(time=now, event="paused" if command.action == "pause" else "resumed", animal=animal)]
    words = {True: "true", False: "false", None: ""}
    return [
        Record(time=now, event="acknowledged", animal=animal, value=words[said.verdict], alert=said.episode)
        for said in (answer.payload for answer in answers)
        if isinstance(said, Verdict)
    ]


def _parse(payload: bytes) -> Command:
    if len(payload) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES} bytes long")
    said: Any = payload.decode().strip()
    try:
        said = msgspec.json.decode(said) if said.startswith("{") else {"action": said.strip('"').casefold()}
        return msgspec.convert(said, Command, strict=False)
    except msgspec.DecodeError as error:
        raise ValueError(f'{error}; send JSON such as {{"action": "snooze", "hours": 24}}') from None
