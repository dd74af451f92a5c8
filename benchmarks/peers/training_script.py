"""The IMU paper by pandas and scikit-learn: `features TABLE OUT` or `train TABLE OUT CLASSIFIER`."""

import os
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as herdgate does: idle threads would only spin

import numpy as np
import pandas as pd

CHANNELS = ["ax", "ay", "az", "gx", "gy", "gz"]
WINDOW_S = 5


def features(path: str) -> pd.DataFrame:
    types = {"animal": "category", "behavior": "category"} | dict.fromkeys(CHANNELS, "float32")
    table = pd.read_csv(path, dtype=types)
    table["time"] = (table.time // WINDOW_S + 1) * WINDOW_S
    windows = table.groupby(["animal", "time"], observed=True)
    moments = windows[CHANNELS].agg(["mean", "std", "skew"])
    moments.columns = ["_".join(name) for name in moments.columns]
    votes = table.groupby(["animal", "time", "behavior"], observed=True).size().unstack(fill_value=0)
    return moments.assign(behavior=votes.idxmax(axis=1))[windows.size() >= 5].reset_index()


def train(table: pd.DataFrame, out: str, classifier: str) -> None:
    import onnxruntime
    from skl2onnx import to_onnx
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import accuracy_score, cohen_kappa_score, f1_score
    from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
        "extra-trees": ExtraTreesClassifier(max_leaf_nodes=512, random_state=0),
    }[classifier]
    x, y = table.filter(regex="_").to_numpy(np.float32), pd.factorize(table.behavior)[0]
    predicted = cross_val_predict(model, x, y, groups=table.animal.cat.codes, cv=LeaveOneGroupOut())
    for animal, rows in table.groupby("animal", observed=True).indices.items():
        both = y[rows], predicted[rows]
        print(animal, accuracy_score(*both), f1_score(*both, average="macro"), cohen_kappa_score(*both))
    graph = to_onnx(model.fit(x, y), x[:1], options={"zipmap": False}).SerializeToString()
    chances = onnxruntime.InferenceSession(graph).run(None, {"X": x})[1]
    assert np.mean(np.abs(chances - model.predict_proba(x)).max(axis=1) > 0.01) < 0.001
    Path(out).write_bytes(graph)


if __name__ == "__main__":
    job, source, target, *rest = sys.argv[1:]
    if job == "train":
        train(features(source), target, *rest)
    else:
        result = features(source)
        result.assign(time=pd.to_datetime(result.time, unit="s", utc=True)).to_csv(target, index=False)
