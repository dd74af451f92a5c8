import gzip
from collections import Counter

import msgspec
import numpy as np
import pytest

from herdgate.config import CaptureSettings, Config
from herdgate.replay.captures import read_captures
from herdgate.service.decoding import Decoding
from herdgate.store.capture_format import LENGTH, VERSION, Header
from herdgate.store.capture_writer import CaptureWriter
from herdgate_bridge.errors import InputError
from herdgate_bridge.serial_ports import Chunk
from herdgate_bridge.wire.source import Source
from support.collar import T0, imu_frame

PORT = Source("/dev/receiver")


def recorder(folder, **settings):
    return CaptureWriter(
        Config(gateway="barn-2", state_dir=folder, capture=CaptureSettings(True, **settings))
    )


def files(folder):
    return sorted((folder / "captures").iterdir())


def samples(batches):
    return [
        (readings.port, readings.collars[who], time, az)
        for batch in batches
        for readings in batch
        for who, time, az in zip(readings.who, readings.time, readings["az"], strict=True)
    ]


def replayed(paths, counts=None, **options):
    return samples(
        batch for _, batch in read_captures(paths, 0, Counter() if counts is None else counts, **options)
    )


def test_collars_without_utc_replay_as_they_were_timed_across_files_and_clock_steps(tmp_path):
    stream = b"".join(imu_frame(collar, second, utc=False) for second in range(100) for collar in (1, 2))
    recording, decoding, live, steps = recorder(tmp_path, rotate_min=1e-9), Decoding(0), [], []
    for turn, at in enumerate(range(0, len(stream), 1001)):
        chunks, step_s = [Chunk(PORT, stream[at : at + 1001])], 5000 * (turn == 7)
        arrival = T0 + 5.37 * turn + 5000 * (turn >= 7)
        recording.write(chunks, arrival, step_s)
        decoding.clock_stepped(step_s)
        live.append(decoding.feed(chunks, arrival))
    assert len(files(tmp_path)) == len(live)
    assert replayed(files(tmp_path)[::-1], on_step=steps.append) == samples(live)
    assert (len(samples(live)), steps) == (2000, [5000])


def test_a_capture_carries_its_mapping(tmp_path):
    mapping = tmp_path / "sketch.toml"
    mapping.write_text('order = ["time", "ax", "ay", "az"]\n[units]\naccelerometer = 1000\n')
    lines = "".join(f"{T0 + n / 10},0,0,1000\n" for n in range(100)).encode()
    recording = recorder(tmp_path)
    recording.write([Chunk(Source("/dev/uno", "csv", animal="daisy", mapping=mapping), lines)], T0)
    recording.close()
    mapping.unlink()
    assert [(animal, az) for _, animal, _, az in replayed(files(tmp_path))] == [("daisy", 1)] * 100


def test_the_cap_drops_the_oldest_whatever_the_clock_says_and_spares_other_files(tmp_path):
    (tmp_path / "captures").mkdir()
    (kept := tmp_path / "captures" / "calving.capture").write_bytes(b"mine")
    recording, noise = recorder(tmp_path, max_mb=1), np.random.default_rng(0)
    for turn in range(300):
        recording.write([Chunk(PORT, noise.bytes(10_000) + imu_frame(1, T0 + turn))], T0 - turn)
        assert sum(path.stat().st_size for path in files(tmp_path)) < 1.05e6
    recording.close()
    seconds = sorted({int(time) - T0 for _, _, time, _ in replayed([*set(files(tmp_path)) - {kept}])})
    assert seconds == list(range(seconds[0], 300)) and len(seconds) > 70
    assert kept.exists()


def test_a_file_that_was_cut_off_or_damaged_gives_what_it_has(tmp_path):
    recording, noise = recorder(tmp_path), np.random.default_rng(0)
    for turn in range(600):
        recording.write([Chunk(PORT, imu_frame(1, T0 + turn, noise.integers(9000, size=(10, 3))))], T0 + turn)
    recording.close()
    (path,) = files(tmp_path)
    whole, data, counts = replayed([path]), path.read_bytes(), Counter()
    for rest in b"", b"\xff" * 9000:
        path.write_bytes(data[: len(data) // 2] + rest)
        part = replayed([path], counts)
        assert len(part) > 1000 and part == whole[: len(part)]


def test_a_folder_that_cannot_be_written_stops_nothing(tmp_path):
    (tmp_path / "captures").touch()
    recording = recorder(tmp_path)
    for _ in range(2):
        recording.write([Chunk(PORT, b"12345")], T0)
    assert recording.counts == {"unrecorded_bytes": 10}


def test_other_files_and_newer_formats_are_refused(tmp_path):
    header = msgspec.msgpack.encode(Header(VERSION + 1, "barn", "run", 1))
    for data, cure in (
        (imu_frame(1, T0), "--format"),
        (gzip.compress(LENGTH.pack(len(header)) + header), "upgrade"),
    ):
        (tmp_path / "x.capture").write_bytes(data)
        with pytest.raises(InputError, match=cure):
            replayed([tmp_path / "x.capture"])
