"""Labels that are written as one column for each behavior, with a 1 where she did it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from herdgate.core.behavior.manifest import Target
from herdgate.playback import Playback
from herdgate_bridge.columns.names import standard_name
from herdgate_bridge.readings import Array
from herdgate_bridge.tables.layout import TableLayout
from herdgate_models.data.classes import counts_toward

SAMPLE_ROWS = 1000
OFF, ON, BLANK, STRAY = range(4)
WORDS = dict.fromkeys(("true", "yes", "x"), ON) | dict.fromkeys(("false", "no"), OFF)
WORDS |= dict.fromkeys(("", "-", "na", "n/a", "nan", "null"), BLANK)
PREFIX = re.compile(r"^(behaviou?r|label|class|posture|is)[ _.:-]+")  # as pandas and R name their dummies


def class_name(header: str) -> str:
    return PREFIX.sub("", header.strip().lower())


def usual_classes(headers: Iterable[str]) -> list[str]:
    """The headers that are named after a well-known behavior or posture."""
    return [
        each for each in headers if counts_toward([class_name(each)], "behavior", {}) or _is_posture(each)
    ]


def marked_headers(path: Path, playback: Playback) -> list[str]:
    """The columns of a recording that begin as marks do. There are none unless one has a behavior's name."""
    layout = TableLayout(
        path, playback.mapping, playback.timezone, playback.date_order, encoding=playback.encoding
    )
    if not (usual := usual_classes(layout.header)):
        return []
    named = [(at, header) for at, header in enumerate(layout.header) if header.strip()]
    others = [at for at, header in named if header in usual or not standard_name(header)]
    first = next(layout.grid.frames(others)).head(SAMPLE_ROWS)
    return [
        layout.header[at] for at in others if is_marked(read_marks(first[str(at)].fill_null("").to_list()))
    ]


def read_marks(cells: Sequence[str] | Array) -> Array:
    """A column as `ON`, `OFF`, `BLANK`, and `STRAY` for whatever else it holds."""
    meanings = {cell: _meaning(cell) for cell in set(cells)}
    return np.fromiter(map(meanings.get, cells), np.int8, len(cells))


def is_marked(marks: Array) -> bool:
    """Whether a column is one of marks, perhaps with a mistake in it."""
    return bool(((marks == ON) | (marks == OFF)).sum() >= (marks == STRAY).sum())


def stray_mark(header: str, cell: str) -> str:
    cure = "correct or remove the row, or else remove the column if it is no behavior"
    return f"column {header!r}: {cell!r} is neither 0 nor 1; {cure}"


def _meaning(cell: str) -> int:
    word = cell.strip().lower()
    if word in WORDS:
        return WORDS[word]
    with suppress(ValueError):
        return {1.0: ON, 0.0: OFF}.get(float(word.replace(",", ".")), STRAY)
    return STRAY


def labels_of_marks(marks: Mapping[str, Array], weight: Array) -> dict[Target, Array]:
    """Each row's label in each group, or empty text. `weight` is how many rows of the table each stands for.

    Standing and lying are a group of their own if they go on beside behaviors. A column of another name that
    mostly does so, such as `valid`, is no behavior. Two behaviors at once make a class of their own, such as
    `grazing+walking`.
    """
    usual = usual_classes(marks)
    postures = [header for header in usual if _is_posture(header)]

    def mostly_beside(header: str, others: Iterable[str]) -> bool:
        elsewhere = np.any([np.zeros(len(weight), bool), *(marks[each] for each in others)], axis=0)
        together = weight[marks[header] & elsewhere].sum()
        return bool(2 * together > min(weight[marks[header]].sum(), weight[elsewhere].sum()))

    certain = [header for header in usual if header not in postures]
    behaviors = [
        header
        for header in marks
        if header in certain or not (header in postures or mostly_beside(header, certain))
    ]
    if not any(
        header.lower().startswith("posture") or mostly_beside(header, behaviors) for header in postures
    ):
        behaviors, postures = behaviors + postures, []
    groups: dict[Target, list[str]] = {"behavior": behaviors, "posture": postures}
    return {target: _joined_names(marks, headers) for target, headers in groups.items() if headers}


def _is_posture(header: str) -> bool:
    return header.lower().startswith("posture") or bool(counts_toward([class_name(header)], "posture", {}))


def _joined_names(marks: Mapping[str, Array], headers: list[str]) -> Array:
    headers = sorted(headers, key=class_name)
    patterns, which = np.unique([marks[header] for header in headers], axis=1, return_inverse=True)
    names = np.array(list(map(class_name, headers)))
    return np.array(["+".join(names[pattern]) for pattern in patterns.T], object)[which]
