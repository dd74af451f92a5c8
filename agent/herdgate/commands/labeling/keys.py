"""An observer's key presses, and the labelled bouts that they make."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.sheet import read_sheet
from herdgate_bridge.tables.writing import write_table

BEHAVIOR_KEYS = {"g": "grazing", "r": "ruminating", "i": "resting", "w": "walking"}
POSTURE_KEYS = {"s": "standing", "l": "lying"}
ON_HER_FEET = {"grazing", "walking"}
ANIMAL_KEYS = "123456789"
MIN_BOUT_S = 0.002  # times are written in milliseconds, and a bout must end after it starts
OUT_OF_SIGHT, UNDO = " ", "\x7f\b"


class Bout(NamedTuple):
    """A stretch of time in which one animal kept to one behavior and posture."""

    animal: str
    start: float
    end: float
    behavior: str = ""  # empty where it is not known
    posture: str = ""


class KeyPresses:
    """What an observer has pressed so far, and which animal the keys are now about."""

    def __init__(self, animals: Sequence[str], behavior_keys: dict[str, str]) -> None:
        self.animals, self.behavior_keys = animals, behavior_keys
        self.watched = animals[0]
        self._notes: list[Bout] = []  # each lasts until her next

    def press(self, key: str, now: float) -> None:
        key, latest = key.lower(), self.latest(self.watched)
        behavior, posture = latest.behavior, latest.posture
        if key in ANIMAL_KEYS[: len(self.animals)]:
            self.watched = self.animals[ANIMAL_KEYS.index(key)]
        elif key in UNDO and self._notes:
            self.watched = self._notes.pop().animal
        elif key in self.behavior_keys:
            behavior = self.behavior_keys[key]
            posture = "standing" if behavior in ON_HER_FEET else posture
        elif key in POSTURE_KEYS:
            posture = POSTURE_KEYS[key]
            behavior = "" if posture == "lying" and behavior in ON_HER_FEET else behavior
        elif key == OUT_OF_SIGHT:
            behavior = posture = ""
        if (behavior, posture) != (latest.behavior, latest.posture):
            self._notes.append(Bout(self.watched, now, now, behavior, posture))

    def latest(self, animal: str) -> Bout:
        return next((note for note in reversed(self._notes) if note.animal == animal), Bout(animal, 0, 0))

    def bouts(self, now: float) -> list[Bout]:
        """Those that are still going on end at `now`."""
        ends, bouts = dict.fromkeys(self.animals, now), []
        for note in reversed(self._notes):
            if (note.behavior or note.posture) and ends[note.animal] - note.start >= MIN_BOUT_S:
                bouts.append(note._replace(end=ends[note.animal]))
            ends[note.animal] = note.start
        return bouts[::-1]


def read_bouts(path: Path) -> list[Bout]:
    """What earlier sittings wrote. Any other file is refused, since writing it again would lose something."""
    if not path.exists() or not path.stat().st_size:
        return []
    sheet = read_sheet(path, expect=Bout._fields)
    if sheet.titles or sorted(map(sheet.name, sheet.header)) != sorted(Bout._fields):
        raise InputError(f"{path}: its columns are not {', '.join(Bout._fields)}; choose another --out")
    times = (sheet.times(name).tolist() for name in ("start", "end"))
    columns = (sheet.text("animal"), *times, sheet.labels("behavior"), sheet.labels("posture"))
    return [Bout(*row) for row in zip(*columns, strict=True)]


def write_bouts(path: Path, bouts: Sequence[Bout]) -> None:
    write_table(
        path, {name: [getattr(bout, name) for bout in bouts] for name in Bout._fields}, ("start", "end")
    )
