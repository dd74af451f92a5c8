"""The library that `herdgate firmware` makes, compiled and run on this computer."""

import io
import json
import subprocess
from collections import defaultdict
from datetime import datetime

import numpy as np
import polars as pl

from herdgate.config import Config
from herdgate.core.pipeline import Pipeline
from herdgate.files.bundle_file import load_bundle
from herdgate_bridge.readings import ACCELEROMETER
from support.collar import leaf, readings, through
from support.command import payloads
from support.labelled import command

SANITIZERS = [
    "-fsanitize=address,undefined,float-cast-overflow,float-divide-by-zero",
    "-fno-sanitize-recover",
]
WASP_COLUMNS = {"Time": pl.Datetime} | {f"BNO055_A{axis}": pl.Float64 for axis in "XYZ"}


def make_library(folder, *arguments):
    command("firmware", *arguments, "--out", folder)
    return folder


def compile_desktop(library, flags=SANITIZERS):
    """The path of the desktop program, built as the manual says."""
    sources = [f"-I{library / 'src'}", library / "desktop.c", "-lm"]
    subprocess.run(["cc", "-std=c99", *flags, *sources, "-o", library / "desktop"], check=True)
    return library / "desktop"


def build(folder, *arguments, flags=SANITIZERS):
    """The desktop program of a bundle, or of the default one."""
    return compile_desktop(make_library(folder, *arguments), flags)


def lines(times, values):
    text = io.BytesIO()
    np.savetxt(text, np.column_stack([times, values]), ["%.3f"] + ["%.9g"] * np.shape(values)[1], ",")
    return text.getvalue()


def run(program, samples, *arguments):
    done = subprocess.run([program, *arguments], input=samples, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b""), done.stderr.decode()
    return done.stdout


def states(program, samples):
    """The behavior, or None, by the end of each window."""
    rows = (line.split(",") for line in run(program, samples, "--states").decode().splitlines())
    return {float(time): behavior or None for time, behavior in rows}


def totals(program, samples):
    """What the gateway publishes as `activity` from the collar's frames, by each interval's start."""
    (capture := program.with_name("collar.frames")).write_bytes(run(program, samples))
    return _by_time(payloads(map(json.loads, command("replay", capture).stdout.splitlines()), "activity"))


def on_gateway(times, values, bundle=None, channels=ACCELEROMETER):
    """The `state` and `activity` payloads, each by time, that the gateway makes of the same samples."""
    pipeline = Pipeline(Config(timezone="UTC"), load_bundle(bundle), None, everything=True)
    batch = readings("imu", np.round(times, 3), **dict(zip(channels, np.transpose(values), strict=True)))
    messages = through(batch, pipeline=pipeline)
    return _by_time(leaf(messages, "state")), _by_time(leaf(messages, "activity"))


def _by_time(published):
    return {datetime.fromisoformat(each["time"]).timestamp(): each for each in published}


def wasp_cows(data):
    """Each cow's times and accelerations. Where two of her clips overlap, the earlier has the say."""
    clips = defaultdict(list)
    for path in sorted(data.glob("wasp/*/**/*.csv")):
        clips[path.stem.split("_")[-3]].append(
            pl.read_csv(path, columns=list(WASP_COLUMNS), schema_overrides=WASP_COLUMNS)
        )
    for cow, tables in clips.items():
        table = pl.concat(sorted(tables, key=lambda clip: clip["Time"][0]))
        times = table["Time"].dt.epoch("ms").to_numpy() / 1000
        later = times > np.maximum.accumulate(np.append(0, times[:-1]))
        yield cow, times[later], table.drop("Time").to_numpy()[later] / 9.80665
