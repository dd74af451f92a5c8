"""Timing of whole commands, and the row that a benchmark reports."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERDGATE = [sys.executable, "-m", "herdgate"]


@dataclass
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float


@dataclass
class Result:
    path: str
    size: str
    ours: Cost
    peer: Cost | None = None
    note: str = ""


def peer(module: str) -> list[str]:
    """The command that runs one of the scripts in benchmarks/peers."""
    return [sys.executable, str(Path(__file__).parent / "peers" / f"{module}.py")]


def timed(*command: object, output: Path | None = None) -> Cost:
    """Run a command to its end. Its start-up counts, and so do the children that it waits for."""
    began = time.perf_counter()
    with (output or Path(os.devnull)).open("wb") as stdout:
        process = subprocess.Popen([str(word) for word in command], stdout=stdout)
    return reap(process, began)


def reap(process: subprocess.Popen[bytes], began: float) -> Cost:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1000)
