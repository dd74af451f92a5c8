"""When each cell of the register and the fences changed, so that an edit can win over an older record."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from herdgate.core.herd.drawings import key_of
from herdgate.files.contents import DrawnArea, FileContents, RegisterRow


def with_edit_times(new: FileContents, old: FileContents | None, edited_at: float) -> FileContents:
    """Nothing in a first reading has a time, so every record wins over it."""
    if old is None:
        return new
    rows_of = defaultdict(list)
    for row in old.rows:
        rows_of[row.animal].append(row)
    rows = [_timed(row, rows_of[row.animal], edited_at) if row.animal else row for row in new.rows]
    regrouped = {group for group, _ in _assignments(new.areas) ^ _assignments(old.areas)}
    redrawn = {key for key, *_ in _parts(new.areas) ^ _parts(old.areas)}
    return replace(
        new,
        rows=rows,
        regrouped_at=old.regrouped_at | dict.fromkeys(regrouped, edited_at),
        redrawn_at=old.redrawn_at | dict.fromkeys(redrawn, edited_at),
    )


def _timed(row: RegisterRow, earlier: Sequence[RegisterRow], edited_at: float) -> RegisterRow:
    alike = [each for each in earlier if each.start == row.start or each.collar == row.collar]
    before = max(alike, key=lambda each: (each.start == row.start, each.collar == row.collar), default=None)
    if before is None:  # a row with a date of its own counts from that
        return replace(row, added_at=edited_at if row.start is None else None, edited_at={})
    changed = [name for name in ("collar", "group", "due") if getattr(row, name) != getattr(before, name)]
    changed += (row.status or frozenset()) - (before.status or frozenset())
    return replace(
        row, added_at=before.added_at, edited_at=before.edited_at | dict.fromkeys(changed, edited_at)
    )


def _parts(areas: Sequence[DrawnArea]) -> set[tuple[str, str, bytes]]:
    return {(key_of(area), area.group, area.wkb) for area in areas}


def _assignments(areas: Sequence[DrawnArea]) -> set[tuple[str, str]]:
    return {(area.group, area.name) for area in areas if area.group and not (area.keep_out or area.water)}
