"""A coverage-guided run over each parser: no exception but InputError, no hang, and bounded memory.

Usage: fuzz.py [--seconds N] [TARGET...]. What fails is kept in build/fuzz/, each input beside its traceback.
"""

import argparse
import gzip
import io
import json
import logging
import multiprocessing
import os
import shutil
import sys
import tempfile
import traceback
import zipfile
from collections import Counter
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from zoneinfo import ZoneInfo

import atheris
import polars as pl

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["herdgate", "herdgate_bridge", "pynmea2"]):
    import msgspec
    import pynmea2
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    from herdgate.config import Config, ModelSettings, Uplink
    from herdgate.core.behavior.bundle import Bundle
    from herdgate.files.bundle_file import load_bundle
    from herdgate.files.config_file import load_config
    from herdgate.files.load import load_pipeline
    from herdgate.files.register_file import read_register
    from herdgate.plugins.animal_commands import AnimalCommands
    from herdgate.plugins.book_keeper import BookKeeper
    from herdgate.plugins.hub.hub import Hub
    from herdgate.plugins.lorawan.uplinks import LoRaWan
    from herdgate.plugins.model_updates.orders import Order, decode, push_root
    from herdgate.plugins.model_updates.receiver import PushReceiver
    from herdgate.replay.captures import read_captures
    from herdgate.simulation import Simulator
    from herdgate.store import capture_format
    from herdgate_bridge.columns.mapping import load_mapping
    from herdgate_bridge.errors import InputError
    from herdgate_bridge.tables.parquet_footer import unpacked_size
    from herdgate_bridge.tables.recording import read_rows
    from herdgate_bridge.wire.formats import FORMATS
    from herdgate_bridge.wire.frames import encode_frame
    from herdgate_bridge.wire.source import Source

from support import devices
from support.devices import START

FINDINGS = Path(__file__).parents[2] / "build" / "fuzz"
LIMITS = ["-timeout=60", "-rss_limit_mb=1000", "-max_len=16384"]
APART = b"\n--\n"  # between the parts of one input
SCRATCH = Path(tempfile.mkdtemp())
BUNDLE = load_bundle()
CONFIG = Config(gateway="barn", timezone="Europe/Zurich", max_collars=64)
KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))


def saved(name, data):
    (SCRATCH / name).write_bytes(data)
    return SCRATCH / name


def play(arrivals, pipeline=None):
    """All that a reading goes through, down to the bytes that are published and stored."""
    pipeline = pipeline or load_pipeline(CONFIG, BUNDLE, everything=True)
    for now, batch in arrivals:
        msgspec.json.encode(pipeline.feed(batch, now))
    pipeline.snapshot(everything=True)
    msgspec.json.encode(pipeline.finish())


def wire(wire_format, data):
    """The first byte chooses how the rest is split, how fast it comes, and what the source says."""
    choice, data = data[0] if data else 0, data[1:]
    source = Source(
        "port", wire_format, rate_hz=10 if choice & 1 else None, timezone="UTC" if choice & 2 else None
    )
    decoder = FORMATS[wire_format](source, 20 if choice & 4 else 0)
    reads = devices.pieces(data, len(data) // (1 + (choice >> 5)) + 1)
    times = [START + nth * (0, 0.3, 4, 4000)[choice >> 3 & 3] for nth in range(len(reads))]
    arrivals = [(now, decoder.feed(read, now)) for now, read in zip(times, reads, strict=True)]
    arrivals.append((max(times, default=START), decoder.finish()))
    if len(data) % 3 == 0 and any(batch for _, batch in arrivals):  # the pipeline takes most of the time
        play(arrivals)


def payloads(data):
    """No mutation gets past a CRC, so this makes a valid frame of each part."""
    parts = [part for part in data[1:].split(APART) if len(part) > 10]
    frames = [
        encode_frame(part[0], part[1] % 4, int.from_bytes(part[3:11], "little"), part[11:], utc=part[2] & 1)
        for part in parts
    ]
    wire("frames", data[:1] + b"".join(frames))


def sentences(data):
    """Likewise with NMEA's checksum."""
    lines = data[1:].decode("latin-1").split("\n")
    text = "".join(f"${line}*{pynmea2.NMEASentence.checksum(line):02X}\r\n" for line in lines)
    wire("nmea", data[:1] + text.encode("latin-1"))


def animal_commands(pipeline):
    """With no state directory, each record is refused at the last step."""
    config = msgspec.structs.replace(CONFIG, state_dir=Path("/nonexistent"))
    return AnimalCommands(config, pipeline, BookKeeper(config, pipeline)), "herdgate/farm/animal/"


def inbound(make, data):
    """Each part is a topic's ending, a space and a payload."""
    pipeline = load_pipeline(CONFIG, BUNDLE)
    pipeline.feed(FORMATS["frames"](Source("port"), 0).feed(status_frames(), START), START)
    extension, root = make(pipeline)
    extension.connected(START)
    for part in data.split(APART):
        ending, _, payload = part.partition(b" ")
        answers = extension.receive(root + ending.decode(errors="replace"), payload, START)
        msgspec.json.encode(extension.observe(answers, START))
    pipeline = load_pipeline(CONFIG, BUNDLE, pipeline.snapshot(everything=True))
    play([(START + 9000, extension.readings(START + 9000))], pipeline)


@cache
def status_frames():
    return b"".join(encode_frame(3, 1, 1000 * (START - 60 * nth), bytes(4)) for nth in (2, 1, 0))


def lorawan(server, mapped, pipeline):
    mapping = (
        saved("uplink.toml", b'interval_s = 900\ncolumns = {lat = "gps.y", lon = "gps.x"}')
        if mapped
        else None
    )
    return LoRaWan(Uplink(server, mapping=mapping), pipeline), ""


def orders(data):
    """Orders that can be read are signed, so that the run goes on behind the signature."""
    parts = data.split(APART)
    with suppress(ValueError):
        parts.append(b"order " + msgspec.json.encode(decode(parts[0], Order).signed(KEY)))
    key = saved("farm.pub", KEY.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    with tempfile.TemporaryDirectory(dir=SCRATCH) as state:
        config = msgspec.structs.replace(
            CONFIG, state_dir=Path(state), models=ModelSettings(trusted_keys=(key,))
        )
        inbound(
            lambda pipeline: (PushReceiver(config, pipeline), push_root("farm", None) + "/"),
            APART.join(parts),
        )


@cache
def bundle_parts():
    with zipfile.ZipFile(io.BytesIO(BUNDLE.data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def manifest_seed():
    manifest = json.loads(bundle_parts()["manifest.json"])
    return json.dumps(
        {"recipe": manifest["recipe"], "head": {"classes": manifest["heads"][0]["classes"]}}
    ).encode()


def bundle(data):
    """The input as a bundle, and as changes to the default one's manifest, which must then run."""
    with suppress(InputError):
        Bundle(data)
    manifest = json.loads(bundle_parts()["manifest.json"])
    try:
        changes = json.loads(data)
        manifest |= changes | {"heads": [manifest["heads"][0] | changes.pop("head")]}
        del manifest["head"]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in (bundle_parts() | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    batch = FORMATS["frames"](Source("port"), 0).feed(herd_frames(), START)
    play([(START, batch)], load_pipeline(CONFIG, Bundle(packed.getvalue()), everything=True))


@cache
def herd_frames():
    return Simulator(1, start=START, rate_hz=10, axes=6, fix_period_s=5).frames(20)


def capture(data):
    body = b"".join(capture_format.LENGTH.pack(len(part)) + part for part in data.split(APART))
    with suppress(InputError):
        list(read_captures([saved("raw.capture", data)], 0, Counter()))
    play(read_captures([saved("a.capture", gzip.compress(body, 1))], 0, Counter()))


def capture_seed():
    port = capture_format.Port({"port": "a", "format": "csv", "rate_hz": 10}, b'order = ["ax", "ay", "az"]')
    turn = capture_format.Turn(START, [(0, b"0.1,0.2,0.9\n" * 9, False)], 1.5)
    return APART.join(
        map(
            msgspec.msgpack.encode,
            [capture_format.Header(capture_format.VERSION, "barn", "run", 0), port, turn],
        )
    )


def fences(data):
    config = load_config(saved("fenced.toml", b'max_collars = 64\nalerts.fences = "fences.json"'))
    saved("fences.json", data)
    play(
        [(START, FORMATS["frames"](Source("port"), 0).feed(herd_frames(), START))],
        load_pipeline(config, BUNDLE),
    )


def table(name, data):
    play((START, rows.readings()) for rows in read_rows(saved(name, data), timezone="UTC"))


def parquet_footer(data):
    with suppress(ValueError):
        unpacked_size(io.BytesIO(data))


def parquet_seed():
    file = io.BytesIO()
    pl.DataFrame({"time": [START], "animal": ["daisy"]}).write_parquet(file)
    return file.getvalue()


def streams(*texts):
    return [bytes([choice]) + text for text in texts for choice in (0b0000_0011, 0b1111_0100)]


def frame_part(kind, payload, utc=1):
    return bytes([kind, 1, utc]) + (1000 * START if utc else 5000).to_bytes(8, "little") + payload


def uplinks(server, **content):
    return [b" " + devices.uplink(server, "ab12", START, **content)[1]]


def fed(leaf, **fields):
    envelope = {"animal": "1", "gateway": "field", "time": "2026-06-01T00:00:00Z"}
    return f"{leaf} {json.dumps(envelope | fields)}".encode()


SAMPLES = devices.motion(20)
RMC = b"GPRMC,000001.00,A,4807.038,N,01131.000,E,0.1,0.0,010626,,,A"
GGA = b"GNGGA,000001.00,4807.038,N,01131.000,E,1,08,0.9,545.4,M,46.9,M,,"
TAGGED = b"\\s:7,c:1780272001*2A\\$" + RMC + b"*5F\r\n"
LINES = [
    b"time,animal,ax,ay,az,lat,lon\n" + b"".join(b"%d,a,0,0,1,46.8,7.1\n" % (START + n) for n in range(9)),
    b"time;cow;activity;lying_min\n2026-06-01T00:00:00+02:00;a;4;1\n2026-06-01T00:15:00+02:00;a;5,5;2\n",
    b"".join(b"%d\t7\t0.1\t0.2\t0.9\n" % (500 * n) for n in range(20)),
    b"0.1 0.2 0.9\n" * 20,
    b"GMT Time;collar;activity\n5/14/2026 1:00 PM;7;1.200,5\n14.05.26 14:00:00;7;n/a\n" * 2,
]
FIELDS = {"activity": 4, "gps": {"y": 46.8, "x": 7.1}, "time": START, "battery_mv": "3600", "coverage": 1}
ORDER = msgspec.json.encode(Order("farm", None, 1, "push", "m", 3, "00"))
SQUARE = {"type": "Polygon", "coordinates": [[[7, 46], [8, 46], [8, 47], [7, 46]]]}
SETTINGS = b"""farm = "hill"\ntimezone = "Europe/Zurich"\nregister = "~/herd.csv"\nactivity.interval_min = 15
[mqtt]\nurl = "mqtts://host:8883"\n[[source]]\nport = "/dev/tty*"\nformat = "csv"\ntimezone = "UTC"
[[uplink]]\nformat = "chirpstack"\ntopic = "a/+/#"\n[alerts.sensitivity]\nheat = 1.5\n"""
MAPPING = (
    b'preset = "wasp"\naxes = ["y", "-x", "z"]\nfile_name = "(a)"\n[columns]\nax = ["a"]\n[units]\nax = "mg"'
)
GPX = b'<gpx><trk><trkpt lat="46" lon="7"><time>2026-06-01T00:00:00Z</time></trkpt></trk></gpx>'

# By name: what to run on an input, and the inputs to start from.
TARGETS = {
    "frames": (partial(wire, "frames"), streams(herd_frames())),
    "payloads": (
        payloads,
        streams(
            APART.join([frame_part(2, b"$" + RMC + b"*5F\r\n"), frame_part(3, b"\1\2\3\4", utc=0)]),
            frame_part(1, b"\xa0\x86\1\0\1\4\0\0" + b"\0\0\1\0\0\x20" * 60),
            frame_part(4, devices.totals_payload(40, START - 900)),
        ),
    ),
    "nmea": (partial(wire, "nmea"), streams(TAGGED)),
    "sentences": (sentences, streams(RMC + b"\n" + GGA + b"\n" + RMC.replace(b"01.00", b"41.00"))),
    "csv": (partial(wire, "csv"), streams(*LINES)),
    "artemis": (
        partial(wire, "artemis"),
        streams(
            devices.ARTEMIS_HEADER + b"".join(devices.artemis_line(SAMPLES[n], START + n) for n in range(6))
        ),
    ),
    "witmotion": (
        partial(wire, "witmotion"),
        streams(
            b"".join(devices.witmotion_cycle(SAMPLES[n], START + n) for n in range(6)),
            b"".join(map(devices.witmotion_ble, SAMPLES)),
        ),
    ),
    "chirpstack": (
        partial(inbound, partial(lorawan, "chirpstack", False)),
        uplinks("chirpstack", payload=devices.totals_payload(40)),
    ),
    "things-stack": (
        partial(inbound, partial(lorawan, "things-stack", True)),
        uplinks("things-stack", fields=FIELDS),
    ),
    "hub": (
        partial(inbound, lambda pipeline: (Hub(CONFIG, pipeline), "")),
        [
            APART.join([fed("activity", interval_s=900, coverage=1, activity=4.5, model="m"), fed("status")]),
            APART.join(
                [fed("position", latitude=46.8, longitude=7), fed("device", battery_mv=1), fed("state")]
            ),
        ],
    ),
    "commands": (
        partial(inbound, animal_commands),
        [b'1/command {"action":"snooze","hours":2,"kind":"heat"}', b"1/command acknowledge"],
    ),
    "orders": (orders, [APART.join([ORDER, b'chunk/0 {"serial":1,"data":"AAAA"}', b"order " + ORDER])]),
    "bundle": (bundle, [manifest_seed(), BUNDLE.data[:300]]),
    "capture": (capture, [capture_seed()]),
    "config": (lambda data: load_config(saved("herdgate.toml", data)), [SETTINGS]),
    "mapping": (lambda data: load_mapping(saved("mapping.toml", data)).resolve(["a", "x"]), [MAPPING]),
    "register": (
        lambda data: read_register(saved("herd.csv", data), ZoneInfo("UTC")),
        [
            b"animal,collar,group,from,to,due\nDaisy,1,dry,2026-01-01,2026-03-01,2026-06-01\nBella,1,,2026-04-01,,\n"
        ],
    ),
    "fences": (
        fences,
        [json.dumps({"type": "Feature", "properties": {"keep_out": True}, "geometry": SQUARE}).encode()],
    ),
    "table": (partial(table, "table.csv"), LINES[:2]),
    "parquet-footer": (parquet_footer, [parquet_seed()]),
    "gpx": (partial(table, "track.gpx"), [GPX]),
}


def survive(name, data):
    """Keep the first input that fails at each place, and go on to find the others."""
    try:
        TARGETS[name][0](data)
    except InputError:
        pass
    except Exception as error:
        ours = [
            each for each in traceback.extract_tb(error.__traceback__) if "site-packages" not in each.filename
        ]
        place = FINDINGS / f"{name}-{Path(ours[-1].filename).stem}-{ours[-1].lineno}"
        if not place.exists():
            place.write_bytes(data)
            place.with_suffix(".txt").write_text(traceback.format_exc())


def fuzz(name, seconds):
    logging.disable()
    os.dup2(os.open(FINDINGS / f"{name}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), sys.stderr.fileno())
    (corpus := SCRATCH / f"{name}.corpus").mkdir()
    for nth, seed in enumerate(TARGETS[name][1]):
        (corpus / str(nth)).write_bytes(seed)
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={FINDINGS / name}-", *LIMITS]
    atheris.Setup([sys.argv[0], str(corpus), *options], partial(survive, name))
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30, help="for each target")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    arguments = parser.parse_args()
    FINDINGS.mkdir(parents=True, exist_ok=True)
    failed = False
    for name in arguments.targets or TARGETS:
        for old in FINDINGS.glob(f"{name}-*"):
            old.unlink()
        # libFuzzer ends its process, so each target has its own.
        process = multiprocessing.get_context("fork").Process(target=fuzz, args=(name, arguments.seconds))
        process.start()
        process.join()
        found = [path.name for path in sorted(FINDINGS.glob(f"{name}-*")) if not path.suffix]
        last_line = (FINDINGS / f"{name}.log").read_text(errors="replace").strip().splitlines()[-1]
        print(f"{name}: {last_line}", *found, sep="\n  FAILED ", flush=True)
        failed |= bool(found or process.exitcode)
    return failed


if __name__ == "__main__":
    try:
        sys.exit(main())
    finally:
        shutil.rmtree(SCRATCH)
