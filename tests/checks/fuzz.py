"""A coverage-guided run over each parser: no exception but InputError, no hang, and bounded memory.

Usage: fuzz.py [--seconds N] [TARGET...]. What fails is kept in build/fuzz/, each input beside its traceback.
"""

import argparse
import asyncio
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
from contextlib import redirect_stdout, suppress
from functools import cache, partial
from pathlib import Path
from zoneinfo import ZoneInfo

import atheris
import httpx
import polars as pl

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["herdgate", "herdgate_bridge", "herdgate_models"]):
    import msgspec
    import pynmea2
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    from herdgate.commands import inspect, inspect_sheets  # noqa: F401 (the second is loaded late otherwise)
    from herdgate.config import Config, ModelSettings, Uplink
    from herdgate.core.behavior.bundle import Bundle
    from herdgate.core.herd.records import Record
    from herdgate.files.bundle_file import load_bundle
    from herdgate.files.config_file import load_config
    from herdgate.files.fences_file import read_areas
    from herdgate.files.load import load_pipeline
    from herdgate.files.records_table import read_records
    from herdgate.files.register_file import read_register
    from herdgate.playback import Playback
    from herdgate.plugins.animal_commands import AnimalCommands
    from herdgate.plugins.book_keeper import BookKeeper
    from herdgate.plugins.hub.hub import Hub
    from herdgate.plugins.lorawan.uplinks import LoRaWan
    from herdgate.plugins.model_updates.orders import Order, decode, push_root
    from herdgate.plugins.model_updates.receiver import PushReceiver
    from herdgate.replay.captures import read_captures
    from herdgate.simulation import Simulator
    from herdgate.store import capture_format
    from herdgate.store.records import RecordStore
    from herdgate.web.app import make_app
    from herdgate.web.routes import all_routes
    from herdgate.web.visit import Site
    from herdgate_bridge.columns.mapping import load_mapping
    from herdgate_bridge.errors import InputError
    from herdgate_bridge.tables.parquet_footer import unpacked_size
    from herdgate_bridge.tables.recording import read_rows
    from herdgate_bridge.wire.formats import FORMATS
    from herdgate_bridge.wire.frames import encode_frame
    from herdgate_bridge.wire.source import Source
    from herdgate_models.data.label_files import read_labels
    from herdgate_models.data.options import Data
    from herdgate_models.data.recordings import Recordings

    all_routes()

from support import devices
from support.devices import START
from support.sender import USUAL, Sender

FINDINGS = Path(__file__).parents[2] / "build" / "fuzz"
LIMITS = ["-timeout=60", "-rss_limit_mb=1000", "-max_len=16384"]
ROUND_S = 60  # instrumented code keeps memory at each input, so a long run would reach the limit by itself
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


def compact(data):
    """Each part is a payload, which comes a quarter of an hour after the one before."""
    messages = (
        devices.uplink("chirpstack", "ab12", START + 900 * nth, part, f_cnt=nth)[1]
        for nth, part in enumerate(data.split(APART), 1)
    )
    replay_uplinks(messages, None)


def compact_seed(room):
    sender = Sender(15, 1, spreading_factor=7, room=room, air_s_a_day=864)
    for start in range(START - 1800, START + 1, 900):
        sender.add(start, **USUAL)
    for time in (START + 900, START + 960):
        sender.send(time, forced=True, behavior=1, lat=46.8, lon=7.15, battery_mv=3600)
    return APART.join(each.payload for each in sender.uplinks())


def trackers(data):
    """The first part is a preset's name or a mapping, and each further one the fields of an uplink."""
    mapping, *parts = data.split(APART)
    _, message = devices.uplink("things-stack", "ab12", START, b"", fields={"of": "the input"})
    messages = (message.replace(b'{"of": "the input"}', part) for part in parts)
    text = b'preset = "%s"' % mapping if mapping.replace(b"-", b"").isalpha() else mapping
    replay_uplinks(messages, str(saved("tracker.toml", text)))


def replay_uplinks(messages, mapping):
    path = saved("uplinks.jsonl", b"\n".join(messages))
    play(Playback(mapping=mapping, start=START).arrivals([path]))


def tracker_seed(mapping, *decoded):
    return APART.join([mapping.encode(), *(json.dumps(fields).encode() for fields in decoded)])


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


def uplink_capture_seed():
    _, message = devices.uplink("things-stack", "ab12", START, fields={"y": 46.8, "x": 7.1})
    records = [
        capture_format.Header(capture_format.VERSION, "barn", "run", 0),
        capture_format.Server({"format": "things-stack", "f_port": 1}, b'columns = {lat = "y", lon = "x"}'),
        capture_format.Uplinks(START, [(0, message)]),
    ]
    return APART.join(map(msgspec.msgpack.encode, records))


def fences(data):
    config = load_config(saved("fenced.toml", b'max_collars = 64\nalerts.fences = "fences.json"'))
    saved("fences.json", data)
    play(
        [(START, FORMATS["frames"](Source("port"), 0).feed(herd_frames(), START))],
        load_pipeline(config, BUNDLE),
    )


def table(name, data):
    play((START, rows.readings()) for rows in read_rows(saved(name, data), timezone="UTC"))


def inspected(data):
    with redirect_stdout(io.StringIO()):
        arguments = [str(saved("file.txt", data)), "--timezone", "Europe/Zurich"]
        inspect.command.main(arguments, standalone_mode=False)


def kmz(document):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("doc.kml", document)
    return packed.getvalue()


@cache
def recordings():
    return Recordings([saved("recording.csv", LINES[0])])


def labels(data):
    read_labels([saved("labels.csv", data)], recordings(), Data(), Playback(timezone="Europe/Zurich"))


def page(data):
    """Each part is a byte that chooses a screen, and then its query or body. No socket is opened."""
    with tempfile.TemporaryDirectory(dir=SCRATCH) as state:
        RecordStore(Path(state)).add([Record(time=START, event="registered", animal="Bella", group="dry")])
        site = Site(msgspec.structs.replace(CONFIG, state_dir=Path(state)), None)
        headers = {"Authorization": f"Bearer {site.access.issue_token('Manager', 'manager', START)}"}
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        transport = httpx.ASGITransport(make_app(site))
        client = httpx.AsyncClient(transport=transport, base_url="http://localhost", headers=headers)
        asyncio.run(visit(client, [part for part in data.split(APART) if part][:8]))


async def visit(client, parts):
    for part in parts:
        method, path = list(REQUESTS)[part[0] % len(REQUESTS)].split()
        if method == "POST":
            await client.post(path, content=part[1:])
        else:
            await client.get(path, params=httpx.QueryParams(part[1:].decode(errors="replace")))


def parquet_footer(data):
    with suppress(ValueError):
        unpacked_size(io.BytesIO(data))


def parquet_seed():
    """Called only in the target's process: once polars has started its threads, it hangs after a fork."""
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
KML = b"""<kml><Placemark><name>Top</name><description>group: dry</description><Polygon><outerBoundaryIs>
<LinearRing><coordinates>7,46,0 7.1,46,0 7.1,46.1,0</coordinates></LinearRing></outerBoundaryIs></Polygon>
</Placemark><Placemark><Data name="kind"><value>water</value></Data><Point><coordinates>7,46</coordinates>
</Point></Placemark></kml>"""
BURSTS = b"""visible,timestamp,location-long,location-lat,eobs:acceleration-axes,\
eobs:acceleration-sampling-frequency-per-axis,eobs:accelerations-raw,tag-local-identifier
true,2026-06-01 00:00:00.000,,,XYZ,10.54,2103 1884 2520 2119 1888 2530 2111 1900 2527,51
true,2026-06-01 00:01:00.000,8.2,46.8,,,,51
false,2026-06-01 00:02:00.000,8.2,46.8,XY,5,1 2 3 4,52
"""
HERD = (
    b"animal,collar,group,from,to,due\nDaisy,1,dry,2026-01-01,2026-03-01,2026-06-01\nBella,1,,2026-04-01,,\n"
)
RECORDS = [
    b"animal,date,event,value,note\nBella,2026-05-14,inseminated,Bull,\n7,15.05.2026 08:00,moved,dry,lame\n",
    b"Cow;Last calving date;Pregnancy check;Result\nBella;14.01.2026;20.05.2026;pregnant\n",
]
LABELS = [
    b"animal,start,end,behavior\na,2026-06-01T00:00:00Z,2026-06-01T00:00:05Z,grazing\n",
    b"date,time,grazing,lying\n2026-06-01,02:00:00,1,0\n2026-06-01,02:00:04,0,x\n",
    b"Observation id,Observation date,Subject,Behavior,Behavior type,Start (s),Stop (s)\n"
    b"o1,2026-06-01 02:00:00,a,grazing,STATE,7200.0,7205.0\n",
    b"Observation id,o1\nObservation date,2026-06-01 02:00:00\n\nTime,Subject,Behavior,Status\n"
    b"0.0,a,grazing,START\n5.0,a,grazing,STOP\n",
]
VENDORS = [
    b"INDEX,TAG,DATE,TIME,LATITUDE N/S,LONGITUDE E/W,VALID\n1,T,260514,090000,46.8N,008.2E,SPS\n",
    b";Title, X16-1D\n;Start_time, 2026-05-14, 09:00:00\n;Headers, time,Ax,Ay,Az\n0.04,1,2,2048\n",
    b"cow,day,hour,rumination\n7,-1,22,30\n7,0,0,12\n",
    b"$" + RMC + b"*5F\r\n",
    devices.uplink("chirpstack", "ab12", START, devices.totals_payload(40))[1],
]
T1000 = [
    {"measurementId": number, "timestamp": 1000 * START, "measurementValue": 8.2}
    for number in ("4197", "4198")
]
TRACKERS = [
    tracker_seed(
        "dragino", {"Latitude": 46.8, "Longitud": 8.2, "BatV": 3.9, "Date": "2026-5-31", "Time": "7:5:3"}
    ),
    tracker_seed("sensecap", {"valid": True, "messages": [T1000, T1000]}),
    tracker_seed("digital-matter", {"latitudeDeg": 46.8, "longitudeDeg": 8.2, "fixFailed": False}),
    tracker_seed('interval_s = 900\ncolumns = {lat = "gps.y", lon = "gps.x"}', FIELDS, {"gps": {"fix": 0}}),
]
# The herd page's screens that take what people type, each with a query or a body to start from.
REQUESTS = {
    "POST /api/records": b'[{"animal":"Bella","event":"inseminated","date":"2026-05-14","value":"Bull"}]',
    "POST /records": b"animal=Bella&event=pregnant&date=2026-05-14&pregnant-value=2026-12-01&note=twins",
    "POST /records/withdraw": b"number=1",
    "POST /collars/fit": b"animal=Rose&collar=7&new=on&group=dry",
    "POST /collars/remove": b"animal=Bella",
    "POST /alerts/mute": b"animal=Bella&event=paused",
    "POST /map/draw": b"name=Top&kind=paddock&group=dry&shape=[[[[7,46],[7.01,46],[7.01,46.01]]]]",
    "POST /paddocks/move": b"group=dry&paddock=Top",
    "GET /animals": b"q=Be&group=dry&sort=name&page=2",
    "GET /animals/Bella": b"days=7",
    "GET /map/draw": b"kind=water&at=46.8,7.1",
    "GET /map/track.json": b"animal=Bella&days=2",
    "GET /reports": b"month=2026-05",
    "GET /breeding": b"",
}
VISITS = [bytes([nth]) + sent for nth, sent in enumerate(REQUESTS.values())]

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
        [HERD],
    ),
    "fences": (
        fences,
        [json.dumps({"type": "Feature", "properties": {"keep_out": True}, "geometry": SQUARE}).encode()],
    ),
    "table": (partial(table, "table.csv"), LINES[:2]),
    "parquet-footer": (parquet_footer, [parquet_seed]),
    "gpx": (partial(table, "track.gpx"), [GPX]),
    "compact": (compact, [compact_seed(room) for room in (11, 51)]),
    "trackers": (trackers, TRACKERS),
    "uplink-capture": (capture, [uplink_capture_seed()]),
    "bursts": (partial(table, "bursts.csv"), [BURSTS]),
    "inspect": (inspected, [*LINES, *VENDORS, HERD, RECORDS[0], LABELS[0]]),
    "kml": (lambda data: read_areas(saved("paddocks.kml", data)), [KML, kmz(KML)]),
    "records": (lambda data: read_records(saved("records.csv", data), ZoneInfo("UTC")).problems(), RECORDS),
    "labels": (labels, LABELS),
    "page": (page, [*VISITS, APART.join(VISITS[:8])]),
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
    (corpus := SCRATCH / f"{name}.corpus").mkdir(exist_ok=True)
    for nth, seed in enumerate(TARGETS[name][1]):
        (corpus / str(nth)).write_bytes(seed() if callable(seed) else seed)
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={FINDINGS / name}-", *LIMITS]
    atheris.Setup([sys.argv[0], str(corpus), *options], partial(survive, name))
    atheris.Fuzz()


def fuzz_a_round(name, seconds):
    """Returns whether it was clean. libFuzzer ends its process, and the next goes on from its corpus."""
    process = multiprocessing.get_context("fork").Process(target=fuzz, args=(name, seconds))
    process.start()
    process.join()
    found = [path.name for path in sorted(FINDINGS.glob(f"{name}-*")) if not path.suffix]
    last_line = (FINDINGS / f"{name}.log").read_text(errors="replace").strip().splitlines()[-1]
    print(f"{name}: {last_line}", *found, sep="\n  FAILED ", flush=True)
    return not (found or process.exitcode)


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
        for left_s in range(arguments.seconds, 0, -ROUND_S):
            if not fuzz_a_round(name, min(left_s, ROUND_S)):
                failed = True
                break
    return failed


if __name__ == "__main__":
    try:
        sys.exit(main())
    finally:
        shutil.rmtree(SCRATCH)
