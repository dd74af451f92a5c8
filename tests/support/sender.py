"""The collar's C sender, compiled under the sanitizers, and what the gateway reads from its uplinks."""

import math
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from herdgate_bridge.wire.compact_layout import OPTIONAL
from herdgate_bridge.wire.frames import TOTALS, encode_frame

LIBRARY = Path(__file__).parents[2] / "firmware_bridge/arduino/herdgate"
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Werror", "-pedantic", f"-I{LIBRARY / 'src'}"]
SANITIZED = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover"]
UNKNOWN = -1000
MODEL = 0x1A2B3C4D
USUAL = {"grazing_min": 5, "ruminating_min": 6, "resting_min": 3, "walking_min": 1, "activity": 80}
NOW = {"behavior": 1, "lying": UNKNOWN, "confidence": 0.9, "window_s": 5, "battery_mv": 3700}
NOW |= {"lat": 46.8, "lon": 7.15, "fix_age_min": 0}


class Sent(NamedTuple):
    time: int
    asks: bool
    air_s: float
    payload: bytes

    def frame(self, collar=1):
        return encode_frame(TOTALS, collar, 1000 * self.time, self.payload)


@cache
def _program():
    folder = tempfile.TemporaryDirectory()
    source, program = Path(__file__).with_suffix(".c"), Path(folder.name, "sender")
    subprocess.run(["cc", "-std=c99", "-O1", *STRICT, *SANITIZED, source, "-o", program], check=True)
    return program, folder


class Sender:
    """Gathers calls, and makes them all in `uplinks`."""

    def __init__(self, interval_min=15, model=MODEL, **rate):
        self._lines = []
        self.begin(interval_min, model)
        self.rate(**rate)

    def begin(self, interval_min, model):
        self.interval_s = 60 * interval_min
        self._call("b", interval_min, model)

    def rate(self, spreading_factor=9, room=115, air_s_a_day=30):
        self._call("r", spreading_factor, room, air_s_a_day)

    def add(self, start, coverage=1, **totals):
        values = (totals.get(field.name, UNKNOWN) for field in OPTIONAL)
        self._call("a", start, coverage * self.interval_s, *values)

    def send(self, time, forced=False, answered=False, **now):
        """Unless it is `forced`, only if an uplink is due."""
        now = NOW | now
        now |= {name: round(1e7 * now[name]) for name in ("lat", "lon")}
        self._call("s", time, int(forced), int(answered), *now.values())

    def uplinks(self):
        script = "\n".join(self._lines)
        done = subprocess.run([_program()[0]], input=script, stdout=subprocess.PIPE, text=True, check=True)
        rows = map(str.split, done.stdout.splitlines())
        return [
            Sent(int(time), asks == "1", int(us) / 1e6, bytes.fromhex(data)) for time, asks, us, data in rows
        ]

    def _call(self, *words):
        self._lines.append(" ".join(map(str, words)))


def air_s(spreading_factor, length):
    """Of a LoRaWAN uplink, by the formula in Semtech's SX1276 data sheet."""
    bits = 8 * (length + 13) - 4 * spreading_factor + 28 + 16
    blocks = math.ceil(bits / (4 * (spreading_factor - 2 * (spreading_factor >= 11))))
    return (8 + 4.25 + 8 + 5 * blocks) * 2**spreading_factor / 125_000


def most_in_a_day(uplinks, amount):
    """The highest sum in any 24 hours."""
    return max(
        sum(amount(each) for each in uplinks[first:] if each.time < start.time + 86400)
        for first, start in enumerate(uplinks)
    )
