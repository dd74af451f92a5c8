"""Python's values as C source."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

C_TYPES = {"float": "f4", "int8_t": "i1", "int16_t": "i2", "uint16_t": "u2"}
LINE_WIDTH = 116


def c_float(value: float) -> str:
    """The shortest literal that reads back as the same 32-bit float."""
    return f"{np.float32(value)!s}f"


def c_string(text: str) -> str:
    """A literal in which every byte that could mean something to the compiler is escaped."""
    plain = b" ,-._"
    characters = (
        chr(byte) if bytes([byte]).isalnum() or byte in plain else f"\\{byte:03o}" for byte in text.encode()
    )
    return f'"{"".join(characters)}"'


@dataclass
class Header:
    """A generated header, which knows what takes its flash."""

    name: str
    about: str
    lines: list[str] = field(default_factory=list)
    table_bytes: int = 0
    has_trees: bool = False

    def add(self, *lines: str) -> None:
        self.lines += lines

    def define(self, **constants: object) -> None:
        self.lines += [f"#define {name} {value}" for name, value in constants.items()]

    def table(self, name: str, values: ArrayLike, c_type: str = "float") -> str:
        """Add a constant array, and give its name. An empty one is a null pointer, as C has no such array."""
        flat = np.ravel(values).astype(C_TYPES[c_type])
        if not len(flat):
            return "NULL"
        self.table_bytes += flat.nbytes
        words = list(map(c_float if c_type == "float" else str, flat.tolist()))
        in_a_line = LINE_WIDTH // (max(map(len, words)) + 2)
        rows = [", ".join(words[first : first + in_a_line]) for first in range(0, len(words), in_a_line)]
        body = rows[0] if len(rows) == 1 else "\n    " + ",\n    ".join(rows) + "\n"
        self.lines.append(f"static const {c_type} {name}[{len(flat)}] = {{{body}}};")
        return name

    def struct(self, c_type: str, name: str, fields: Sequence[object]) -> None:
        self.lines += [f"static const {c_type} {name} = {{", *(f"    {each}," for each in fields), "};"]

    def text(self) -> str:
        guard = self.name.upper().replace(".", "_")
        about = textwrap.wrap(f"{self.about} Written by `herdgate firmware`: do not edit.", LINE_WIDTH)
        opening = ["/* " + "\n * ".join(about) + " */", f"#ifndef {guard}", f"#define {guard}", ""]
        return "\n".join([*opening, *self.lines, "", "#endif", ""])
