"""The careful script for the other serial formats: bulk reads, parsed by NumPy a chunk at a time.

Windows, features and the model are those of agent_script.py.
Usage: formats_script.py BUNDLE csv|artemis|witmotion|witmotion-ble RATE_HZ CAPTURE...
"""

import json
import sys
from itertools import pairwise

from agent_script import Script, np

START_S = 1_780_272_000


class FormatsScript(Script):
    link = count = 0

    def samples(self, collar, time_s, values):
        numbers = (time_s * 1000 // self.window_ms).astype(np.int64)
        for first, stop in pairwise([0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(numbers)]):
            number = int(numbers[first])
            open_number, parts = self.windows.setdefault(collar, (number, []))
            if number != open_number:
                self.window(collar, (open_number + 1) * self.window_ms, np.concatenate(parts))
                parts = []
                self.windows[collar] = number, parts
            parts.append(values[first:stop])

    def lines(self, data, separators):
        """The lines that have the right number of cells, since one bad line would fail the chunk."""
        *lines, self.tails[0] = (self.tails[0] + data).split(b"\n")
        return [line for line in lines if line.count(b",") == separators and line[:1].isdigit()]

    def csv(self, data):
        table = np.loadtxt(self.lines(data, 10), delimiter=",", ndmin=2)
        table = table[np.isfinite(table).all(axis=1)]
        table = table[np.argsort(table[:, 1], kind="stable")]
        for rows in np.split(table, np.flatnonzero(np.diff(table[:, 1])) + 1):
            self.samples(int(rows[0, 1]), rows[:, 0], rows[:, 2:5].astype(np.float32))

    def artemis(self, data):
        lines = [line.replace(b"/", b",").replace(b":", b",") for line in self.lines(data, 13)]
        table = np.loadtxt(lines, delimiter=",", usecols=range(16), ndmin=2)
        month = ((table[:, 2] - 1970) * 12 + table[:, 0] - 1).astype(np.int64).astype("datetime64[M]")
        day = month.astype("datetime64[D]").astype(np.int64) + table[:, 1] - 1
        self.samples(
            self.link, day * 86400 + table[:, 3:6] @ [3600, 60, 1], table[:, 6:9].astype(np.float32) / 1000
        )

    def witmotion(self, data, size=11, kind=0x51):
        buffer, at, parts = self.tails[0] + data, 0, []
        while (at := buffer.find(b"\x55", at)) >= 0 and (count := (len(buffer) - at) // size):
            packets = np.frombuffer(buffer, np.uint8, count * size, at).reshape(count, size)
            good = packets[:, 0] == 0x55
            if size == 11:
                good &= packets[:, :10].sum(axis=1, dtype=np.uint8) == packets[:, 10]
            count = count if good.all() else int(good.argmin())
            parts.append(packets[:count][packets[:count, 1] == kind, 2:8])
            at += count * size or 1
        self.tails[0] = buffer[at:] if at >= 0 else b""
        values = np.concatenate(parts).view("<i2") * np.float32(16 / 32768)
        self.samples(self.link, START_S + (self.count + np.arange(len(values))) / float(sys.argv[3]), values)
        self.count += len(values)

    def witmotion_ble(self, data):
        self.witmotion(data, 20, 0x61)


if __name__ == "__main__":
    script = FormatsScript(
        sys.argv[1], lambda topic, payload: print(json.dumps({"topic": topic, "payload": payload}))
    )
    feed = getattr(script, sys.argv[2].replace("-", "_"))
    for path in sys.argv[4:]:
        script.link, script.count, script.tails[0] = script.link + 1, 0, b""
        with open(path, "rb") as capture:  # noqa: PTH123
            while chunk := capture.read(1 << 20):
                feed(chunk)
