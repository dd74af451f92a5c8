"""Small bundles that behave as a test wants, and the messages of an order."""

import hashlib

import msgspec
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from herdgate.core.behavior.bundle import Bundle
from herdgate.core.behavior.manifest import Head, Manifest
from herdgate.core.features.recipe import ImuRecipe, Recipe
from herdgate.plugins.model_updates.orders import CHUNK_BYTES, Chunk, Order, push_root


def always(behavior, *, feature="gravity_g", breaks=False, padding=0, window_s=5):
    """A bundle that always says `behavior`. One that `breaks` passes its samples and gives NaN on a cow."""
    weights = {"slope": [[0, 0]], "bias": [[9, 0]], "sign": [[-1 if breaks else 0]]}
    steps = [
        ("Gemm", ["x", "slope", "bias"], ["logits"]),
        ("MatMul", ["x", "sign"], ["signed"]),
        ("Sqrt", ["signed"], ["root"]),
        ("Add", ["logits", "root"], ["sum"]),
        ("Softmax", ["sum"], ["y"]),
    ]
    graph = helper.make_graph(
        [helper.make_node(*step) for step in steps],
        "always",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 1])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, 2])],
        [numpy_helper.from_array(np.array(value, np.float32), name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    totals = {behavior: behavior} if behavior in ("grazing", "ruminating", "resting", "walking") else {}
    head = Head("imu", "behavior", "imu", (feature,), (behavior, "other"), totals, [[0.0]], [[1.0, 0.0]])
    recipe = Recipe(ImuRecipe(sets=("moments",), window_s=window_s, hop_s=window_s))
    graphs = {"imu": model.SerializeToString(), "padding": np.random.default_rng(0).bytes(padding)}
    return Bundle.build(Manifest(behavior, recipe, (head,)), graphs)


def push_messages(key, data, serial, *, farm="hill", gateway=None, **fields):
    """The payloads by topic, the order first. Without a key it is unsigned."""
    fields = {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()} | fields
    order, root = Order(farm, gateway, serial, "push", **fields), push_root(farm, gateway)
    messages = {f"{root}/order": order.signed(key) if key else order}
    for number, start in enumerate(range(0, len(data), CHUNK_BYTES)):
        messages[f"{root}/chunk/{number}"] = Chunk(serial, data[start : start + CHUNK_BYTES])
    return {topic: msgspec.json.encode(each) for topic, each in messages.items()}


def rollback_messages(key, model, serial, gateway=None):
    order = Order("hill", gateway, serial, "rollback", leave={"barn": model}).signed(key)
    return {f"{push_root('hill', gateway)}/order": msgspec.json.encode(order)}
