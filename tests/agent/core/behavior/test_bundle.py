import io
import tracemalloc
import zipfile

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from herdgate.core.behavior.bundle import MAX_BYTES, Bundle
from herdgate.core.behavior.classifier import smooth
from herdgate.core.behavior.manifest import FORMAT_VERSION
from herdgate.files.bundle_file import load_bundle
from herdgate_bridge.errors import InputError

BUNDLE = load_bundle()
HEAD = BUNDLE.manifest.heads[0]
with zipfile.ZipFile(io.BytesIO(BUNDLE.data)) as archive:
    GRAPHS = {head.name: archive.read(f"{head.name}.onnx") for head in BUNDLE.manifest.heads}


def test_a_flipped_bit_is_refused_or_changes_nothing():
    rows = np.random.default_rng(0).normal(size=(50, len(HEAD.features))).astype(np.float32)
    refused = 0
    for bit in np.random.default_rng(0).integers(0, 8 * len(BUNDLE.data), 200):
        data = bytearray(BUNDLE.data)
        data[bit // 8] ^= 1 << bit % 8
        try:
            damaged = Bundle(bytes(data))
        except InputError:
            refused += 1
        else:
            assert damaged.manifest == BUNDLE.manifest
            np.testing.assert_array_equal(damaged.probabilities(HEAD, rows), BUNDLE.probabilities(HEAD, rows))
    assert refused > 150


@pytest.mark.parametrize(
    ("manifest", "head", "told"),
    [
        ({"format": FORMAT_VERSION + 1}, {}, "upgrade herdgate"),
        ({}, {"sample_outputs": (1 - np.array(HEAD.sample_outputs)).tolist()}, "sample outputs"),
        ({}, {"features": HEAD.features[1:]}, "features and classes"),
        ({}, {"transitions": np.eye(len(HEAD.classes)).tolist()}, "positive transition"),
    ],
)
def test_a_bundle_at_odds_with_itself_is_refused(manifest, head, told):
    with pytest.raises(InputError, match=told):
        Bundle.build(replace(BUNDLE.manifest, heads=(replace(HEAD, **head),), **manifest), GRAPHS)


def test_a_bundle_that_lists_its_units_opens_as_one_that_does_not():
    fields = msgspec.to_builtins(BUNDLE.manifest)
    fields["recipe"]["imu"]["units"] = ["g", "°/s", "µT", "°C"]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("manifest.json", msgspec.json.encode(fields))
        for name, graph in GRAPHS.items():
            archive.writestr(f"{name}.onnx", graph)
    assert Bundle(packed.getvalue()).manifest == BUNDLE.manifest


def test_the_size_limit_is_on_what_unpacks():
    with pytest.raises(InputError, match="limit"):
        Bundle.build(BUNDLE.manifest, GRAPHS | {"padding": bytes(MAX_BYTES)})


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_part_that_lies_about_its_size_is_not_unpacked(method):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        archive.writestr("manifest.json", bytes(2 * MAX_BYTES))
        archive.getinfo("manifest.json").file_size = 10
    tracemalloc.start()
    with pytest.raises(InputError, match="not a usable model bundle"):
        Bundle(packed.getvalue())
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < MAX_BYTES


def test_smoothing_rides_out_a_flicker_and_starts_afresh_after_a_gap():
    chances, who = np.array([[0.9, 0.1], [0.4, 0.6], [0.4, 0.6]]), np.zeros(3, int)
    transitions = np.array([[0.95, 0.05], [0.05, 0.95]])
    smoothed = smooth(chances, who, np.array([False, True, False]), transitions, np.ones((1, 2)))
    assert smoothed.argmax(axis=1).tolist() == [0, 0, 1]
