"""Rows that each hold a whole burst of accelerometer samples in one cell, as Movebank's do."""

from collections import Counter

import numpy as np
import polars as pl

from herdgate_bridge.columns.mapping import Bursts, Term, find
from herdgate_bridge.readings import ACCELEROMETER, Array
from herdgate_bridge.tables.cells import BadCell
from herdgate_bridge.tables.external_sort import Columns, take
from herdgate_bridge.tables.layout import TableLayout


class BurstReader:
    """Makes a row of each sample. A burst's time is that of its first."""

    def __init__(self, layout: TableLayout, bursts: Bursts, left_out: Counter[str]) -> None:
        self._layout, self._left_out = layout, left_out
        self._samples, self._rate = self._index(bursts.samples), self._index(bursts.rate_hz)
        self._axes = self._index(bursts.axes) if bursts.axes else None
        self.terms = {"samples": [Term(self._samples)], "rate_hz": [Term(self._rate)]}
        if self._axes is not None:
            self.terms["axes"] = [Term(self._axes)]

    def has_samples(self, frame: pl.DataFrame) -> Array:
        return frame[str(self._samples)].str.contains(r"\d").fill_null(False).to_numpy()

    def expanded(self, frame: pl.DataFrame, columns: Columns) -> Columns:
        """`columns` are the rest of the frame's rows. Their numbers stay with a burst's first sample."""
        layout, wanted = self._layout, self.has_samples(frame)
        if self._axes is not None:
            whole = frame[str(self._axes)].str.strip_chars().str.to_uppercase().eq_missing("XYZ").to_numpy()
            self._left_out["bursts without three axes"] += int((wanted & ~whole).sum())
            wanted = wanted & whole
        bursts = frame.filter(wanted)
        with layout.locating_errors(bursts, self._samples):
            lengths, values = _samples(bursts[str(self._samples)])
        with layout.locating_errors(bursts, self._rate):
            rate_hz = layout.grid.decimals.numbers(bursts[str(self._rate)])
            if not (rate_hz > 0).all():
                raise BadCell(~(rate_hz > 0), "the burst has no rate; fill it in or remove the row")

        repeats = np.ones(len(frame), np.intp)
        repeats[wanted] = lengths
        row = np.repeat(np.arange(len(frame)), repeats)
        nth = np.arange(len(row)) - (np.cumsum(repeats) - repeats)[row]
        columns, sampled = take(columns, row), wanted[row]
        for name in columns.keys() - {"time", "again_s"}:
            if columns[name].dtype.kind == "f":
                columns[name][nth > 0] = np.nan
        columns["time"][sampled] += nth[sampled] / np.repeat(rate_hz, lengths)
        terms = layout.resolve(ACCELEROMETER) if len(values) else {}
        for name in ACCELEROMETER:
            columns.setdefault(name, np.full(len(row), np.nan, np.float32))
            for axis, scale, offset in terms.get(name, ()):
                columns[name][sampled] = values[:, axis] * scale + offset
        return columns

    def _index(self, name: str) -> int:
        if (index := find(self._layout.header, name)) is None:
            raise self._layout.lacks(
                f"column {name!r}, which the mapping's bursts need", "Correct the mapping."
            )
        return index


def _samples(cells: pl.Series) -> tuple[Array, Array]:
    """How many samples each burst has, and all of them as rows of x, y and z."""
    if cells.is_empty():
        return np.empty(0, np.intp), np.empty((0, 3))
    numbers = cells.str.extract_all(r"\S+").cast(pl.List(pl.Float64), strict=False)
    lengths = numbers.list.len().to_numpy().astype(np.intp)
    wrong = (lengths % 3 > 0) | (numbers.list.drop_nulls().list.len().to_numpy() < lengths)
    if wrong.any():
        raise BadCell(wrong, "a burst must be numbers, three for each sample; correct or remove the row")
    return lengths // 3, numbers.explode().to_numpy().reshape(-1, 3)
