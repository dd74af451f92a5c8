"""A library built for a Cortex-M, with the payload's sender, and run under QEMU."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
MAX_FLASH_BYTES, MAX_RAM_BYTES, MAX_M4F_INSTRUCTIONS = 20_000, 4000, 100_000
# The compiler's flags, and QEMU's board. The micro:bit's Cortex-M0 has the instructions of an M0+.
CORES = {
    "M4F": (["-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"], "mps2-an386"),
    "M0+": (["-mcpu=cortex-m0plus"], "microbit"),
}
# As Arduino's cores build a sketch.
FLAGS = [
    "-std=c99",
    "-mthumb",
    "-ffunction-sections",
    "-fdata-sections",
    "-Wall",
    "-Wextra",
    "-Werror",
]
LINKING = ["-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections", f"-T{HERE / 'memory.ld'}", "-lm"]
SAMPLE = np.dtype([("time_ms", "<u8"), ("values", "<f4", 4)])
WINDOW = np.dtype([("end_s", "<u4"), ("behavior", "<i4"), ("ticks", "<u4"), ("uplink_ticks", "<u4")])


@dataclass
class Measured:
    self_check: bool
    flash_bytes: int
    static_bytes: int
    stack_bytes: int
    behaviors: dict  # each window's class as a number, or -1, by its end
    instructions: np.ndarray  # for each window, with the taking of its samples
    uplink_instructions: np.ndarray  # for the uplink that was packed after it, if one was

    @property
    def ram_bytes(self):
        return self.static_bytes + self.stack_bytes


def measure(library, core, times, values, optimization="-Os"):
    """Run the samples through the library. The last window stays open."""
    flags, board = CORES[core]
    sources = [optimization, f"-I{library / 'src'}", HERE / "collar.c"]
    _output(library, "arm-none-eabi-gcc", *flags, *FLAGS, *sources, *LINKING, "-o", "collar.elf")
    code, data, zeros = map(int, _output(library, "arm-none-eabi-size", "collar.elf").split()[6:9])

    samples = np.zeros(len(times), SAMPLE)
    samples["time_ms"], samples["values"][:, :3] = np.rint(1000 * times), values
    samples.tofile(library / "samples")
    quiet = ["-display", "none", "-monitor", "none", "-serial", "none"]
    emulator = ["qemu-system-arm", "-M", board, "-icount", "shift=5", "-semihosting", *quiet]
    _output(library, *emulator, "-kernel", "collar.elf")

    self_check, instructions, ticks, stack_bytes = np.fromfile(library / "summary", "<u4").tolist()
    windows = np.fromfile(library / "windows", WINDOW)
    return Measured(
        self_check=bool(self_check),
        flash_bytes=code + data,
        static_bytes=data + zeros,
        stack_bytes=stack_bytes,
        behaviors=dict(zip(windows["end_s"].tolist(), windows["behavior"].tolist(), strict=True)),
        instructions=windows["ticks"] * (instructions / ticks),
        uplink_instructions=windows["uplink_ticks"] * (instructions / ticks),
    )


def _output(folder, *command):
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=500)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()
