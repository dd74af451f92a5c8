"""A table of any size as readings in time order.

The whole file is read and checked before its first row is given out, so bad input yields no half result.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import TOTALS, Array, Readings, Rows, by_kind
from herdgate_bridge.tables.columns import Converter
from herdgate_bridge.tables.dates import ReadAgain
from herdgate_bridge.tables.layout import Layout
from herdgate_bridge.tables.ordering import Columns, Sorter, take

FEWEST_STEPS = 10  # for an animal to have a spacing of her own


@dataclass(kw_only=True)
class TableRows(Rows):
    """Rows as wide as the file's. `who` indexes `collars`; text columns hold str, "" where empty."""

    collars: list[str]
    sensor: str = "table"
    model: str | None = None
    activity: str = "mean"  # or "sum": how the sensor's activity combines over time

    def readings(self) -> list[Readings]:
        batch = by_kind(self, self.collars, self.sensor)
        for readings in batch:
            readings.model = self.model
        return batch


def read_readings(
    path: Path,
    *,
    mapping: str | None = None,
    animal: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    start: float = math.nan,
) -> Iterator[list[Readings]]:
    rows = read_rows(
        path, mapping=mapping, animal=animal, timezone=timezone, date_order=date_order, start=start
    )
    batches = filter(None, map(TableRows.readings, rows))
    if (first := next(batches, None)) is None:
        raise InputError(f"{path} has rows but no readings in them; check its columns, or give a --mapping")
    yield first
    del first
    yield from batches


def read_rows(
    path: Path,
    *,
    mapping: str | None = None,
    animal: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    start: float = math.nan,
    extra: Sequence[str] = (),
    text: Sequence[str] = (),
    as_written: bool = False,
) -> Iterator[TableRows]:
    """Bounded batches, by time and then animal, without repeats; or every row `as_written`.

    `extra` and `text` name further columns to give as numbers and as text. `start` is the Unix time of zero,
    for a file whose times count from there.
    """
    layout = Layout(path, mapping, timezone, date_order, start, [*extra, *text])
    while True:
        converter = Converter(layout, animal, extra, text)
        with closing(Sorter("line" if as_written else "time")) as sorter:
            try:
                for piece in converter.pieces():
                    sorter.add(piece)
            except ReadAgain:
                continue
            except OSError as error:
                raise InputError(
                    f"{path} cannot be sorted ({error.strerror}); set TMPDIR to a larger disk"
                ) from None
            if not sorter:
                raise InputError(f"{path} has a header and no rows; export it again")
            yield from _finished(sorter.batches(), layout, converter, as_written)
            return


def _finished(
    batches: Iterator[Columns], layout: Layout, converter: Converter, as_written: bool
) -> Iterator[TableRows]:
    mapping = layout.mapping
    words = {name: np.array(list(codes), object) for name, codes in converter.words.items()}
    collars = sorted(words["animal"])
    place = np.argsort(np.argsort(words.pop("animal")))  # so that the rows' order leaves no trace
    spacing_s = np.full(len(collars), mapping.interval_s or np.nan)
    for columns in batches:
        columns["animal"] = place[columns["animal"]]
        if not as_written:
            columns = _without_repeats(columns, len(collars))
        if not columns.keys().isdisjoint(TOTALS):
            _add_intervals(columns, spacing_s, layout, lenient=as_written)
        del columns["line"]
        for part in _by_sensor(columns, as_written):
            sensor, model = (
                words[name][part.pop(name)[0]] if name in part else "" for name in ("sensor", "model")
            )
            who, time = part.pop("animal"), part.pop("time")
            part |= {name: words[name][part[name]] for name in part.keys() & words.keys()}
            yield TableRows(
                who,
                time,
                part,
                collars=collars,
                sensor=sensor or mapping.sensor,
                model=model or None,
                activity=mapping.activity,
            )


def _without_repeats(columns: Columns, animals: int) -> Columns:
    moment = np.cumsum(np.diff(columns["time"], prepend=columns["time"][0]) > 0)
    key = moment * animals + columns["animal"]
    if (key[1:] < key[:-1]).any():
        order = np.argsort(key, kind="stable")
        columns, key = take(columns, order), key[order]
    if (key[1:] > key[:-1]).all():
        return columns
    cells = pl.DataFrame({name: column for name, column in columns.items() if name != "line"})
    first = cells.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
    columns, key = take(columns, first), key[first]
    return _spread(columns, key) if "ax" in columns else columns


def _spread(columns: Columns, key: Array) -> Columns:
    """Give their own times to IMU samples that a coarse clock, as of whole seconds, stamped alike."""
    sampled = np.flatnonzero(np.isfinite(columns["ax"]))
    _, first, group, count = np.unique(
        key[sampled], return_index=True, return_inverse=True, return_counts=True
    )
    if not len(count) or np.median(count) < 2:
        return columns
    stamps = sampled[first]
    _, steps_s = _steps(columns["animal"][stamps], columns["time"][stamps])
    tick_s = min(float(np.median(steps_s)) if len(steps_s) else 1, 60)
    # A tick with few samples, as at the start of a file, keeps the usual rate.
    nth = np.arange(len(sampled)) - first[group]
    columns["time"] = columns["time"].copy()
    columns["time"][sampled] += nth * tick_s / np.maximum(count[group], np.median(count))
    return take(columns, np.argsort(columns["time"], kind="stable"))


def _steps(who: Array, time: Array) -> tuple[Array, Array]:
    """The times between each animal's rows, and whose they are."""
    order = np.lexsort((time, who))
    who, steps_s = who[order], np.diff(time[order])
    own = (who[1:] == who[:-1]) & (steps_s > 0)
    return who[1:][own], steps_s[own]


def _add_intervals(columns: Columns, spacing_s: Array, layout: Layout, lenient: bool) -> None:
    """Give totals their `interval_s`: as stated, or else the animal's usual spacing, kept in `spacing_s`."""
    who = columns["animal"]
    interval_s = columns.get("interval_s", np.full(len(who), np.nan))
    counted = np.any([np.isfinite(columns[name]) for name in TOTALS if name in columns], axis=0)
    unstated = counted & ~(interval_s > 0)
    if np.isnan(spacing_s[who[unstated]]).any():
        whose, steps_s = _steps(who[counted], columns["time"][counted])
        edges = np.searchsorted(whose, np.arange(len(spacing_s) + 1))
        usual_s = _usual_s(steps_s) if len(steps_s) else np.fmin.reduce(spacing_s)
        for animal in np.unique(who[unstated & np.isnan(spacing_s[who])]):
            own = steps_s[edges[animal] : edges[animal + 1]]
            spacing_s[animal] = _usual_s(own) if len(own) >= FEWEST_STEPS else usual_s
    columns["interval_s"] = interval_s = np.where(interval_s > 0, interval_s, spacing_s[who])
    if layout.mapping.stamped == "end":
        columns["time"] = columns["time"] - np.nan_to_num(interval_s)
    if lenient:
        return
    if (unknown := counted & np.isnan(interval_s)).any():
        message = "one row for each animal does not show how long its interval is; add a column interval_s"
        raise layout.grid.error(columns["line"][unknown][0], message)
    for name in (name for name in TOTALS if name.endswith("_min") and name in columns):
        if (over := columns[name] * 60 > 1.5 * interval_s).mean() > 0.1:
            raise layout.grid.error(
                columns["line"][over][0],
                f"{name} is {columns[name][over][0]:g} out of {interval_s[over][0] / 60:g} minutes; "
                'in a mapping, set units.minutes (such as "s") or interval_s',
            )


def _usual_s(steps_s: Array) -> float:
    """The commonest step, once the jitter of a logger's clock is rounded away."""
    for grain_s in (1e-3, 1, 60):
        values, count = np.unique((steps_s / grain_s).round().clip(1) * grain_s, return_counts=True)
        if 2 * count.max() > len(steps_s) or np.median(steps_s) < 200 * grain_s:
            break
    return float(values[count.argmax()].round(3))


def _by_sensor(columns: Columns, in_order: bool) -> Iterator[Columns]:
    if "sensor" not in columns and "model" not in columns:
        yield columns
        return
    kind: Any = np.int64(1 << 31) * columns.get("sensor", 0) + columns.get("model", 0)
    if in_order:
        edges = [0, *np.flatnonzero(np.diff(kind)) + 1, len(kind)]
        yield from (take(columns, slice(*part)) for part in pairwise(edges))
    else:
        yield from (take(columns, kind == one) for one in np.unique(kind))
