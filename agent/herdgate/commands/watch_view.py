"""The herd as a broker tells it: a live table on a terminal, and plain lines anywhere else."""

import math
import queue
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import msgspec
from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from herdgate.config import MqttSettings
from herdgate.messages import Topics, iso_time
from herdgate.mqtt.connect import connect

COLORS = {"grazing": "green", "ruminating": "cyan", "resting": "blue", "walking": "yellow"}
COLORS |= {"idle": "dim", "active": "magenta", "raised": "bold red", "cleared": "green"}
ALERT_LINES = 5

Payload = dict[str, Any]


class WatchView:
    """The latest messages of each animal and the last few alerts, to be drawn as a table."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._latest: defaultdict[str, defaultdict[str, Payload]] = defaultdict(lambda: defaultdict(dict))
        self._alerts: list[Text] = []
        self._time = ""
        self._statuses: dict[str, str] = {}  # by gateway
        self._bridges_down: set[str] = set()

    def take_bridge(self, gateway: str, is_down: bool, now: float) -> Text | None:
        """Note what the broker says of a gateway's bridge. Returns a line if it is news."""
        if is_down == (gateway in self._bridges_down):
            return None
        self._bridges_down ^= {gateway}
        return _line(iso_time(now), f"gateway {gateway}", _text(self._status(gateway)))

    def take(self, leaf: str, payload: Payload) -> Text | None:
        """Note a message. Returns a line if it is news."""
        who = payload.get("animal") or f"gateway {payload['gateway']}"
        self._time = max(self._time, payload["time"])
        before = self._latest[who][leaf] if "animal" in payload else {}
        if "animal" in payload:
            self._latest[who][leaf] = payload
        if leaf == "state" and (not before or before["behavior"] != payload["behavior"]):
            news = _behavior(payload)
        elif leaf == "activity":
            news = Text.assemble("activity index ", _index(payload))
        elif leaf == "alert":
            headline = f"alert {payload['status']}: {payload['kind']}"
            news = Text.assemble((headline, COLORS[payload["status"]]), ": ", _text(payload["reason"]))
        elif leaf == "status":
            self._statuses[str(payload["gateway"])] = payload["status"]
            news = _text(self._status(str(payload["gateway"])))
        else:
            return None
        line = _line(payload["time"], who, news)
        if leaf == "alert":
            self._alerts = [*self._alerts, line][-ALERT_LINES:]
        return line

    def render(self, height: int) -> Group:
        title = f"{self._title}  {self._time[:16].replace('T', ' ')} UTC" if self._time else self._title
        table = Table(title=_text(title, "bold"), box=box.SIMPLE_HEAD, title_justify="left")
        for heading in ("Animal", "Behavior", "Activity index", "Position", "Alerts"):
            table.add_column(
                heading, no_wrap=True, min_width={"Behavior": 15, "Activity index": 14}.get(heading)
            )
        # Those with alerts come first, then by name, with numbers in their order.
        animals = sorted(
            self._latest, key=lambda who: (not self._latest[who]["alerts"].get("count"), len(who), who)
        )
        offline = [
            _text(f"gateway {gateway} is {self._status(gateway)}", COLORS["raised"])
            for gateway in sorted(self._statuses.keys() | self._bridges_down)
            if self._status(gateway) != "online"
        ][:ALERT_LINES]
        room = max(height - ALERT_LINES - len(offline) - 8, 5)
        for who in animals[:room]:
            latest = self._latest[who]
            place = (
                "{latitude:.5f}, {longitude:.5f}".format(**latest["position"]) if latest["position"] else ""
            )
            alerts = _text(", ".join(latest["alerts"].get("kinds", ())), COLORS["raised"])
            table.add_row(_text(who), _behavior(latest["state"]), _index(latest["activity"]), place, alerts)
        if len(animals) > room:
            table.caption = f"and {len(animals) - room} more"
        return Group(table, *offline, *self._alerts)

    def _status(self, gateway: str) -> str:
        """A bridge that is down cannot pass on the gateway's last will, so `status` goes on saying online."""
        if gateway in self._bridges_down:
            return "offline (its bridge is down)"
        return self._statuses.get(gateway, "offline")


def show(
    settings: MqttSettings,
    topics: Topics,
    title: str,
    seconds: float | None,
    ready: Callable[[], None] = lambda: None,
) -> None:
    """Follow a farm's topics for `seconds`, or until interrupted. `ready` is called on subscribing."""
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    filters = [
        f"{topics.root}/+/+/{leaf}" for leaf in ("state", "position", "activity", "alert", "alerts", "status")
    ]
    filters.append(f"{topics.root}/gateway/+/bridge")
    client = connect(
        settings, subscriptions=filters, on_message=lambda _client, _data, each: inbox.put(each)
    ).client
    client.loop_start()
    view, console = WatchView(title), Console(highlight=False, soft_wrap=False)
    deadline = time.monotonic() + (seconds or math.inf)
    try:
        ready()
        with Live(console=console, auto_refresh=False) as live:
            while time.monotonic() < deadline:
                time.sleep(0.2)
                for message in [inbox.get() for _ in range(inbox.qsize())]:
                    try:
                        line = _take(view, message.topic, message.payload)
                    except (msgspec.DecodeError, AttributeError, KeyError, TypeError):
                        continue  # anyone may publish under these topics
                    if line and not console.is_terminal:
                        print(line.plain, flush=True)
                if console.is_terminal:
                    live.update(view.render(console.height), refresh=True)
    except KeyboardInterrupt:
        pass
    finally:
        client.disconnect()
        client.loop_stop()


def _take(view: WatchView, topic: str, payload: bytes) -> Text | None:
    *_, owner, leaf = topic.split("/")
    if leaf == "bridge":
        return view.take_bridge(unquote(owner), payload == b"0", time.time())
    return view.take(leaf, msgspec.json.decode(payload))


def _line(when: str, who: str, news: Text) -> Text:
    return Text.assemble(_text(when[:19].replace("T", " "), "dim"), "  ", _text(who), "  ", news)


def _text(value: object, style: str = "") -> Text:
    """Others' words, never as markup or terminal controls."""
    return Text("".join(char if char.isprintable() else "�" for char in str(value)), style)


def _behavior(state: Payload) -> Text:
    if state.get("behavior") is None:
        return _text("unknown" if state else "", "dim")
    return _text(f"{state['behavior']} {state['confidence']:.0%}", COLORS.get(state["behavior"], ""))


def _index(totals: Payload) -> Text:
    if totals.get("activity_index") is None:
        if totals.get("activity") is not None:
            return Text("learning", "dim")
        return Text("unknown" if totals else "", "dim")
    return _text(f"{totals['activity_index']:.2f} {totals['level']}", COLORS.get(totals["level"], ""))
