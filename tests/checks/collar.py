"""The default model on emulated Cortex-M boards, beside the gateway, on all of the wasp cows' samples."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from herdgate.files.bundle_file import load_bundle
from herdgate_models.firmware.collar import fit_to_collar
from herdgate_models.firmware.generate import make_library
from support import cortex_m, firmware


def check(core, library, classes, cows):
    """Print one board's figures, and say whether they are within the limits."""
    runs = [cortex_m.measure(library, core, times, values) for times, values, _ in cows]
    same = [
        [*classes, None][number] == states[end]["behavior"]
        for run, (_, _, states) in zip(runs, cows, strict=True)
        for end, number in run.behaviors.items()
    ]
    flash_bytes, ram_bytes = runs[0].flash_bytes, max(run.ram_bytes for run in runs)
    instructions = np.concatenate([run.instructions for run in runs])
    uplink = max(run.uplink_instructions.max() for run in runs)
    print(f"Cortex-{core}: the gateway's state in {sum(same):,} of {len(same):,} windows")
    print(f"  {flash_bytes:,} bytes of flash, {ram_bytes:,} of RAM with the stack")
    print(
        f"  instructions for a window: median {np.median(instructions):,.0f}, most {instructions.max():,.0f}"
    )
    print(f"  instructions to pack an uplink: most {uplink:,.0f}")
    return (
        all(run.self_check for run in runs)
        and np.mean(same) >= 0.995
        and flash_bytes <= cortex_m.MAX_FLASH_BYTES
        and ram_bytes <= cortex_m.MAX_RAM_BYTES
        and (core != "M4F" or instructions.max() <= cortex_m.MAX_M4F_INSTRUCTIONS)
    )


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
        passed = [
            check(core, Path(folder), collar.heads["behavior"].classes, cows) for core in cortex_m.CORES
        ]
    sys.exit(0 if all(passed) else "Over a limit.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
