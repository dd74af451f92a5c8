"""A head's ONNX graph as a C function, one operator at a time.

The function works on one row, in an array of floats called `work`: the inputs are at its start, and each
result has a stretch of it. A result takes the place of its input when nothing else reads that.

emlearn would not serve: it starts from scikit-learn's objects, which a bundle does not hold.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_models.firmware.c_source import Header, c_float
from herdgate_models.firmware.forest import add_forest

Attributes = dict[str, Any]
ELEMENTWISE = {
    "Add": "{} + {}",
    "Sub": "{} - {}",
    "Mul": "{} * {}",
    "Div": "{} / {}",
    "Max": "hg_max({}, {})",
    "Relu": "hg_max({}, 0)",
    "Log": "hg_log({})",
    "Sigmoid": "hg_sigmoid({})",
    "Tanh": "2 * hg_sigmoid(2 * {}) - 1",
}
TAKE_A_SCALER = ("LinearClassifier", "MatMul", "Cast")
CURE = "train it again with --classifier logistic, mlp or extra-trees"


@dataclass(frozen=True)
class Stretch:
    """Where in `work` a result is. `spent` says that nothing reads it after the operator at hand."""

    start: int
    size: int
    spent: bool = True
    scaler: tuple[Array, Array] | None = None  # offsets and scales that are still to be applied

    @property
    def pointer(self) -> str:
        return f"work + {self.start}" if self.start else "work"

    @property
    def element(self) -> str:
        return f"work[{self.start} + i]" if self.start else "work[i]"


Operand = Stretch | Array


class Translation:
    """Adds one graph to a header: its tables, and the function `name`."""

    def __init__(self, header: Header, name: str, graph: bytes, inputs: int) -> None:
        self._header, self._name = header, name
        self._statements: list[str] = []
        self.work_floats = inputs
        chances = self._translate(onnx.load_from_string(graph).graph, Stretch(0, inputs))
        body = [f"    {statement}" for statement in [*self._statements, f"return {chances.pointer};"]]
        header.add("", f"static inline float *{name}(float *work) {{", *body, "}", "")

    def _translate(self, graph: onnx.GraphProto, inputs: Stretch) -> Stretch:
        operators: dict[str, Callable[..., Stretch]] = {
            "Scaler": self._scaler,
            "LinearClassifier": self._linear,
            "TreeEnsembleClassifier": self._trees,
            "MatMul": self._matrix_product,
            "Normalizer": self._normalizer,
            "Softmax": self._softmax,
            "Concat": self._concat,
            "Identity": self._same,
            "Cast": self._same,  # of floats to floats
        }
        nodes = _needed_nodes(graph)
        for node in nodes:
            if node.op_type not in operators and node.op_type not in ELEMENTWISE:
                raise InputError(f"its graph uses {node.op_type}, which a collar does not have; {CURE}")
        constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        results = {graph.input[0].name: inputs}
        readers = Counter(name for node in nodes for name in node.input)
        for node in nodes:
            readers.subtract(node.input)
            operands = [
                constants[name] if name in constants else replace(results[name], spent=not readers[name])
                for name in node.input
            ]
            if node.op_type not in TAKE_A_SCALER and any(getattr(each, "scaler", None) for each in operands):
                raise InputError(f"its graph scales the inputs of {node.op_type}; {CURE}")
            if node.op_type in ELEMENTWISE:
                result = self._elementwise(ELEMENTWISE[node.op_type], *operands)
            else:
                attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
                result = operators[node.op_type](attributes, *operands)
            results[node.output[-1]] = result
        return results[graph.output[-1].name]

    def _new(self, size: int) -> Stretch:
        self.work_floats += size
        return Stretch(self.work_floats - size, size)

    def _table_name(self, part: object = "") -> str:
        return f"{self._name.upper()}_{len(self._statements)}{part}"

    def _elementwise(self, formula: str, *operands: Operand, into: Stretch | None = None) -> Stretch:
        first = next(each for each in operands if isinstance(each, Stretch))
        if any(each.size != first.size for each in operands if isinstance(each, Stretch)):
            raise InputError(f"its graph joins results of different sizes; {CURE}")
        into = into or (first if first.spent else self._new(first.size))
        words = []
        for letter, operand in zip("ABC", operands, strict=False):
            if isinstance(operand, Stretch):
                words.append(operand.element)
            elif operand.size == 1:
                words.append(c_float(operand.item()))
            else:
                words.append(f"{self._header.table(self._table_name(letter), operand)}[i]")
        if (value := formula.format(*words)) != into.element:
            self._statements.append(f"for (int i = 0; i < {first.size}; i++) {into.element} = {value};")
        return into

    def _in_place(self, function: str, values: Stretch) -> Stretch:
        values = self._elementwise("{}", values)
        self._statements.append(f"{function}({values.pointer}, {values.size});")
        return values

    def _same(self, attributes: Attributes, values: Stretch) -> Stretch:
        return replace(self._elementwise("{}", values), scaler=values.scaler)

    def _scaler(self, attributes: Attributes, values: Stretch) -> Stretch:
        """Nothing is done yet: a product that follows takes the scaler into its weights, and saves flash."""
        values = self._elementwise("{}", values)
        return replace(values, scaler=(np.array(attributes["offset"]), np.array(attributes["scale"])))

    def _matrix_product(self, attributes: Attributes, values: Stretch, matrix: Array) -> Stretch:
        offset, scale = values.scaler or (np.zeros(values.size), np.ones(values.size))
        matrix = matrix * scale[:, None]
        biases = np.array(attributes.get("intercepts", 0)) - offset @ matrix
        product = self._new(matrix.shape[1])
        weights = self._header.table(self._table_name(), np.column_stack([biases, matrix.T]))
        self._statements.append(
            f"hg_multiply({values.pointer}, {values.size}, {weights}, {product.size}, {product.pointer});"
        )
        return product

    def _linear(self, attributes: Attributes, values: Stretch) -> Stretch:
        weights = np.reshape(attributes["coefficients"], (-1, values.size))
        return self._chances(attributes, self._matrix_product(attributes, values, weights.T))

    def _trees(self, attributes: Attributes, values: Stretch) -> Stretch:
        forest = self._table_name()
        scores = self._new(add_forest(self._header, forest, attributes))
        self._statements.append(f"hg_vote(&{forest}, {values.pointer}, {scores.pointer}, {scores.size});")
        if "base_values" in attributes:
            scores = self._elementwise("{} + {}", scores, np.array(attributes["base_values"]))
        return self._chances(attributes, scores)

    def _chances(self, attributes: Attributes, scores: Stretch) -> Stretch:
        """A classifier's last step. A lone score is that of the second of two classes."""
        transform = attributes.get("post_transform", b"NONE").decode()
        if transform == "SOFTMAX":
            scores = self._softmax({}, scores)
        elif transform == "LOGISTIC":
            scores = self._elementwise(ELEMENTWISE["Sigmoid"], scores)
        elif transform != "NONE":
            raise InputError(f"its graph uses {transform}, which a collar does not have; {CURE}")
        if scores.size > 1:
            return scores
        first_class = self._elementwise("1 - {}", scores, into=self._new(1))
        return self._concat({}, first_class, scores)

    def _normalizer(self, attributes: Attributes, values: Stretch) -> Stretch:
        if attributes["norm"] != b"L1":
            raise InputError(f"its graph has a norm other than L1; {CURE}")
        return self._in_place("hg_normalize", values)

    def _softmax(self, attributes: Attributes, values: Stretch) -> Stretch:
        return self._in_place("hg_softmax", values)

    def _concat(self, attributes: Attributes, *parts: Stretch) -> Stretch:
        start = self.work_floats
        for part in parts:
            self._elementwise("{}", part, into=self._new(part.size))
        return Stretch(start, self.work_floats - start)


def _needed_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes that the probabilities depend on, in order. The others make the label."""
    needed, nodes = {graph.output[-1].name}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    return nodes[::-1]
