"""What the register, the fences and a table of records were found to say, as plain data.

This is what a reader's process hands back. The service keeps `FileContents` on disk, so a change to its
fields needs a new `FORMAT_VERSION` in last_good.py.
"""

from collections import defaultdict

from msgspec import Struct

from herdgate.core.herd.records import Record

MAX_PROBLEMS_TOLD = 5


class RegisterRow(Struct, omit_defaults=True):
    """One row of the register. Times are Unix seconds, and None stands for an empty cell."""

    line: int
    animal: str = ""  # empty for a spare collar
    collar: str = ""
    group: str = ""
    sex: frozenset[str] = frozenset()  # as marks, such as "male"
    status: frozenset[str] | None = None  # as marks, such as "pregnant"
    due: float | None = None
    start: float | None = None
    end: float | None = None
    added_at: float | None = None  # for a row that came after the first reading
    edited_at: dict[str, float] = {}  # by field, or by mark of the status


class DrawnArea(Struct):
    """One polygon or water point of the fences file."""

    name: str
    group: str  # empty for all
    keep_out: bool
    wkb: bytes  # its shape, in longitude and latitude
    water: bool = False


class FileContents(Struct, omit_defaults=True):
    """The usable contents of a register or a fences file, and what had to be worked around in it."""

    rows: list[RegisterRow] = []
    areas: list[DrawnArea] = []
    problem: str | None = None
    remarks: list[str] = []  # for whoever imports it
    regrouped_at: dict[str, float] = {}  # by group, when it was last given other paddocks
    redrawn_at: dict[str, float] = {}  # by a place's key, when it was last added, changed or taken out


class RecordsTable(Struct):
    """What was read from a table of records."""

    path: str
    records: list[tuple[int, Record]] = []  # each with its line
    left_out: dict[int, str] = {}  # why, by line
    remarks: list[str] = []

    def problems(self) -> list[str]:
        """Each cause once, with the lines that it spoiled."""
        lines = defaultdict(list)
        for line, cause in sorted(self.left_out.items()):
            lines[cause].append(line)
        return [f"{self.path}, {say_lines(own)}: {cause}" for cause, own in lines.items()]


def say_lines(lines: list[int]) -> str:
    return f"line {lines[0]}" + (f" and {len(lines) - 1:,} more" if len(lines) > 1 else "")


def summary(problems: list[str]) -> str | None:
    """The first few problems, in one line."""
    told = problems[:MAX_PROBLEMS_TOLD]
    if len(problems) > len(told):
        told.append(f"And {len(problems) - len(told):,} more")
    return ". ".join(told) or None
