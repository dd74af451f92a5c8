"""`herdgate run` in real time, from ptys to mosquitto, beside the careful script fed the same way.

A service starts once a year, so CPU time is taken over a steady stretch. That is long enough to hold a
checkpoint, and nearly every collar's periodic messages.
"""

import json
import pickle
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import Cost, Result, peer
from herdgate.files.bundle_file import DEFAULT_BUNDLE
from herdgate.simulation import Simulator
from herdgate.simulation.traffic import START
from herdgate_bridge.wire.framing import OVERHEAD
from herdgate_deploy.keys import generate

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.broker import Broker, Subscriber, wait_for
from support.gateway import Gateway, Terminal

WARM_S, STEADY_S = 7, 45
TICKS = 20  # collars are spread over each second
PORTS = 4
FARM_COWS, FARM_S = 200, 130


class Traffic:
    """Nine axes at 20 Hz, and RMC and GGA each second, as bytes for each tick and port."""

    def __init__(self, folder: Path, cows: int, start: int = START) -> None:
        simulator, self._path = Simulator(cows, start=start), folder / f"{cows}.traffic"
        self.start, self.cows, self.ports, self.frames = simulator.start, cows, min(PORTS, cows), 0
        with self._path.open("wb") as file:
            for _ in range(WARM_S + STEADY_S):
                data, at = simulator.frames(1), 0
                ticks = [[bytearray() for _ in range(self.ports)] for _ in range(TICKS)]
                while at < len(data):
                    length, _, collar = struct.unpack_from("<HHI", data, at + 4)
                    ticks[self.tick(collar)][collar % self.ports] += data[at : at + length + OVERHEAD]
                    at += length + OVERHEAD
                    self.frames += 1
                for tick in ticks:
                    pickle.dump(tick, file)

    def tick(self, collar: int) -> int:
        return collar // self.ports % TICKS

    def play(self, terminals: list[Terminal], pid: int) -> tuple[Cost, float, float]:
        """The cost; when the first tick was due; and how late the last was taken."""
        process, began = psutil.Process(pid), time.time()
        with self._path.open("rb") as file:
            for number in range((WARM_S + STEADY_S) * TICKS):
                tick = pickle.load(file)
                time.sleep(max(began + number / TICKS - time.time(), 0))
                if number == WARM_S * TICKS:
                    warm_s = sum(process.cpu_times()[:2])
                for terminal, data in zip(terminals, tick, strict=True):
                    terminal.write(data)
        late_s = time.time() - began - WARM_S - STEADY_S
        time.sleep(0.5)
        return Cost(sum(process.cpu_times()[:2]) - warm_s, STEADY_S, peak_mb(pid)), began, late_s


def peak_mb(pid: int) -> float:
    """The most memory that a process has had resident."""
    peak_kib = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    return int(peak_kib) * 1024 / 1e6


def with_farm_files(folder: Path, more_settings: str = "") -> Result:
    """The service's memory with a register and fences, once it gives an index and places its cows.

    Intervals are a minute long and the fit need not wait, so that the index comes within the run.
    """
    herd = Simulator(FARM_COWS)
    settings = 'register = "herd.csv"\nalerts.fences = "farm.geojson"\n'
    settings += f"activity = {{ interval_min = 1, learn_hours = 0 }}\n{more_settings}"
    fences = herd.paddock()
    fences["features"].append(fences["features"][0] | {"properties": {"keep_out": True}})  # so all trespass
    with Broker(folder / "broker") as broker, Subscriber(broker) as subscriber:
        gateway = Gateway(folder, broker, settings)
        rows = [f"{cow},cow {cow},milkers,pregnant,2026-12-01\n" for cow in range(1, FARM_COWS + 1)]
        (gateway.folder / "herd.csv").write_text("".join(["collar,animal,group,status,due\n", *rows]))
        (gateway.folder / "farm.geojson").write_text(json.dumps(fences))
        with gateway:
            began = time.time()
            for second in range(FARM_S):
                time.sleep(max(began + second - time.time(), 0))
                gateway.write(herd.frames(1))
            gateway.settle()
            process = psutil.Process(gateway.process.pid)
            cost = Cost(sum(process.cpu_times()[:2]), time.time() - began, peak_mb(process.pid))
    said = [each["payload"] for each in subscriber.messages if isinstance(each["payload"], dict)]
    assert any(each.get("activity_index") for each in said), "there was no index"
    assert any(each.get("paddock") for each in said), "the fences were not in use"
    size = f"{FARM_COWS} collars, {FARM_S} s in real time"
    return Result("`run` with a register and fences", size, cost)


def ours(
    folder: Path, traffic: Traffic, beside: Callable[[Gateway], AbstractContextManager[object]] = nullcontext
) -> tuple[Cost, str]:
    with Broker(folder / "broker") as broker, Subscriber(broker) as subscriber:
        heard: list[tuple[float, str, bytes]] = []
        subscriber.client.on_message = lambda *call: heard.append(
            (time.time(), call[2].topic, call[2].payload)
        )
        subscriber.client.subscribe("herdgate/#", qos=0)  # or its own acknowledgements would set the pace
        more = [Terminal(folder / f"port{number}") for number in range(1, traffic.ports)]
        with Gateway(
            folder, broker, source="".join(f'[[source]]\nport = "{each.path}"\n' for each in more)
        ) as gateway:
            wait_for(lambda: heard)
            with beside(gateway):
                cost, began, late_s = traffic.play([gateway.terminal, *more], gateway.process.pid)
        wait_for(lambda: b"offline" in heard[-1][2])
    delays_s = []
    for received, topic, payload in heard:
        if topic.endswith("/state") and (state := json.loads(payload))["source"] == "imu":
            # The frame that closes a window is the one that starts at its end.
            second = datetime.fromisoformat(state["time"]).timestamp() - traffic.start
            if second >= WARM_S:
                delays_s.append(received - began - second - traffic.tick(int(state["animal"])) / TICKS)
    health = json.loads([payload for _, topic, payload in heard if topic.endswith("/health")][-1])
    lost = traffic.frames - sum(port["counts"]["frames"] for port in health["ports"])
    lost += sum(count for name, count in health["counts"].items() if name != "published")
    share = cost.cpu_s / STEADY_S
    note = f"{share:.2%} of a core, {1e6 * share / traffic.cows:.1f} µs a collar-second"
    if traffic.cows > 1:
        assert len(delays_s) > traffic.cows / 2, "publishing did not keep up"
        note += f"; 99% of states within {np.quantile(delays_s, 0.99):.2f} s"
    return (
        cost,
        f"{note}; {max(late_s, 0):.1f} s behind at the end; {lost} dropped, {health['backlog']} unsent",
    )


def theirs(folder: Path, traffic: Traffic) -> Cost:
    with Broker(folder / "broker") as broker, Subscriber(broker) as subscriber:
        terminals = [Terminal(folder / f"port{number}") for number in range(traffic.ports)]
        subscriber.client.on_message = lambda *_: subscriber.messages.append(None)
        arguments = [DEFAULT_BUNDLE, str(broker.port), *(terminal.path for terminal in terminals)]
        with subprocess.Popen([*peer("live_script"), *arguments]) as process:
            try:
                wait_for(lambda: subscriber.messages)
                return traffic.play(terminals, process.pid)[0]
            finally:
                process.kill()


def run(scratch: Path, scale: int) -> Iterator[Result]:
    herd = Traffic(scratch, 1000 * scale)
    size = f"{herd.cows:,} collars, {STEADY_S} s in real time"
    if scale > 1:  # side by side, these would crowd each other
        (cost, note), script = ours(scratch / "ours", herd), theirs(scratch / "theirs", herd)
        yield Result("`run`", size, cost, script, note)
        return
    with ThreadPoolExecutor() as pool:
        one = pool.submit(ours, scratch / "one", Traffic(scratch, 1))
        many, script = (
            pool.submit(ours, scratch / "ours", herd),
            pool.submit(theirs, scratch / "theirs", herd),
        )
    yield Result("`run`", f"1 collar, {STEADY_S} s in real time", one.result()[0], None, one.result()[1])
    yield Result("`run`", size, many.result()[0], script.result(), many.result()[1])
    _, public_key = generate(scratch / "farm")
    trusting = f'models.trusted_keys = ["{public_key}"]'
    with ThreadPoolExecutor() as pool:
        plain, keyed = pool.map(with_farm_files, [scratch / "farm", scratch / "keyed"], ["", trusting])
    yield plain
    yield replace(keyed, path=f"{keyed.path}, and a trusted key")
