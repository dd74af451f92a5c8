"""A bundle is one zip file: `manifest.json` and an ONNX graph for each head. Opening checks it."""

import hashlib
import io
import zipfile
from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from herdgate.core.behavior.manifest import FORMAT_VERSION, Head, Manifest
from herdgate.core.features.gps import GPS_SETS
from herdgate.core.features.imu import IMU_SETS
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_bridge.unpacking import open_zip, read_member

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

MAX_BYTES = 16_000_000  # unpacked; a tree ensemble takes several times its size once loaded
SAMPLE_TOLERANCE = 1e-3


class Bundle:
    """A model, opened and checked: its manifest, and a session of onnxruntime for each head in use."""

    def __init__(self, data: bytes, origin: str = "bundle") -> None:
        """Open and check a bundle's bytes. `origin` names it in errors."""
        self.data = data
        # Each is opened when it is first used, since it takes memory and a farm seldom needs every head.
        self._sessions: dict[str, InferenceSession] = {}
        try:
            self.manifest, graphs = _unpack(data)
            for head in self.manifest.heads:
                self._check(head, graphs[head.name])
        except Exception as error:  # onnxruntime's own errors share no base but this
            raise InputError(f"{origin}: not a usable model bundle: {error}") from error
        self.id = f"{self.manifest.name}-{hashlib.sha256(data).hexdigest()[:8]}"

    @classmethod
    def build(cls, manifest: Manifest, graphs: Mapping[str, bytes]) -> "Bundle":
        """Pack a bundle. The same parts always give the same bytes."""
        parts = {"manifest.json": msgspec.json.encode(manifest)}
        parts |= {f"{name}.onnx": graph for name, graph in graphs.items()}
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in parts.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return cls(packed.getvalue(), manifest.name)

    def graph(self, head: Head) -> bytes:
        """A head's ONNX graph."""
        return _unpack(self.data)[1][head.name]

    def probabilities(self, head: Head, features: Array) -> Array:
        if head.name not in self._sessions:
            self._sessions[head.name] = open_graph(self.graph(head))
        return run(self._sessions[head.name], features)

    def _check(self, head: Head, graph: bytes) -> None:
        outputs = run(open_graph(graph), np.array(head.sample_inputs, np.float32))
        classes = len(head.classes)
        takes_its_features = len(head.sample_inputs[0]) == len(head.features)
        if not takes_its_features or outputs.shape != (len(head.sample_outputs), classes):
            raise ValueError(f"head {head.name} does not have the features and classes that it lists")
        if not np.allclose(outputs, head.sample_outputs, atol=SAMPLE_TOLERANCE):
            raise ValueError(f"head {head.name} does not give its sample outputs")
        if head.transitions and not (
            np.shape(head.transitions) == (classes, classes) and np.min(head.transitions) > 0
        ):
            raise ValueError(f"head {head.name} needs a positive transition between each two classes")
        if head.count_weights is not None and len(head.count_weights) != classes:
            raise ValueError(f"head {head.name} needs a count weight for each class")
        if (familiar := head.familiar) and not (
            np.shape(familiar.centers) == np.shape(familiar.spreads) == (classes, len(head.features))
            and len(familiar.untaught_odds) == classes
        ):
            raise ValueError(f"head {head.name} needs a center and a spread for each class and feature")


def _unpack(data: bytes) -> tuple[Manifest, dict[str, bytes]]:
    too_large = ValueError(f"it is over the gateway's limit of {MAX_BYTES // 1_000_000} MB")
    if len(data) > MAX_BYTES:
        raise too_large
    with open_zip(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise too_large
        fields = msgspec.json.decode(read_member(archive, "manifest.json"))
        if fields["format"] > FORMAT_VERSION:
            raise ValueError(f"it has format {fields['format']}; upgrade herdgate")
        # Format 1 allows a list of the standard units here. Samples never come in any others.
        fields["recipe"].get("imu", {}).pop("units", None)
        if fields["format"] == 1:  # its heads were taught, and scored, on windows that cut bursts
            fields["recipe"].setdefault("imu", {}).setdefault("align_bursts", False)
        manifest = msgspec.convert(fields, Manifest)
        recipe = manifest.recipe
        if unknown := (set(recipe.imu.sets) - set(IMU_SETS)) | (set(recipe.gps.sets) - set(GPS_SETS)):
            raise ValueError(f"it needs the feature set {min(unknown)!r}; upgrade herdgate")
        return manifest, {head.name: read_member(archive, f"{head.name}.onnx") for head in manifest.heads}


def open_graph(graph: bytes) -> "InferenceSession":
    import onnxruntime  # not every command that can take a bundle is given one

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # more would spin between calls
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def run(session: "InferenceSession", features: Array) -> Array:
    return session.run(None, {session.get_inputs()[0].name: features})[-1]
