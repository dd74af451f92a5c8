"""Frames, sentences and readings made to order, and a pipeline to put them through."""

import math
import struct
import time

import msgspec
import numpy as np
import pynmea2

from herdgate.config import Config
from herdgate.core.pipeline import Pipeline
from herdgate.files.bundle_file import load_bundle
from herdgate_bridge.readings import Readings
from herdgate_bridge.wire.frames import IMU, STATUS, encode_frame

T0 = 1_780_272_000  # a midnight
METER_DEG = 180 / math.pi / 6_371_008.8


def imu_frame(collar, time_s, samples=((0, 0, 8192),) * 10, sensors=1, period_us=100_000, **frame):
    payload = struct.pack("<IBBH", period_us, sensors, 4, 2000) + np.array(samples, "<i2").tobytes()
    return encode_frame(IMU, collar, round(time_s * 1000), payload, **frame)


def low_battery(collar):
    """Frames from the last minutes, which raise one alert."""
    now = round(time.time())
    status = struct.pack("<hH", 2000, 3100)
    return b"".join(
        encode_frame(STATUS, collar, (now - 60 * ago) * 1000, status, 5 - ago) for ago in range(5, -1, -1)
    )


def checked(body, start="$"):
    return f"{start}{body}*{pynmea2.NMEASentence.checksum(body):02X}".encode()


def rmc(time_s, place="4700.0000,N,00800.0000,E", status="A", tail=",,A", talker="GP"):
    clock, date = time.strftime("%H%M%S.00 %d%m%y", time.gmtime(time_s)).split()
    return checked(f"{talker}RMC,{clock},{status},{place},0.1,,{date},{tail}") + b"\r\n"


def gga(time_s, place="4700.0000,N,00800.0000,E", quality=1):
    clock = time.strftime("%H%M%S.00", time.gmtime(time_s))
    return checked(f"GPGGA,{clock},{place},{quality},08,0.9,400.0,M,,M,,") + b"\r\n"


def decoded(decoder, pieces, kind, arrival=math.nan):
    """Every reading of one kind, as a dict with `collar` and `time`. Unknown values are left out."""
    batch = [readings for piece in pieces for readings in decoder.feed(piece, arrival)] + decoder.finish()
    return [
        {"collar": readings.collars[readings.who[row]], "time": readings.time[row]}
        | {name: column[row] for name, column in readings.columns.items() if np.isfinite(column[row])}
        for readings in batch
        if readings.kind == kind
        for row in range(len(readings))
    ]


def split(data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[start:stop] for start, stop in zip(edges, edges[1:], strict=False)]  # noqa: RUF007


def readings(kind, times, animal="daisy", **columns):
    times = np.asarray(times, float)
    columns = {name: np.broadcast_to(values, times.shape).astype(float) for name, values in columns.items()}
    return Readings(np.zeros(len(times), np.intp), times, columns, kind=kind, collars=[animal])


def shaking(start_s, seconds, rate_hz=10, size_g=0.1, animal="daisy"):
    """A collar that moves in a circle, so that its dynamic acceleration is always `size_g`."""
    times = start_s + np.arange(round(seconds * rate_hz)) / rate_hz
    turn = 2 * np.pi * 1.4 * (times - T0)
    return readings("imu", times, animal, ax=size_g * np.sin(turn), ay=size_g * np.cos(turn), az=1)


def new_pipeline(everything=True, snapshot=None, **config):
    return Pipeline(Config(timezone="UTC", **config), load_bundle(), snapshot, everything=everything)


def through(*batch, pipeline=None):
    """The messages of these readings, each arriving as it ends."""
    pipeline = pipeline or new_pipeline()
    messages = [message for each in batch for message in pipeline.feed([each], float(each.time[-1]))]
    return messages + pipeline.finish()


def leaf(messages, name):
    return [msgspec.to_builtins(message.payload) for message in messages if message.leaf == name]
