"""Whether a file that names no animal holds several. If it may, it is refused, and the user is asked."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from herdgate_bridge.columns.hidden_herd import question, suspects, tells_animals_apart
from herdgate_bridge.readings import TOTALS
from herdgate_bridge.tables.external_sort import Columns
from herdgate_bridge.tables.layout import TableLayout


class HiddenHerd:
    """Watches the unread columns that could hold names. They ride along with the rows as codes."""

    def __init__(self, layout: TableLayout, unread: Sequence[int]) -> None:
        self._layout, self._unread = layout, unread
        ignored = layout.mapping.ignored(layout.header)
        self._indexes = suspects(layout.header, {at: layout.sample(at) for at in unread if at not in ignored})
        # Numbers are quicker to read than text.
        self.numbers = {index for index in self._indexes if "".join(layout.sample(index)).isdecimal()}
        self.texts = {*self._indexes} - self.numbers

    def codes(self, frame: pl.DataFrame) -> Columns:
        """For each such column, numbers that are alike where its cells are."""
        codes = {index: frame[str(index)].hash() for index in self.texts}
        codes |= {
            index: frame[str(index)].cast(pl.Float64, strict=False).fill_null(0) for index in self.numbers
        }
        return {f"?{index}": column.to_numpy() for index, column in codes.items()}

    def check(self, columns: Columns) -> None:
        """Take the codes out of a batch, and raise InputError if it is not one animal's."""
        path, header = self._layout.path, self._layout.header
        for index in self._indexes:
            if tells_animals_apart(header[index], columns.pop(f"?{index}"), columns):
                raise question(path, header, self._unread, index)
        if _differs_at_one_time(columns):
            raise question(path, header, self._unread, None)


def _differs_at_one_time(columns: Columns) -> bool:
    """Whether many times come with different fixes or totals, as one animal's cannot."""
    if "ax" in columns:  # samples may share a stamp
        return False
    for names in (("lat", "lon"), TOTALS):
        if values := {name: columns[name] for name in names if name in columns}:
            moment = {name: columns[name] for name in ("time", "sensor") if name in columns}
            filled = np.any([np.isfinite(column) for column in values.values()], axis=0)
            rows = pl.DataFrame(moment | values).filter(filled)
            if (moments := rows.n_unique(list(moment))) < len(rows) and rows.n_unique() > 1.2 * moments:
                return True
    return False
