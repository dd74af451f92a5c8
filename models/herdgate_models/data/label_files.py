"""An observer's notes: intervals, changes of behavior, single moments, or a BORIS export."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from herdgate.core import grouped
from herdgate.core.behavior.manifest import Target
from herdgate.playback import Playback
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array, Rows
from herdgate_bridge.tables.sheet import Sheet, read_sheet
from herdgate_models.data import boris
from herdgate_models.data.labels import TARGETS, Labels, stretches
from herdgate_models.data.options import Data, LabelTimes
from herdgate_models.data.recordings import Recordings

STOP_WORDS = ("end", "stop", "-")  # among changes: the observer looked away
MAX_BOUT_S = 4 * 3600  # a longer wait for the next change is a break in the watch
MAX_REPEATS = 0.1  # of one label after itself, in a list of changes


def read_labels(paths: Sequence[Path], recordings: Recordings, data: Data, playback: Playback) -> Labels:
    """The labels in some files, for the animals in `recordings`."""
    parts, strangers = [], set()
    for path in paths:
        sheet = read_sheet(
            path,
            expect=["animal", "start", "end", "time", *TARGETS],
            aliases=boris.ALIASES,
            mapping=data.labels_mapping,
            timezone=playback.timezone,
            date_order=playback.date_order,
        )
        animal, sequence = _names(sheet, path, playback.animal, recordings)
        who = _recorded(animal, sequence, recordings)
        notes = boris.notes(sheet, who) if boris.is_export(sheet) else _notes(sheet, who, data.label_times)
        own = []
        for target, start, end, label in notes:
            if len(untimed := np.flatnonzero(~np.isfinite(start + end) & (label != ""))):
                raise sheet.error(untimed[0], "this label lacks a time; fill it in, or delete the row")
            if len(backward := np.flatnonzero((end < start) & (label != ""))):
                raise sheet.error(backward[0], "this label ends before it starts; check its date and times")
            offset_s, row = data.clock_offset_s, np.arange(len(sheet))
            rows = stretches(row, start + offset_s, end + offset_s, label, start == end, sequence)
            rows.columns["animal"], rows.who = animal[rows.who], who[rows.who]
            own.append((target, rows))
        parts += [(target, rows.take(rows.who < len(recordings.animals))) for target, rows in own]
        if not any(len(rows) for _, rows in own):
            raise InputError(f"{path}: no labels in it; fill the column behavior or posture")
        if not (who < len(recordings.animals)).any():
            raise InputError(
                f"{path}: the labels overlap no data: they are of {some(animal)}, the recordings of "
                f"{some(recordings.animals)}; use the same names in both"
            )
        strangers |= set(animal[who >= len(recordings.animals)])
    return replace(Labels.gather(parts), strangers=strangers)


def span(rows: Rows) -> str:
    first, last = (datetime.fromtimestamp(each, UTC) for each in (rows.time.min(), rows["end"].max()))
    return f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC"


def some(names: Iterable[str]) -> str:
    distinct = sorted(set(names))
    return ", ".join(distinct[:4]) + (", ..." if len(distinct) > 4 else "")


def _names(sheet: Sheet, path: Path, animal: str | None, recordings: Recordings) -> tuple[Array, Array]:
    """Each row's animal and sequence."""
    blank = [""] * len(sheet)
    sole = animal or (recordings.animals[0] if len(recordings.animals) == 1 else None)
    if sole is None:
        sheet.require("animal")
    named = sheet.text("animal") if "animal" in sheet else blank
    animals = [sole if name in ("", boris.NO_SUBJECT) else name for name in named]
    if None in animals:
        raise sheet.error(animals.index(None), "this label names no animal; fill it in, or give --animal")
    return np.array(animals, object), np.array(
        sheet.text("sequence") if "sequence" in sheet else blank, object
    )


def _recorded(animal: Array, sequence: Array, recordings: Recordings) -> Array:
    """Each row's recording: that named after its animal, or else its sequence. Others get later numbers."""
    index = {name.casefold(): number for number, name in enumerate(recordings.animals)}
    index |= {name: number for number, name in enumerate(recordings.animals)}

    def find(name: str, sequence: str) -> int:
        known = [each for each in (name, name.casefold(), sequence) if each in index]
        return index[known[0]] if known else index.setdefault(name, len(index))

    return np.array(list(map(find, animal, sequence)), np.intp)


def _notes(
    sheet: Sheet, who: Array, meaning: LabelTimes | None
) -> Iterator[tuple[Target, Array, Array, Array]]:
    """For each label group: every row's start, end and label."""
    labels = {target: np.array(sheet.labels(target), object) for target in TARGETS if target in sheet}
    if not labels:
        sheet.require("behavior")
    column = "start" if "start" in sheet else "time"
    sheet.require(column)
    start = sheet.times(column)
    end = sheet.times("end") if "end" in sheet else start
    labelled = np.any([label != "" for label in labels.values()], axis=0)
    order = np.flatnonzero(np.isfinite(start))
    order = order[np.unique(grouped.key(who[order], start[order]), return_index=True)[1]]
    same = [
        who[order][1:] == who[order][:-1],
        *(each[order][1:] == each[order][:-1] for each in labels.values()),
    ]
    meaning = meaning or (
        "moments" if np.all(same, axis=0).sum() > MAX_REPEATS * same[0].sum() else "changes"
    )
    stops = ~labelled | np.any([np.isin(label, STOP_WORDS) for label in labels.values()], axis=0)
    for target, label in labels.items():
        if "end" not in sheet and meaning == "changes":
            end = _next_change(who, start, np.flatnonzero(np.isfinite(start) & ((label != "") | stops)))
        yield target, start, end, np.where(np.isin(label, STOP_WORDS), "", label)


def _next_change(who: Array, time: Array, changes: Array) -> Array:
    """When each change is over. The last of a watch lasts as long as that animal's median bout."""
    following: defaultdict[int, list[float]] = defaultdict(list)
    for row in changes.tolist():
        following[who[row]].append(time[row])
    end = time.copy()
    for animal, listed in following.items():
        times, own = np.unique(listed), changes[who[changes] == animal]
        bouts_s = np.diff(times, append=np.inf)
        ended = bouts_s <= MAX_BOUT_S
        bouts_s[~ended] = np.median(bouts_s[ended]) if ended.any() else 0
        end[own] += bouts_s[np.searchsorted(times, time[own])]
    return end
