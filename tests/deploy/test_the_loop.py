"""Record, label, train, push, and see new states: the walk-through of docs/training-a-model.md."""

import csv
import math
import subprocess
import time
from datetime import datetime

import numpy as np

from support.broker import Subscriber, wait_for
from support.collar import imu_frame
from support.command import HERDGATE, herdgate, payloads
from support.gateway import Gateway

COWS = 1, 2
SHAKE_G = {"resting": 0.005, "scratching": 0.4}  # the second is a class that the default model lacks
BOUT_S = 7
random = np.random.default_rng(0)


def second_of(behavior, cow, start_s):
    samples = 8192 * (random.normal(0, SHAKE_G[behavior], (50, 3)) / 2 + (0, 0, 1))
    return imu_frame(cow, start_s, samples, period_us=20_000)


def observe(labels):
    """Press keys as an observer would, and give back when the cows began to scratch."""
    command = [*HERDGATE, "label", "--animal", "1", "--animal", "2", "--key", "c=scratching", "--out", labels]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as observer:
        for keys, echo in ("1i2i", "2: resting"), ("1c2c", "2: scratching"):
            print(keys, file=observer.stdin, flush=True)
            assert any(echo in line for line in observer.stdout)
            time.sleep(BOUT_S)
        observer.communicate("q")
    with labels.open(encoding="utf-8-sig") as file:
        bouts = [(row["behavior"], datetime.fromisoformat(row["start"])) for row in csv.DictReader(file)]
    return max(start for behavior, start in bouts if behavior == "scratching").timestamp()


def test_a_farm_teaches_its_gateway_a_new_behavior(tmp_path, broker):
    labels, bundle, key = tmp_path / "labels.csv", tmp_path / "hill.bundle", tmp_path / "farm"
    herdgate("keygen", "--out", key)
    settings = f'[capture]\nenabled = true\n[models]\ntrusted_keys = ["{key}.pub"]'
    with Subscriber(broker) as seen, Gateway(tmp_path, broker, settings) as gateway:
        began, scratching = math.floor(time.time()), observe(labels)
        ended = math.ceil(time.time()) + 1
        for second in range(began, ended):
            behavior = "scratching" if second + 0.5 > scratching else "resting"
            gateway.write(b"".join(second_of(behavior, cow, second) for cow in COWS))
        gateway.settle(turns=8)  # the open capture is flushed every two seconds

        captures = gateway.state_dir / "captures"
        herdgate("train", captures, "--labels", labels, "--out", bundle, "--window", 1, "--jobs", 1)
        pushed = herdgate("push", bundle, "--key", f"{key}.key", "--config", gateway.config).stdout

        for second in range(ended, ended + 20):
            gateway.write(second_of("scratching", 1, second) + second_of("resting", 2, second))

        def newest():
            states = [state for state in payloads(seen.messages, "state") if state["model"] in pushed]
            return {state["animal"]: state["behavior"] for state in states}

        wait_for(lambda: newest() == {"1": "scratching", "2": "resting"})
        assert gateway.log.count("Gateway barn") == 1  # it was never restarted
