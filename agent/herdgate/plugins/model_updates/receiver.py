"""The gateway's side of a push: check each order, change the model, and tell of it on `model`.

An order is settled once: its serial is on disk before the model changes. One that is not authentic, or whose
chunks are wrong, settles nothing, so it cannot keep out the true one.
"""

import logging
import math
from typing import Any

import msgspec
from msgspec.structs import replace

from herdgate.config import Config
from herdgate.core.behavior.bundle import MAX_BYTES, Bundle
from herdgate.core.pipeline import Pipeline
from herdgate.files.key_file import load_public_key
from herdgate.messages import Message, Model, State
from herdgate.plugins.model_updates.delivery import Delivery, Refusal
from herdgate.plugins.model_updates.installed_models import InstalledModels, PushOutcome, PushRecord
from herdgate.plugins.model_updates.orders import Order, decode, push_root
from herdgate.plugins.model_updates.probation import PROBATION_S, Probation
from herdgate.service.plugins import Plugin
from herdgate_bridge.errors import InputError

MAX_CRASHES = 3
PROGRESS_S = 1  # the least time between two `model` messages that differ only in progress
log = logging.getLogger(__name__)


class PushReceiver(Plugin):
    """Subscribes to the push topics, and decides which bundle the pipeline runs."""

    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        self._gateway, self._pipeline = config.gateway, pipeline
        self._keys = [load_public_key(path) for path in config.models.trusted_keys]
        self._deliveries = {push_root(config.farm, each): Delivery() for each in (None, config.gateway)}
        self.subscriptions = [f"{root}/#" for root in self._deliveries]
        self._installed, self._probation = InstalledModels(config), Probation()
        self._started: float = math.nan
        self._progress: float | None = None
        self._told: dict[str, Any] = {}
        self._logged: dict[str, Any] = {}
        self._told_at = -math.inf
        self._in_use: tuple[Bundle, Bundle | None] | None = None
        self._use_installed()

    def connected(self, now: float) -> list[Message]:
        self._told = {}  # the broker may have forgotten it
        return []

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        self._begin(now)
        for root, delivery in self._deliveries.items():
            if payload and topic == f"{root}/order":
                self._take_order(root, payload, now)
            elif topic == f"{root}/order" and not delivery.under_way:  # a refused one is withdrawn
                delivery.settle()
            elif payload and topic.startswith(f"{root}/"):
                delivery.add(topic.removeprefix(f"{root}/"), payload, now)
        return []

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        self._begin(now)
        self._watch_model([each.payload for each in messages if isinstance(each.payload, State)], now)
        for delivery in self._deliveries.values():
            delivery.tidy(now)
        self._progress = None
        waiting = [(each.order, each) for each in self._deliveries.values() if each.order and each.under_way]
        for order, delivery in sorted(waiting, key=lambda pair: pair[0].serial):
            try:
                self._carry_out(order, delivery, now)
            except Refusal as refusal:
                self._refuse(order, str(refusal))
            except OSError as error:
                delivery.settle()
                self._refuse(order, f"the gateway cannot store it: {error.strerror}")
        return messages + self._news(now)

    def close(self) -> None:
        self._set_crashes(0)

    def _begin(self, now: float) -> None:
        """Count this start against a model that has given no state yet; `close` takes that back.

        Construction is too early: a reload may yet be refused, and the old receiver is still open.
        """
        if not math.isnan(self._started):
            return
        self._started, self._installed.record = now, self._installed.read()
        crashes = self._installed.record.crashes or 0
        if crashes >= MAX_CRASHES:
            self._keep(
                self._installed.given_up(f"the gateway crashed or hung {crashes} times with the model")
            )
        self._use_installed()
        self._set_crashes(crashes + 1)

    def _take_order(self, root: str, payload: bytes, now: float) -> None:
        try:
            order = decode(payload, Order)
        except ValueError as error:
            return self._refuse(None, f"unreadable order: {error}")
        settled, waiting = self._installed.record.serials.get(root, 0), self._deliveries[root].order
        newest = waiting.serial if waiting else settled
        if not self._keys:
            self._refuse(order, "this gateway trusts no key; add the .pub file to its [models] trusted_keys")
        elif not order.signature:
            self._refuse(order, "unsigned: the order has no signature")
        elif not order.signed_by(self._keys):
            self._refuse(order, "bad signature: the order was altered, or its key is not a trusted one")
        elif push_root(order.farm, order.gateway) != root:
            self._refuse(order, "replayed: the order was signed for another farm or gateway")
        elif order.serial < newest:
            self._refuse(order, f"replayed: its serial {order.serial} is below {newest}")
        elif order.serial > settled:  # the settled one comes again with each connection
            self._deliveries[root].expect(order, now)
        return None

    def _carry_out(self, order: Order, delivery: Delivery, now: float) -> None:
        record = self._installed.record
        if order.serial <= record.serial:  # a later order on the other topic came first
            self._settle(order, delivery, record, record.outcome)
        elif order.action == "rollback":
            self._roll_back(order, delivery)
        elif order.size > MAX_BYTES:
            reason = f"oversize: its {order.size} bytes are over the limit of {MAX_BYTES // 1_000_000} MB"
            self._settle(order, delivery, record, _outcome(order, "refused", reason))
        elif (data := delivery.bundle(order, now)) is None:
            self._progress = round(len(delivery.parts(order)) / order.chunks, 3)
            self._outcome = _outcome(order, "receiving")
        else:
            self._swap(order, delivery, data, now)

    def _roll_back(self, order: Order, delivery: Delivery) -> None:
        record, running = self._installed.record, self._pipeline.bundle.id
        if order.leave.get(self._gateway) != running:
            outcome = _outcome(order, "running", "it was not running the model to be undone")
        elif not record.stack:
            outcome = _outcome(order, "refused", "there is no earlier model to return to")
        else:
            record, outcome = (
                replace(record, stack=record.stack[:-1], crashes=None),
                _outcome(order, "running"),
            )
        self._settle(order, delivery, record, outcome)
        self._probation.end()

    def _swap(self, order: Order, delivery: Delivery, data: bytes, now: float) -> None:
        try:
            bundle = self._checked(order, data)
        except InputError as error:
            return self._settle(
                order, delivery, self._installed.record, _outcome(order, "refused", str(error))
            )
        if bundle.id == self._pipeline.bundle.id:
            return self._settle(order, delivery, self._installed.record, _outcome(order, "running"))
        self._settle(order, delivery, self._installed.put(bundle), _outcome(order, "running"))
        self._started = now
        return self._probation.begin(bundle.id, now)

    def _checked(self, order: Order, data: bytes) -> Bundle:
        """The order is retained, so a bundle that hangs or kills its check would do so at every start."""
        serial, tries = self._installed.record.checking
        tries = tries if serial == order.serial else 0
        if tries >= MAX_CRASHES:
            raise InputError(f"the gateway crashed or hung {tries} times while checking it")
        self._installed.save(replace(self._installed.record, checking=(order.serial, tries + 1)))
        return Bundle(data, "the push")

    def _settle(self, order: Order, delivery: Delivery, record: PushRecord, outcome: PushOutcome) -> None:
        serials = record.serials | {push_root(order.farm, order.gateway): order.serial}
        changed = record.stack != self._installed.record.stack
        self._installed.save(replace(record, serials=serials, outcome=outcome))
        delivery.settle()
        self._outcome = outcome
        if changed:
            self._use_installed()

    def _refuse(self, order: Order | None, reason: str) -> None:
        self._outcome = _outcome(order, "refused", reason) if order else PushOutcome("refused", reason=reason)

    def _watch_model(self, states: list[State], now: float) -> None:
        failure = self._pipeline.take_model_failure() or self._probation.failure(states, now)
        if failure:
            self._probation.end()
            self._keep(self._installed.given_up(f"the model failed: {failure}"))
            self._use_installed()
        elif states:
            self._set_crashes(None)
        elif now - self._started > PROBATION_S:
            self._set_crashes(0)

    def _use_installed(self) -> None:
        bundle, previous = self._installed.current(), self._installed.previous()
        if self._in_use != (bundle, previous):
            self._in_use = bundle, previous
            self._pipeline.use_bundle(bundle, previous)
        self._previous, self._outcome = previous.id if previous else None, self._installed.record.outcome

    def _set_crashes(self, crashes: int | None) -> None:
        if self._installed.record.crashes not in (None, crashes):
            self._keep(replace(self._installed.record, crashes=crashes))

    def _keep(self, record: PushRecord) -> None:
        """A change that holds even if the disk does not take it."""
        try:
            self._installed.save(record)
        except OSError as error:
            log.warning("Cannot store the record of models: %s", error)
            self._installed.record = record

    def _news(self, now: float) -> list[Message]:
        """The `model` message, if it has changed."""
        bundle = self._pipeline.bundle
        fields: dict[str, Any] = {
            "model": bundle.id,
            "previous_model": self._previous,
            "serial": self._installed.record.serial,
            **msgspec.structs.asdict(self._outcome),
            "push_progress": self._progress,
        }
        changed = {name for name in fields if name not in self._told or fields[name] != self._told[name]}
        if not changed or (changed == {"push_progress"} and 0 <= now - self._told_at < PROGRESS_S):
            return []
        if self._outcome.push_status != "receiving" and fields != self._logged:
            self._logged = fields
            trouble = self._outcome.push_status in ("refused", "rolled_back")
            note = f"; last order {self._outcome.push_status}: {self._outcome.reason}" if trouble else ""
            log.log(logging.WARNING if trouble else logging.INFO, "Running the model %s%s", bundle.id, note)
        # The id is made from the time, so no two may share a millisecond.
        self._told_at = self._told_at + 0.002 if -1 < now - self._told_at < 0.002 else now
        self._told = fields
        return [self._pipeline.topics.gateway(self._told_at, Model(**fields))]


def _outcome(order: Order, status: Any, reason: str | None = None) -> PushOutcome:
    return PushOutcome(status, order.action, order.serial, order.model, reason)
