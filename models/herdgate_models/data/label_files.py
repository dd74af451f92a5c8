"""An observer's notes: intervals, changes of behavior, single moments, or a BORIS export."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from herdgate.core.behavior.manifest import Target
from herdgate.core.durations import HOUR_S
from herdgate.playback import Playback
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array, Rows
from herdgate_bridge.tables.sheet import Sheet, read_sheet
from herdgate_models.data import boris
from herdgate_models.data.labels import TARGETS, Labels, guess_meaning, stretches
from herdgate_models.data.marks import (
    BLANK,
    ON,
    STRAY,
    is_marked,
    labels_of_marks,
    read_marks,
    stray_mark,
    usual_classes,
)
from herdgate_models.data.options import Data, LabelTimes
from herdgate_models.data.recordings import Recordings

STOP_WORDS = ("end", "stop", "-")  # among changes: the observer looked away
WHO_AND_WHEN = ("animal", "collar", "sequence", "start", "end", "time", "date")
MAX_BOUT_S = 4 * HOUR_S  # a longer wait for the next change is a break in the watch


def read_labels(paths: Sequence[Path], recordings: Recordings, data: Data, playback: Playback) -> Labels:
    """The labels in some files, for the animals in `recordings`."""
    parts, unrecorded = [], set()
    for path in paths:
        sheet = read_sheet(
            path,
            expect=["animal", "start", "end", "time", *TARGETS],
            aliases=boris.ALIASES,
            mapping=data.labels_mapping,
            timezone=playback.timezone,
            date_order=playback.date_order,
            encoding=playback.encoding,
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
                f"{path}: the labels overlap no data: they are of {first_names(animal)}, the recordings of "
                f"{first_names(recordings.animals)}; use the same names in both"
            )
        unrecorded |= set(animal[who >= len(recordings.animals)])
    return replace(Labels.gather(parts), unrecorded=unrecorded)


def time_span(rows: Rows) -> str:
    first, last = (datetime.fromtimestamp(each, UTC) for each in (rows.time.min(), rows["end"].max()))
    return f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC"


def first_names(names: Iterable[str]) -> str:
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
    sequences = sheet.text("sequence") if "sequence" in sheet else [boris.observation_id(sheet)] * len(sheet)
    return np.array(animals, object), np.array(sequences, object)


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
    if "behavior" not in labels:
        labels = _marked(sheet) | labels
    if not labels:
        sheet.require("behavior")
    column = "start" if "start" in sheet else "time"
    sheet.require(column)
    start = sheet.times(column)
    end = sheet.times("end") if "end" in sheet else start
    meaning = meaning or guess_meaning(who, start, list(labels.values()))
    unlabelled = np.all([label == "" for label in labels.values()], axis=0)
    stops = unlabelled | np.any([np.isin(label, STOP_WORDS) for label in labels.values()], axis=0)
    for target, label in labels.items():
        if "end" not in sheet and meaning == "changes":
            end = _next_change(who, start, np.flatnonzero(np.isfinite(start) & ((label != "") | stops)))
        yield target, start, end, np.where(np.isin(label, STOP_WORDS), "", label)


def _marked(sheet: Sheet) -> dict[Target, Array]:
    """The labels in a sheet that has a column of 0 and 1 for each behavior."""
    headers = [each for each in sheet.header if each.strip() and sheet.name(each) not in WHO_AND_WHEN]
    columns = {header: read_marks(sheet.spellings(header)) for header in headers}
    columns = {header: own for header, own in columns.items() if is_marked(own) and (own != BLANK).any()}
    if len(columns) < 2 and not usual_classes(columns):
        return {}
    for header, own in columns.items():
        if len(strays := np.flatnonzero(own == STRAY)):
            raise sheet.error(strays[0], stray_mark(header, sheet.spellings(header)[strays[0]]))
    return labels_of_marks({header: own == ON for header, own in columns.items()}, np.ones(len(sheet)))


def _next_change(who: Array, time: Array, changes: Array) -> Array:
    """When each change is over. The last of a watch lasts as long as that animal's median bout."""
    end = time.copy()
    for animal in np.unique(who[changes]):
        own = changes[who[changes] == animal]
        times = np.unique(time[own])
        bouts_s = np.diff(times, append=np.inf)
        ended = bouts_s <= MAX_BOUT_S
        bouts_s[~ended] = np.median(bouts_s[ended]) if ended.any() else 0
        end[own] += bouts_s[np.searchsorted(times, time[own])]
    return end
