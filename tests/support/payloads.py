"""A collar's own totals, as the bytes that it sends."""

import numpy as np

from herdgate_bridge.wire import totals
from herdgate_bridge.wire.frames import FrameDecoder, encode_frame
from herdgate_bridge.wire.source import Source

TOTALS_FRAME = 4


def payload(start, activity, interval_min=15, resting=125, place=None):
    record = np.frombuffer(bytearray(b"\xff" * totals.PAYLOAD.itemsize), totals.PAYLOAD)
    record["mark"], record["interval_min"], record["coverage"] = totals.MARK, interval_min, totals.WHOLE
    record["start_min"], record["activity"] = int(start // 60) % totals.START_WRAP_MIN, round(10 * activity)
    record["shares"][0, :4], record["battery"] = (totals.WHOLE - resting, 0, resting, 0), 190
    for name, degrees, full in zip(("lat", "lon"), place or (0, 0), (90, 180), strict=True):
        record[name] = list(round(degrees / full * 2**23).to_bytes(3, "little", signed=True))
    record["fix_age_min"] = 0
    return record.tobytes()


def frame(collar, start, activity, sent=None, interval_min=15, **fields):
    """It is sent as its interval ends, unless `sent` says when."""
    sent = start + 60 * interval_min if sent is None else sent
    return encode_frame(
        TOTALS_FRAME, collar, round(1000 * sent), payload(start, activity, interval_min, **fields)
    )


def receive(pipeline, frames, now):
    """The messages that these frames make when they arrive together."""
    decoder = FrameDecoder(Source("radio"), 0)
    return pipeline.feed(decoder.feed(b"".join(frames), now) + decoder.finish(), now)
