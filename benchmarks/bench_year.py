"""A year of ten times the usual herd through the pipeline and the store, from the first release's state.

Each quarter is a process of its own. Messages are made but not sent, which would take most of the time.
"""

import multiprocessing
import os
import pickle
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import psutil

from benchmarks.harness import Cost, Result
from herdgate.allocator import return_freed_memory, tidy_up
from herdgate.files.config_file import load_config
from herdgate.files.load import load_pipeline
from herdgate.simulation.farm.farm import Farm
from herdgate.simulation.farm.folder import write_setup
from herdgate.simulation.farm.season import Written
from herdgate.store.history import read_history
from herdgate.store.store import Store
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source

RELEASED = Path(__file__).parents[1] / "tests" / "released" / "state"
RELEASED_UNTIL = 1_798_916_400
COWS, RUNS, MONTHS_A_RUN, MONTH_DAYS, INTERVAL_MIN = 1200, 4, 3, 31, 120
POSITIONS_MB = 100  # low enough to be reached
A_DAY = 24 * 60 // INTERVAL_MIN  # reports
A_MONTH = MONTH_DAYS * A_DAY


def live(config_path: Path, reports_path: Path, written: list[Written]) -> tuple[list[float], float]:
    """From a start to a clean stop. Returns the MB in use at each month's end, and the CPU time."""
    return_freed_memory()  # memory is handled as the service handles it
    config, decoder, memory_mb = load_config(config_path), FORMATS["frames"](Source("receiver"), 0), []
    with Store(config) as store, reports_path.open("rb") as reports:
        pipeline = load_pipeline(config, snapshot=store.load(), keep_history=True)
        assert not pipeline.herd.misfits, pipeline.herd.misfits
        tidy_up()
        for number in range(MONTHS_A_RUN * A_MONTH):
            now, frames = pickle.load(reports)
            if number % A_DAY == 0:
                pipeline.use_records([each.record for each in written if each.at <= now])
            pipeline.feed([replace(each, port="receiver") for each in decoder.feed(frames, now)], now)
            store.add_history(pipeline.take_history())
            if (number + 1) % A_DAY == 0:
                pipeline.changed_lists(now)
                store.checkpoint(pipeline.snapshot_view(), now)
            if (number + 1) % A_MONTH == 0:
                memory_mb.append(psutil.Process().memory_info().rss / 1e6)
        store.checkpoint(pipeline.snapshot_view(everything=True), now, everything=True)
        assert not store.failure, store.failure
    return memory_mb, time.process_time()


def run(scratch: Path, scale: int) -> Iterator[Result]:
    if scale == 1:
        return
    os.environ["NUMPY_MADVISE_HUGEPAGE"] = "0"  # as `run` has it
    began, cpu_s, memory_mb = time.perf_counter(), 0.0, []
    farm = Farm(
        COWS, RUNS * MONTHS_A_RUN * MONTH_DAYS, start=RELEASED_UNTIL + 3600, interval_min=INTERVAL_MIN
    )
    write_setup(farm, scratch)
    with (scratch / "farm.toml").open("a") as file:
        file.write(f"[store]\npositions_mb = {POSITIONS_MB}\n")
    config, reports = load_config(scratch / "farm.toml"), farm.reports()
    shutil.copytree(RELEASED, config.state_dir)
    for _ in range(RUNS):
        with (scratch / "reports").open("wb") as file:
            for report in islice(reports, MONTHS_A_RUN * A_MONTH):
                pickle.dump(report, file)
        with multiprocessing.get_context("spawn").Pool(1) as process:
            months_mb, run_s = process.apply(live, [scratch / "farm.toml", scratch / "reports", farm.written])
        memory_mb, cpu_s = memory_mb + months_mb, cpu_s + run_s
    cost = Cost(cpu_s, time.perf_counter() - began, max(memory_mb))

    with read_history(config) as history:
        assert len(history.totals_of("1", 0, RELEASED_UNTIL)), "what the first release stored is gone"
        query = "SELECT name, sum(pgsize) / 1e6 FROM dbstat WHERE name IN ('totals', 'positions') GROUP BY 1"
        with history.database.transaction() as connection:
            tables = ", ".join(f"{name} {mb:.0f} MB" for name, mb in connection.execute(query))
    sizes = ", ".join(
        f"{each.name} {each.stat().st_size / 1e6:.0f} MB" for each in config.state_dir.glob("*.db")
    )
    note = f"MB at each month's end: {', '.join(f'{each:.0f}' for each in memory_mb)}; {sizes}; {tables}"
    yield Result("A year", f"{COWS:,} cows, totals and a fix every {INTERVAL_MIN} min", cost, None, note)
