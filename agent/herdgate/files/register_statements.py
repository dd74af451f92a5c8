"""From an animal's rows in the register to the dated statements that the herd book takes."""

import math
from collections.abc import Sequence

from herdgate.core.herd.register import Animal, Statement
from herdgate.files.contents import RegisterRow

MARKS = ("male", "synchronized", "open", "calved", "pregnant", "gone", "paused")  # of two, the later holds


def animal_of(rows: Sequence[RegisterRow], groups: dict[str, str]) -> Animal:
    """The rows are in the order of their dates. `groups` has each group's spelling, by its lower case.

    A later row states only what it changes, so one that is added for a new collar undoes no record.
    """
    statements: list[Statement] = []
    said: dict[str, str | float | bool] = dict.fromkeys(MARKS, False)
    marks: frozenset[str] = frozenset()
    for row in rows:
        marks = row.sex | (marks if row.status is None else row.status | (marks & {"male"}))
        cells: dict[str, str | float | bool] = {"group": groups[row.group.casefold()]} if row.group else {}
        cells |= {} if row.due is None else {"due": row.due}
        cells |= {mark: mark in marks for mark in MARKS}
        for about, value in cells.items():
            start = _stated_from(row, about, is_first=row is rows[0], is_last=row is rows[-1])
            if value != said.get(about):
                statements.append(Statement(start, about, value, row is not rows[0] and start > -math.inf))
            edited_at = row.edited_at.get(about, row.added_at)
            if value and edited_at is not None and start < edited_at < _next_start(rows, row):
                statements.append(Statement(edited_at, about, value, about in row.edited_at))
        said |= cells
    ends = [math.inf if row.end is None else row.end for row in rows]
    if not any(row.collar for row in rows) and max(ends) < math.inf:
        statements.append(Statement(max(ends), "collared", value=False))
    return Animal(marks, tuple(statements))


def _stated_from(row: RegisterRow, about: str, *, is_first: bool, is_last: bool) -> float:
    if about == "gone" and is_last and row.end is not None and "gone" in (row.status or ()):
        return row.end  # `sold` beside an `until` says when
    if row.start is None or (is_first and about in ("group", "male")):
        return -math.inf
    return row.start


def _next_start(rows: Sequence[RegisterRow], row: RegisterRow) -> float:
    """An edit to a row that a later one has replaced says nothing about today."""
    own = -math.inf if row.start is None else row.start
    return min((each.start for each in rows if each.start is not None and each.start > own), default=math.inf)
