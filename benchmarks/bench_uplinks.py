"""`run` taking an hour of uplinks that waited at the broker, beside a script that only stores them."""

import base64
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks.bench_run import peak_mb
from benchmarks.harness import Cost, Result, peer, timed
from herdgate.messages import iso_time

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.broker import Broker, Subscriber, wait_for
from support.gateway import Gateway
from support.payloads import payload

INTERVAL_S, INTERVALS, PATIENCE_S = 900, 4, 900
LEAVES = ("activity", "position", "device")  # each uplink makes a message on each


def uplinks(collars: int) -> Iterator[tuple[str, str]]:
    """ChirpStack's topic and message for each."""
    random, last = np.random.default_rng(0), int(time.time()) // INTERVAL_S
    for number in range(last - INTERVALS, last):
        for collar in range(collars):
            eui, start = f"{collar + 1:016x}", number * INTERVAL_S
            data = payload(start, random.gamma(4, 25), place=random.normal((46.85, 7.55), 1e-3).tolist())
            event = {"time": iso_time(start + INTERVAL_S + 2), "deviceInfo": {"devEui": eui}, "fPort": 1}
            event |= {"fCnt": number % 65536, "data": base64.b64encode(data).decode()}
            yield f"application/1/device/{eui}/event/up", json.dumps(event)


def run(scratch: Path, scale: int) -> Iterator[Result]:
    collars = 1000 * scale
    count, script = collars * INTERVALS, peer("uplink_script")
    with Broker(scratch / "broker") as broker, Subscriber(broker, "nothing") as seen:
        seen.client.subscribe([(f"herdgate/+/animal/+/{leaf}", 1) for leaf in LEAVES])
        gateway = Gateway(scratch, broker, '[[uplink]]\nformat = "chirpstack"', source=None)
        with gateway:  # each leaves a session, in which the backlog then waits
            wait_for(lambda: "Connected" in gateway.log)
            gateway.settle()
        timed(*script, broker.port, 0, scratch / "script.db")
        for topic, message in uplinks(collars):
            seen.client.publish(topic, message, qos=1).wait_for_publish()
        theirs = timed(*script, broker.port, count, scratch / "script.db")

        gateway = Gateway(scratch, broker, '[[uplink]]\nformat = "chirpstack"', source=None)
        began = time.perf_counter()
        with gateway:
            wait_for(lambda: len(seen.messages) >= len(LEAVES) * count, PATIENCE_S)
            process = psutil.Process(gateway.process.pid)
            ours = Cost(sum(process.cpu_times()[:2]), time.perf_counter() - began, peak_mb(process.pid))
    note = "it also judges each, and publishes its totals, position and battery"
    yield Result("`run`, a backlog of uplinks", f"{collars:,} collars, an hour", ours, theirs, note)
