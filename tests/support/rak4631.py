"""The LoRaWanCollar example, compiled for this computer with stand-ins for its board, and cows to wear it."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from herdgate.simulation import signals
from herdgate.simulation.events import Event
from herdgate.simulation.routine import DROPPED, STEP_S, Routine

BOARD = Path(__file__).with_suffix("")
RATE_HZ = 10
COUNTS_PER_G = 500  # of the LIS3DH at 4 g, in the highest 12 of 16 bits


class Packet(NamedTuple):
    time: float
    kind: str  # join, uplink or restart
    counter: int = 0  # its nonce or frame counter
    heard: bool = False
    asks: bool = False
    air_s: float = 0
    dbm: int = 0
    payload: bytes = b""


def compile_collar(library, *flags):
    """`library` is from `herdgate firmware`. The board's own core builds C++11 with -Ofast."""
    sketch, program = (
        library / "examples/LoRaWanCollar/LoRaWanCollar.ino",
        library / f"collar{''.join(flags)}",
    )
    strict = ["-std=gnu++11", "-Wall", "-Wextra", "-Werror", "-Wno-c++17-extensions"]
    sources = ["-DDEV_EUI=7", f"-I{BOARD}", f"-I{library / 'src'}", "-xc++", sketch]
    subprocess.run(["c++", *strict, *flags, *sources, "-o", program], check=True)
    return program


def run_collar(program, flash, samples, start, end, away=(), **world):
    """The packets that it sends. `away` has the spans in which it is out of range."""
    world = {"loss": 0, "seed": 0, "sky": 1, "sensor_hz": RATE_HZ, "lat": 46.8, "lon": 7.15} | world
    world |= {"start": start, "end": end, "away": " ".join(str(edge) for span in away for edge in span)}
    environment = os.environ | {name.upper(): str(value) for name, value in world.items()}
    flash.mkdir(exist_ok=True)
    (recording := flash / "samples").write_bytes(samples)
    with recording.open("rb") as sensor:
        recording.unlink()
        done = subprocess.run(
            [program], stdin=sensor, cwd=flash, env=environment, capture_output=True, text=True
        )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    kinds = (float, str, int, int, int, float, int, bytes.fromhex)
    rows = map(str.split, done.stdout.splitlines())
    return [Packet(*(kind(cell) for kind, cell in zip(kinds, row, strict=False))) for row in rows]


def counts(samples_g):
    """As the accelerometer's registers give them."""
    return (np.rint(samples_g * COUNTS_PER_G).clip(-2048, 2047).astype("<i2") << 4).tobytes()


def herd_samples(cows, start, days, events=(), seed=0):
    """For each simulated cow, the bytes of her accelerometer."""
    random = np.random.default_rng(seed)
    routine = Routine(cows, start, [Event.parse(each) for each in events], random)
    steps = [routine.step() for _ in range(round(days * 86400 / STEP_S))]
    doing, vigor = (np.array([step[name] for step in steps]) for name in ("doing", "vigor"))
    vigor[doing == DROPPED] = 1
    loops = signals.loops(RATE_HZ, random).reshape(DROPPED + 1, -1, STEP_S * RATE_HZ, 3, 3)
    for cow, mounting in enumerate(signals.mountings(cows, random)):
        made, parts = {}, []
        for step, (behavior, force) in enumerate(
            zip(doing[:, cow].tolist(), vigor[:, cow].tolist(), strict=True)
        ):
            key = behavior, step % loops.shape[1], force
            if key not in made:
                motion, _, gravity = loops[key[:2]].transpose(1, 0, 2)
                made[key] = counts((force * motion + gravity) @ mounting)
            parts.append(made[key])
        yield b"".join(parts)
