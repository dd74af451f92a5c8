"""Finding the header among the first lines of a table."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from herdgate_bridge.columns.names import bare_key, standard_name
from herdgate_bridge.columns.units import UNITS, unit_key

TOP_LINES = 100
SAMPLE_ROWS = 30
NumberedLine = tuple[int, list[str]]  # its number in the file, and its cells

VALUE = re.compile(r"\s*[-+.]?\d")
MEASURED = re.compile(r"\d:\d\d:\d\d|^-?\d+[.,]\d{3,}$")  # which no column is called
RULE = re.compile(r"\s*:?(-{3,}|={3,}|_{3,})[-=_+:\s]*")  # a line drawn under a header
LABEL = re.compile(r"^\W*(headers?|columns|fields)\s*(:\s*|$)", re.IGNORECASE)  # as in ";Headers, time, Ax"
COMMENT_SIGNS = ("#", "%", "//")
NO_UNIT = re.compile(r"-*|utc|gmt|local|n|#|counts?|raw|lsb|text|id|[ymdhs]{2,4}([-/.:t]?[ymdhs]{2,4})+")


@dataclass
class Header:
    """A table's column names, with the lines above them and the first rows below."""

    names: list[str]
    last_line: int = 0  # the rows begin below it
    written: list[str] = field(default_factory=list)  # the names before any tidying
    titles: list[list[str]] = field(default_factory=list)  # the lines above it
    sample: list[list[str]] = field(default_factory=list)  # the first rows
    score: tuple[int, int] = (0, 0)  # its known names, and all its names

    def __post_init__(self) -> None:
        self.written = self.written or self.names

    @property
    def is_absent(self) -> bool:
        """Whether the best line for a header is a row of values."""
        mostly_values = 2 * sum(bool(VALUE.match(name)) for name in self.names) > len(self.names)
        return not self.score[0] and (mostly_values or any(map(MEASURED.search, self.names)))


def find_header(top: list[NumberedLine], expected: Collection[str], order: Sequence[str] = ()) -> Header:
    """The line with the most known names; failing that, the one with the most words."""
    lines = [(number, cells) for number, cells in top if "".join(cells).strip()]
    if not lines:
        return Header([])
    if order:
        first = next((nth for nth, line in enumerate(lines) if _is_headerless_row(line[1], order)), None)
        if first is not None:
            sample = [cells for _, cells in lines[first : first + SAMPLE_ROWS]]
            return Header(list(order), lines[first][0] - 1, sample=sample, score=(len(order), len(order)))
    best, scores = 0, []
    for nth, (_, cells) in enumerate(lines):
        scores.append(_score(cells, expected))
        if scores[nth] > scores[best]:
            best = nth
        elif scores[best][0] > 1 and nth - best >= SAMPLE_ROWS and max(scores[best + 1 :]) == (0, 0):
            break  # the table has plainly begun
    number, written = lines[best]
    names = [" ".join(cell.split()) for cell in written]
    below = lines[best + 1 : best + 1 + SAMPLE_ROWS]
    if below and is_rule(below[0][1]):
        number, _ = below.pop(0)
    names = _without_label(names, [cells for _, cells in below])
    if below and _are_units(below[0][1]):
        number, units = below.pop(0)
        for at, unit in enumerate(units[: len(names)]):
            if unit := unit.strip("()[]- "):
                names[at] += f" ({unit})"
    if below and is_rule(below[0][1]):
        number, _ = below.pop(0)
    last_line = number + sum(cell.count("\n") for cell in written)
    titles = [cells for _, cells in lines[:best]]
    return Header(names, last_line, written, titles, [cells for _, cells in below], scores[best])


def _without_label(names: list[str], rows: list[list[str]]) -> list[str]:
    """A header may begin with what names no column, as in ";Headers, time, Ax" or "# time ax ay az"."""
    if len(names) > 1 and names[0] in COMMENT_SIGNS and rows and all(len(row) < len(names) for row in rows):
        names = names[1:]
    if label := LABEL.match(names[0]):
        names = [names[0][label.end() :], *names[1:]]
        if not names[0] and all(len(row) < len(names) or not row[-1] for row in rows):
            return names[1:]
    return names


def is_rule(cells: list[str]) -> bool:
    """Whether a line only draws a line across the table."""
    filled = [cell for cell in cells if cell.strip("-=: ")]
    return all(map(RULE.fullmatch, filled)) and any(map(RULE.fullmatch, cells))


def _score(cells: list[str], expected: Collection[str]) -> tuple[int, int]:
    values = sum(map(bool, map(VALUE.match, cells)))
    if values >= len(cells) - 1 > 0:
        return 0, 0
    words = {cell for cell in cells if cell.strip() and not VALUE.match(cell)}
    known = sum(bool(standard_name(word)) or bare_key(word) in expected for word in words)
    # "Date:, 2024-05-01" above the table has a known name too.
    is_detail = known == 1 and (values >= len(words) or cells[0].strip().endswith(":"))
    return 0 if is_detail else known, len(words)


def _is_headerless_row(cells: list[str], order: Sequence[str]) -> bool:
    return len(cells) >= len(order) and 2 * sum(bool(VALUE.match(cell)) for cell in cells) >= len(order)


def _are_units(cells: list[str]) -> bool:
    words = [unit_key(cell) for cell in cells]
    known = [any(word in units for units in UNITS.values()) for word in words]
    bracketed = [cell.strip()[:1] in ("(", "[") for cell in cells]
    if set(words) <= {"-", ""}:
        return True
    if len(cells) < 3 and not any(bracketed):  # "K,C" may be a cow and her group
        return False
    return any(known) and all(
        is_unit or in_brackets or NO_UNIT.fullmatch(word)
        for word, is_unit, in_brackets in zip(words, known, bracketed, strict=True)
    )
