"""`replay` of CSV lines and of the bought sensors' formats, beside a script that reads them in bulk."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import HERDGATE, Result, peer, timed
from herdgate.simulation import Simulator
from herdgate_bridge.readings import ACCELEROMETER, GYROSCOPE, MAGNETOMETER, Array, Rows
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source

START_S = 1_780_272_000
RATE_HZ = 20
AXES = ACCELEROMETER + GYROSCOPE + MAGNETOMETER
COUNTS = np.repeat([32768 / 16, 32768 / 2000, 10], 3)


def csv(time: Array, who: Array, values: Array) -> bytes:
    rows = np.column_stack([time, who + 1, values])
    return (b"%.3f,%d" + b",%.3f" * 3 + b",%.2f" * 3 + b",%.1f" * 3 + b"\r\n") * len(rows) % (*rows.flat,)


def artemis(time: Array, _who: Array, values: Array) -> bytes:
    day, second = np.divmod(time - START_S, 86400)
    clock = [day + 1, second // 3600, second // 60 % 60, second % 60]
    rows = np.column_stack([*clock, 1000 * values[:, :3], values[:, 3:]])
    return (
        (b"06/%02d/2026,%02d:%02d:%05.2f" + b",%.2f" * 9 + b",28.31,20.00,\r\n") * len(rows) % (*rows.flat,)
    )


def witmotion(_time: Array, _who: Array, values: Array) -> bytes:
    words = np.full((len(values), 3, 5), 2500, "<i2")
    words[..., 0], words[..., 1:4] = [0x5155, 0x5255, 0x5455], (values * COUNTS).reshape(-1, 3, 3)
    packets = words.view(np.uint8)
    return np.dstack([packets, packets.sum(axis=2, dtype=np.uint8)]).tobytes()


def witmotion_ble(_time: Array, _who: Array, values: Array) -> bytes:
    return np.column_stack([np.full(len(values), 0x6155), values * COUNTS]).astype("<i2").tobytes()


# By name: the encoder, the links, the collars on each, and the minutes at scale 1.
STREAMS = {
    "csv": (csv, 1, 200, 1),
    "artemis": (artemis, 20, 1, 12),
    "witmotion": (witmotion, 20, 1, 30),
    "witmotion-ble": (witmotion_ble, 20, 1, 30),
}


def run(scratch: Path, scale: int) -> Iterator[Result]:
    bundle = Path(__file__).parents[1] / "agent/herdgate/files/default.bundle"
    for name, (encode, links, collars, minutes) in STREAMS.items():
        captures = [scratch / f"cow{link}.log" for link in range(links)]
        for link, capture in enumerate(captures):
            with capture.open("wb") as file:
                for rows in _samples(collars, 60 * minutes * scale, seed=100 * scale + link):
                    file.write(encode(rows.time, rows.who, np.column_stack([rows[axis] for axis in AXES])))
        options = ("--format", name.removesuffix("-ble"), "--start", "2026-06-01", "--rate", RATE_HZ)
        ours = timed(*HERDGATE, "replay", *captures, *options)
        script = timed(*peer("formats_script"), bundle, name, RATE_HZ, *captures)
        yield Result(f"`replay`, {name}", f"{links * collars} collars, {minutes * scale} min", ours, script)
        for capture in captures:
            capture.unlink()


def _samples(collars: int, seconds: int, seed: int) -> Iterator[Rows]:
    """A stretch of the simulator's samples in time order, over and over."""
    stretch_s = 360 if collars == 1 else 10
    frames = Simulator(collars, start=START_S, seed=seed, rate_hz=RATE_HZ, fix_period_s=0).frames(stretch_s)
    batch = FORMATS["frames"](Source("simulator"), 0).feed(frames, START_S)
    rows = Rows.concat(readings for readings in batch if readings.kind == "imu")
    rows = rows.take(np.argsort(rows.time, kind="stable"))
    for offset_s in range(0, seconds, stretch_s):
        yield Rows(rows.who, rows.time + offset_s, rows.columns)
