"""Whether lines that name no animal are those of several. If so, they are refused, as a table would be."""

import numpy as np

from herdgate_bridge.columns.hidden_herd import (
    JUDGED_ROWS,
    is_called_wearer,
    question,
    suspects,
    tells_animals_apart,
)
from herdgate_bridge.readings import Array, Rows
from herdgate_bridge.wire.text.cells import Lines
from herdgate_bridge.wire.text.layout import LineLayout

MIN_ROWS = 32  # to judge by while more may come
SAMPLE_ROWS = 200


class HerdWatch:
    """Judges the unread columns by a layout's first lines. One that is called a collar's id stays watched."""

    def __init__(self, layout: LineLayout, port: str) -> None:
        self.layout, self._port = layout, port
        read = {term.index for terms in (layout.values | layout.sides).values() for term in terms}
        read |= {*layout.marks, *layout.mapping.ignored(layout.header)}
        named = (at for at, name in enumerate(layout.header) if name.strip("- "))
        self._unread = [at for at in named if at not in read and at not in (layout.time, layout.date)]
        self._watched = self._unread
        self._cells: dict[int, list[bytes]] = {index: [] for index in self._watched}
        self._rows: list[Rows] = []
        self._count = self._judged = 0
        self._culprit: int | None = None

    def take(self, lines: Lines, rows: Rows) -> None:
        """`rows` are those of the good lines. Raises InputError from the moment that they show a herd."""
        if self._watched and len(rows) and self._culprit is None:
            good = np.searchsorted(lines.fitting, rows["line"])
            for index in self._watched:
                cells, which = lines.column(index).distinct()
                self._cells[index] += np.array(cells, object)[which[good]].tolist()
            self._rows.append(rows.take(np.arange(len(rows))))  # a copy, since the reader sets its times
            self._count += len(rows)
        # Judging only when the lines have doubled keeps the cost in step with them.
        if self._culprit is not None or self._count >= max(MIN_ROWS, 2 * self._judged):
            self.judge()

    def judge(self) -> None:
        if self._culprit is None and self._count > self._judged:
            rows, self._judged = Rows.concat(self._rows), self._count
            self._culprit = self._find_culprit(rows)
            if self._count >= JUDGED_ROWS:
                self._start_again(rows)
        if self._culprit is not None:
            raise question(self._port, self.layout.header, self._unread, self._culprit)

    def _find_culprit(self, rows: Rows) -> int | None:
        header, order = self.layout.header, np.argsort(rows.time, kind="stable")
        columns = {name: rows[name][order] for name in ("lat", "lon") if "lat" in self.layout.values}
        columns["time"] = rows.time[order]
        samples = {
            index: [cell.decode(errors="replace") for cell in cells[:SAMPLE_ROWS]]
            for index, cells in self._cells.items()
        }
        for index in suspects(header, samples):
            codes = np.array([*map(hash, self._cells[index])])
            if _overlap(codes, rows.time) and tells_animals_apart(header[index], codes[order], columns):
                return index
        return None

    def _start_again(self, rows: Rows) -> None:
        """The last line stays, to be compared with the next."""
        self._watched = [index for index in self._watched if is_called_wearer(self.layout.header[index])]
        self._cells = {index: self._cells[index][-1:] for index in self._watched}
        self._rows, self._count, self._judged = [rows.take(slice(-1, None))], 1, 1


def _overlap(codes: Array, time: Array) -> bool:
    """Neither a collar that takes another's place nor a garbled cell should stop a link."""
    changes = codes[1:] != codes[:-1]
    take_turns = changes.sum() > 2 * len(np.unique(codes)) and changes.mean() > 0.05
    return bool(take_turns or (np.diff(time)[changes] < 0).any())
