"""A lean reader of frames that hold compact payloads, for the one layout that the default model sends."""

import struct
import zlib

import numpy as np


def read_frames(stream):
    """The totals and the positions, each as an array."""
    totals, places, at = [], [], 0
    while at < len(stream):
        length, collar, sent_ms = struct.unpack_from("<4xH2xIQ", stream, at)
        frame, at = stream[at + 2 : at + 24 + length], at + 24 + length
        if zlib.crc32(frame) != 0x2144DF1C:
            continue
        bits = int.from_bytes(frame[18:-4], "little")
        places.append(
            (collar, (bits >> 36 & 0x7FFFFF) * 180 / 2**23 - 90, (bits >> 59 & 0xFFFFFF) * 360 / 2**24 - 180)
        )
        latest = sent_ms // 900_000 + 4
        newest = latest - (latest - (bits >> 131 & 0x7FF)) % 1792
        bits >>= 152
        for _ in range((8 * length - 152) // 47):
            one, bits = bits & (2**47 - 1), bits >> 47
            code = one >> 38
            shift = max((code >> 6) - 1, 0)
            minutes = (one >> 14 & 63) / 4, (one >> 20 & 63) / 4, (one >> 26 & 63) / 4, (one >> 32 & 63) / 4
            activity = (code - (shift << 6) << shift) / 4
            totals.append((collar, 900 * (newest - (one & 255)), (one >> 8 & 63) / 60, activity, *minutes))
    return np.array(totals), np.array(places)
