"""Data frames as files, so that they are read by the same rules as any table."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from herdgate_bridge.errors import InputError

Table = str | PathLike[str] | Any  # a file, a folder, or a data frame of pandas or polars


def is_pandas(table: Table) -> bool:
    return hasattr(table, "iloc") and hasattr(table, "columns")  # pandas need not be installed


def listed(tables: Table) -> list[Table]:
    """One table or several, as a list."""
    return list(tables) if isinstance(tables, list | tuple | Iterator) else [tables]


class FrameFiles:
    """Temporary files for data frames. They last as long as this does."""

    def __init__(self) -> None:
        self._count = 0

    def path(self, table: Table, kind: str) -> Path:
        """A table's path. `kind` names a frame's file, and so stands in errors."""
        if isinstance(table, str | PathLike):
            return Path(table)
        import polars as pl

        if is_pandas(table):
            table = _from_pandas(table)
        if not isinstance(table, pl.DataFrame | pl.LazyFrame):
            raise InputError(
                f"{kind}: give paths, or data frames of pandas or polars, not {type(table).__name__}"
            )
        folder = Path(tempfile.mkdtemp(prefix="herdgate-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._count += 1
        path = folder / f"{kind}-{self._count}.parquet"
        table.lazy().collect().write_parquet(path, compression="uncompressed")
        return path


def _from_pandas(frame: Any) -> Any:
    """The frame in polars, whose own conversion would need pyarrow. A named or timed index is kept."""
    import polars as pl

    if frame.index.names == [None] and frame.index.dtype.kind == "M":
        frame = frame.rename_axis("time")
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    if frame.columns.has_duplicates:
        raise InputError(f"the data frame has two columns {frame.columns[frame.columns.duplicated()][0]!r}")
    columns = {}
    for name, column in frame.items():
        if column.dtype.kind == "M" and column.dt.tz:
            series = pl.Series(column.dt.tz_convert(None).dt.as_unit("us").to_numpy()).dt.replace_time_zone(
                "UTC"
            )
        elif column.dtype.kind == "M":
            series = pl.Series(column.dt.as_unit("us").to_numpy())
        elif column.dtype.kind in "fiub" and not column.hasnans:
            series = pl.Series(column.to_numpy())
        elif column.dtype.kind in "fiub":
            series = pl.Series(column.to_numpy(float, na_value=np.nan), nan_to_null=True)
        else:
            codes, values = column.factorize()  # a missing value gets -1, and so the last
            series = pl.Series([*map(str, values), None], dtype=pl.String).gather(codes)
        columns[str(name)] = series
    return pl.DataFrame(columns)
