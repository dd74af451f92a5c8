"""The service. In each turn, what has come goes through the pipeline; between turns, the broker is served."""

import logging
import time
from collections import Counter
from collections.abc import Callable

from msgspec import Struct, msgpack

from herdgate.config import Config
from herdgate.messages import Message
from herdgate.service.agent import Agent
from herdgate.service.checkpoints import Checkpoints
from herdgate.service.client import Connection
from herdgate.service.clock import Clock, GivenClock
from herdgate.service.health import Health, StorageAlert
from herdgate.service.intake import Intake
from herdgate.service.line import Line
from herdgate.service.session import Session
from herdgate.service.systemd import notify
from herdgate.store.database import prepare
from herdgate.store.store import Store
from herdgate_bridge.errors import InputError

TURN_S = 0.4  # a turn has a fixed cost, and a state should still be out within a second
DRAIN_S = 3  # at a stop; what is not sent by then is stored
STANDING = {"alerts", "attention", "model"}  # retained, and not repeated unless they change

log = logging.getLogger(__name__)


class Memory(Struct):
    """The service's own part of a snapshot."""

    time: float | None = None
    tails: dict[str, bytes] = {}
    dropped: dict[str, int] = {}
    storage_onset: float | None = None


class Service:
    """`stop` and `reload` may be called from any thread, or from a signal handler."""

    # These are there while it runs.
    _store: Store
    _intake: Intake
    _session: Session
    _storage: StorageAlert
    _checkpoints: Checkpoints

    def __init__(
        self, config: Config, *, clock: Clock | Callable[[], float] | None = None, turn_s: float = TURN_S
    ) -> None:
        self._clock = clock if isinstance(clock, Clock) else GivenClock(clock) if clock else Clock()
        prepare(config.state_dir)
        self._agent, self._turn_s = Agent(config), turn_s
        self._stopping = False
        self._load: Callable[[], Config] | None = None
        self._lines: list[Line] = []
        self._greeted: Connection | None = None
        self._standing: dict[str, Message] = {}
        self._health = Health()

    def stop(self) -> None:
        self._stopping = True

    def reload(self, load: Callable[[], Config]) -> None:
        self._load = load

    def run(self) -> None:
        with Store(self._agent.config) as self._store:
            memory = self._restore()
            self._intake = Intake(self._agent.config, memory.tails)
            try:
                self._connect()
                self._serve()
                self._finish()
            finally:
                # After a crash the state is in doubt, but the messages already made are sound.
                self._store.spool(everything=True)
                self._intake.stop()
                self._intake.recorder.close()

    def _serve(self) -> None:
        config = self._agent.config
        log.info(
            "Gateway %s of farm %s, model %s", config.gateway, config.farm, self._agent.pipeline.bundle.id
        )
        if not (config.source or config.uplink or config.role == "hub"):
            log.warning("There is nothing to read: add a [[source]] with its `port` to the configuration")
        notify("READY=1")
        while not self._stopping:
            began = time.monotonic()
            if load := self._load:
                self._load = None
                self._reload(load)
            self._turn()
            # Sending comes before saving, so that a slow disk delays no state, and has less to write.
            self._session.work(began + self._turn_s, self._session.idle)
            self._save()
            notify("WATCHDOG=1")
            for line in self._lines[1:]:
                line.work(time.monotonic())
            self._session.work(began + self._turn_s, lambda: self._stopping or self._intake.behind)

    def _turn(self) -> None:
        agent, store, session = self._agent, self._store, self._session
        if step_s := self._clock.adjust():
            agent.pipeline.clock_stepped(step_s)
        now = self._clock.now()
        batch = self._intake.take(now, step_s)
        self._clock.hear(batch)
        fresh = session.connection and session.connection is not self._greeted
        answers = agent.connected(now) if fresh else []
        if session.connection and fresh and not session.connection.resumed and self._greeted:
            store.outbox.add(self._standing.values())
        self._greeted = session.connection or self._greeted
        inbox = [(line.address.settings, *message) for line in self._lines for message in line.take()]
        self._health.asked |= any(topic == agent.doctor_topic for _, topic, _ in inbox)
        answers += agent.receive(inbox, now) + self._storage.check(store, agent.pipeline.topics, now)
        messages = agent.feed(batch, answers, now)
        if fresh or (session.connection and (self._health.due or self._stopping)):
            messages.append(self._tell_health(now))
        self._standing |= {message.topic: message for message in messages if message.leaf in STANDING}
        if store.add(messages):  # an alert is on disk, with the state of its rule, before it goes out
            self._save(urgent=True)

    def _save(self, *, urgent: bool = False) -> None:
        agent, owed = self._agent, max(len(line.owed) for line in self._lines)
        urgent |= self._store.history_due
        if self._checkpoints.due(agent.pipeline.progress(), urgent=urgent, wanted=agent.unsaved, owed=owed):
            self._checkpoint()
        self._store.spool()
        if not agent.unsaved:
            for line in self._lines:
                line.acknowledge()

    def _tell_health(self, now: float) -> Message:
        fields = self._health.fields(self._agent, self._intake, self._store, self._session)
        notify(f"STATUS={fields['animals']} animals, {fields['backlog']} messages waiting")
        return self._agent.pipeline.topics.gateway("health", now, fields | {"clock": self._clock.source})

    def _checkpoint(self, *, everything: bool = False) -> None:
        now, counts = self._clock.now(), self._store.outbox.counts
        dropped = {name: count for name, count in counts.items() if name.startswith("dropped")}
        memory = Memory(now, self._intake.tails(), dropped, self._storage.onset)
        snapshot = self._agent.snapshot(everything=everything) | {"service": msgpack.encode(memory)}
        saved = self._store.checkpoint(snapshot, now, everything=everything)
        self._checkpoints.made(self._agent.pipeline.progress(), saved=saved)

    def _restore(self) -> Memory:
        snapshot, memory = self._store.load(), Memory()
        try:
            self._agent.restore(snapshot)
            if "service" in snapshot:
                memory = msgpack.decode(snapshot["service"], type=Memory)
        except InputError:
            raise
        except Exception as error:  # or the gateway would never start again
            self._store.state.set_aside(repr(error))
            self._agent = Agent(self._agent.config)
        if memory.time is not None:
            # While the gateway was down, no collar was silent.
            self._clock.resume(memory.time)
            self._agent.pipeline.clock_stepped(self._clock.now() - memory.time)
        self._store.outbox.counts += Counter(memory.dropped)
        self._storage = StorageAlert(memory.storage_onset)
        self._checkpoints = Checkpoints(self._agent.pipeline.progress())
        return memory

    def _connect(self) -> None:
        """Have the lines that the agent needs, keeping those that it had."""
        addresses, topics = self._agent.addresses(), self._agent.pipeline.topics
        if self._lines and self._session.topics.gateway_root != topics.gateway_root:
            self._standing = {}
            self._lines.pop(0).close()
        kept = {line.address: line for line in self._lines}
        for address in kept.keys() - addresses:
            kept.pop(address).close()
        if addresses[0] not in kept:
            kept[addresses[0]] = self._session = Session(
                addresses[0], topics, self._store.outbox, self._clock.now
            )
        self._lines = [kept.get(address) or Line(address, self._store.outbox.counts) for address in addresses]

    def _reload(self, load: Callable[[], Config]) -> None:
        notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        self._turn()  # for what has come on lines that may now be closed
        old = self._agent
        try:
            config = load()
            if config.state_dir != old.config.state_dir:
                raise InputError("a new `state_dir` needs a restart")
            new = Agent(config)
            self._checkpoint()
            new.restore(old.snapshot(everything=True))
        except Exception as error:  # whatever is wrong with the new, the old works
            expected = isinstance(error, InputError | OSError)
            log.error("Not reloaded; carrying on as before: %s", error, exc_info=not expected)
        else:
            old.close()
            new.pipeline.herd.counts.update(old.pipeline.herd.counts)
            self._agent, self._greeted = new, None
            self._checkpoints = Checkpoints(new.pipeline.progress())
            for line in self._lines:
                line.acknowledge()
            self._store.configure(config)
            self._intake.configure(config)
            self._connect()
            for line in self._lines:
                line.subscribe_again()
            log.info("Reloaded")
        notify("READY=1")

    def _finish(self) -> None:
        notify("STOPPING=1")
        self._intake.stop()
        self._turn()
        self._checkpoint(everything=True)
        self._agent.close()
        for line in self._lines:
            line.acknowledge()
        session, outbox = self._session, self._store.outbox
        session.stop_listening()
        session.work(time.monotonic() + DRAIN_S, session.idle)
        for line in self._lines:
            line.close()
        log.info("Stopped. Messages kept for the next start: %d", len(outbox))
