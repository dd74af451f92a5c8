"""The tables of docs/configuration.md, from the settings' structs and the docstrings of their fields."""

import ast
import inspect
import json
import re
from itertools import pairwise
from pathlib import Path
from typing import get_args

import msgspec.inspect as described
from msgspec import NODEFAULT, Struct, structs

from herdgate.config import Config

MANUAL = Path(__file__).parents[2] / "docs" / "configuration.md"
TOP = "## Keys at the top"
A_YEAR = 366  # a limit that goes without saying


def _meanings(struct):
    (definition,) = ast.parse(inspect.getsource(struct)).body
    return {
        field.target.id: " ".join(text.value.value.split())
        for field, text in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def _tables():
    """The struct under each heading."""
    tables = {TOP: Config}
    for key, hint in Config.__annotations__.items():
        for inner in (hint, *get_args(hint)):
            if inspect.isclass(inner) and issubclass(inner, Struct):
                is_repeated = getattr(Config(), key) == ()
                tables[f"## `[[{key}]]`" if is_repeated else f"## `[{key}]`"] = inner
    return tables


def _default(field):
    value = field.default
    if field.required:
        return "Required"
    if isinstance(value, Struct):
        (factor,) = set(structs.astuple(value))
        return f"{factor} each"
    if value in (None, NODEFAULT, ()):
        return ""
    if isinstance(value, tuple):
        return "All"
    return json.dumps(value) if isinstance(value, int | float) else f"`{value}`"


def _choices(field):
    kind = field.type
    if isinstance(kind, described.LiteralType):
        return f" One of {', '.join(f'`{each}`' for each in kind.values)}."
    if getattr(kind, "ge", None) is not None and getattr(kind, "le", None) not in (None, A_YEAR):
        return f" From {kind.ge:g} to {kind.le:g}."
    return ""


def _table(struct):
    rows, meanings = ["| Key | Default | Meaning |", "| --- | --- | --- |"], _meanings(struct)
    has_own_table = {heading.strip("#`[] ") for heading in _tables()} if struct is Config else ()
    for field in described.type_info(struct).fields:
        if field.name not in has_own_table:
            assert field.name in meanings, f"the key `{field.name}` of {struct.__name__} needs a docstring"
            rows.append(f"| `{field.name}` | {_default(field)} | {meanings[field.name]}{_choices(field)} |")
    return "\n".join(rows) + "\n"


def with_table(manual, heading, table):
    """The manual, with this in place of the first table under the heading."""
    before, found, after = manual.partition(f"{heading}\n")
    assert found, f"the manual needs the heading {heading}, with a table under it"
    old = re.search(r"(^\|.*\n)+", after, re.MULTILINE)
    return before + found + after[: old.start()] + table + after[old.end() :]


def manual():
    text = MANUAL.read_text()
    for heading, struct in _tables().items():
        text = with_table(text, heading, _table(struct))
    return text
