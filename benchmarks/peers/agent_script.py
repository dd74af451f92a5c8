"""The careful script: bulk reads, NumPy for each frame and window, pynmea2 for each sentence, and one
single-threaded ONNX call for each window. It has no alerts, totals or store.

It runs the agent's own default graph on as many features, worked out by the same kinds of steps.
Usage: agent_script.py CAPTURE BUNDLE
"""

import json
import os
import struct
import sys
import zipfile
import zlib
from collections import defaultdict
from datetime import UTC, datetime

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import onnxruntime
import pynmea2

HEADER = struct.Struct("<BBHHIQ")
IMU_HEADER = struct.Struct("<IBBH")


class Script:
    def __init__(self, bundle, publish):
        with zipfile.ZipFile(bundle) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            heads = [
                head for head in manifest["heads"] if (head["source"], head["target"]) == ("imu", "behavior")
            ]
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            self.session = onnxruntime.InferenceSession(archive.read(heads[0]["name"] + ".onnx"), options)
        self.input = self.session.get_inputs()[0].name
        self.classes, self.width = heads[0]["classes"], len(heads[0]["features"])
        self.window_ms = 1000 * manifest["recipe"]["imu"]["window_s"]
        self.publish = publish
        self.tails = defaultdict(bytes)
        self.windows = {}
        self.states = {}
        self.position_minute = {}

    def feed(self, data, port=0):
        buffer, at = self.tails[port] + data, 0
        while (start := buffer.find(b"\xa5\x5a", at)) >= 0 and start + 20 <= len(buffer):
            kind, _, length, _, collar, time_ms = HEADER.unpack_from(buffer, start + 2)
            end = start + 20 + length
            if length <= 1024 and end + 4 > len(buffer):
                break
            if (
                length > 1024
                or zlib.crc32(buffer[start + 2 : end]).to_bytes(4, "little") != buffer[end : end + 4]
            ):
                at = start + 1
                continue
            if kind == 1:
                self.imu(collar, time_ms, buffer[start + 20 : end])
            elif kind == 2:
                self.gnss(collar, time_ms, buffer[start + 20 : end])
            at = end + 4
        self.tails[port] = buffer[at:]

    def imu(self, collar, time_ms, payload):
        _, sensors, range_g, _ = IMU_HEADER.unpack_from(payload)
        samples = np.frombuffer(payload, "<i2", offset=8).reshape(-1, 3 * sensors.bit_count())
        number = time_ms // self.window_ms
        open_number, parts = self.windows.setdefault(collar, (number, []))
        if number != open_number:
            self.window(collar, (open_number + 1) * self.window_ms, np.concatenate(parts))
            parts = []
            self.windows[collar] = number, parts
        parts.append(samples[:, :3] * np.float32(range_g / 32768))

    def window(self, collar, end_ms, samples):
        mean = samples.mean(axis=0)
        dynamic = samples - mean
        spectrum = np.fft.rfft(dynamic, axis=0)[1:25]
        along = np.abs(spectrum @ (mean / np.linalg.norm(mean))) ** 2
        across = (np.abs(spectrum) ** 2).sum(axis=1) - along
        bands = np.add.reduceat(np.stack([along, across]), np.arange(0, len(along), 2), axis=1).ravel()
        variances = np.concatenate([np.linalg.eigvalsh(dynamic.T @ dynamic), bands]) / len(samples) ** 2
        features = np.resize(np.log(np.abs(variances) + 1e-6), (1, self.width)).astype(np.float32)
        chances = self.session.run(None, {self.input: features})[-1][0]
        state = self.classes[chances.argmax()], end_ms // 60_000
        if state != self.states.get(collar):
            self.states[collar] = state
            self.send(collar, "state", end_ms, {"behavior": state[0], "confidence": float(chances.max())})

    def gnss(self, collar, time_ms, payload):
        fix = {}
        for line in payload.decode("ascii", "replace").splitlines():
            try:
                sentence = pynmea2.parse(line, check=True)
            except pynmea2.ParseError:
                continue
            if isinstance(sentence, pynmea2.RMC) and sentence.status == "A":
                fix["latitude"], fix["longitude"] = sentence.latitude, sentence.longitude
            elif isinstance(sentence, pynmea2.GGA):
                fix["hdop"] = sentence.horizontal_dil
        if "latitude" in fix and self.position_minute.get(collar) != time_ms // 60_000:
            self.position_minute[collar] = time_ms // 60_000
            self.send(collar, "position", time_ms, fix)

    def send(self, collar, leaf, time_ms, fields):
        time = datetime.fromtimestamp(time_ms / 1000, UTC).isoformat()
        self.publish(f"herdgate/farm/animal/{collar}/{leaf}", {"animal": str(collar), "time": time} | fields)


if __name__ == "__main__":
    script = Script(
        sys.argv[2], lambda topic, payload: print(json.dumps({"topic": topic, "payload": payload}))
    )
    with open(sys.argv[1], "rb") as capture:  # noqa: PTH123
        while chunk := capture.read(1 << 20):
            script.feed(chunk)
