"""Reading the parts of version 1, and writing those of version 2."""

import io
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import json, msgpack
from numpy.typing import NDArray

Array = NDArray[Any]
Columns = dict[str, Array]

HOUR_S, DAY_H = 3600, 24
OWN_SENSOR = "imu"
DEFAULT_MODEL = "default-3a7af22e"  # the bundle that version 1 came with


class OldSnapshot:
    """Version 1. A column is `herd/<name>`, and each column of a buffer is `herd/<name>|<column>`."""

    def __init__(self, parts: dict[str, bytes]) -> None:
        self._parts = parts
        self.names: list[str] = self.json("herd", [])
        self.arrays = [name.removeprefix("herd/") for name in parts if name.startswith("herd/")]
        self.memory: dict[str, Any] = self.msgpack("alerts.memory")
        self.scored_sensors: list[str] = list(self.memory.get("norms", ()))

    def __contains__(self, name: str) -> bool:
        return f"herd/{name}" in self._parts

    def __getitem__(self, name: str) -> Array:
        return np.load(io.BytesIO(self._parts[f"herd/{name}"]), allow_pickle=False)

    def get(self, name: str, blank: float) -> Array:
        return self[name] if name in self else np.full(len(self.names), blank)

    def buffer(self, name: str) -> Columns:
        """Its columns, with `who` and `time`; or none, if it has no rows."""
        if f"{name}|who" not in self or not len(self[f"{name}|who"]):
            return {}
        owners = (each.rpartition("|") for each in self.arrays)
        return {column: self[f"{name}|{column}"] for owner, _, column in owners if owner == name}

    def json(self, name: str, default: Any) -> Any:
        return json.decode(self._parts[name]) if name in self._parts else default

    def msgpack(self, name: str) -> Any:
        return msgpack.decode(self._parts[name]) if name in self._parts else {}


class NewSnapshot:
    """Version 2."""

    def __init__(self, names: list[str]) -> None:
        self._parts = {"names": json.encode(names)}
        self._layouts: dict[str, dict[str, Any]] = {}

    def column(
        self,
        name: str,
        values: Array,
        blank: Any,
        *axes: int | Sequence[str],
        durable: bool = True,
        arrival: bool = False,
    ) -> None:
        """The values are given the type of `blank`."""
        blank = np.asarray(blank)
        listed = [axis if isinstance(axis, int) else list(axis) for axis in axes]
        self._layouts[name] = {"axes": listed, "blank": _npy(blank), "durable": durable, "arrival": arrival}
        self._parts[f"column/{name}"] = _npy(values.astype(blank.dtype))

    def buffer(self, name: str, columns: Columns) -> None:
        if columns and len(columns["who"]):
            self._parts |= {f"buffer/{name}|{column}": _npy(values) for column, values in columns.items()}

    def record(self, name: str, **fields: Any) -> None:
        self._parts[f"record/{name}"] = msgpack.encode(fields)

    def parts(self) -> dict[str, bytes]:
        return self._parts | {"layouts": msgpack.encode(self._layouts)}


def checksum(text: str) -> int:
    """What version 1 kept in place of a sensor's or a model's name."""
    return zlib.crc32(text.encode())


def _npy(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()
