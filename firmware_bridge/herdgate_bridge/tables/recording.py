"""A table of any size as readings in time order.

Every cell is read before the first row is given out, so a bad one yields no half result.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from herdgate_bridge.columns.dates import ReadAgain
from herdgate_bridge.columns.spacing import steps
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import TOTALS, Array, Provenance, Readings, Rows, by_kind
from herdgate_bridge.summary import Summary
from herdgate_bridge.tables.cells import BadCell
from herdgate_bridge.tables.columns import Converter
from herdgate_bridge.tables.external_sort import Columns, Sorter, take
from herdgate_bridge.tables.layout import TableLayout
from herdgate_bridge.tables.spacing import Spacing, check_intervals, refuse_many_negatives


@dataclass(kw_only=True)
class TableRows(Rows):
    """Rows as wide as the file's. `who` indexes `collars`; text columns hold str, "" where empty."""

    collars: list[str]
    provenance: Provenance

    def readings(self) -> list[Readings]:
        return by_kind(self, self.collars, self.provenance)


def read_rows(
    path: Path,
    *,
    mapping: str | None = None,
    animal: str | None = None,
    timezone: str | None = None,
    date_order: str | None = None,
    start: float = math.nan,
    rate_hz: float | None = None,
    encoding: str | None = None,
    extra: Sequence[str] = (),
    text: Sequence[str] = (),
    as_written: bool = False,
    summary: Summary | None = None,
) -> Iterator[TableRows]:
    """Bounded batches, by time and then animal, without repeats; or every row `as_written`, with its `line`.

    A batch has one sensor and model. `extra` and `text` name further columns to give as numbers and as text.
    `start` is the Unix time of zero, for a file whose times count from there, or whose samples have no
    times but a `rate_hz`. The `summary` is told how the file is read, and what is left out.
    """
    layout = TableLayout(path, mapping, timezone, date_order, start, [*extra, *text], encoding)
    summary = summary or Summary()
    summary.format, summary.encoding = layout.grid.format, layout.grid.encoding
    while True:
        converter = Converter(layout, animal, rate_hz, extra, text)
        converter.describe(summary)
        summary.left_out = converter.left_out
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
            if not sorter and summary.has_bad_fixes:
                raise InputError(f"{path} has no row with a fix or a time; check the logger")
            if not sorter:
                raise InputError(f"{path} has a header and no rows; export it again")
            summary.zone = str(layout.clock.zone or "")
            if rate_hz and converter.has_times:
                summary.remarks.append("--rate is not used, since the file has times")
            if animal:
                _give_to(layout.word("animal", animal), converter, summary)
            yield from _finished(sorter.batches(), layout, converter, as_written)
            return


def _give_to(animal: str, converter: Converter, summary: Summary) -> None:
    """The animal that the user gave outranks the file's name for her. But a herd is never made into one."""
    if len(named := converter.words["animal"]) > 1:
        cure = 'if those are no animals, set columns.animal = "" in a mapping'
        summary.remarks.append(f"--animal is not used, since the file names {len(named):,} animals ({cure})")
    elif animal not in named:
        converter.words["animal"], converter.names = {animal: 0}, "either"


def _finished(
    batches: Iterator[Columns], layout: TableLayout, converter: Converter, as_written: bool
) -> Iterator[TableRows]:
    mapping = layout.mapping
    words = {name: np.array(list(codes), object) for name, codes in converter.words.items()}
    collars = sorted(words["animal"])
    # Animals were numbered as they were met. Numbered by name, the rows' order leaves no trace.
    place = np.argsort(np.argsort(words.pop("animal")))
    # Only a gateway writes both of these columns, and it names animals.
    is_export = {"sensor", "model"} <= words.keys() and converter.names != "collars"
    spacing = Spacing(len(collars), mapping.interval_s)
    for columns in batches:
        columns["animal"] = place[columns["animal"]]
        if converter.hidden_herd and len(collars) == 1:
            converter.hidden_herd.check(columns)
        if not as_written:
            count = len(columns["time"])
            columns = _without_repeats(columns, len(collars))
            converter.left_out["repeated rows"] += count - len(columns["time"])
        if "activity" in columns and "coverage" in columns:
            columns["activity"] = mapping.whole_activity(columns["activity"], columns["coverage"])
        if not columns.keys().isdisjoint(TOTALS):
            columns["interval_s"] = spacing.intervals_s(columns)
            if mapping.stamped == "end":
                columns["time"] = columns["time"] - np.nan_to_num(columns["interval_s"])
            try:
                if not as_written:
                    check_intervals(columns)
                    refuse_many_negatives(columns)
            except BadCell as bad:
                raise layout.grid.error(columns["line"][bad.row], str(bad)) from None
        if not as_written:
            del columns["line"]
        for part in _by_sensor(columns):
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
                provenance=Provenance(
                    sensor or mapping.sensor, model or None, "animals" if is_export else converter.names
                ),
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
    _, steps_s = steps(columns["animal"][stamps], columns["time"][stamps])
    tick_s = min(float(np.median(steps_s)) if len(steps_s) else 1, 60)
    # A tick with few samples, as at the start of a file, keeps the usual rate.
    nth = np.arange(len(sampled)) - first[group]
    columns["time"] = columns["time"].copy()
    columns["time"][sampled] += nth * tick_s / np.maximum(count[group], np.median(count))
    return take(columns, np.argsort(columns["time"], kind="stable"))


def _by_sensor(columns: Columns) -> Iterator[Columns]:
    if "sensor" not in columns and "model" not in columns:
        yield columns
        return
    absent = np.zeros(len(columns["time"]), np.int32)
    sensors, models = columns.get("sensor", absent), columns.get("model", absent)
    for sensor in np.unique(sensors):
        of_sensor = sensors == sensor
        for model in np.unique(models[of_sensor]):
            yield take(columns, of_sensor & (models == model))
