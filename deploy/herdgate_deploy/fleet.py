"""What the broker says of a farm's gateways, and what each has answered to an order. No I/O."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

from msgspec import Struct

from herdgate.messages import topic_level
from herdgate.plugins.model_updates.orders import Order, decode, push_root


class Status(Struct):
    """A gateway's `status` message."""

    status: str


class Report(Struct):
    """A gateway's `model` message."""

    model: str
    serial: int = 0
    push_serial: int | None = None
    push_status: str | None = None
    push_progress: float | None = None
    reason: str | None = None


@dataclass
class Gateway:
    """What the broker retains of one gateway."""

    says_online: bool = False
    bridge_down: bool = False
    report: Report | None = None

    @property
    def online(self) -> bool:
        return self.says_online and not self.bridge_down


@dataclass
class Answer:
    """How an order stands at one gateway, in words for the user."""

    text: str
    final: bool = False
    good: bool = False


@dataclass
class Fleet:
    """A farm's gateways and orders, as far as they have been heard."""

    farm: str
    gateways: dict[str, Gateway] = field(default_factory=dict)
    orders: dict[str, Order] = field(default_factory=dict)  # those that the broker retains, by push root

    @property
    def subscriptions(self) -> list[str]:
        root = f"herdgate/{topic_level(self.farm)}"
        of_gateways = [f"{root}/gateway/+/{leaf}" for leaf in ("status", "bridge", "model")]
        return [*of_gateways, f"{root}/push/all/order", f"{root}/push/gateway/+/order"]

    def hear(self, topic: str, payload: bytes) -> None:
        root, _, leaf = topic.rpartition("/")
        name = unquote(root.rpartition("/")[2])
        with suppress(ValueError):
            if leaf == "order":
                self.orders[root] = decode(payload, Order)
            elif leaf == "status":
                online = decode(payload, Status).status == "online"
                self.gateways.setdefault(name, Gateway()).says_online = online
            elif leaf == "bridge":
                self.gateways.setdefault(name, Gateway()).bridge_down = payload == b"0"
            elif leaf == "model":
                report = decode(payload, Report)
                self.gateways.setdefault(name, Gateway()).report = report

    def next_serial(self) -> int:
        """The time in ms, or more if a machine with a faster clock has given orders."""
        serials = [each.report.serial for each in self.gateways.values() if each.report]
        serials += [order.serial for order in self.orders.values()]
        return max(time.time_ns() // 1_000_000, max(serials, default=0) + 1)

    def model_to_leave(self, name: str) -> str | None:
        """The model that a rollback undoes: that of a push still waiting for the gateway, or else its own."""
        report = self.gateways.get(name, Gateway()).report or Report("")
        orders = filter(None, (self.orders.get(push_root(self.farm, each)) for each in (None, name)))
        last = max(orders, key=lambda order: order.serial, default=None)
        refused = report.push_serial if report.push_status == "refused" else None
        if last and last.action == "push" and report.serial < last.serial != refused:
            return last.model
        return report.model or None

    def answer(self, name: str, order: Order) -> Answer:
        gateway = self.gateways.get(name)
        if gateway is None:
            return Answer("not known to the broker; it gets the order if it comes")
        report = gateway.report
        if report is None or report.push_serial != order.serial:
            return Answer("no answer" if gateway.online else "offline; it gets the order when it returns")
        if report.push_status == "receiving":
            return Answer(f"receiving, {report.push_progress or 0:.0%}")
        if report.push_status == "running":
            text = f"running {report.model}" + (f" ({report.reason})" if report.reason else "")
            return Answer(text, final=True, good=order.model in (None, report.model))
        status = str(report.push_status).replace("_", " ")
        return Answer(f"{status}: {report.reason}; it runs {report.model}", final=True)
