"""The compact payload: reading a large herd's backlog, and a herd of compiled collars on a poor link."""

import resource
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import HERDGATE, Cost, Result, timed
from benchmarks.peers.compact_script import read_frames
from herdgate_bridge.wire.frames import FrameDecoder
from herdgate_bridge.wire.source import Source

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.devices import START
from support.lorawan_herd import herd_run
from support.sender import USUAL, Sender

HERDS = {1: (6, 10), 10: (20, 14)}  # cows and days


def run(scratch: Path, scale: int) -> Iterator[Result]:
    collars = 1000 * scale
    stream = b"".join(uplink.frame(collar) for uplink in _day_of_backlog() for collar in range(collars))
    size = f"{collars:,} collars, a day's backlog"
    ours = _cost(lambda: FrameDecoder(Source("radio"), 0).feed(stream, START))
    yield Result("Decoding compact payloads", size, ours, _cost(lambda: read_frames(stream)))
    (capture := scratch / "backlog.frames").write_bytes(stream)
    yield Result("`replay`, compact payloads", size, timed(*HERDGATE, "replay", capture))

    cows, days = HERDS[scale]
    outcomes = []
    cost = _cost(lambda: outcomes.append(herd_run(scratch, cows, days, seed=scale)))
    arrived, alerts, _, air_s, asks = outcomes[0]
    note = f"{np.mean(arrived):.1%} of intervals arrive, {min(arrived):.1%} for the worst cow; "
    note += f"at most {air_s:.2f} s of air and {asks} downlinks in 24 h; alerts: {alerts}"
    yield Result("Compiled collars on a poor link", f"{cows} cows, {days} days", cost, None, note)


def _day_of_backlog() -> list:
    """The uplinks in which a collar sends a day's intervals, each once."""
    sender, random = Sender(air_s_a_day=864), np.random.default_rng(0)
    for start in range(START, START + 86400, 900):
        sender.add(start, **USUAL | {"activity": random.gamma(4, 20)})
    for nth in range(6):
        sender.send(START + 86400 + 60 * nth, forced=True)
    return sender.uplinks()


def _cost(work: Callable[[], object]) -> Cost:
    def cpu_s() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, before = time.perf_counter(), cpu_s()
    work()
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return Cost(cpu_s() - before, time.perf_counter() - began, peak_mb)
