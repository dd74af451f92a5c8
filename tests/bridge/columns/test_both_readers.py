"""A file gives the same readings as a table and as the lines of a link."""

import random
import subprocess
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from herdgate_bridge.columns.words import MISSING
from herdgate_bridge.tables.recording import read_rows
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source
from support.collar import checked, imu_frame, rmc
from support.devices import START, pieces, witmotion_cycle

ZONE = "Europe/Zurich"
# An ordinary noon, and the hours before the clocks go forward and back. No date fits two orders.
STARTS = [1_781_517_600, 1_774_742_400 - 3600, 1_792_886_400 - 3600]


def written(pattern, zone=ZONE):
    return lambda time: datetime.fromtimestamp(time, ZoneInfo(zone)).strftime(pattern)


TIMES = [  # a bar stands for the separator
    ("time", str),
    ("timestamp", lambda time: f"{time}.000"),
    ("time", lambda time: f"{time}000"),
    ("time (us)", lambda time: f"{time}000000"),
    ("unix", lambda time: f"{time}000000000"),
    ("time", written("%Y-%m-%dT%H:%M:%SZ", "UTC")),
    ("time", written("%Y-%m-%d %H:%M:%S%z")),
    ("time", written("%Y-%m-%d %H:%M:%S %Z")),
    ("time", written("%Y%m%dT%H%M%SZ", "UTC")),
    ("datetime", written("%Y-%m-%d %H:%M:%S")),
    ("start", written("%Y/%m/%d %H:%M:%S")),
    ("time", written("%d.%m.%Y %H:%M:%S")),
    ("GMT Time", written("%m/%d/%Y %I:%M:%S %p", "UTC")),
    ("time (UTC+2)", written("%d-%b-%y %H:%M:%S", "Etc/GMT-2")),
    ("date|time", written("%Y-%m-%d|%H:%M:%S")),
    ("date|time", written("%d.%m.%y|%H:%M:%S")),
    ("Date|Time", written("%d/%m/%Y|%I:%M:%S %p")),
]
KINDS = [  # the columns that must be there, those that may be unknown, and the steps between rows
    (["ax", "acc_y (mg)", "AccelZ"], ["temp"], [1, 2]),
    (["Latitude", "lon"], ["hdop", "Speed (km/h)"], [20, 600]),
    (["activity"], ["rumination (s)", "distance_m"], [90, 900, 3600]),
]
NAMES = [["daisy", "Blu\u0308mli"], ["007", "7.0"], ["'=cow", "Alma 2"]]


def make_file(rng):
    separator = rng.choice([",", ";", "\t"])
    mark = "." if separator == "," else rng.choice(".,")
    (time_header, write_time), (needed, optional, steps_s) = rng.choice(TIMES), rng.choice(KINDS)
    start, step_s, names = rng.choice(STARTS), rng.choice(steps_s), rng.choice(NAMES)

    def number(low, high):
        text = rng.choice(["{:.2f}", "{:+.4f}", "{:.2e}", " {:.1f} "]).format(rng.uniform(low, high))
        return text.replace(".", mark).replace("e-", "E_").replace("-", rng.choice("-−")).replace("_", "-")

    def maybe():
        return (
            rng.choice([str.lower, str.upper])(rng.choice(MISSING)) if rng.random() < 0.3 else number(1, 60)
        )

    lowest = 1 if needed == ["activity"] else -80
    rows = [[time_header, *optional, rng.choice(["animal", "Cow ID", "collar", "Device", "id"]), *needed]]
    for time in range(start, start + 24 * step_s, step_s):
        for name in names:
            rows.append(
                [write_time(time), *(maybe() for _ in optional), name, *(number(lowest, 80) for _ in needed)]
            )
    end = rng.choice(["\n", "\r\n"])
    return "".join("|".join(row).replace("|", separator) + end for row in rows).encode()


def as_table(path, **options):
    return [readings for rows in read_rows(path, **options) for readings in rows.readings()]


def as_stream(wire_format, reads, arrival=np.nan, **source):
    decoder = FORMATS[wire_format](Source("port", wire_format, **source), 0)
    return [readings for data in reads for readings in decoder.feed(data, arrival)] + decoder.finish()


def rows_of(batch):
    return sorted(
        (
            (each.kind, each.provenance.names, each.collars[each.who[row]], round(each.time[row], 3)),
            {
                name: float(f"{cells[row]:.6g}")
                for name, cells in each.columns.items()
                if not np.isnan(cells[row])
            },
        )
        for each in batch
        if "no_fix" not in each.columns
        for row in range(len(each))
    )


@pytest.mark.parametrize("seed", range(150))
def test_a_file_gives_the_same_rows_through_both(tmp_path, seed):
    rng = random.Random(seed)
    data = make_file(rng)
    (path := tmp_path / "herd.csv").write_bytes(data)
    table = rows_of(as_table(path, timezone=ZONE))
    assert len(table) >= 47  # a coordinate may come out as 0, which is no fix
    assert rows_of(as_stream("csv", pieces(data, rng.choice([300, 10_000])), timezone=ZONE)) == table


@pytest.mark.parametrize(
    ("header", "names"),
    [(word, "collars") for word in ("collar", "Collar No.", "device_id", "Tag ID")]
    + [(word, "either") for word in ("animal", "Cow", "id", "ear tag")],
)
def test_the_header_says_whose_the_names_are(tmp_path, header, names):
    data = f"time,{header},lat,lon\n{START},7,46,8\n{START},8,46,8\n".encode()
    (path := tmp_path / "herd.csv").write_bytes(data)
    for batch in as_table(path, animal="daisy"), as_stream("csv", [data], animal="daisy"):
        assert {readings.provenance.names for readings in batch} == {names}


@pytest.mark.parametrize(("animal", "names"), [(None, "collars"), ("daisy", "either")])
def test_a_product_id_above_the_header_is_a_collars(tmp_path, animal, names):
    table = "Product ID: 80348\nGMT Time,Latitude,Longitude,Duration,DOP\n5/14/2024 10:00:00,46,8,1,1\n"
    (path := tmp_path / "gps.csv").write_text(table)
    assert as_table(path, animal=animal)[0].provenance.names == names


@pytest.mark.parametrize(
    ("wire_format", "data", "animal", "names"),
    [
        ("frames", imu_frame(1, START), None, "collars"),
        ("frames", imu_frame(1, START), "daisy", "either"),
        ("nmea", checked("s:17", "\\") + b"\\" + rmc(START), None, "collars"),
        ("nmea", rmc(START), "daisy", "either"),
        ("witmotion", witmotion_cycle(np.ones(6), START), "daisy", "either"),
        ("csv", f"{START},17,0.0,0.1,0.9\n".encode() * 20, None, "collars"),
        ("csv", f"{START},daisy,0.0,0.1,0.9\n".encode() * 20, None, "either"),
        ("csv", f"{START},17,0.0,0.1,0.9\n".encode() * 20, "daisy", "either"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_every_decoder_says_whose_its_readings_are(wire_format, data, animal, names):
    batch = as_stream(wire_format, [data], animal=animal, timezone="UTC")
    assert {readings.provenance.names for readings in batch} == {names}


def test_the_wire_formats_load_no_table_library():
    program = "import sys, herdgate_bridge.wire.formats; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
