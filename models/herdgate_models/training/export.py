"""Fitted models to ONNX graphs, and the proof that a bundle of them says what scikit-learn says."""

import time
import warnings
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from herdgate.core.behavior.bundle import MAX_BYTES, Bundle, open_graph, run
from herdgate.core.behavior.manifest import Calibration, Head, Manifest
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_models.data.classes import counts_toward
from herdgate_models.training.classifiers import Estimator
from herdgate_models.training.examples import Examples
from herdgate_models.training.fitting import MIN_CHANCE, Fitted
from herdgate_models.training.plan import HeadPlan

OPSETS = {"": 17, "ai.onnx.ml": 3}
TOLERANCE = 0.01  # of a probability
MAX_DISAGREEING = 0.001  # the share of rows that rounding to 32 bits may put across a threshold
SAMPLES = 8
NODE_BYTES = 40  # a node of a tree takes at least this much in a graph


@dataclass
class Exported:
    """One head as an ONNX graph, with what scikit-learn says of its training rows."""

    head: Head
    graph: bytes
    x: Array  # the training rows
    expected: Array  # their probabilities


def export(plan: HeadPlan, examples: Examples, fitted: Fitted, calibration: Calibration) -> Exported:
    assert plan.target
    rows = examples.x[examples.taught >= 0]
    x, expected = np.ascontiguousarray(rows[:, fitted.columns]), fitted.probabilities(rows)
    trees = np.ravel(np.array(getattr(fitted.estimator, "estimators_", []), object))
    _require_small(NODE_BYTES * sum(tree.tree_.node_count for tree in trees))
    graph = _graph(fitted)
    _require_small(len(graph))
    samples = x[np.linspace(0, len(x) - 1, SAMPLES).astype(int)]
    head = Head(
        name=plan.title,
        target=plan.target,
        source=plan.source,
        features=tuple(examples.names[column] for column in fitted.columns),
        classes=tuple(examples.classes),
        counts_toward=counts_toward(examples.classes, plan.target, plan.counts_toward),
        sample_inputs=samples.tolist(),
        sample_outputs=run(open_graph(graph), samples).tolist(),
        transitions=None if fitted.transitions is None else fitted.transitions.tolist(),
        familiar=fitted.familiar,
        calibration=calibration,
        count_weights=fitted.count_weights,
        trained_on=examples.spans(),
    )
    return Exported(head, graph, x, expected)


def pack(manifest: Manifest, parts: list[Exported]) -> tuple[Bundle, dict[str, dict[str, float]]]:
    """The bundle, once it agrees with scikit-learn on the training rows, and each head's size and speed."""
    _require_small(sum(len(part.graph) for part in parts))
    graphs = {part.head.name: part.graph for part in parts}
    bundle = Bundle.build(replace(manifest, heads=tuple(part.head for part in parts)), graphs)
    figures = {}
    for part in parts:
        began = time.process_time()
        chances = bundle.probabilities(part.head, part.x)
        spent_s = time.process_time() - began
        difference = np.abs(chances - part.expected).max(axis=1)
        disagreeing = np.count_nonzero(~(difference <= TOLERANCE))
        if disagreeing > MAX_DISAGREEING * len(part.x):
            raise InputError(
                f"{part.head.name}: ONNX and scikit-learn disagree on {disagreeing} of {len(part.x)} "
                "training rows, so no bundle is written; try another --classifier"
            )
        figures[part.head.name] = {
            "bytes": len(part.graph),
            "microseconds_per_row": 1e6 * spent_s / len(part.x),
            "rows_compared": len(part.x),
            "largest_difference": float(difference.max()),
        }
    return bundle, figures


def _require_small(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"the model takes over {size / 1e6:.0f} MB, and a gateway accepts {MAX_BYTES / 1e6:.0f}; "
            "use fewer or smaller trees (n_estimators, max_leaf_nodes) or another --classifier"
        )


def _graph(fitted: Fitted) -> bytes:
    from onnx import helper, numpy_helper
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType

    estimator = _convertible(fitted.estimator)
    warnings.filterwarnings("ignore", "Attribute `prob[AB]_`", FutureWarning)  # skl2onnx reads an SVM's
    model = convert_sklearn(
        estimator,
        "herdgate",
        [("features", FloatTensorType([None, len(fitted.columns)]))],
        options={id(estimator): {"zipmap": False}},
        target_opset=OPSETS,
    )
    graph = model.graph
    if fitted.temperature != 1:
        constants = {"least_chance": MIN_CHANCE, "temperature": fitted.temperature}
        graph.initializer.extend(
            numpy_helper.from_array(np.array(value, np.float32), name) for name, value in constants.items()
        )
        graph.node.extend(
            [
                helper.make_node("Max", [graph.output[-1].name, "least_chance"], ["floored"]),
                helper.make_node("Log", ["floored"], ["logarithms"]),
                helper.make_node("Div", ["logarithms", "temperature"], ["cooled"]),
                helper.make_node("Softmax", ["cooled"], ["calibrated"], axis=1),
            ]
        )
        graph.output[-1].name = "calibrated"
    del model.opset_import[:]  # skl2onnx lists them in an order that changes from run to run
    model.opset_import.extend(helper.make_opsetid(*each) for each in OPSETS.items())
    return bytes(model.SerializeToString())


def _convertible(estimator: Estimator) -> Estimator:
    """The same function, as an estimator that skl2onnx converts rightly."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        return Pipeline([(name, _convertible(step)) for name, step in estimator.steps])
    # skl2onnx knows no balanced forest, and gets the probabilities of a two-class discriminant wrong.
    equivalents = {
        "BalancedRandomForestClassifier": RandomForestClassifier,
        "LinearDiscriminantAnalysis": LogisticRegression,
        "PriorAdjustedLogistic": LogisticRegression,
    }
    if type(estimator).__name__ not in equivalents:
        return estimator
    equivalent = equivalents[type(estimator).__name__]()
    vars(equivalent).update({name: value for name, value in vars(estimator).items() if name.endswith("_")})
    return equivalent
