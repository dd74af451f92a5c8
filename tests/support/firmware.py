"""The library that `herdgate firmware` makes, compiled and run on this computer."""

import io
import json
import subprocess
from collections import defaultdict
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from herdgate.config import Config
from herdgate.core.pipeline import Pipeline
from herdgate.files.bundle_file import load_bundle
from herdgate_bridge.readings import ACCELEROMETER
from support.collar import T0, leaf, readings, through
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


def wandering(minutes, rate_hz=10, channels=3, seed=0):
    """Times and samples whose rhythm, size and tilt drift, so that a model meets its doubtful cases too."""
    random = np.random.default_rng(seed)
    seconds = np.arange(round(60 * minutes * rate_hz)) / rate_hz
    knots = np.arange(0, seconds[-1] + 40, 40)
    size, beat_hz, tilt = (
        np.interp(seconds, knots, random.uniform(*limits, len(knots)))[:, None]
        for limits in ((-5, -1), (0.3, 2.8), (-0.2, 0.8))
    )
    wave = np.sin(2 * np.pi * np.cumsum(beat_hz)[:, None] / rate_hz + random.uniform(0, 6, channels))
    values = np.exp(size) * (wave + random.normal(0, 0.4, wave.shape))
    values[:, :3] += np.hstack([np.sin(tilt), 0 * tilt, np.cos(tilt)])
    values[:, 3:] *= 100
    return T0 + 1.3 + seconds, values


class Probe:
    """A library's monitor, with its results unrounded."""

    def __init__(self, folder, bundle=None, *options):
        self.bundle, self.program = bundle, folder / "probe"
        make_library(folder, *[bundle] * bool(bundle), *options)
        sources = [f"-I{folder / 'src'}", Path(__file__).with_name("probe.c")]
        subprocess.run(["cc", "-std=c99", *SANITIZERS, *sources, "-o", self.program], check=True)

    def __call__(self, times, values, interval_min=15):
        """The states and the totals, in the order in which they came."""
        output = run(self.program, lines(times, values), str(interval_min))
        rows = [json.loads(line.replace(b'""', b"null")) for line in output.splitlines()]
        return [row for row in rows if "end" in row], [row for row in rows if "start" in row]

    def check_against_gateway(self, times, values, channels=ACCELEROMETER, share=0.002):
        """Assert that all results are the gateway's, but for one window in 200, and give its states.

        Activity and coverage may be off by `share`.
        """
        their_states, their_totals = on_gateway(times, values, self.bundle, channels)
        our_states, our_totals = self(times, values)
        assert [state["end"] for state in our_states] == list(their_states)
        differing = [
            (ours, [theirs[name] for name in ("behavior", "posture", "confidence")])
            for ours, theirs in zip(our_states, their_states.values(), strict=True)
            if any(ours[name] != pytest.approx(theirs[name], abs=0.01) for name in ours.keys() - {"end"})
        ]
        assert len(differing) <= len(our_states) // 200, differing[:5]
        assert [each["start"] for each in our_totals] == list(their_totals)
        for ours, theirs in zip(our_totals, their_totals.values(), strict=True):
            for name in ours.keys() - {"start"}:
                slack = 0.011 + len(differing) * (1 if name == "lying_bouts" else 0.1)
                slack += share * (theirs[name] or 0) if name in ("activity", "coverage") else 0
                assert ours[name] == pytest.approx(theirs[name], abs=slack), (name, ours[name], theirs[name])
        return list(their_states.values())
