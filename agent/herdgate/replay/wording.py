"""How recordings were read, in words: in full for `inspect`, and in a line for other commands."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from herdgate.core.name_lists import some_names
from herdgate_bridge.readings import TOTALS
from herdgate_bridge.summary import Extent, Summary, UsedColumn

NOUNS = {"imu": "samples", "fix": "fixes", "totals": "totals", "status": "temperature or battery readings"}
MAX_NAMES = 20
MAX_IN_A_LINE = 6
DEFAULT_MODEL_HZ = 9.5  # 10 Hz, by a clock that may be slow


def report(summary: Summary) -> list[tuple[str, str]]:
    """Pairs of a heading and a line. The further lines under a heading have none."""
    sections = {
        "Format": [summary.format],
        "Encoding": [summary.encoding],
        "Preset": [summary.preset],
        "Zone": [summary.zone],
        "Columns": [_column(each) for each in summary.used],
        "Ignored": [", ".join(summary.ignored)],
        "Animals": [f"{len(summary.animals):,}: {some_names(sorted(summary.animals), MAX_NAMES)}"]
        if summary.animals
        else [],
        "Note": summary.remarks,
        "Span": [_span(summary.extents.values())],
        "Readings": [
            f"{extent.count:,} {NOUNS[kind]}{_rate(extent.step_s)}"
            for kind, extent in summary.extents.items()
        ],
        "Left out": _counted(summary.left_out) or ["nothing"] * bool(summary.extents),
        "Can feed": _feeds(summary),
    }
    return [
        (heading if nth == 0 else "", line)
        for heading, lines in sections.items()
        for nth, line in enumerate(filter(None, lines))
    ]


def short_reports(summaries: Mapping[Path, Summary]) -> list[str]:
    """A line for all the files that were read in one way."""
    alike: dict[str, list[Path]] = {}
    for path, summary in summaries.items():
        alike.setdefault(_how(summary), []).append(path)
    lines = []
    for how, paths in alike.items():
        files = paths[0].name + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
        lines.append(f"Read {files} as {how}. {_contents([summaries[path] for path in paths])}")
    return lines


def nothing_found(path: Path, summary: Summary) -> str:
    if left_out := ", ".join(_counted(summary.left_out)):
        left_out = f" (left out {left_out})"
    return f"{path}: no readings found{left_out}; check its columns, or give its --format or --mapping"


def _how(summary: Summary) -> str:
    manner = [summary.format, summary.encoding, summary.preset and f"preset {summary.preset}"]
    parts = [", ".join(filter(None, [*manner, summary.zone and f"times in {summary.zone}"]))]
    if summary.used:
        parts.append("columns " + ", ".join(map(_column, summary.used)))
    if summary.ignored:
        parts.append("ignored " + some_names(summary.ignored, MAX_IN_A_LINE))
    return "; ".join(filter(None, [*parts, *summary.remarks]))


def _contents(summaries: list[Summary]) -> str:
    animals = sorted({animal for summary in summaries for animal in summary.animals})
    parts = (
        [f"the animal {animals[0]}" if len(animals) == 1 else f"{len(animals):,} animals"] if animals else []
    )
    for kind, noun in NOUNS.items():
        if extents := [summary.extents[kind] for summary in summaries if kind in summary.extents]:
            parts.append(f"{sum(each.count for each in extents):,} {noun}{_rate(extents[0].step_s)}")
    parts.append(_span([extent for summary in summaries for extent in summary.extents.values()]))
    left_out = ", ".join(_counted(sum((summary.left_out for summary in summaries), Counter())))
    found = ", ".join(filter(None, parts))
    return f"Found {found or 'no readings'}. Left out {left_out or 'nothing'}."


def _column(column: UsedColumn) -> str:
    source = " + ".join(column.headers)
    named = column.name if source == column.name else f"{column.name} = {source}"
    is_said = f"({column.unit})" in source or f"[{column.unit}]" in source
    return f"{named} ({column.unit})" if column.unit and not is_said else named


def _counted(counts: Counter[str]) -> list[str]:
    return [f"{what}: {count:,}" for what, count in counts.items() if count]


def _span(extents: Iterable[Extent]) -> str:
    times = [time for extent in extents for time in (extent.first, extent.last)]
    if not times:
        return ""
    first, last = (datetime.fromtimestamp(time, UTC) for time in (min(times), max(times)))
    return f"{first:%Y-%m-%d %H:%M:%S} to {last:%Y-%m-%d %H:%M:%S} UTC"


def _rate(step_s: float) -> str:
    if not 0 < step_s < math.inf:
        return ""
    if step_s < 1:
        return f" at {1 / step_s:.4g} Hz"
    unit, unit_s = ("h", 3600) if step_s >= 7200 else ("min", 60) if step_s >= 120 else ("s", 1)
    return f" every {step_s / unit_s:.3g} {unit}"


def _feeds(summary: Summary) -> list[str]:
    names = {name for extent in summary.extents.values() for name in extent.names}
    feeds = []
    if "ax" in names:
        is_dense = summary.extents["imu"].step_s <= 1 / DEFAULT_MODEL_HZ
        feeds.append("behavior from motion" + ("" if is_dense else ", with a model trained for this rate"))
    if "lat" in names:
        feeds.append("positions, distance, fences and behavior from position")
    if names & {"ax", "activity"}:
        feeds.append("the activity index, and alerts for heat and health")
    if totals := [name for name in TOTALS if name in names and name != "activity"]:
        feeds.append(f"daily totals of {', '.join(totals)}, and the alerts that rest on them")
    if any(column.name in ("behavior", "posture") for column in summary.used):
        feeds.append("training and evaluation, with its labels")
    return feeds
