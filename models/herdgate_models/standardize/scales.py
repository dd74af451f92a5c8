"""One gamma fit for each sensor and interval length, and the index that it gives each row."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from herdgate.core import grouped
from herdgate.core.totals.activity_index import MIN_COVERAGE, Fits, Scale
from herdgate.core.totals.gamma import GammaFit, GammaSums
from herdgate.playback import Playback
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_models.data.observations import Observations, interval_lengths, read_observations

MIN_VALUES = 5


@dataclass
class Series:
    """The rows that share one fit."""

    sensor: str
    interval_s: float  # 0 if the rows do not show it
    animal: str | None
    rows: Array
    learned: Array  # the values fitted: known, and from intervals that were at least half observed
    fit: GammaFit | None

    @property
    def name(self) -> str:
        interval = f"{self.interval_s / 60:g} min" if self.interval_s else None
        return ", ".join(filter(None, [self.sensor, interval, self.animal]))


@dataclass
class Standardized:
    """Rows with their activity index, the fits that gave it, and notes for the user."""

    rows: Observations  # in the order read, with `value` and `activity_index`
    series: list[Series]
    notes: list[str] = field(default_factory=list)


def read_activity(
    paths: Sequence[Path], playback: Playback | None = None, column: str | None = None
) -> Observations:
    """Every row as it is written, with `column`, or else the sensor's activity, as `value`."""
    rows = read_observations(
        paths, playback or Playback(), "activity", [column] if column else [], as_written=True
    )
    name = column or "activity"
    about = rows.only(["source", "line", "coverage"]).columns
    rows.columns = {"value": rows.get(name), "interval_s": interval_lengths(rows), **about}
    known = np.bincount(rows["source"], np.isfinite(rows["value"]), len(rows.sources))
    for path in dict.fromkeys(source.path for source in rows.sources):
        if not any(count for source, count in zip(rows.sources, known, strict=True) if source.path == path):
            raise InputError(
                f"{path}: it has no values of {name}; name the column to standardize with --column"
            )
    rows.refuse_negative({name: rows["value"]})
    # Another column is on another scale, and must not be saved as the sensor's.
    if name.lower() != "activity":
        rows.sources = [
            source._replace(sensor=_column_sensor(source.sensor, name)) for source in rows.sources
        ]
    return rows


def _column_sensor(sensor: str, column: str) -> str:
    return column if sensor == "table" else f"{sensor} {column}"


def standardize(rows: Observations, per: str = "sensor", saved: Fits | None = None) -> Standardized:
    """`per` is "sensor", "animal" or "file". A scale in `saved` is used in place of a new fit."""
    names = [source.path.stem if per == "file" else source.sensor for source in rows.sources]
    sensors, sensor_of_source = np.unique(names, return_inverse=True)
    sensor, interval_s = sensor_of_source[rows["source"]], np.nan_to_num(rows["interval_s"])
    keys = [sensor, interval_s, rows.who] if per == "animal" else [sensor, interval_s]
    order = np.lexsort(keys[::-1])
    given = {(scale.sensor, scale.interval_s): scale for scale in saved.scales} if saved else {}
    result = Standardized(rows, [])
    index = np.full(len(rows), np.nan)
    for own in np.split(order, grouped.starts(*(key[order] for key in keys))[1:]):
        values = rows["value"][own].astype(float)
        learned = values[np.isfinite(values) & ~(rows["coverage"][own] < MIN_COVERAGE)]
        animal = rows.animals[rows.who[own[0]]] if per == "animal" else None
        series = Series(str(sensors[sensor[own[0]]]), float(interval_s[own[0]]), animal, own, learned, None)
        scale = given.get((series.sensor, series.interval_s))
        if saved and not scale:
            result.notes.append(f"The saved fits have none for {series.name}, so it was fitted here.")
        sums = scale.settled if scale else GammaSums.of(learned)
        series.fit = sums.fit() if sums.positives >= MIN_VALUES else None
        if series.fit:
            distinct, which = np.unique(values, return_inverse=True)  # counts repeat, and the CDF is slow
            index[own] = series.fit.index(distinct)[which]
        elif np.isfinite(values).any():
            result.notes.append(f"No index for {series.name}: too few values above zero, or all alike.")
        result.series.append(series)
    if not any(series.fit for series in result.series):
        raise InputError(
            f"{rows.sources[0].path}: a fit needs {MIN_VALUES} values above zero that are not all alike; "
            "give more rows, or another --column"
        )
    rows.columns["activity_index"] = index
    return result


def value_at(fit: GammaFit, index: Array) -> Array:
    """The value that has this index: the way from one sensor's scale to another's."""
    from scipy.special import gammaincinv

    among_positives = (index - fit.zero_share) / (1 - fit.zero_share)
    return fit.scale * gammaincinv(fit.shape, among_positives.clip(0, 1 - 1e-12))


def find_fit(name: str, series: Sequence[Series], saved: Fits | None) -> GammaFit:
    """The fit with a sensor's name, or with a name like "sensor, 15 min" where it has several."""
    stored = [
        Series(scale.sensor, scale.interval_s, None, np.empty(0), np.empty(0), scale.settled.fit())
        for scale in (saved.scales if saved else [])
    ]
    fits = {each.name: (each.sensor, each.fit) for each in [*series, *stored] if each.fit}
    found = [fit for full, (sensor, fit) in fits.items() if name.lower() in (full.lower(), sensor.lower())]
    if len(found) != 1:
        raise InputError(f"--convert-to {name}: name one of the fits, which are: {'; '.join(fits)}")
    return found[0]


def as_fits(result: Standardized) -> Fits:
    """What a gateway would have learned from these rows."""
    scales = []
    for series in result.series:
        if series.fit and series.interval_s:
            intervals = len(np.unique(result.rows.time[series.rows] // series.interval_s))
            sums = GammaSums.of(series.learned)
            scales.append(Scale(series.sensor, series.interval_s, sums, intervals * series.interval_s))
    return Fits(scales)
