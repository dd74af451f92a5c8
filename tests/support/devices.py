"""The bytes that bought sensors send, written from their makers' documents, and a way to decode any."""

import base64
import json
import math
import struct
from datetime import UTC, datetime

import numpy as np

from herdgate_bridge.readings import Rows
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source

START = 1_780_272_000  # 2026-06-01T00:00:00Z
ARTEMIS_HEADER = b"rtcDate,rtcTime,aX,aY,aZ,gX,gY,gZ,mX,mY,mZ,imu_degC,output_Hz,\r\n"


class Decoded:
    """What a decoder makes of some reads, each bytes or (bytes, arrival), by kind of reading."""

    def __init__(self, wire_format, *reads, arrival=math.nan, **source):
        decoder = FORMATS[wire_format](Source("/dev/ttyUSB0", wire_format, **source), 0)
        batch = []
        for read in reads:
            batch += decoder.feed(*read) if isinstance(read, tuple) else decoder.feed(read, arrival)
        batch += decoder.finish()
        self.counts = +decoder.counts
        for readings in batch:
            readings.columns["animal"] = np.array(readings.collars, object)[readings.who]
        self.imu, self.fix, self.status, self.totals = (
            Rows.concat(each for each in batch if each.kind == kind)
            for kind in ("imu", "fix", "status", "totals")
        )

    def axes(self, names="ax ay az"):
        return np.stack([self.imu[name] for name in names.split()], axis=1)

    def plain(self):
        """Everything, in a form that compares equal however the bytes were split."""
        names = ("animal", "ax", "ay", "az", "gx", "lat", "lon", "temperature")
        return dict(self.counts), [
            sorted(map(repr, zip(rows.time.tolist(), *(rows[name].tolist() for name in names), strict=True)))
            for rows in (self.imu, self.fix, self.status)
        ]


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def motion(count, seed=0):
    """Samples of acceleration in g and angular rate in °/s."""
    spread = [0.1] * 3 + [10] * 3
    return np.random.default_rng(seed).normal([0.1, -0.3, 0.94, 0, 0, 0], spread, (count, 6)).round(3)


def witmotion_packet(kind, *words):
    packet = struct.pack("<BB4h", 0x55, kind, *words)
    return packet + bytes([sum(packet) & 0xFF])


def witmotion_cycle(sample, time=None):
    ax, ay, az, gx, gy, gz = _counts(sample)
    cycle = witmotion_packet(0x51, ax, ay, az, 2500) + witmotion_packet(0x52, gx, gy, gz, 0)
    cycle += witmotion_packet(0x53, 1, 2, 3, 0) + witmotion_packet(0x54, 100, 200, 300, 0)
    if time is None:
        return cycle
    moment = datetime.fromtimestamp(time, UTC)
    clock = bytes([moment.year - 2000, *moment.timetuple()[1:6]])
    return witmotion_packet(0x50, *struct.unpack("<3h", clock), round(moment.microsecond / 1000)) + cycle


def witmotion_ble(sample):
    return struct.pack("<BB9h", 0x55, 0x61, *_counts(sample), 1, 2, 3)


def artemis_line(sample, time, more=""):
    clock = datetime.fromtimestamp(time + 0.001, UTC).strftime("%m/%d/%Y,%H:%M:%S.%f")[:-4]
    values = [*(1000 * sample[:3]), *sample[3:], 20.1, -3.45, 40.5, 28.31]
    return f"{clock},{','.join(f'{each:.2f}' for each in values)},{more}10.00,\r\n".encode()


def _counts(sample):
    return [round(each) for each in sample * ([32768 / 16] * 3 + [32768 / 2000] * 3)]


def totals_payload(activity, start=None, lat=46.8, lon=7.15):
    """A quarter hour of ruminating, written from the table in docs/collars.md."""
    place = b"".join(round(each * 2**23).to_bytes(3, "little", signed=True) for each in (lat / 90, lon / 180))
    start_min = 0xFFFF if start is None else int(start // 60) % 32768
    head = struct.pack(
        "<BBHBH5BBH", 0xC1, 15, start_min, 250, round(10 * activity), 0, 250, 0, 0, 255, 255, 12
    )
    return head + place + bytes([0, 120, 185])


def uplink(server, eui, time, payload=b"", fields=None, f_cnt=0):
    """The topic and message with which a LoRaWAN server passes on an uplink."""
    moment = datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f123")
    data = base64.b64encode(payload).decode()
    if server == "chirpstack":
        device = {"devEui": eui.lower(), "deviceName": "daisy"}
        event = {"time": moment + "+00:00", "deviceInfo": device, "fPort": 2, "fCnt": f_cnt, "data": data}
        return f"application/4f2e/device/{eui.lower()}/event/up", json.dumps(
            event | {"object": fields}
        ).encode()
    body = {"f_port": 2, "f_cnt": f_cnt, "frm_payload": data, "decoded_payload": fields}
    message = {"end_device_ids": {"device_id": "daisy", "dev_eui": eui.upper()}, "received_at": moment + "Z"}
    message["uplink_message"] = {name: value for name, value in body.items() if value}
    return "v3/cows@ttn/devices/daisy/up", json.dumps(message).encode()
