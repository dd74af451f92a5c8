"""Reading a column of a table so that a bad cell spoils no other."""

import re
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.sheet import Sheet

SERIAL_DAY = re.compile(r"[3-6]\d{4}")  # a spreadsheet's date that has lost its format
MAX_BAD_SPELLINGS = 200  # with more in one column, it is the column that is wrong
T = TypeVar("T")


def read_apart(
    sheet: Sheet, column: str, spellings: Mapping[int, Hashable], read: Callable[[Sheet], list[T]]
) -> tuple[dict[int, T], dict[int, str]]:
    """By row: the value of each good cell, and what is wrong with each bad one.

    `spellings` has the rows to read, and those that are spelled alike are read once. The table library reads
    a whole column or refuses it, so a refused one is halved until the bad cells stand alone.
    """
    values: dict[Hashable, T] = {}
    mistakes: dict[Hashable, str] = {}
    waiting = [list({spelling: row for row, spelling in spellings.items()}.values())]
    while waiting and (rows := waiting.pop()):
        try:
            values.update(zip((spellings[row] for row in rows), read(sheet.part(rows, column)), strict=True))
        except InputError as error:
            if len(rows) > 1:
                waiting += [rows[len(rows) // 2 :], rows[: len(rows) // 2]]
            elif len(mistakes) < MAX_BAD_SPELLINGS:
                message = str(error).removeprefix(str(sheet.path))
                message = re.sub(r"give --start .*", "write it like 2024-05-31", message)
                mistakes[spellings[rows[0]]] = re.sub(r"^(, line \d+)?: ", "", message)
            else:
                raise
    return (
        {row: values[spelling] for row, spelling in spellings.items() if spelling in values},
        {row: mistakes[spelling] for row, spelling in spellings.items() if spelling in mistakes},
    )
