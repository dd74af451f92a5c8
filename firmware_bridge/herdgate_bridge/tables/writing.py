"""Writing tables in which users' text stays text."""

import sys
import tempfile
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import polars as pl

from herdgate_bridge.atomic_write import open_atomically
from herdgate_bridge.columns.words import FORMULA
from herdgate_bridge.errors import InputError


class TableWriter:
    """CSV, or Parquet if the name ends so, written batch by batch. Without a target, CSV to standard output.

    A column is an array, a list, or for text a pair of codes and the names that they index. Those in `times`
    are Unix seconds. A file takes its name only once it is whole.
    """

    def __init__(
        self, target: Path | None, times: Collection[str] = ("time",), decimals: int | None = None
    ) -> None:
        self._target, self._times, self._decimals = target, times, decimals
        self._parquet = target is not None and target.suffix.lower() == ".parquet"
        self._parts: list[Path] = []
        self._header = True
        self._stack = ExitStack()
        self._file: IO[bytes] | None = None
        if target and target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            self._file, self._target = self._stack.enter_context(target.open("wb")), None
        elif target:
            try:
                self._file = self._stack.enter_context(open_atomically(target))
            except OSError as error:
                raise InputError(
                    f"{target} cannot be written ({error.strerror}); choose another folder"
                ) from None
            if self._parquet:
                folder = tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent)
                self._parts_folder = Path(self._stack.enter_context(folder))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: Any) -> None:
        if failure:
            self._stack.__exit__(failure, *details)
            return
        with self._stack:
            if self._parquet and self._target and self._file:
                parts = [pl.scan_parquet(part, glob=False) for part in self._parts] or [pl.LazyFrame()]
                pl.concat(parts, how="vertical_relaxed").sink_parquet(self._file)

    def write(self, columns: Mapping[str, Any]) -> None:
        frame = pl.DataFrame([self._column(name, values) for name, values in columns.items()])
        if self._parquet and self._target:
            self._parts.append(self._parts_folder / str(len(self._parts)))
            frame.write_parquet(self._parts[-1], compression="lz4")
            return
        if self._file is None:
            sys.stdout.flush()
        # Python does the writing, so that a closed pipe is the BrokenPipeError that click knows.
        (self._file or sys.stdout.buffer).write(frame.write_csv(include_header=self._header).encode())
        self._header = False

    def _column(self, name: str, values: Any) -> pl.Series:
        coded = isinstance(values, tuple) and len(values) == 2 and isinstance(values[0], np.ndarray)
        cells = values[1] if coded else values
        if not isinstance(cells, np.ndarray) or cells.dtype == object:
            cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
            cells = [None if cell != cell else cell for cell in cells]
        column = pl.Series(cells, strict=False, nan_to_null=True)
        if name in self._times and column.dtype.is_numeric():
            column = self._instants(column)
        elif column.dtype.is_float() and self._decimals is not None:
            column = column.round(self._decimals)
        elif column.dtype == pl.String:
            column = self._as_text(column).replace("", None)
        return (column.gather(values[0]) if coded else column).alias(self._as_text(pl.Series([name]))[0])

    def _instants(self, seconds: pl.Series) -> pl.Series:
        instants = (seconds * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms", "UTC"))
        if self._parquet:
            return instants
        # Formatting is slow, and a herd's rows share their times.
        each = instants.unique()
        return instants.replace_strict(
            each, each.dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ"), return_dtype=pl.String
        )

    def _as_text(self, column: pl.Series) -> pl.Series:
        return column if self._parquet else column.str.replace(f"^({FORMULA.pattern})", "'$1")


def write_table(
    target: Path | None,
    columns: Mapping[str, Any],
    times: Collection[str] = ("time",),
    decimals: int | None = None,
) -> None:
    with TableWriter(target, times, decimals) as writer:
        writer.write(columns)
