import random
from collections import Counter

import pytest

from herdgate_bridge.wire import framing
from herdgate_bridge.wire.frames import IMU, encode_frame
from herdgate_bridge.wire.framing import MAX_PAYLOAD, SYNC, find_frames


def some_frames(chance):
    """Their payloads hold syncs, headers and whole frames."""
    inner = encode_frame(IMU, 1, 0, b"")
    pieces = [SYNC, inner, inner[:6], bytes(3), chance.randbytes(50)]
    payloads = [b"".join(chance.choices(pieces, k=chance.randrange(4))) for _ in range(20)]
    return [encode_frame(IMU, collar, 0, payload) for collar, payload in enumerate(payloads)]


def flipped(frame, chance):
    damaged = bytearray(frame)
    damaged[chance.randrange(len(frame))] ^= 1 << chance.randrange(8)
    return bytes(damaged)


DAMAGE = {
    "none": lambda frame, _: frame,
    "a bit": flipped,
    "torn": lambda frame, chance: frame[: chance.randrange(len(frame))],
    "noise": lambda frame, chance: chance.choice([SYNC, SYNC[:1], b"\0"]) + frame,
    "too long": lambda *_: encode_frame(IMU, 1, 0, bytes(MAX_PAYLOAD + 1)),
    "the same bit twice": lambda frame, chance: 2 * flipped(frame, chance),
}


@pytest.mark.parametrize("final", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_stretch_taken_at_once_is_found_and_counted_as_when_it_is_walked(damage, final, monkeypatch):
    def found(data, min_stretch_bytes):
        monkeypatch.setattr(framing, "MIN_STRETCH_BYTES", min_stretch_bytes)
        starts, used = find_frames(data, counts := Counter(), final=final)
        return starts.tolist(), used, counts

    for chance in map(random.Random, range(200)):
        frames, place = some_frames(chance), chance.randrange(20)
        frames[place] = DAMAGE[damage](frames[place], chance)
        data = b"".join(frames)
        data = data[: len(data) - chance.randrange(30)]
        assert found(data, 100) == found(data, len(data) + 1)


def test_good_frames_are_not_walked(monkeypatch):
    chance = random.Random(1)
    frames = [
        encode_frame(IMU, collar, 0, chance.randbytes(chance.randrange(1, 999))) for collar in range(999)
    ]
    monkeypatch.setattr(framing, "CRC_RESIDUE", None)  # the walk would find none good
    starts, used = find_frames(b"".join(frames), Counter(), final=False)
    assert (len(starts), used) == (999, sum(map(len, frames)))
