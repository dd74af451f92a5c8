"""The default model on emulated Cortex-M boards with the wasp cows, and in a herd on a poor link."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from herdgate.files.bundle_file import load_bundle
from herdgate_models.firmware.collar import fit_to_collar
from herdgate_models.firmware.generate import make_library
from support import cortex_m, firmware
from support.lorawan_herd import TRUE_ALERTS, herd_run

# The limits of size are for -Os. The example's own board builds with -Ofast.
BUILDS = [("M4F", "-Os"), ("M0+", "-Os"), ("M4F", "-Ofast")]


def check(core, optimization, library, classes, cows):
    """Print one build's figures, and say whether they are within the limits."""
    runs = [cortex_m.measure(library, core, times, values, optimization) for times, values, _ in cows]
    same = [
        [*classes, None][number] == states[end]["behavior"]
        for run, (_, _, states) in zip(runs, cows, strict=True)
        for end, number in run.behaviors.items()
    ]
    flash_bytes, ram_bytes = runs[0].flash_bytes, max(run.ram_bytes for run in runs)
    instructions = np.concatenate([run.instructions for run in runs])
    uplink = max(run.uplink_instructions.max() for run in runs)
    print(f"Cortex-{core} at {optimization}: the gateway's state in {sum(same):,} of {len(same):,} windows")
    print(f"  {flash_bytes:,} bytes of flash, {ram_bytes:,} of RAM with the stack")
    print(
        f"  instructions for a window: median {np.median(instructions):,.0f}, most {instructions.max():,.0f}"
    )
    print(f"  instructions to pack an uplink: most {uplink:,.0f}")
    is_small = flash_bytes <= cortex_m.MAX_FLASH_BYTES and ram_bytes <= cortex_m.MAX_RAM_BYTES
    return (
        all(run.self_check for run in runs)
        and np.mean(same) >= 0.995
        and (is_small or optimization != "-Os")
        and (core != "M4F" or instructions.max() <= cortex_m.MAX_M4F_INSTRUCTIONS)
    )


def check_herd(folder):
    """Print what a herd of compiled collars gets through, and say whether that is enough."""
    herd = herd_run(folder, cows=20, days=14)
    print(
        f"A herd: {np.mean(herd.arrived):.1%} of intervals arrive, {min(herd.arrived):.1%} for the worst cow"
    )
    print(f"  at most {herd.air_s:.2f} s of air and {herd.asks} downlinks in 24 hours")
    print(f"  alerts: {herd.alerts}")
    print(f"  alerts at their own pace, but for silence: {herd.replayed_alerts}")
    return min(herd.arrived) >= 0.95 and herd.air_s <= 30 and herd.alerts == TRUE_ALERTS


def main(data):
    collar = fit_to_collar(load_bundle())
    cows = [
        (times, values, firmware.on_gateway(times, values)[0])
        for _, times, values in firmware.wasp_cows(data)
    ]
    if not cows:
        sys.exit(f"No wasp recordings in {data}; set HERDGATE_DATA.")
    with tempfile.TemporaryDirectory() as folder:
        make_library(collar).write(Path(folder))
        passed = [check(*build, Path(folder), collar.heads["behavior"].classes, cows) for build in BUILDS]
        passed.append(check_herd(Path(folder)))
    sys.exit(0 if all(passed) else "Over a limit.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
