"""`export`, `restore` and `backup` of 60 days of 15-minute totals, and a start with a year stored."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks.bench_run import peak_mb
from benchmarks.harness import HERDGATE, Cost, Result, peer, timed
from herdgate.config import Config
from herdgate.core.history import HistoryRows, NamedRows
from herdgate.files.config_file import load_config
from herdgate.files.load import load_pipeline
from herdgate.store.relearn import RELEARNED_DAYS, relearn
from herdgate.store.store import Store
from herdgate_bridge.readings import OWN_SENSOR

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.broker import Broker
from support.gateway import Gateway

START, DAY_S, DAYS = 1_780_272_000, 86_400, 60
AN_HOUR = {"grazing_min": 20, "ruminating_min": 19, "resting_min": 18, "walking_min": 3, "distance_m": 200}


def fill(config: Config, cows: int, days: int, interval_s: int, start: int = START) -> None:
    """A history of totals, and the state that its last weeks teach."""
    random, names, per_day = np.random.default_rng(0), [f"cow {n}" for n in range(cows)], DAY_S // interval_s
    usual = {name: value * interval_s / 3600 for name, value in AN_HOUR.items()} | {"activity": 80}

    def one_day(day: int) -> HistoryRows:
        times = start + day * DAY_S + np.repeat(np.arange(per_day) * float(interval_s), cows)
        columns = {name: value * random.gamma(9, 1 / 9, len(times)) for name, value in usual.items()}
        columns |= {"interval_s": np.full(len(times), interval_s), "coverage": np.ones(len(times))}
        columns["activity_index"] = random.random(len(times))
        return HistoryRows(totals=[NamedRows(names * per_day, times, columns, OWN_SENSOR)])

    with Store(config) as store:
        pipeline = load_pipeline(config, snapshot=store.load(), keep_history=True)
        store.history.add_past(map(one_day, range(days)))
        relearn(store.history, pipeline, start + (days - RELEARNED_DAYS) * DAY_S)
        store.save(pipeline.snapshot(everything=True))


def new_config(folder: Path) -> Path:
    folder.mkdir()
    (folder / "herdgate.toml").write_text('state_dir = "state"\ntimezone = "UTC"\n')
    return folder / "herdgate.toml"


def copies(scratch: Path, cows: int) -> Iterator[Result]:
    old, size, script = new_config(scratch / "old"), f"{cows} cows, {DAYS} days", peer("history_script")
    database, export = scratch / "old" / "state" / "history.db", scratch / "export"
    fill(load_config(old), cows, DAYS, 900)

    ours = timed(*HERDGATE, "export", "--config", old, "--out", export)
    yield Result("`export`", size, ours, timed(*script, "export", database, scratch))

    ours = timed(*HERDGATE, "restore", export, "--config", new_config(scratch / "from export"))
    theirs = timed(*script, "insert", export / "totals.csv", scratch / "bare.db")
    yield Result("`restore` of an export", size, ours, theirs, "it also adds up days and learns baselines")

    ours = timed(*HERDGATE, "backup", scratch / "farm.backup", "--config", old)
    yield Result("`backup`", size, ours, timed(*script, "backup", database, scratch / "bare.zip"))

    ours = timed(*HERDGATE, "restore", scratch / "farm.backup", "--config", new_config(scratch / "new"))
    yield Result("`restore` of a backup", size, ours, theirs, "beside the same bare insert")


def start_up(gateway: Gateway) -> Cost:
    """Until it tells systemd that it is ready."""
    began = time.perf_counter()
    with gateway:
        cpu_s = sum(psutil.Process(gateway.process.pid).cpu_times()[:4])
        return Cost(cpu_s, time.perf_counter() - began, peak_mb(gateway.process.pid))


def run(scratch: Path, scale: int) -> Iterator[Result]:
    yield from copies(scratch, 50 * scale)
    cows, start = 200 * scale, int(time.time()) // DAY_S * DAY_S - 365 * DAY_S
    with Broker(scratch / "broker") as broker:
        empty, full = (Gateway(scratch, broker, name=name) for name in ("empty", "full"))
        fill(load_config(full.config), cows, 365, 7200, start)
        size = f"{cows:,} cows, a year of 2-hour totals"
        yield Result("`run`, starting", size, start_up(full), start_up(empty), "beside an empty start")
