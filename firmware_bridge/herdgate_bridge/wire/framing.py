"""Finding the good frames in a stream of bytes.

`find_frames` is the rule: a frame is a sync, a length that fits, and a CRC that is right. Most streams are
nothing but good frames, so it first tries to take a long stretch of them at once, which is much faster.
"""

import struct
import zlib
from collections import Counter

import numpy as np

from herdgate_bridge.readings import Array

SYNC = b"\xa5\x5a"
MAX_PAYLOAD = 1024
HEADER = np.dtype(
    [("sync", "<u2"), ("kind", "u1"), ("flags", "u1"), ("length", "<u2"),
     ("sequence", "<u2"), ("collar", "<u4"), ("time_ms", "<u8")]
)  # fmt: skip
CRC_BYTES = 4
OVERHEAD = HEADER.itemsize + CRC_BYTES
SYNC_AND_LENGTH = struct.Struct("<2s2xH")
CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any bytes followed by their own CRC-32
SEAM = 0x854AE409  # the CRC-32 of these four bytes followed by SYNC is 0, which is where a CRC-32 starts
MIN_STRETCH_BYTES = 1 << 17  # fewer are quicker to walk


def find_frames(buffer: bytes, counts: Counter[str], *, final: bool) -> tuple[Array, int]:
    """Where the good frames start, and how many bytes are done with. Unless `final`, a torn frame waits."""
    size, peek, crc32 = len(buffer), SYNC_AND_LENGTH.unpack_from, zlib.crc32
    stretch, at = _good_stretch(buffer)
    starts, last = [], size - SYNC_AND_LENGTH.size
    while at <= last:
        sync, length = peek(buffer, at)
        if sync == SYNC and length <= MAX_PAYLOAD:
            end = at + OVERHEAD + length
            if end <= size and crc32(buffer[at + 2 : end]) == CRC_RESIDUE:
                starts.append(at)
                at = end
                continue
            if end > size and not final:
                break
        if sync == SYNC:
            counts["bad_frames"] += 1
        at = buffer.find(SYNC, at + 1)
        if at < 0:
            at = size - 1 if buffer.endswith(SYNC[:1]) else size
    return np.concatenate([stretch, np.array(starts, np.intp)]), size if final else at


def _good_stretch(buffer: bytes) -> tuple[Array, int]:
    """The frames that follow one another from the buffer's start, and their end; or none, if any is bad."""
    if len(buffer) >= MIN_STRETCH_BYTES and buffer.startswith(SYNC):
        starts, ends = _chain(buffer)
        if len(starts) and _are_all_good(buffer, ends):
            return starts, int(ends[-1])
    return np.empty(0, np.intp), 0


def _chain(buffer: bytes) -> tuple[Array, Array]:
    """Where frames start and end by their lengths, from the first byte up to the first break."""
    chars = np.frombuffer(buffer, np.uint8)
    starts = (chars[:-OVERHEAD] == SYNC[0]).nonzero()[0]
    starts = starts[chars[1:][starts] == SYNC[1]]
    lengths = _at_every_byte(chars[4:], "<u2")[starts]
    ends = starts + OVERHEAD + lengths
    whole = (lengths <= MAX_PAYLOAD) & (ends <= len(buffer))
    # A payload may hold the bytes of a sync by chance, but that is hardly ever the first after a frame's end.
    is_next = np.zeros(len(starts) + 1, bool)
    is_next[0] = is_next[starts.searchsorted(ends[whole])] = True
    kept = whole & is_next[:-1]
    starts, ends = starts[kept], ends[kept]
    breaks = (starts != np.concatenate([[0], ends[:-1]])).nonzero()[0]
    count = breaks[0] if len(breaks) else len(starts)
    return starts[:count], ends[:count]


def _are_all_good(buffer: bytes, ends: Array) -> bool:
    """One CRC checks a whole chain, and lets damage pass as rarely as a frame's own does.

    With `SEAM` folded into its CRC, a good frame and the next sync bring a running CRC back to its start.
    """
    chars = np.frombuffer(buffer, np.uint8, ends[-1]).copy()
    _at_every_byte(chars, "<u4")[ends - CRC_BYTES] ^= SEAM
    return zlib.crc32(SYNC, zlib.crc32(chars[len(SYNC) :].data)) == 0


def _at_every_byte(chars: Array, dtype: str) -> Array:
    """A view of the number that begins at each byte."""
    return np.ndarray(len(chars) - np.dtype(dtype).itemsize + 1, dtype, chars, strides=1)
