"""Each decoder on committed bytes, whose readings follow from the layouts in docs/collars.md.

A file's ending is its format. Beside it, NAME.expected has a line for each reading: its kind, its collar, its
seconds after START, and every value that is known.
"""

from pathlib import Path

import numpy as np
import pytest

from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source
from support.devices import START, pieces

GOLDEN = Path(__file__).parents[2] / "golden" / "decoders"
STREAMS = sorted(path.with_suffix("") for path in GOLDEN.glob("*.expected"))


def expected(path):
    readings = {}
    for line in Path(f"{path}.expected").read_text().splitlines():
        kind, collar, seconds, *pairs = line.split()
        values = {name: float(value) for name, value in (pair.split("=") for pair in pairs)}
        readings[kind, collar, float(seconds)] = pytest.approx(values, rel=0, abs=1e-5)
    return readings


@pytest.mark.parametrize("read_bytes", [1, 10_000])
@pytest.mark.parametrize("path", STREAMS, ids=lambda path: path.name)
def test_a_golden_stream_gives_its_readings(path, read_bytes):
    wire_format = path.suffix.removeprefix(".")
    decoder = FORMATS[wire_format](Source(path.name, wire_format, rate_hz=10, timezone="UTC"), 0)
    batch = [each for data in pieces(path.read_bytes(), read_bytes) for each in decoder.feed(data, START)]
    batch += decoder.finish()
    decoded = {
        (each.kind, each.collars[each.who[row]], round(float(each.time[row]) - START, 3)): {
            name: float(column[row]) for name, column in each.columns.items() if not np.isnan(column[row])
        }
        for each in batch
        for row in range(len(each))
    }
    assert decoded == expected(path)
    assert sum(map(len, batch)) == len(decoded)


def test_every_format_has_a_golden_stream():
    assert {path.suffix.removeprefix(".") for path in STREAMS} == set(FORMATS)
