"""Recordings through the agent's own extractor, piece by piece, and the labels of what comes out."""

import zlib
from collections.abc import Collection, Iterator
from functools import cache

import numpy as np
from msgspec.structs import replace

from herdgate.core import grouped
from herdgate.core.admission import Admission
from herdgate.core.behavior.manifest import Origin
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.features.extractor import Extract, Extractor
from herdgate.core.features.gps import ABOUT_STEP, FIXES_LEAD_S
from herdgate.core.features.imu import ABOUT_WINDOW
from herdgate.core.features.recipe import GpsRecipe, Recipe
from herdgate.core.state import HerdState
from herdgate_bridge.readings import ACCELEROMETER, Array, Kind, Readings, Rows
from herdgate_models.data.augmentations import AUGMENTATIONS
from herdgate_models.data.labels import Labels, vote
from herdgate_models.data.recordings import Recordings

WARM_UP_HOPS = 60  # a smoother has forgotten what lies further from a label than this
HISTORY_S = 12 * HOUR_S  # no feature looks further: a span, the past before it and a gap, of 4 h at most


def hop_s(features: Recipe, source: Origin) -> float:
    return features.imu.hop_s if source == "imu" else features.gps.step_s


def extract(
    recordings: Recordings,
    features: Recipe,
    source: Origin,
    change: str = "",
    seed: int = 0,
    around: Labels | None = None,
) -> Iterator[Rows]:
    """The IMU windows or GPS steps of some recordings. `change` names augmentations, joined by `+`.

    With `around`, readings far from all those labels are passed over. A gateway records the whole herd for
    days, and an observer watches a few cows for hours.
    """
    mixed = features.mixed and source == "imu"
    kinds: set[Kind] = {"imu"} if source == "imu" else {"fix"}
    if mixed:
        kinds.add("fix")
    far_s = HISTORY_S + (WARM_UP_HOPS + features.imu.shifts) * hop_s(features, source)

    def wanted(batch: list[Readings]) -> Iterator[Readings]:
        for readings in batch:
            if around is None or (near := around.near(readings, far_s, far_s)).all():
                yield readings
            elif near.any():
                yield readings.take(near)

    def changed(readings: Readings) -> Readings:
        for name in filter(None, change.split("+")):
            readings = AUGMENTATIONS[name](readings, zlib.crc32(f"{seed} {name}".encode()))
        return readings

    batches = (list(map(changed, wanted(batch))) for batch in recordings.batches(kinds))
    stream = (each for batch in batches for each in (_interleaved(batch) if mixed else batch))
    for each in _extracts(stream, recordings.animals, features):
        if len(rows := each.windows if source == "imu" else each.steps):
            yield rows


def extract_near(labels: Labels, pieces: Iterator[Rows], features: Recipe, source: Origin) -> Rows:
    """The rows that have a label or lead up to one, sorted by animal and time."""
    reach_s = WARM_UP_HOPS * hop_s(features, source)
    before_s = features.imu.window_s if source == "imu" else reach_s
    rows = Rows.concat(
        [piece.take(np.flatnonzero(labels.near(piece, before_s, reach_s))) for piece in pieces]
    )
    return rows.take(np.unique(grouped.key(rows.who, rows.time), return_index=True)[1])


def label(rows: Rows, labels: Rows, features: Recipe, source: Origin) -> tuple[Array, Array]:
    """`labels.vote` for windows, which are timed at their end, or steps, which are timed at their middle."""
    if source == "imu":
        imu = features.imu
        observed_s = rows["seconds"].clip(1e-3) * imu.window_s / imu.hop_s
        return vote(labels, rows, imu.window_s, observed_s, rows["samples"])
    step_s = features.gps.step_s
    ends = Rows(rows.who, rows.time + step_s / 2)
    return vote(labels, ends, step_s, np.full(len(rows), step_s), np.full(len(rows), np.nan))


@cache
def feature_names(features: Recipe, source: Origin) -> tuple[str, ...]:
    """The features that the agent computes by a recipe, found by giving it a short made-up recording."""
    start, gps = 20_000.0 * DAY_S, features.gps
    fix_times = start + np.arange(-4, 3 + 3 * gps.span_s // gps.step_s) * float(gps.step_s)
    times = start + np.linspace(0, features.imu.hop_s, 20, endpoint=False)

    def readings(kind: Kind, time: Array, names: tuple[str, ...], value: float) -> Readings:
        columns = {name: np.full(len(time), value) for name in names}
        return Readings(np.zeros(len(time), np.intp), time, columns, kind=kind, collars=["probe"])

    stream = [
        readings("fix", fix_times, ("lat", "lon"), 45),
        readings("imu", times, ACCELEROMETER + features.imu.channels, 0.6),
    ]
    with np.errstate(all="ignore"):
        extracts = list(_extracts(iter(stream), ["probe"], features))
    names = dict.fromkeys(
        name for each in extracts for name in (each.windows if source == "imu" else each.steps).columns
    )
    return tuple(name for name in names if name not in ABOUT_WINDOW + ABOUT_STEP)


def narrowed(features: Recipe, sets: tuple[str, ...]) -> Recipe:
    """The recipe with only some of its feature sets."""
    imu, gps = (tuple(name for name in part.sets if name in sets) for part in (features.imu, features.gps))
    return replace(features, imu=replace(features.imu, sets=imu), gps=replace(features.gps, sets=gps))


def only_for(names: Collection[str], features: Recipe, source: Origin) -> Recipe:
    """The recipe less those of one source's sets that give none of these features."""
    own, others = (features.imu, features.gps) if source == "imu" else (features.gps, features.imu)
    used = [each for each in own.sets if set(names) & set(feature_names(narrowed(features, (each,)), source))]
    return narrowed(features, (*used, *others.sets)) if used else features


def needed(features: Recipe, source: Origin) -> Recipe:
    """The recipe less what has no bearing on one source's rows."""
    if source == "gnss":
        return Recipe(gps=features.gps)
    return features if features.mixed else replace(features, gps=GpsRecipe())


def _extracts(stream: Iterator[Readings], animals: list[str], features: Recipe) -> Iterator[Extract]:
    herd = HerdState(len(animals))
    admission, extractor = Admission(herd), Extractor(herd, features, every_step=True)
    for animal in animals:
        herd.slot(animal)  # so that her slot is her index
    for readings in stream:
        now = float(readings.time[-1])
        yield from extractor.feed(admission.admit(readings, now), now)
    yield from extractor.finish()


def _interleaved(batch: list[Readings]) -> Iterator[Readings]:
    """A batch cut into a few minutes of fixes and of samples by turns, as a gateway would get them.

    A window looks back only on the fixes that are still in hand, so these must not run far ahead of it.
    """
    parts = []
    for readings in batch:
        turn = readings.time // (FIXES_LEAD_S / 2)
        order = np.argsort(turn, kind="stable")
        for rows in np.split(order, grouped.starts(turn[order])[1:]):
            parts.append((turn[rows[0]], readings.take(rows)))
    parts.sort(key=lambda part: part[0])
    return (readings for _, readings in parts)
