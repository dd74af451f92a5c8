"""Tables of what else is known about each animal: breed, health, milking order, scores."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_bridge.tables.sheet import Sheet, read_sheet

NUMBER = re.compile(r"-?\d+([.,]\d+)?")
MAX_CODES = 6  # so many numbers among words are still categories, as in parity 1, 2, 3 and "4+"


@dataclass(frozen=True)
class Attributes:
    """What a table says of each animal, as columns of numbers and columns of words."""

    path: Path
    animals: list[str]
    numbers: dict[str, Array]  # NaN where unknown
    words: dict[str, list[str]]  # "" where unknown

    def of(self, animals: Sequence[str]) -> "Attributes":
        """The same columns for these animals."""
        row = {animal: number for number, animal in enumerate(self.animals)}
        rows = [row.get(animal, -1) for animal in animals]
        if max(rows) < 0:
            raise InputError(
                f"{self.path}: its animals, such as {self.animals[0]}, are not those analyzed, such as "
                f"{animals[0]}; use the same names in both"
            )
        numbers = {name: np.append(values, np.nan)[rows] for name, values in self.numbers.items()}
        words = {name: np.array([*values, ""], object)[rows].tolist() for name, values in self.words.items()}
        return Attributes(self.path, list(animals), numbers, words)


def read_attributes(path: Path, columns: Sequence[str] = ()) -> Attributes:
    """A table with a row for each animal, or for each animal and date, whose dates then become columns."""
    sheet = read_sheet(path, expect=["animal", *columns])
    sheet.require("animal", *columns)
    occasions = [name for name in ("date", "time") if name in sheet]
    names = columns or [
        name for name in sheet.header if name and sheet.name(name) not in ("animal", *occasions)
    ]
    named = sheet.text("animal")
    if not names or not any(named):
        raise InputError(f"{path}: it needs rows of an animal and at least one thing known about her")
    if "" in named:
        raise sheet.error(named.index(""), "the animal is missing; fill it in, or delete the row")
    row = {animal: number for number, animal in enumerate(dict.fromkeys(named))}
    who = np.array([row[animal] for animal in named])
    when = [""] * len(who)
    if occasions and len(row) < len(named):
        when = [" ".join(cells) for cells in zip(*map(sheet.text, occasions), strict=True)]
    attributes = Attributes(path, list(row), {}, {})
    for name in names:
        # Many different numbers and a word are a slip of the pen, which reading them as numbers points out.
        if sheet.is_numeric(name) or len(set(filter(NUMBER.fullmatch, sheet.text(name)))) > MAX_CODES:
            attributes.numbers.update(_by_occasion(sheet, name, who, when))
        elif any(words := _one_word_each(sheet, name, who)):
            attributes.words[name] = words
    return attributes


def _by_occasion(sheet: Sheet, name: str, who: Array, when: list[str]) -> dict[str, Array]:
    column = {occasion: number for number, occasion in enumerate(dict.fromkeys(when))}
    values = sheet.numbers(name)
    known = np.flatnonzero(np.isfinite(values))
    cell = np.array([column[occasion] for occasion in when])[known], who[known]
    table = np.full((len(column), who.max() + 1), np.nan)
    table[cell] = values[known]
    if len(clashes := known[table[cell] != values[known]]):
        raise sheet.error(
            clashes[0], f"this animal has two values of {name}; keep one, or give each its own date"
        )
    return {
        f"{name} {occasion}".strip(): row
        for occasion, row in zip(column, table, strict=True)
        if np.isfinite(row).any()
    }


def _one_word_each(sheet: Sheet, name: str, who: Array) -> list[str]:
    words, spelling = [""] * (who.max() + 1), {"": ""}
    for row, (animal, written, label) in enumerate(
        zip(who, sheet.text(name), sheet.labels(name), strict=True)
    ):
        word = spelling.setdefault(label, written)  # "Sick" is "sick", and "n/a" is empty
        if word and words[animal] not in ("", word):
            raise sheet.error(row, f"this animal's {name} is both {words[animal]} and {word}; keep one")
        words[animal] = word or words[animal]
    return words
