"""The features of recordings as a table, made piece by piece."""

from collections.abc import Iterator

import numpy as np

from herdgate.core import grouped
from herdgate.core.behavior.manifest import Origin
from herdgate.core.features.gps import ABOUT_STEP
from herdgate.core.features.recipe import Recipe
from herdgate_bridge.readings import Array
from herdgate_models.data.datasets import Library, labelled
from herdgate_models.data.extraction import extract, feature_names, needed


def feature_table(library: Library, features: Recipe, source: Origin = "imu") -> Iterator[dict[str, Array]]:
    """Columns for each piece: `time`, `animal`, any labels, then the features.

    A window or step of which no feature is known gets no row.
    """
    dataset, features = library.dataset(library.given), needed(features, source)
    animals = np.array(dataset.recordings.animals)
    names = feature_names(features, source)
    for rows in extract(dataset.recordings, features, source):
        known = np.flatnonzero(np.any([np.isfinite(rows.get(name)) for name in names], axis=0))
        rows = rows.take(known[np.argsort(grouped.key(rows.who[known], rows.time[known]), kind="stable")])
        labels: dict[str, Array] = {
            target: labelled(rows, dataset.labels, target, features, source)[0]["label"].astype(str)
            for target in dataset.labels.groups
        }
        about = ("samples",) if source == "imu" else ABOUT_STEP
        if len(rows):
            values = {name: rows.get(name) for name in about + names}
            yield {"time": rows.time, "animal": animals[rows.who], **labels, **values}
