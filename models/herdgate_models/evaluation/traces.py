"""What was observed and predicted, over time and along a track, for the report's plots."""

import numpy as np

from herdgate.core.geo import LocalFrame
from herdgate_bridge.readings import Array, Rows
from herdgate_models.data.recordings import Recordings
from herdgate_models.evaluation.scores import Figures

TIMELINES, TIMELINE_ROWS = 8, 1000


def timelines(truth: Array, predicted: Array, group: Array, groups: list[str], time: Array) -> Figures:
    """The first labelled rows of the groups that have the most labels."""
    both = (truth >= 0) & (predicted >= 0)
    counts = np.bincount(group[both])
    lines = {}
    for number in np.sort(np.argsort(-counts, kind="stable")[: min(TIMELINES, np.count_nonzero(counts))]):
        rows = np.flatnonzero(both & (group == number))[:TIMELINE_ROWS]
        lines[groups[number]] = {
            "time": time[rows].tolist(),
            "observed": truth[rows].tolist(),
            "predicted": predicted[rows].tolist(),
        }
    return lines


def track(
    all_recordings: list[Recordings], rows: Rows, truth: Array, predicted: dict[str, Array]
) -> Figures | None:
    """Where the most labelled animal was at each label, in meters east and north of her first."""
    who = int(np.bincount(rows.who[truth >= 0]).argmax())
    own = np.flatnonzero((rows.who == who) & (truth >= 0))[:TIMELINE_ROWS]
    for recordings in all_recordings:  # each one's animals are numbered after those of the one before
        if who < len(recordings.animals):
            break
        who -= len(recordings.animals)
    fixes = Rows.concat(
        [each.take(each.who == who) for batch in recordings.batches({"fix"}) for each in batch]
    )
    if not len(fixes):
        return None
    fixes = fixes.take(np.argsort(fixes.time))
    lat = np.interp(rows.time[own], fixes.time, fixes["lat"])
    lon = np.interp(rows.time[own], fixes.time, np.unwrap(fixes["lon"], period=360))
    east_m, north_m = LocalFrame(lat[0], lon[0]).to_meters(lat, lon)
    return {
        "animal": recordings.animals[who],
        "east_m": east_m.round(1).tolist(),
        "north_m": north_m.round(1).tolist(),
        "observed": truth[own].tolist(),
        "predicted": {name: classes[own].tolist() for name, classes in predicted.items()},
    }
