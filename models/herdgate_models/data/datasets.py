"""The data of one run. Each file is read once, and each feature table made once, whatever the heads ask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core.behavior.manifest import Origin, Target
from herdgate.core.features.recipe import Recipe
from herdgate.core.herd.register import Register
from herdgate.files.register_file import read_register
from herdgate.playback import Playback
from herdgate.store.capture_format import is_capture
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array, Rows
from herdgate_bridge.wire.formats import FORMATS
from herdgate_models.data.extraction import extract, extract_near, label, needed
from herdgate_models.data.frames import FrameFiles, Table, is_pandas, listed
from herdgate_models.data.label_files import first_names, read_labels, time_span
from herdgate_models.data.labels import Labels
from herdgate_models.data.options import Data
from herdgate_models.data.recordings import Recordings

TABLE_ENDINGS = ("csv", "tsv", "txt", "gz", "parquet", "xlsx", "xls", "ods", "gpx")


class UnlearnableError(InputError):
    """The data cannot teach a head."""


class OneClassError(UnlearnableError):
    """All of a group's labels are of one class. That need not stop the other group's head."""


@dataclass
class Dataset:
    """Recordings with their labels."""

    recordings: Recordings
    labels: Labels
    teaching: Labels  # learned from, and never scored against
    name: str  # of the file that the labels are in
    classes_as_written: set[str]  # before any was renamed or ignored

    def __post_init__(self) -> None:
        self._all_labels = Labels.gather([*self.labels.groups.items(), *self.teaching.groups.items()])
        self._rows: dict[tuple[Recipe, Origin, str, int], Rows] = {}

    def rows(self, features: Recipe, source: Origin, change: str = "", seed: int = 0) -> Rows:
        """The windows or steps in and around the labelled times."""
        features = needed(features, source)
        key = features, source, change, seed
        if key not in self._rows:
            pieces = extract(self.recordings, features, source, change, seed, around=self._all_labels)
            self._rows[key] = extract_near(self._all_labels, pieces, features, source)
        return self._rows[key]

    def has(self, target: Target) -> bool:
        return target in self._all_labels.groups

    def require_labels(self) -> None:
        if not self._all_labels.groups:
            raise InputError(
                f"{self.name}: no labels; add a column behavior or posture, or give --labels FILE"
            )

    def no_overlap(self, source: Origin | None = None) -> UnlearnableError:
        """The error for labels that fall on no window or step, with its likeliest cause."""
        if source and not self.recordings.period_s("imu" if source == "imu" else "fix"):
            return UnlearnableError(f"{self.recordings.name}: no {source} readings; try another --recipe")
        if not any(any(rows["label"]) for rows in self._all_labels.groups.values()):
            return UnlearnableError(f"{self.name}: every label is ignored; leave out some --ignore")
        recorded = Rows(
            time=np.array([self.recordings.first]), columns={"end": np.array([self.recordings.last])}
        )
        noted = Rows.concat(self._all_labels.groups.values())
        return UnlearnableError(
            f"{self.name}: the labels overlap no data: they run from {time_span(noted)}, the recordings from "
            f"{time_span(recorded)}; check the animals' names, --timezone and --clock-offset"
        )

    def notes(self) -> Iterator[str]:
        """Sentences on the labels that were of no use, going by the rows that have been asked for so far."""
        if unrecorded := self.labels.unrecorded:
            yield f"{self.name}: unused, for want of a recording: the labels of {first_names(unrecorded)}"
        tables = [(rows, *key[:2]) for key, rows in self._rows.items() if len(rows) and not key[2]]
        for target, labels in self.labels.groups.items():
            unused = labels["label"] != ""
            for rows, features, source in tables:
                unused &= ~label(rows, labels, features, source)[1]
            if tables and unused.any():
                yield (
                    f"{self.name}: {unused.sum():,} of {len(labels):,} {target} labels fall on no readings, "
                    f"among those of {first_names(labels['animal'][unused])}; check their times"
                )


def labelled(
    rows: Rows, labels: Labels, target: Target, features: Recipe, source: Origin
) -> tuple[dict[str, Array], set[str]]:
    """Each row's `label`, `animal` and `sequence` (or empty text), and the classes that touch a row."""
    stretches = labels.groups.get(target)
    if stretches is None or not len(rows):
        return {name: np.full(len(rows), "", object) for name in ("label", "animal", "sequence")}, set()
    winner, touching = label(rows, stretches, features, source)
    columns = {name: np.append(stretches[name], "")[winner] for name in ("label", "animal", "sequence")}
    return columns, set(stretches["label"][touching])


class Library:
    """The recordings and labels under some paths, each read when it is first needed and then kept."""

    def __init__(
        self,
        paths: Table | Sequence[Table],
        playback: Playback | None = None,
        given: Data | None = None,
        *,
        labels: Table | Sequence[Table] = (),
    ) -> None:
        """`paths` and `labels` are files or data frames, one or several. `paths` may be folders too.

        `given` describes them, for heads without data of their own.
        """
        self._frame_files = FrameFiles()
        tables = listed(paths)
        self._paths = [self._frame_files.path(each, "frame") for each in tables]
        if not self._paths:
            raise InputError("no recordings; give a file, a folder or a data frame")
        self.is_from_pandas = any(map(is_pandas, tables))
        self._playback = playback or Playback()
        given = given or Data()
        label_files = (str(self._frame_files.path(each, "labels")) for each in listed(labels))
        self.given = given.but(labels=(*given.labels, *label_files))
        self._recordings: dict[object, Recordings] = {}
        self._datasets: dict[str, Dataset] = {}

    @classmethod
    def of(cls, data: "Library | Table") -> "Library":
        return data if isinstance(data, Library) else cls(data)

    def playback(self, data: Data) -> Playback:
        return replace(self._playback, mapping=data.mapping or self._playback.mapping)

    def register(self, data: Data) -> Register:
        if not data.register:
            return Register()
        zone = ZoneInfo(self._playback.timezone or "UTC")
        return read_register(self._found(data.register), zone, self._playback.encoding)

    def recordings(self, data: Data) -> Recordings:
        key = data.files, data.mapping, data.register
        if key not in self._recordings:
            self._recordings[key] = Recordings(self.files(data), self.playback(data), self.register(data))
        return self._recordings[key]

    def dataset(self, data: Data) -> Dataset:
        if repr(data) not in self._datasets:
            recordings = self.recordings(data)
            labels, teaching = (
                read_labels(list(map(self._found, names)), recordings, data, self._playback)
                for names in (data.labels, data.teaching_labels)
            )
            labels.groups = recordings.labels.groups | labels.groups
            if "behavior" not in labels.groups:
                labels.groups = recordings.marked_labels.groups | labels.groups
            name = data.labels[0] if data.labels else recordings.name
            written = {each for rows in labels.groups.values() for each in rows["label"]}
            self._datasets[repr(data)] = Dataset(
                recordings, labels.renamed(data.classes), teaching.renamed(data.classes), name, written
            )
        return self._datasets[repr(data)]

    def notes(self) -> list[str]:
        """What a user should know of the data that has been read."""
        return list(dict.fromkeys(note for dataset in self._datasets.values() for note in dataset.notes()))

    def holds(self, file: Path) -> bool:
        """Whether a file is one of the recordings: named itself, or lying in one of the folders."""
        file, paths = file.resolve(), {path.resolve() for path in self._paths}
        return file in paths or (
            not paths.isdisjoint(file.parents) and file.is_file() and _is_recording(file)
        )

    def files(self, data: Data) -> list[Path]:
        names = filter(None, (*data.labels, *data.teaching_labels, data.register))
        not_recordings = {self._found(name).resolve() for name in names}
        files = []
        for path in self._paths:
            if path.is_dir():
                found = sorted(file for pattern in data.files or ["**/*"] for file in path.glob(pattern))
                files += [file for file in found if data.files or _is_recording(file)]
            elif not data.files:
                files.append(path)
        files = [file for file in dict.fromkeys(files) if file.resolve() not in not_recordings]
        if not files:
            wanted = " or ".join(data.files) or "recordings"
            raise InputError(f"{self._paths[0]}: no {wanted} there; give the folder that holds the data")
        return files

    def _found(self, name: str) -> Path:
        """A file that a recipe names: as it stands, or else in the first data folder that has it."""
        candidates = [Path(name), *(folder / name for folder in self._paths)]
        return next((path for path in candidates if path.is_file()), Path(name))


def _is_recording(file: Path) -> bool:
    known = is_capture(file) or file.suffix.lower()[1:] in (*TABLE_ENDINGS, *FORMATS)
    return known and file.is_file() and not file.name.startswith((".", "~$"))  # not a lock or shadow file
