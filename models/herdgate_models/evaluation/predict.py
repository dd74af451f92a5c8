"""The states that a gateway would publish for some recordings, as a data frame."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from herdgate.core.behavior.bundle import Bundle
from herdgate.messages import Message, State
from herdgate_bridge.errors import InputError
from herdgate_models.data.bundles import SavedBundle, load_bundle
from herdgate_models.data.datasets import Library
from herdgate_models.data.frames import Table

TEXT_FIELDS = ("animal", "behavior", "posture", "reason", "source")
COLUMNS = ["time", "animal", "behavior", "confidence", "posture", "reason", "source", "window_s"]


def predict(data: Library | Table, bundle: SavedBundle = "default") -> Any:
    """A row for each `state` of `herdgate replay --all`, by animal and time.

    It is a frame of pandas if one was given, and otherwise of polars.
    """
    import polars as pl

    library = Library.of(data)
    states = [
        each.payload for each in _messages(library, load_bundle(bundle)) if isinstance(each.payload, State)
    ]
    if not states:
        raise InputError(
            f"{library.files(library.given)[0]}: no states come of it; "
            "give ax, ay, az in g, or lat, lon in degrees"
        )
    types = {name: pl.String if name in ("time", *TEXT_FIELDS) else pl.Float64 for name in COLUMNS}
    frame = pl.DataFrame({name: [getattr(state, name) for state in states] for name in COLUMNS}, types)
    frame = frame.with_columns(pl.col("time").str.to_datetime("%+", time_zone="UTC")).sort("animal", "time")
    if not library.is_from_pandas:
        return frame
    import pandas as pd

    columns: dict[str, np.ndarray] = {name: frame[name].to_numpy() for name in COLUMNS}
    return pd.DataFrame(columns).assign(time=pd.to_datetime(columns["time"], utc=True))


def _messages(library: Library, bundle: Bundle) -> Iterator[Message]:
    from herdgate.config import Config  # the commands that share this package need neither
    from herdgate.core.pipeline import Pipeline

    playback = library.playback(library.given)
    pipeline = Pipeline(Config(timezone=playback.timezone or "UTC"), bundle, None, everything=True)
    pipeline.use_register(library.register(library.given), None)
    for now, batch in playback.arrivals(library.files(library.given), pipeline.clock_stepped):
        yield from pipeline.feed(batch, now)
    yield from pipeline.finish()
