"""Parquet files as frames of cells."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

import polars as pl

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.grid import PIECE_CELLS, Grid, opened, text_bytes
from herdgate_bridge.tables.header import Header
from herdgate_bridge.tables.parquet_footer import unpacked_size
from herdgate_bridge.unpacking import expands_too_far, max_unpacked_bytes

MAX_PIECE_ROWS = 1 << 18
# A column that never changes packs into next to nothing, so bytes alone are no sign until there are many.
MAX_PIECE_BYTES = 256 << 20


class Parquet(Grid):
    """A Parquet file, whose cells have types of their own."""

    def frames(self, texts: Collection[int], numbers: Collection[int] = ()) -> Iterator[pl.DataFrame]:
        with opened(self.path):
            table = pl.scan_parquet(self.path, glob=False)
            columns = []
            for at, dtype in enumerate(table.collect_schema().dtypes()):
                column = pl.nth(at)
                if isinstance(dtype, pl.Datetime) and dtype.time_zone:
                    column = column.dt.epoch("us") / 1e6
                if at in texts or at in numbers:
                    as_float = dtype.is_numeric() and at not in texts
                    columns.append(column.cast(pl.Float64 if as_float else pl.String).alias(str(at)))
            piece_rows = min(MAX_PIECE_ROWS, PIECE_CELLS // max(len(columns), 1))
            for first in range(0, table.select(pl.len()).collect().item(), piece_rows):
                frame = table.slice(first, piece_rows).select(columns).collect()
                # A long text is stored once, however many rows have it.
                if text_bytes(frame) > MAX_PIECE_BYTES:
                    raise expands_too_far(self.path)
                yield frame.with_columns(line=pl.int_range(first + 1, first + 1 + len(frame)))


def open_parquet(path: Path, file: IO[bytes]) -> Parquet:
    try:
        unpacked = unpacked_size(file)
    except ValueError as error:
        raise InputError(f"{path} cannot be read ({error}); check it, or copy it again") from None
    limit = max_unpacked_bytes(path.stat().st_size)
    if unpacked.values > limit or (
        unpacked.total_bytes > limit and unpacked.largest_group_bytes > MAX_PIECE_BYTES
    ):
        raise expands_too_far(path)
    return Parquet(path, Header(list(pl.scan_parquet(path, glob=False).collect_schema())), "Parquet")
