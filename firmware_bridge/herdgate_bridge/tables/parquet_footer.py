"""How much a Parquet file unpacks to, by its footer. Polars does not tell before it has unpacked it.

The footer is a struct in Thrift's compact protocol. The field numbers are those of parquet.thrift.
"""

import io
from typing import IO, Any, NamedTuple

ROW_GROUPS, COLUMN_CHUNKS, CHUNK_METADATA, NUM_VALUES, UNCOMPRESSED_SIZE = 4, 1, 3, 5, 6
STOP, TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(13)
LONG_LIST = 15
MAX_FOOTER_BYTES = 64 << 20


class Unpacked(NamedTuple):
    """What a Parquet file holds."""

    values: int
    largest_group_bytes: int  # a group of rows is unpacked at once
    total_bytes: int


def unpacked_size(file: IO[bytes]) -> Unpacked:
    """Raises ValueError if the footer is damaged."""
    try:
        file.seek(-8, io.SEEK_END)
        length = int.from_bytes(file.read(4), "little")
        if length > MAX_FOOTER_BYTES:
            raise ValueError("too long")
        file.seek(-8 - length, io.SEEK_END)
        footer = _struct(io.BytesIO(file.read(length)))
        groups = [[chunk[CHUNK_METADATA] for chunk in group[COLUMN_CHUNKS]] for group in footer[ROW_GROUPS]]
        sizes = [sum(chunk[UNCOMPRESSED_SIZE] for chunk in group) for group in groups]
        values = sum(chunk[NUM_VALUES] for group in groups for chunk in group)
    except (OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise ValueError("its Parquet footer is damaged") from None
    return Unpacked(values, max(sizes, default=0), sum(sizes))


def _struct(data: IO[bytes]) -> dict[int, Any]:
    fields, number = {}, 0
    while (head := data.read(1)[0]) != STOP:
        step, kind = divmod(head, 16)
        number = number + step if step else _integer(data)
        fields[number] = kind == TRUE if kind in (TRUE, FALSE) else _value(data, kind)
    return fields


def _value(data: IO[bytes], kind: int) -> Any:
    if kind in (I16, I32, I64):
        return _integer(data)
    if kind == STRUCT:
        return _struct(data)
    if kind in (LIST, SET):
        count, item_kind = divmod(data.read(1)[0], 16)
        return [_value(data, item_kind) for _ in range(_unsigned(data) if count == LONG_LIST else count)]
    if kind == BINARY:
        return data.read(_unsigned(data))
    if kind in (TRUE, FALSE, BYTE, DOUBLE):
        return data.read(8 if kind == DOUBLE else 1)[0]  # nothing here needs their values
    raise ValueError("no such type")


def _unsigned(data: IO[bytes]) -> int:
    """Seven bits in each byte, the lowest first. The eighth says that more follow."""
    value = 0
    for shift in range(0, 70, 7):
        more, bits = divmod(data.read(1)[0], 128)
        value += bits << shift
        if not more:
            return value
    raise ValueError("too long")


def _integer(data: IO[bytes]) -> int:
    """Even numbers stand for 0, 1, 2 and so on, and odd ones for -1, -2."""
    half, is_negative = divmod(_unsigned(data), 2)
    return -half - 1 if is_negative else half
