"""Whether a file that names no animal holds several. If it may, it is refused, and the user is asked."""

import json
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from herdgate_bridge.columns.names import key
from herdgate_bridge.columns.spacing import steps
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import TOTALS, Array, is_position
from herdgate_bridge.tables.external_sort import Columns
from herdgate_bridge.tables.layout import TableLayout

MAX_SUSPECTS = 6
JUDGED_ROWS = 4000  # of each batch
MIN_STEPS = 4
MIN_TRACK_STEPS = 12
LEAP_RATIO = 3  # how much farther it is from one animal to the next than to her own next fix
HARDWARE = r"^(esn|imei|mac(address)?|(dev)?eui|devaddr)$"
ID = re.compile(r"^id|(id|no|nr|num|number|name|code|serial|identifier|tag|unit|node)\d*$|" + HARDWARE)
WEARER = re.compile(r"animal|cow|cattle|individual|subject|collar|device|logger|tracker|tag|" + HARDWARE)
ROW_NUMBERS = ("no", "nr", "id", "eventid")
NAME = re.compile(r"[^.,:]+")  # which measurements and times are not


class HiddenHerd:
    """Watches the unread columns that could hold names. They ride along with the rows as codes."""

    def __init__(self, layout: TableLayout, unread: Sequence[int], *, suspects: bool) -> None:
        self._layout, self._unread = layout, unread
        possible = [index for index in unread if suspects and self._may_hold_names(index)]
        self._indexes = sorted(possible, key=lambda index: not self._is_called_id(index))[:MAX_SUSPECTS]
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
        for index in self._indexes:
            codes = columns.pop(f"?{index}")
            if (codes != codes[0]).any() and (
                self._tells_animals_apart(index, codes, columns["time"])
                or _tells_tracks_apart(codes, columns)
            ):
                raise self._question(
                    f"its column {self._layout.header[index]!r} seems to tell several apart", index
                )
        if _differs_at_one_time(columns):
            raise self._question("has different readings at one time")

    def _is_called_id(self, index: int) -> bool:
        return bool(ID.search(key(self._layout.header[index])))

    def _may_hold_names(self, index: int) -> bool:
        cells = [cell.strip() for cell in self._layout.sample(index)]
        if not all(map(NAME.fullmatch, cells)):
            return bool(re.search(HARDWARE, key(self._layout.header[index])))
        if key(self._layout.header[index]) in ROW_NUMBERS and len(set(cells)) == len(cells):
            return False
        return self._is_called_id(index) or len(set(cells)) < len(cells) or not all(map(str.isdigit, cells))

    def _tells_animals_apart(self, index: int, codes: Array, time: Array) -> bool:
        """Animals report side by side, each on a schedule of her own."""
        if self._is_called_id(index) and WEARER.search(key(self._layout.header[index])):
            return 2 * len(np.unique(codes)) <= len(codes)
        names, who = np.unique(codes[:JUDGED_ROWS], return_inverse=True)
        time = time[:JUDGED_ROWS]
        _, own_s = steps(who, time)
        if len(own_s) < max(MIN_STEPS, len(names)) or not _is_regular(own_s):
            return False
        step_s, joint_s = float(np.median(own_s)), np.diff(np.sort(time))
        if len(own_s) * step_s < 1.4 * np.minimum(joint_s, step_s).sum():  # they take over from each other
            return False
        # A column that only goes round, such as the hour, fills one schedule evenly.
        goes_round = _is_regular(joint_s) and abs(np.median(joint_s) * len(names) / step_s - 1) < 0.1
        return self._is_called_id(index) or not goes_round

    def _question(self, sign: str, index: int | None = None) -> InputError:
        header = self._layout.header
        column = json.dumps("COLUMN" if index is None else header[index], ensure_ascii=False)
        return InputError(
            f"{self._layout.path} names no animal, yet {sign}; the columns not read are "
            f"{', '.join(header[at] for at in self._unread) or 'none'}. Call the animals' column animal or, "
            f"in a mapping, set columns.animal = {column}; if the file is one animal's, give --animal"
        )


def _is_regular(steps_s: Array) -> bool:
    usual_s = np.median(steps_s)
    return bool(np.mean(abs(steps_s - usual_s) < usual_s / 4) > 0.7)


def _tells_tracks_apart(codes: Array, columns: Columns) -> bool:
    """Whether the fixes leap to and fro between places, while those of each code make a track."""
    if "lat" not in columns:
        return False
    rows = np.flatnonzero(is_position(columns["lat"][:JUDGED_ROWS], columns["lon"][:JUDGED_ROWS]))
    codes, places = codes[rows], columns["lat"][rows] + 1j * columns["lon"][rows]
    order = np.argsort(codes, kind="stable")
    own = abs(np.diff(places[order]))[codes[order][1:] == codes[order][:-1]]
    if len(own) < max(MIN_TRACK_STEPS, len(rows) / 2):
        return False
    return bool(np.median(abs(np.diff(places))) > LEAP_RATIO * np.quantile(own, 0.75) > 0)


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
