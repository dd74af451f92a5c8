"""A farm whose book, history and live view are written outright, so that a screen's figures are known.

The milkers graze Oak in the first half of each day, and lie in Mill in the second. Every tenth cow is dry,
and is in Home. It is noon on 20 May 2026.
"""

import json
import threading
import time
from contextlib import closing, contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import replace

from herdgate.core.herd.lists.observed import Observed, ObservedAnimal
from herdgate.core.herd.records import Record
from herdgate.core.history import EpisodeRow, HistoryRows, NamedRows
from herdgate.core.live import LiveAlert, LiveAnimal, LiveBroker, LiveView, RollCall
from herdgate.files.config_file import load_config
from herdgate.messages import Health, ListedPaddock, PortHealth, TargetHealth, iso_time
from herdgate.simulation.farm import land
from herdgate.simulation.traffic import FARM
from herdgate.store.history import own_history
from herdgate.store.live_files import LiveWriter
from herdgate.store.observed_file import write_observed
from herdgate.store.records import RecordStore
from support.page import Site

HOUR, DAY, ZONE = 3600, 86400, ZoneInfo("Europe/Zurich")
NOW = datetime(2026, 5, 20, 12, tzinfo=ZONE).timestamp()
MIDNIGHT = NOW - 12 * HOUR
MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"
NAMED = ["Daisy", "Bella", "Rösli", MARKUP, FORMULA]
CONFIG = """farm = "hill"
gateway = "barn"
timezone = "Europe/Zurich"
state_dir = "state"
register = "herd.csv"
alerts.fences = "land.geojson"
notify = [{ name = "barn phone", url = "ntfy://127.0.0.1:1/secret-topic", quiet_hours = "22:00-06:00" }]
"""


def middle_of(paddock):
    place = land.MIDDLES[land.NAMES.index(paddock)]
    return [float(each) for each in FARM.to_degrees(place.real, place.imag)]


def names_of(cows):
    return [*NAMED, *(str(1000 + number) for number in range(len(NAMED), cows))]


def plant(folder, cows=20, days_of_positions=2):
    """Returns the configuration's path. Cow n wears collar n + 1."""
    names, path = names_of(cows), folder / "farm.toml"
    path.write_text(CONFIG)
    (folder / "land.geojson").write_text(json.dumps(land.paddocks_geojson()))
    rows = [f"{name},{n + 1},{'dry' if n % 10 == 9 else 'milkers'}\n" for n, name in enumerate(names)]
    (folder / "herd.csv").write_text("animal,collar,group\n" + "".join(rows))
    config = load_config(path)
    config.state_dir.mkdir()
    RecordStore(config.state_dir).add(_records(names))
    history = own_history(config)
    with closing(history.database):
        history.add_past(
            [_days(names), _episodes(), *(_day_out(names, day) for day in range(days_of_positions))]
        )
    write_observed(config.state_dir, Observed(NOW, dict.fromkeys(names, ObservedAnimal()), _use(names)))
    return path


@contextmanager
def watched(config_path, cows=20):
    """The page, beside a live view that is kept current."""
    view, started, stopping = _view(names_of(cows)), time.time(), threading.Event()
    writer = LiveWriter(load_config(config_path).state_dir)

    def renew():
        writer.write_view(replace(view, time=NOW + time.time() - started, written_at=time.time()))

    def keep_renewing():
        while not stopping.wait(5):
            renew()

    renew()
    (thread := threading.Thread(target=keep_renewing, daemon=True)).start()
    try:
        with Site(config_path) as site:
            yield site
    finally:
        stopping.set()
        thread.join()
        writer.close()


def _records(names):
    def record(name, event, days_ago, value=""):
        return Record(time=NOW - days_ago * DAY, event=event, animal=name, value=value, made_by="Jo")

    yield from (record("Daisy", "calved", 70), record("Daisy", "heat", 0.2))
    yield from (record("Bella", "inseminated", 40), record("Rösli", "calved", 5))
    yield record(MARKUP, "treated", 3, FORMULA)
    yield from (record(name, "inseminated", 10 + n % 270) for n, name in enumerate(names[20:]))


def _places(paddocks, seed):
    rng = np.random.default_rng(seed)
    east, north = rng.normal(0, 0.3, (2, len(paddocks))).clip(-0.9, 0.9)
    places = land.MIDDLES[paddocks] + east * land.HALF_M.real + 1j * north * land.HALF_M.imag
    return FARM.to_degrees(places.real, places.imag)


def _day_out(names, days_ago):
    who, step = np.divmod(np.arange(len(names) * 48), 48)
    times, is_grazing = NOW - (days_ago + 1) * DAY + step * 1800.0, step < 24
    oak, mill = land.NAMES.index("Oak"), land.NAMES.index("Mill")
    lat, lon = _places(np.where(who % 10 == 9, 0, np.where(is_grazing, oak, mill)), days_ago)
    animals, totals = (
        [names[n] for n in who],
        {"grazing_min": 20.0 * is_grazing, "interval_s": step * 0 + 1800.0},
    )
    return HistoryRows(
        totals=[NamedRows(animals, times, totals, "imu")],
        positions=[NamedRows(animals, times + 60, {"lat": lat, "lon": lon})],
    )


def _days(names):
    """A whole day has 8 h of ruminating in May, and 7 h in April. Every other one was watched in part."""
    who, days_ago = np.divmod(np.arange(len(names) * 49), 49)
    coverage = np.where(who % 2, 0.75, 1)
    whole = {"ruminating_min": np.where(days_ago < 19, 480, 420), "grazing_min": 500 + days_ago % 7 * 10}
    columns = {name: values * coverage for name, values in whole.items()} | {"coverage": coverage}
    return HistoryRows(
        days=[NamedRows([names[n] for n in who], MIDNIGHT - (days_ago + 1.0) * DAY, columns, "imu")]
    )


def _episodes():
    verdicts = [
        ("heat", True),
        ("heat", True),
        ("heat", True),
        ("heat", False),
        ("heat", None),
        ("health", None),
    ]
    common = {"fault": None, "subject": None, "severity": "warning", "reason": "@ her usual", "figures": {}}
    return HistoryRows(
        episodes=[
            EpisodeRow(
                animal="Bella",
                episode=str(n),
                kind=kind,
                onset=0,
                raised=NOW - n * DAY,
                verdict=verdict,
                **common,
            )
            for n, (kind, verdict) in enumerate(verdicts, start=1)
        ]
    )


def _use(names):
    def used(paddock, rest_days, animals=(), groups=()):
        return ListedPaddock(
            paddock=paddock,
            animal_hours=240,
            grazing_hours=120,
            rest_days=rest_days,
            groups=list(groups),
            animals=list(animals)[:1000],
            last_at_water={},
        )

    return [used("Brook", 23), used("Oak", 1), used("Mill", 0, set(names) - set(names[9::10]), ["milkers"])]


def _view(names):
    paddocks = np.where(np.arange(len(names)) % 10 == 9, 0, land.NAMES.index("Mill"))
    lat, lon = (each.tolist() for each in _places(paddocks, 99))
    lat[0], lon[0] = middle_of("Ridge")
    seen = dict.fromkeys(("last_heard", "state_at", "position_at"), NOW - 300) | {"link": "/dev/ttyUSB0"}
    animals = {
        name: LiveAnimal(
            name,
            str(n + 1),
            is_in_book=True,
            behavior=("grazing", "ruminating", "resting")[n % 3],
            latitude=lat[n],
            longitude=lon[n],
            paddock=land.NAMES[paddocks[n]] if n else "Ridge",
            battery_mv=3200 if name == "Bella" else 3900,
            **seen,
        )
        for n, name in enumerate(names)
    }
    animals["9001"] = LiveAnimal("9001", "9001", last_heard=NOW - 20, battery_mv=4100)
    alerts = [
        _alert("Daisy", "geofence", "left_behind"),
        _alert("Bella", "device", "low_battery"),
        _alert(MARKUP, "health", None),
    ]
    url = "mqtt://127.0.0.1:1883"
    brokers = [LiveBroker(url, connected=False, error=f"{url}: the connection was refused")]
    return LiveView(
        NOW,
        running=True,
        animals=animals,
        alerts=alerts,
        roll_call=RollCall(len(names)),
        health=_health(),
        brokers=brokers,
    )


def _alert(animal, kind, fault):
    times = dict.fromkeys(("raised", "onset"), iso_time(NOW - HOUR))
    return LiveAlert(
        animal=animal,
        kind=kind,
        fault=fault,
        episode=kind,
        severity="warning",
        reason="planted",
        verdict=None,
        **times,
    )


def _health():
    numbers = (
        "uptime_s",
        "memory_mb",
        "cpu_percent",
        "animals",
        "readings_per_s",
        "messages_per_s",
        "backlog",
        "backlog_mb",
    )
    target = TargetHealth(
        name="barn phone",
        error="the server does not answer",
        waiting=2,
        sent=7,
        dropped=0,
        failures=3,
        last_sent=iso_time(NOW - DAY),
    )
    return Health(
        **dict.fromkeys(numbers, 12),
        time=iso_time(NOW),
        disk_free_mb=20_000,
        mqtt_version=None,
        model="default",
        store="ok",
        last_refusal=None,
        name_clash=False,
        ports=[PortHealth(port="/dev/ttyUSB0", open=True, error=None, counts={})],
        counts={},
        clock="network",
        notify=[target],
    )
