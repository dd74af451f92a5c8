"""The service. In each turn, what has come goes through the pipeline; between turns, the broker is served."""

import logging
import time
from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from herdgate.allocator import keep_a_turns_memory, tidy_up
from herdgate.config import Config
from herdgate.core.live import LiveBroker
from herdgate.core.pipeline import Pipeline
from herdgate.core.snapshot import Snapshot
from herdgate.files.kept_config import KeptConfig
from herdgate.files.last_good import LastGood
from herdgate.files.load import load_pipeline
from herdgate.files.stand_ins import StandIns
from herdgate.messages import Health, Message, iso_time
from herdgate.mqtt.connect import Session, credentials
from herdgate.mqtt.connection import Address, Connection
from herdgate.mqtt.publisher import WATCHED_LEAVES, Publisher
from herdgate.service.checkpoints import Checkpoints
from herdgate.service.clock import GatewayClock
from herdgate.service.farm_files import FarmFiles
from herdgate.service.health import HealthReport, NameClashAlert, StorageAlert
from herdgate.service.intake import Intake
from herdgate.service.live import LiveViewKeeper
from herdgate.service.plugins import MakePlugins, Plugins
from herdgate.service.recovery import Recovery
from herdgate.service.systemd import keep_alive, notify
from herdgate.store.database import prepare
from herdgate.store.relearn import relearn_if_needed
from herdgate.store.store import Store
from herdgate_bridge import serial_ports
from herdgate_bridge.errors import InputError
from herdgate_bridge.wire.formats import FORMATS

TURN_S = 0.4  # a turn has a fixed cost, and a state should still be out within a second
LARGE_HERD = 300  # a smaller one's samples make arrays that are quick to get anew
TIDY_S = 3600
DRAIN_S = 3  # at a stop; what is not sent by then is stored

log = logging.getLogger(__name__)


class Memory(Struct):
    """The service's own part of a snapshot."""

    time: float | None = None
    tails: dict[str, bytes] = {}
    dropped: dict[str, int] = {}


class Service:
    """`stop` and `reload` may be called from any thread, or from a signal handler."""

    # These are there while it runs.
    _store: Store
    _intake: Intake
    _publisher: Publisher
    _pipeline: Pipeline
    _plugins: Plugins
    _checkpoints: Checkpoints
    _recovery: Recovery

    def __init__(
        self,
        config: Config,
        make_plugins: MakePlugins,
        *,
        config_file: KeptConfig | None = None,
        clock: GatewayClock | None = None,
        turn_s: float = TURN_S,
    ) -> None:
        self._clock = clock or GatewayClock()
        prepare(config.state_dir)
        self._config, self._make_plugins, self._turn_s = config, make_plugins, turn_s
        self._storage, self._name_clash = StorageAlert(), NameClashAlert()
        self._last_good, self._config_file = LastGood(config.state_dir), config_file
        self._stopping = False
        self._load: Callable[[], Config] | None = None
        self._connections: list[Connection] = []
        self._greeted: Session | None = None
        self._health, self._live_report = HealthReport(), HealthReport()  # each has rates since its last
        self._live = LiveViewKeeper(config.state_dir, self._live_health, self._brokers)

    def stop(self) -> None:
        self._stopping = True

    def reload(self, load: Callable[[], Config]) -> None:
        self._load = load

    def run(self) -> None:
        with Store(self._config, provisional=True, keep_alive=keep_alive) as self._store:
            memory = self._restore()
            self._recovery = Recovery(self._pipeline, self._store.outbox, self._clock.now)
            self._intake = Intake(self._config, memory.tails)
            try:
                self._connect()
                self._live.use(self._pipeline)
                self._serve()
                self._finish()
            finally:
                # After a crash the state is in doubt, but the messages already made are valid.
                self._store.spool(everything=True)
                self._intake.stop()
                self._intake.recorder.close()

    def _build(self, config: Config, snapshot: Snapshot | None) -> tuple[Config, Pipeline, Plugins]:
        """Raises InputError for a bad configuration. Once the gateway has run, a bad file is an alert."""
        serial_ports.check(config.source)
        starting = not self._connections
        first_start = not snapshot and self._store.history.database.was_blank
        # A reload that would lose a port or a model is refused, since what is running still has it.
        stand_ins = StandIns(config, self._last_good, strict=first_start or not starting)
        config = stand_ins.config
        for source in config.source:
            FORMATS[source.format](source, 0)  # it checks the source's settings
        pipeline = load_pipeline(config, snapshot=snapshot, keep_history=True, with_farm_files=False)
        files = FarmFiles(stand_ins, pipeline, self._last_good, self._config_file)
        files.read(starting=starting, strict=first_start)
        plugins = Plugins([files, *self._make_plugins(config, pipeline)], config.mqtt, pipeline.herd.counts)
        for address in _addresses(pipeline, plugins):
            credentials(address.settings)
        if config.role != "feeder":
            with keep_alive():
                relearn_if_needed(self._store.history, pipeline, self._clock.now(), had_state=bool(snapshot))
        return config, pipeline, plugins

    def _serve(self) -> None:
        config = self._config
        log.info("Gateway %s of farm %s, model %s", config.gateway, config.farm, self._pipeline.bundle.id)
        if not (config.source or config.uplink or config.role == "hub"):
            log.warning("There is nothing to read: add a [[source]] with its `port` to the configuration")
        if self._config_file:
            self._config_file.in_force(config.state_dir)
        notify("READY=1")
        self._store.confirm_upgrade()  # the installer no longer goes back to the release before
        tidy_at = time.monotonic()
        while not self._stopping:
            began = time.monotonic()
            if load := self._load:
                self._load, tidy_at = None, began
                self._reload(load)
            if began >= tidy_at:
                tidy_up()
                tidy_at = began + TIDY_S
            if self._config.source and len(self._pipeline.herd) > LARGE_HERD:
                keep_a_turns_memory()
            self._turn()
            # Sending comes before saving, so that a slow disk delays no state, and has less to write.
            self._publisher.work(began + self._turn_s, self._publisher.idle)
            self._save()
            self._live.write_if_due(self._clock.now())
            notify("WATCHDOG=1")
            for connection in self._connections[1:]:
                connection.work(time.monotonic())
            self._publisher.work(began + self._turn_s, lambda: self._stopping or self._intake.behind)

    def _turn(self) -> None:
        pipeline, plugins, store, publisher = self._pipeline, self._plugins, self._store, self._publisher
        if step_s := self._clock.adjust():
            pipeline.clock_stepped(step_s)
        now = self._clock.now()
        batch = self._intake.take(now, step_s)
        self._clock.hear(batch)
        fresh = publisher.session and publisher.session is not self._greeted
        answers = self._recovery.from_state()
        if fresh:
            answers += plugins.connected(now)
        self._greeted = publisher.session or self._greeted
        inbox = [
            (connection.address.settings, message)
            for connection in self._connections
            for message in connection.take()
        ]
        self._health.asked |= any(message.topic == _doctor_topic(pipeline) for _, message in inbox)
        self._intake.recorder.write_uplinks(plugins.uplinks(inbox), now)
        answers += plugins.receive(inbox, now) + self._storage.check(store, pipeline, now)
        answers += self._name_clash.check(publisher, pipeline, now)
        messages = plugins.observe(answers + pipeline.feed(batch + plugins.readings(now), now), now)
        self._live.observe(messages)
        if fresh or (publisher.session and (self._health.due or self._stopping)):
            messages.append(self._health_message(now))
        messages = self._recovery.observe(messages, now, stopping=self._stopping)
        store.add_history(pipeline.take_history())
        if store.add(messages):  # an alert is on disk, with the state of its rule, before it goes out
            self._save(urgent=True)

    def _save(self, *, urgent: bool = False) -> None:
        awaited = any(connection.may_be_held_up for connection in self._connections)
        urgent |= self._store.history_due
        if self._checkpoints.due(
            self._pipeline.progress(), urgent=urgent, wanted=self._plugins.unsaved, awaited=awaited
        ):
            self._checkpoint()
        self._store.spool()
        if not self._plugins.unsaved:
            for connection in self._connections:
                connection.acknowledge()

    def _health_message(self, now: float) -> Message:
        health = self._health_by(self._health)
        notify(f"STATUS={health.animals} animals, {health.backlog} messages waiting")
        return self._pipeline.topics.gateway(now, health)

    def _health_by(self, report: HealthReport) -> Health:
        fields = report.fields(
            self._pipeline, self._plugins, self._config, self._intake, self._store, self._publisher
        )
        return Health(**fields, clock=self._clock.source)

    def _live_health(self, now: float) -> Health:
        health = self._health_by(self._live_report)
        health.gateway, health.time = self._config.gateway, iso_time(now)
        return health

    def _brokers(self) -> list[LiveBroker]:
        return [
            LiveBroker(each.address.settings.url, bool(each.session), each.error)
            for each in self._connections
        ]

    def _checkpoint(self, *, everything: bool = False) -> None:
        now, counts = self._clock.now(), self._store.outbox.counts
        memory = self._pipeline.herd.record("service", Memory)
        memory.time, memory.tails = now, self._intake.tails()
        memory.dropped = {name: count for name, count in counts.items() if name.startswith("dropped")}
        snapshot = self._pipeline.snapshot_view(everything=everything)
        self._plugins.saved()
        saved = self._store.checkpoint(snapshot, now, everything=everything)
        self._checkpoints.made(self._pipeline.progress(), saved=saved)

    def _restore(self) -> Memory:
        try:
            self._config, self._pipeline, self._plugins = self._build(self._config, self._store.load())
        except (InputError, OSError):
            raise
        except Exception as error:  # or the gateway would never start again
            self._store.set_snapshot_aside(repr(error))
            self._config, self._pipeline, self._plugins = self._build(self._config, None)
        memory = self._pipeline.herd.record("service", Memory)
        if memory.time is not None:
            self._clock.resume(memory.time)
            self._pipeline.resume(self._clock.now() - memory.time)
        self._store.outbox.counts += Counter(memory.dropped)
        self._checkpoints = Checkpoints(self._pipeline.progress())
        return memory

    def _connect(self) -> None:
        """Have the connections that the plugins need, keeping those that it had."""
        addresses, topics = _addresses(self._pipeline, self._plugins), self._pipeline.topics
        if self._connections and self._publisher.topics.gateway_root != topics.gateway_root:
            self._connections.pop(0).close()
        kept = {connection.address: connection for connection in self._connections}
        for address in kept.keys() - addresses:
            kept.pop(address).close()
        if addresses[0] not in kept:
            kept[addresses[0]] = self._publisher = Publisher(
                addresses[0], topics, self._store.outbox, self._clock.now
            )
            self._recovery.watch(self._publisher)
        self._connections = [
            kept.get(address) or Connection(address, self._store.outbox.counts) for address in addresses
        ]

    def _reload(self, load: Callable[[], Config]) -> None:
        notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        self._turn()  # for what has come on connections that may now be closed
        try:
            config = load()
            if config.state_dir != self._config.state_dir:
                raise InputError("a new `state_dir` needs a restart")
            self._checkpoint()
            config, pipeline, plugins = self._build(config, self._pipeline.snapshot(everything=True))
        except Exception as error:  # whatever is wrong with the new, the old works
            expected = isinstance(error, InputError | OSError)
            log.error("Not reloaded; carrying on as before: %s", error, exc_info=not expected)
            if self._config_file:
                self._config_file.refused()
        else:
            self._plugins.close()
            pipeline.herd.counts.update(self._pipeline.herd.counts)
            self._config, self._pipeline, self._plugins, self._greeted = config, pipeline, plugins, None
            self._checkpoints = Checkpoints(pipeline.progress())
            self._recovery.use(pipeline)
            self._live.use(pipeline)
            for connection in self._connections:
                connection.acknowledge()
            self._store.configure(config)
            self._intake.configure(config)
            self._connect()
            for connection in self._connections:
                connection.subscribe_again()
            if self._config_file:
                self._config_file.in_force(config.state_dir)
            log.info("Reloaded")
        notify("READY=1")

    def _finish(self) -> None:
        notify("STOPPING=1")
        self._intake.stop()
        self._turn()
        for database in self._store.databases:  # a disk that was full may have room for what is unsaved
            database.try_again_now()
        self._checkpoint(everything=True)
        self._plugins.close()
        for connection in self._connections:
            connection.acknowledge()
        publisher, outbox = self._publisher, self._store.outbox
        publisher.stop_listening()
        publisher.work(time.monotonic() + DRAIN_S, publisher.idle)
        for connection in self._connections:
            connection.close()
        self._recovery.stopped()
        self._checkpoint(everything=True)
        self._live.close(self._clock.now())
        log.info("Stopped. Messages kept for the next start: %d", len(outbox))


def _doctor_topic(pipeline: Pipeline) -> str:
    """A message there asks for a fresh `health`."""
    return f"{pipeline.topics.gateway_root}/doctor"


def _addresses(pipeline: Pipeline, plugins: Plugins) -> list[Address]:
    root = pipeline.topics.gateway_root
    own_topics = [_doctor_topic(pipeline), *(f"{root}/{leaf}" for leaf in WATCHED_LEAVES)]
    return plugins.addresses(root.replace("/", "."), own_topics)
