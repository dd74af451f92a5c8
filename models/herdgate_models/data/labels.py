"""Labels as stretches of time, and the one that each window takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self, get_args

import numpy as np

from herdgate.core import grouped
from herdgate.core.behavior.manifest import Target
from herdgate_bridge.readings import Array, Rows
from herdgate_models.data.options import LabelTimes

TARGETS: tuple[Target, ...] = get_args(Target)
MIN_SHARE = 0.5  # of a window that must be labelled
MAX_REPEATS = 0.1  # in a list of changes, at most this share of labels repeats the one before


def stretches(
    who: Array, start: Array, end: Array, label: Array, rows: Array | float, sequence: Array | None = None
) -> Rows:
    """Labels from `start` to `end`, which are equal for a single moment.

    `rows` is how many labelled rows of a table each stands for, and 0 for an observer's interval.
    """
    sequence = np.full(len(who), "", object) if sequence is None else sequence
    columns = {"end": end, "label": label, "rows": np.broadcast_to(rows, len(who)), "sequence": sequence}
    return Rows(who, start, columns).take(np.flatnonzero((label != "") & np.isfinite(start)))


def from_rows(rows: Rows) -> dict[Target, Rows]:
    """A table's label columns as stretches: one for each run of evenly spaced rows with the same label."""
    targets = [target for target in TARGETS if target in rows.columns]
    if not targets:
        return {}
    runs = even_runs(rows.only((*targets, "sequence")))
    sequence = runs.columns.get("sequence")
    return {
        target: stretches(runs.who, runs.time, runs["end"], runs[target], runs["rows"], sequence)
        for target in targets
    }


def even_runs(rows: Rows) -> Rows:
    """A row for each run of evenly spaced rows with the same cells, with its `end` and count of `rows`."""
    rows = rows.take(np.argsort(grouped.key(rows.who, rows.time), kind="stable"))
    gap_s = np.diff(rows.time, prepend=-np.inf)
    gap_s[grouped.starts(rows.who)] = np.inf
    steps_s = gap_s[np.isfinite(gap_s)]
    step_s = np.median(steps_s) if len(steps_s) else 0
    first = grouped.starts(np.cumsum(gap_s > 1.5 * step_s), *rows.columns.values())
    count = np.diff(first, append=len(rows))
    margin_s = np.where(count > 1, step_s / 2, 0)
    start, end = rows.time[first] - margin_s, rows.time[first + count - 1] + margin_s
    return Rows(rows.who[first], start, rows.take(first).columns | {"end": end, "rows": count})


def guess_meaning(who: Array, time: Array, labels: list[Array]) -> LabelTimes:
    """An observer who notes changes seldom writes the same labels twice running; one who samples does."""
    order = np.flatnonzero(np.isfinite(time))
    order = order[np.unique(grouped.key(who[order], time[order]), return_index=True)[1]]
    earlier, later = order[:-1], order[1:]
    same_animal = who[earlier] == who[later]
    repeats = same_animal & np.all([label[earlier] == label[later] for label in labels], axis=0)
    return "moments" if repeats.sum() > MAX_REPEATS * same_animal.sum() else "changes"


def one_spelling(animals: Array) -> Array:
    """Names that differ only in letter case, spelled alike, or an animal would be scored on herself."""
    names = sorted(set(animals))
    spelling = {name.casefold(): name for name in names}
    if len(spelling) == len(names):
        return animals
    return np.array([spelling[name.casefold()] for name in animals], object)


@dataclass
class Labels:
    """The labels of some recordings: for each label group, stretches sorted by recording and start.

    Each stretch also names its `animal`.
    """

    groups: dict[Target, Rows]
    unrecorded: set[str] = field(default_factory=set)  # animals that have labels and no recording

    @classmethod
    def gather(cls, parts: Sequence[tuple[Target, Rows]]) -> Self:
        joined = {target: Rows.concat(rows for each, rows in parts if each == target) for target in TARGETS}
        return cls(
            {
                target: rows.take(np.argsort(grouped.key(rows.who, rows.time), kind="stable"))
                for target, rows in joined.items()
                if len(rows)
            }
        )

    def renamed(self, classes: dict[str, str]) -> Self:
        names = {old.lower(): new.lower() for old, new in classes.items()}
        groups = {}
        for target, rows in self.groups.items():
            label = np.array([names.get(each, each) for each in rows["label"]], object)
            groups[target] = replace(rows, columns=rows.columns | {"label": label})
        return replace(self, groups=groups)

    def near(self, rows: Rows, before_s: float, after_s: float) -> Array:
        """Whether any label lies within this long of each row."""
        near = np.zeros(len(rows), bool)
        for labels in self.groups.values():
            reach = np.maximum.accumulate(np.append(0, grouped.key(labels.who, labels["end"])))
            begun = np.searchsorted(
                grouped.key(labels.who, labels.time), grouped.key(rows.who, rows.time + after_s)
            )
            near |= reach[begun] >= grouped.key(rows.who, rows.time - before_s)
        return near


def vote(labels: Rows, ends: Rows, length_s: float, observed_s: Array, samples: Array) -> tuple[Array, Array]:
    """Each window's most frequent label, as an index into `labels` or -1, and which labels touch a window.

    Windows are sorted, and timed at their end. One that is less than half labelled takes no label, unless
    a single moment falls in it.
    """
    # Pair each label with every window that it touches.
    keys = grouped.key(ends.who, ends.time)
    is_moment = labels["end"] == labels.time
    first = np.searchsorted(keys, grouped.key(labels.who, labels.time), "right")
    reach = grouped.key(labels.who, labels["end"] + length_s)
    reach[is_moment] += 1  # a moment at the very start of a window is in it
    stop = np.searchsorted(keys, reach)
    touching = stop > first
    label, nth = grouped.expand((stop - first).clip(0))
    window = first[label] + nth

    # A pair weighs as much as the label has rows in the window or, for an observer's interval, seconds.
    start, end = labels.time[label], labels["end"][label]
    seconds = np.minimum(end, ends.time[window]) - np.maximum(start, ends.time[window] - length_s)
    rows = labels["rows"][label] * np.where(is_moment[label], 1, seconds / (end - start).clip(1e-9))
    share = np.fmax(seconds / observed_s[window], rows / samples[window])
    share[is_moment[label]] += 1  # a moment labels its whole window
    votes = np.where(rows > 0, rows, seconds)

    # Add up the pairs of each window by class, and take a pair of its heaviest class.
    names, code = np.unique(labels["label"][touching], return_inverse=True)
    pair_class = np.repeat(code, (stop - first)[touching])
    _, window_class = np.unique(window * len(names) + pair_class, return_inverse=True)
    tally = np.bincount(window_class, votes)[window_class]
    order = np.lexsort((-tally.round(6), window))
    best = order[grouped.starts(window[order])]
    winner = np.full(len(ends), -1)
    winner[window[best]] = label[best]
    winner[np.bincount(window, share, len(ends)) < MIN_SHARE] = -1
    return winner, touching
