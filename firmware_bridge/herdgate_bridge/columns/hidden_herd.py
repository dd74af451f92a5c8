"""The signs that an unread column tells animals apart, in a table or in the lines of a link."""

import json
import re
from collections.abc import Mapping, Sequence

import numpy as np

from herdgate_bridge.columns.names import key
from herdgate_bridge.columns.spacing import steps
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array, is_position

MAX_SUSPECTS = 6
JUDGED_ROWS = 4000  # at a time
MIN_STEPS = 4
MIN_TRACK_STEPS = 12
LEAP_RATIO = 3  # how much farther it is from one animal to the next than to her own next fix
HARDWARE = r"^(esn|imei|mac(address)?|(dev)?eui|devaddr)$"
ID = re.compile(r"^id|(id|no|nr|num|number|name|code|serial|identifier|tag|unit|node)\d*$|" + HARDWARE)
WEARER = re.compile(r"animal|cow|cattle|individual|subject|collar|device|logger|tracker|tag|" + HARDWARE)
ROW_NUMBERS = ("no", "nr", "id", "eventid")
NAME = re.compile(r"[^.,:]+")  # which measurements and times are not
DECIMAL = re.compile(r"\d+[.,]\d+")  # a collar may go by its beacon's frequency, such as 150.120


def suspects(header: Sequence[str], samples: Mapping[int, Sequence[str]]) -> list[int]:
    """Of the columns whose first cells are given, those that may hold names, the likeliest first."""
    possible = [index for index, cells in samples.items() if _may_hold_names(header[index], cells)]
    possible.sort(key=lambda at: (not is_called_id(header[at]), not all(map(NAME.fullmatch, samples[at]))))
    return possible[:MAX_SUSPECTS]


def is_called_id(name: str) -> bool:
    return bool(ID.search(key(name)))


def is_called_wearer(name: str) -> bool:
    return is_called_id(name) and bool(WEARER.search(key(name)))


def tells_animals_apart(name: str, codes: Array, columns: Mapping[str, Array]) -> bool:
    """`codes` are alike where the column's cells are. They and the `columns` are in the order of time."""
    if (codes == codes[0]).all():
        return False
    if is_called_wearer(name):
        by_itself = 2 * len(np.unique(codes)) <= len(codes)
    else:
        by_itself = _report_side_by_side(name, codes, columns["time"])
    return by_itself or _tells_tracks_apart(codes, columns)


def question(source: object, header: Sequence[str], unread: Sequence[int], index: int | None) -> InputError:
    """`index` is the column that seems to name animals, if one does."""
    sign, column = "has different readings at one time", "COLUMN"
    if index is not None:
        sign, column = f"its column {header[index]!r} seems to tell several apart", header[index]
    return InputError(
        f"{source} names no animal, yet {sign}; the columns not read are "
        f"{', '.join(header[at] for at in unread) or 'none'}. Call the animals' column animal or, "
        f"in a mapping, set columns.animal = {json.dumps(column, ensure_ascii=False)}; "
        "if it is one animal's, give --animal (animal in a [[source]])"
    )


def _may_hold_names(name: str, sample: Sequence[str]) -> bool:
    cells = [cell.strip() for cell in sample]
    repeats = len(set(cells)) < len(cells)
    if not all(map(NAME.fullmatch, cells)):
        are_numbers = all(DECIMAL.fullmatch(cell) or cell.isdigit() for cell in cells)
        return (are_numbers and (repeats or is_called_id(name))) or bool(re.search(HARDWARE, key(name)))
    if key(name) in ROW_NUMBERS and not repeats:
        return False
    return is_called_id(name) or repeats or not all(map(str.isdigit, cells))


def _report_side_by_side(name: str, codes: Array, time: Array) -> bool:
    """Animals do so, each on a schedule of her own."""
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
    return is_called_id(name) or not goes_round


def _is_regular(steps_s: Array) -> bool:
    usual_s = np.median(steps_s)
    return bool(np.mean(abs(steps_s - usual_s) < usual_s / 4) > 0.7)


def _tells_tracks_apart(codes: Array, columns: Mapping[str, Array]) -> bool:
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
