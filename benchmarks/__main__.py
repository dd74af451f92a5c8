"""`python -m benchmarks [NAME...]`. Each `bench_NAME` yields results from `run(scratch, scale)`."""

import pkgutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

SCALES = (1, 10)


def measure(name: str) -> None:
    for scale in SCALES:
        with tempfile.TemporaryDirectory() as scratch:
            for result in import_module(f"benchmarks.bench_{name}").run(Path(scratch), scale):
                ours, peer = result.ours, result.peer
                beside = f"{peer.cpu_s:.2f} | {peer.cpu_s / ours.cpu_s:.1f}" if peer else " | "
                row = f"{result.path} | {result.size} | {ours.cpu_s:.2f} | {beside} | {ours.peak_mb:.0f}"
                print(f"| {row} | {result.note} |", flush=True)


def main() -> None:
    if sys.argv[1:2] == ["--rows"]:
        measure(sys.argv[2])
        return
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    print(
        "| Path | Input | CPU s | Peer's CPU s | Ratio | Peak MB | Note |\n" + "| --- " * 7 + "|", flush=True
    )
    for name in sys.argv[1:] or [
        each.removeprefix("bench_") for each in modules if each.startswith("bench_")
    ]:
        # A process each, since a child's peak memory is never reported below its parent's.
        subprocess.run([sys.executable, "-m", "benchmarks", "--rows", name], check=True)


if __name__ == "__main__":
    main()
