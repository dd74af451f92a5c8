"""`replay` of 200 collars (nine axes at 20 Hz, RMC and GGA each second) beside the careful script."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import HERDGATE, Result, peer, timed

COLLARS = 200


def run(scratch: Path, scale: int) -> Iterator[Result]:
    minutes = 12 * scale
    capture, fence, config = scratch / "herd.frames", scratch / "fence.geojson", scratch / "gateway.toml"
    herd = ("--cows", COLLARS, "--hours", minutes / 60, "--seed", scale, "--start", "2026-06-01T07:00")
    timed(*HERDGATE, "simulate", *herd, "--out", capture, "--paddock", fence)
    config.write_text(f"[alerts]\nfences = {json.dumps(str(fence))}\n")
    bundle = Path(__file__).parents[1] / "agent/herdgate/files/default.bundle"
    ours = timed(*HERDGATE, "replay", capture, "--config", config)
    script = timed(*peer("agent_script"), capture, bundle)
    micros = [1e6 * cost.cpu_s / (COLLARS * minutes * 60) for cost in (ours, script)]
    note = "{:.1f} against {:.1f} µs per collar-second".format(*micros)
    yield Result("`replay`, frames", f"{COLLARS} collars, {minutes} min", ours, script, note)
