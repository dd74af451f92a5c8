"""The lists of docs/configuration.md, from the settings' structs and the docstrings of their fields."""

import ast
import inspect
import json
import re
import textwrap
from itertools import pairwise
from pathlib import Path
from typing import get_args

import msgspec.inspect as described
from msgspec import NODEFAULT, Struct, structs

from herdgate.config import Config

MANUAL = Path(__file__).parents[2] / "docs" / "configuration.md"
TOP = "## Keys at the top"
PLAIN_LIMITS = 1, 366  # those of an index and of days go without saying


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
        return "required"
    if isinstance(value, Struct):
        (factor,) = set(structs.astuple(value))
        return f"{factor} each"
    if value in (None, NODEFAULT, ()):
        return ""
    if isinstance(value, tuple):
        return "all"
    return json.dumps(value) if isinstance(value, int | float) else f"`{value}`"


def _choices(field):
    kind = field.type
    if isinstance(kind, described.LiteralType):
        return f" One of {', '.join(f'`{each}`' for each in kind.values)}."
    if getattr(kind, "ge", None) is not None and getattr(kind, "le", None) not in (None, *PLAIN_LIMITS):
        return f" From {kind.ge:g} to {kind.le:g}."
    return ""


def _keys(struct):
    items, meanings = [], _meanings(struct)
    has_own_table = {heading.strip("#`[] ") for heading in _tables()} if struct is Config else ()
    for field in described.type_info(struct).fields:
        if field.name not in has_own_table:
            assert field.name in meanings, f"the key `{field.name}` of {struct.__name__} needs a docstring"
            default = f" ({_default(field)})" if _default(field) else ""
            items.append(f"`{field.name}`{default}: {meanings[field.name]}{_choices(field)}")
    return items


def with_list(manual, heading, items):
    """The manual, with these in place of the first list under the heading."""
    before, found, after = manual.partition(f"{heading}\n")
    assert found, f"the manual needs the heading {heading}, with a list under it"
    old = re.search(r"^- .*\n(^[- ] .*\n)*", after, re.MULTILINE)
    wrapper = textwrap.TextWrapper(120, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
    new = "".join(wrapper.fill(item) + "\n" for item in items)
    return before + found + after[: old.start()] + new + after[old.end() :]


def manual():
    text = MANUAL.read_text()
    for heading, struct in _tables().items():
        text = with_list(text, heading, _keys(struct))
    return text
