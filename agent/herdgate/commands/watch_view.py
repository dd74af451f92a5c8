"""The herd as a broker tells it: a live table on a terminal, and plain lines anywhere else."""

import math
import queue
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any
from urllib.parse import unquote

import msgspec
from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from herdgate.config import Config
from herdgate.core.live import main_behavior
from herdgate.messages import Topics
from herdgate.mqtt.connect import connect

LEAVES = ("state", "position", "activity", "alert", "alerts", "attention", "status")
COLORS = {"grazing": "green", "ruminating": "cyan", "resting": "blue", "walking": "yellow"}
COLORS |= {"idle": "dim", "active": "magenta", "raised": "bold red", "open": "bold red", "cleared": "green"}
ALERT_LINES = 5
TABLE_FRAME_LINES = 7

Payload = dict[str, Any]


class Watched:
    """The latest messages of one animal."""

    def __init__(self) -> None:
        self.latest: defaultdict[str, Payload] = defaultdict(dict)  # by leaf
        self.told: set[str] = set()  # the open episodes that have had their line

    @property
    def kinds(self) -> list[str]:
        return [str(kind) for kind in self.latest["alerts"].get("kinds", ())]

    def behavior(self) -> Text:
        state, totals = self.latest["state"], self.latest["activity"]
        if state.get("behavior") is not None:
            return _text(f"{state['behavior']} {state['confidence']:.0%}", COLORS.get(state["behavior"], ""))
        if not state and totals and (main := main_behavior(totals)):
            return _text(f"mostly {main}", COLORS[main])
        return _text("unknown" if state or totals else "", "dim")

    def index(self) -> Text:
        totals = self.latest["activity"]
        if totals.get("activity_index") is None:
            if totals.get("activity") is not None:
                return Text("learning", "dim")
            return Text("unknown" if totals else "", "dim")
        return _text(f"{totals['activity_index']:.2f} {totals['level']}", COLORS.get(totals["level"], ""))

    def place(self) -> Text:
        if not (position := self.latest["position"]):
            return Text()
        return _text(position.get("paddock") or "{latitude:.5f}, {longitude:.5f}".format(**position))

    def why(self) -> Text:
        """The reason for her most urgent alert, or else for her having no behavior."""
        if self.kinds:
            kinds = _text(", ".join(self.kinds), COLORS["open"])
            return Text.assemble(kinds, ": ", _text(self.latest["alerts"].get("reason")))
        return _text(self.latest["state"].get("reason") or "", "dim")

    def row(self) -> list[Text]:
        return [self.behavior(), self.index(), self.place(), self.why()]


class WatchView:
    """The animals and the last few alerts, to be drawn as a table. Filters leave out only animals."""

    def __init__(
        self, title: str, zone: tzinfo = UTC, filters: Sequence[str] = (), *, only_alerts: bool = False
    ) -> None:
        self._title, self._zone, self._only_alerts = title, zone, only_alerts
        self._filters = [each.casefold() for each in filters]
        self._animals: defaultdict[str, Watched] = defaultdict(Watched)
        self._alerts: list[Text] = []
        self._notices: dict[str, list[str]] = {}  # by gateway
        self._time = 0.0
        self._statuses: dict[str, str] = {}  # by gateway
        self._bridges_down: set[str] = set()

    def take_bridge(self, gateway: str, is_down: bool, now: float) -> list[Text]:
        """Note what the broker says of a gateway's bridge. Returns a line if it is news."""
        if is_down == (gateway in self._bridges_down):
            return []
        self._bridges_down ^= {gateway}
        return [self._line(now, f"gateway {gateway}", _text(self._status(gateway)))]

    def forget(self, animal: str) -> None:
        self._animals.pop(animal, None)

    def take(self, leaf: str, payload: Payload) -> list[Text]:
        """Note a message. Returns a line for each piece of news in it."""
        moment = datetime.fromisoformat(payload["time"]).timestamp()
        if "animal" in payload:
            who = str(payload["animal"])
            news = self._take_of_animal(who, leaf, payload)
        else:
            who, news = f"gateway {payload['gateway']}", self._take_of_gateway(leaf, payload)
        lines = [self._line(moment, who, each) for each in news]
        self._time = max(self._time, moment)
        if leaf == "alert":
            self._alerts = [*self._alerts, *lines][-ALERT_LINES:]
        return lines

    def render(self, height: int) -> Group:
        local = datetime.fromtimestamp(self._time, self._zone)
        title = f"{self._title}  {local:%Y-%m-%d %H:%M %Z}" if self._time else self._title
        table = Table(title=_text(title, "bold"), box=box.SIMPLE_HEAD, title_justify="left", expand=True)
        for heading in ("Animal", "Behavior", "Activity index", "Place"):
            table.add_column(heading, no_wrap=True)
        table.add_column("Why", no_wrap=True, ratio=1)
        troubles = [
            _text(f"gateway {gateway} is {self._status(gateway)}", COLORS["raised"])
            for gateway in sorted(self._statuses.keys() | self._bridges_down)
            if self._status(gateway) != "online"
        ]
        troubles += [_text(reason, "yellow") for reasons in self._notices.values() for reason in reasons]
        below = [*troubles[:ALERT_LINES], *self._alerts]
        # Those with alerts come first, then by name, with numbers in their order.
        shown = sorted(
            filter(self._is_shown, self._animals),
            key=lambda who: (not self._animals[who].kinds, len(who) if who.isdecimal() else math.inf, who),
        )
        room = max(height - len(below) - TABLE_FRAME_LINES, 5)
        for who in shown[:room]:
            table.add_row(_text(who), *self._animals[who].row())
        if len(shown) > room:
            table.caption = f"and {len(shown) - room} more"
        elif self._animals and not shown:
            table.caption = f"None of the {len(self._animals)} animals passes the filter"
        return Group(table, *below)

    def _take_of_animal(self, who: str, leaf: str, payload: Payload) -> list[Text]:
        trial = Watched()
        trial.latest[leaf] = payload
        trial.row()  # what cannot be drawn is refused now, and not when the table is
        animal = self._animals[who]
        was_shown, before, animal.latest[leaf] = self._is_shown(who), animal.latest[leaf], payload
        news = []
        if leaf == "state" and (not before or before.get("behavior") != payload["behavior"]):
            reason = f": {payload['reason']}" if payload.get("reason") else ""
            news = [Text.assemble(animal.behavior(), _text(reason))]
        elif leaf == "activity":
            news = [Text.assemble("activity index ", animal.index())]
        elif leaf == "alert":
            animal.told.add(payload["episode"])
            news = [_alert(payload["status"], payload)]
        elif leaf == "alerts":
            news = [_alert("open", each) for each in payload["open"] if each["episode"] not in animal.told]
            animal.told = {each["episode"] for each in payload["open"]}
        return news if was_shown or self._is_shown(who) else []

    def _take_of_gateway(self, leaf: str, payload: Payload) -> list[Text]:
        gateway = str(payload["gateway"])
        if leaf == "attention":
            before = self._notices.get(gateway, [])
            self._notices[gateway] = reasons = [str(each["reason"]) for each in payload["notices"]]
            return [_text(f"notice: {reason}", "yellow") for reason in reasons if reason not in before]
        if leaf == "status":
            self._statuses[gateway] = payload["status"]
            return [_text(self._status(gateway))]
        return [_alert(payload["status"], payload)] if leaf == "alert" else []

    def _is_shown(self, who: str) -> bool:
        animal = self._animals[who]
        kinds = animal.kinds
        if (alert := animal.latest["alert"]).get("episode") in animal.told:  # it comes before her `alerts`
            kinds.append(str(alert.get("kind")))
        if self._only_alerts and not kinds:
            return False
        if not self._filters:
            return True
        behavior = animal.behavior().plain.rstrip("0123456789% ")
        words = [who, behavior, str(animal.latest["position"].get("paddock") or ""), *kinds]
        return any(wanted in word.casefold() for wanted in self._filters for word in words)

    def _status(self, gateway: str) -> str:
        """A bridge that is down cannot pass on the gateway's last will, so `status` goes on saying online."""
        if gateway in self._bridges_down:
            return "offline (its bridge is down)"
        return self._statuses.get(gateway, "offline")

    def _line(self, moment: float, who: str, news: Text) -> Text:
        local = datetime.fromtimestamp(moment, self._zone)
        return Text.assemble((f"{local:%Y-%m-%d %H:%M:%S}", "dim"), "  ", _text(who), "  ", news)


def show(config: Config, view: WatchView, seconds: float | None, spare_lines: int = 0) -> None:
    """Follow a farm's topics for `seconds`, or until interrupted, leaving some of the terminal's lines."""
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    root = Topics(config.farm, config.gateway).root
    filters = [*(f"{root}/+/+/{leaf}" for leaf in LEAVES), f"{root}/gateway/+/bridge"]
    client = connect(
        config.mqtt, subscriptions=filters, on_message=lambda _client, _data, each: inbox.put(each)
    ).client
    client.loop_start()
    console = Console(highlight=False, soft_wrap=False)
    deadline = time.monotonic() + (seconds or math.inf)
    drawn_size = None
    try:
        with Live(console=console, auto_refresh=False) as live:
            while time.monotonic() < deadline:
                time.sleep(0.2)
                messages = [inbox.get() for _ in range(inbox.qsize())]
                lines = [line for message in messages for line in _take(view, message.topic, message.payload)]
                if not console.is_terminal:
                    for line in lines:
                        print(line.plain, flush=True)
                elif messages or console.size != drawn_size:
                    drawn_size = console.size
                    live.update(view.render(console.height - spare_lines), refresh=True)
    except KeyboardInterrupt:
        pass
    finally:
        client.disconnect()
        client.loop_stop()


def _take(view: WatchView, topic: str, payload: bytes) -> list[Text]:
    *_, owner, leaf = topic.split("/")
    if leaf == "bridge":
        return view.take_bridge(unquote(owner), payload == b"0", time.time())
    if not payload and topic.split("/")[-3] == "animal":  # her topics are cleared
        view.forget(unquote(owner))
        return []
    try:
        return view.take(leaf, msgspec.json.decode(payload))
    except (ValueError, OverflowError, AttributeError, KeyError, TypeError):
        return []  # anyone may publish under these topics


def _alert(status: str, alert: Payload) -> Text:
    headline = _text(f"alert {status}: {alert['kind']}", COLORS[status])
    return Text.assemble(headline, ": ", _text(alert["reason"]))


def _text(value: object, style: str = "") -> Text:
    """Others' words, never as markup or terminal controls."""
    return Text("".join(char if char.isprintable() else "�" for char in str(value)), style)
