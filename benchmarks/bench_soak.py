"""Weeks in minutes: the real service's memory and disk writes, with 200 collars and the broker up.

Time is simulated. Each day begins with a quarter of an hour of raw frames, and the collars send the rest of
it as totals. Then come eight hours of raw frames alone, with a checkpoint each 45 s as in real time, over
which the kernel counts the bytes written. One hour would not do: only every few hours does SQLite copy a log
into its database, and that is megabytes at once.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import Cost, Result
from herdgate.core.durations import DAY_S
from herdgate.files.config_file import load_config
from herdgate.plugins.configured import configured_plugins
from herdgate.service import checkpoints
from herdgate.service.clock import GivenClock
from herdgate.service.loop import Service
from herdgate.simulation import Simulator
from herdgate.simulation.traffic import START
from herdgate_bridge.wire import totals
from herdgate_bridge.wire.frames import TOTALS, encode_frame

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.broker import Broker
from support.gateway import Gateway, Terminal

COWS, INTERVAL_S, TURN_S, COUNTED_S = 200, 900, 45, 8 * 3600


class Soak(Service):
    """A service that is fed before each turn, and finishes publishing after it."""

    def __init__(self, config: Path, terminal: Terminal, days: int) -> None:
        self.now, self.memory_mb, self.written_mb = float(START), [], 0.0
        self._terminal, self._sent, self._script = terminal, 0, self._days(days)
        super().__init__(
            load_config(config), configured_plugins, clock=GivenClock(lambda: self.now), turn_s=0
        )

    def _turn(self) -> None:
        if data := next(self._script, None):
            self._terminal.write(data)
            self._sent += len(data)
            while next(iter(self._intake.links.values())).received < self._sent:
                time.sleep(0.001)
        else:
            self.stop()
        super()._turn()
        self._publisher.work(time.monotonic() + 60, self._publisher.idle)

    def _days(self, days: int) -> Iterator[bytes]:
        process, random = psutil.Process(), np.random.default_rng(0)
        for day in range(days):
            yield from self._raw(INTERVAL_S, day)
            while self.now % DAY_S:
                yield self._totals(random)
            self.memory_mb.append(process.memory_info().rss / 1e6)
        checkpoints.SOONEST_S = 0
        before = process.io_counters().write_bytes
        yield from self._raw(COUNTED_S, days)
        self.written_mb = (process.io_counters().write_bytes - before) / 1e6

    def _raw(self, seconds: int, seed: int) -> Iterator[bytes]:
        simulator = Simulator(COWS, start=int(self.now), seed=seed, rate_hz=10, axes=3, fix_period_s=10)
        for _ in range(seconds // TURN_S):
            self.now += TURN_S
            yield simulator.frames(TURN_S)

    def _totals(self, random: np.random.Generator) -> bytes:
        payloads = np.frombuffer(bytearray(b"\xff" * COWS * totals.PAYLOAD.itemsize), totals.PAYLOAD)
        payloads["mark"], payloads["interval_min"], payloads["coverage"] = totals.MARK, 15, totals.WHOLE
        payloads["start_min"] = self.now // 60 % totals.START_WRAP_MIN
        payloads["activity"] = random.gamma(4, 250, COWS)
        payloads["shares"][:, :4] = random.dirichlet([7, 6, 6, 1], COWS) * totals.WHOLE
        self.now += INTERVAL_S
        frames = enumerate(payloads, 1)
        return b"".join(
            encode_frame(TOTALS, cow, int(self.now) * 1000, each.tobytes()) for cow, each in frames
        )


def run(scratch: Path, scale: int) -> Iterator[Result]:
    if scale == 1:
        return
    days, began, cpu_s = 3 * scale, time.perf_counter(), time.process_time()
    with Broker(scratch / "broker") as broker:
        gateway = Gateway(scratch, broker)
        soak = Soak(gateway.config, gateway.terminal, days)
        soak.run()
    memory = ", ".join(
        f"{soak.memory_mb[day - 1]:.0f} MB on day {day}" for day in (days // 3, 2 * days // 3, days)
    )
    cost = Cost(time.process_time() - cpu_s, time.perf_counter() - began, max(soak.memory_mb))
    note = f"{memory}; {soak.written_mb * DAY_S / COUNTED_S:.0f} MB written a day"
    yield Result("`run`, soaked", f"{COWS} collars, {days} simulated days", cost, None, note)
