"""A simulated season through the real service, and how what it published compares with the farm's truth."""

import threading
from bisect import bisect_right
from collections import Counter, namedtuple
from datetime import datetime

from herdgate.files.config_file import load_config
from herdgate.plugins.configured import configured_plugins
from herdgate.service.clock import GivenClock
from herdgate.service.loop import Service
from herdgate.service.plugins import Plugin
from herdgate.simulation.farm.folder import write_setup
from herdgate.simulation.farm.truth import true_lists
from herdgate.store.records import RecordStore
from support.broker import Subscriber, wait_for
from support.gateway import Terminal

HOUR, DAY = 3600, 86400
WATCHED = ("herdgate/+/animal/+/alert", "herdgate/+/gateway/#")
# For each kind of alert, the events that bear it out, and by how many hours it may lead and trail them.
BORNE_OUT_BY = {
    "heat": {"heat": (2, 24), "silent_heat": (2, 24)},
    "health": {"illness": (0, 24), "abortion": (0, 24)},
    "calving": {"calving": (48, 24)},
    "geofence": {"escape": (0, 2), "fallen_off": (0, 2)},
    "device": {"silent": (0, 2), "fallen_off": (0, 2), "low_battery": (0, 2)},
    "herd": {"hot_weather": (0, 24)},
}


Agreement = namedtuple("Agreement", "right extra lacking")


class Turns(Plugin):
    """Lets another thread wait for the service's turns."""

    def __init__(self):
        self._turned = threading.Event()

    def observe(self, messages, now):
        self._turned.set()
        return messages

    def wait(self, turns):
        for _ in range(turns):
            self._turned.clear()
            assert self._turned.wait(120), "the service has stopped"


def run_season(farm, folder, broker):
    """The alerts and lists that reach the broker. Each interval's frames go through before time moves on."""
    write_setup(farm, folder)
    terminal, turns, now = Terminal(folder / "receiver"), Turns(), farm.season.start
    with (folder / "farm.toml").open("a") as file:
        file.write(f'[mqtt]\nurl = "{broker.url}"\n[[source]]\nport = "{terminal.path}"\n')
    config, unwritten = load_config(folder / "farm.toml"), farm.written[::-1]
    service = Service(
        config, lambda *made: [*configured_plugins(*made), turns], clock=GivenClock(lambda: now), turn_s=0.01
    )
    running = threading.Thread(target=service.run, daemon=True)
    with Subscriber(broker, *WATCHED) as subscriber:
        running.start()
        try:
            wait_for(lambda: subscriber.messages)
            for time, frames in farm.reports():
                records = []
                while unwritten and unwritten[-1].at <= time:
                    records.append(unwritten.pop().record)
                if records:
                    RecordStore(config.state_dir).add(records)
                    turns.wait(2)
                now = time
                terminal.write(frames)
                terminal.drain()
                turns.wait(2)
        finally:
            service.stop()
            running.join()
            terminal.unplug()
    return subscriber.messages


def seconds(time):
    return datetime.fromisoformat(time).timestamp()


def raised_alerts(messages):
    """Each once, with `at` in seconds."""
    alerts = {each["payload"]["id"]: each["payload"] for each in messages if each["topic"].endswith("/alert")}
    return [each | {"at": seconds(each["time"])} for each in alerts.values() if each["status"] == "raised"]


def bears_out(happening, alert):
    lead_h, trail_h = BORNE_OUT_BY[alert["kind"]].get(happening.event, (None, None))
    if lead_h is None or happening.animal != alert.get("animal", ""):
        return False
    return happening.start - lead_h * HOUR <= alert["at"] <= happening.end + trail_h * HOUR


def false_alerts(farm, messages):
    """Those that nothing real bears out. That a group is elsewhere is true if it has just been moved."""

    def is_real(alert):
        if alert["fault"] in ("settled", "group_outside"):
            return (
                len({farm.rotation.paddock(alert["subject"], alert["at"] - ago) for ago in (0, 8 * HOUR)}) > 1
            )
        return any(bears_out(happening, alert) for happening in farm.happenings)

    return [alert for alert in raised_alerts(messages) if not is_real(alert)]


def false_alerts_by_day(farm, messages):
    days = Counter((alert["at"] - farm.season.start) // DAY for alert in false_alerts(farm, messages))
    return [days[day] for day in range(farm.season.days)]


def found(farm, messages, event, first_day):
    """How many such events had an alert, and how many there were."""
    alerts, season = raised_alerts(messages), farm.season
    events = [
        each
        for each in farm.happenings
        if each.event == event and season.start + first_day * DAY <= each.start < season.end - DAY
    ]
    return sum(any(bears_out(each, alert) for alert in alerts) for each in events), len(events)


def list_at(messages, name):
    """A function that gives who was on the list at any time."""
    payloads = [each["payload"] for each in messages if each["topic"].endswith(f"/list/{name}")]
    payloads.sort(key=lambda each: seconds(each["time"]))
    times = [seconds(each["time"]) for each in payloads]
    return lambda time: {each["animal"] for each in payloads[bisect_right(times, time) - 1]["animals"]}


def compare_lists(farm, messages, name, first_day):
    """How one list agrees with the truth, in cows summed over each day's noon."""
    published, right, extra, lacking = list_at(messages, name), 0, 0, 0
    for day in range(first_day, farm.season.days):
        noon = farm.season.at_hour(farm.season.start, 12, day)
        listed, truth = published(noon), true_lists(farm.lives, farm.season, noon)[name]
        right += len(listed & truth)
        extra += len(listed - truth)
        lacking += len(truth - listed)
    return Agreement(right, extra, lacking)


def heats_listed(farm, messages, first_day):
    """Of the heats for which a cow should be bred, how many put her on `breed`, and how many there were."""
    published, season, listed = list_at(messages, "breed"), farm.season, []
    for life in farm.lives:
        for heat in life.happenings:
            is_within = season.start + first_day * DAY <= heat.start < season.end - DAY
            if heat.event == "heat" and is_within and true_lists([life], season, heat.start)["breed"]:
                listed.append(any(life.name in published(heat.start + hour * HOUR) for hour in range(25)))
    return sum(listed), len(listed)
