"""The JSON Schemas in docs/schemas: how `make schemas` writes them, and which of them a topic has."""

import json
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import msgspec
from jsonschema import Draft202012Validator

from herdgate import messages as structs
from herdgate.plugins.home_assistant.device_config import DeviceConfig
from herdgate.plugins.model_updates.orders import Chunk, Order
from support import settings_reference

FOLDER = Path(__file__).parents[2] / "docs" / "schemas"
MANUAL = FOLDER.parent / "topics.md"
PAYLOADS = {
    each.leaf: each
    for each in vars(structs).values()
    if isinstance(each, type) and issubclass(each, structs.Payload) and "leaf" in vars(each)
}
STRUCTS = PAYLOADS | {"command": structs.Command, "order": Order, "chunk": Chunk, "config": DeviceConfig}
UNLISTED = {"config", "doctor"}
OF_EVERY_PAYLOAD = {
    (field, schema["description"])
    for field, schema in msgspec.json.schema(structs.Payload)["$defs"]["Payload"]["properties"].items()
}


def generate(name):
    """A struct's schema, with no references. A field is required if herdgate always sends it."""
    struct = STRUCTS[name]
    (root,), parts = msgspec.json.schema_components([struct], ref_template="{name}")
    if struct is not structs.Command:  # people leave out what has a default
        for part in parts.values():
            part["required"] = [
                field
                for field, each in part["properties"].items()
                if field in part["required"] or "default" in each
            ]
            for each in part["properties"].values():
                each.pop("default", None)
    schema = _plain(root, parts)
    if name in PAYLOADS:
        if len(struct.owners) > 1:
            schema["oneOf"] = [{"required": [owner]} for owner in struct.owners]
        else:
            schema["required"].insert(0, struct.owners[0])
        if "animal" not in struct.owners:
            del schema["properties"]["animal"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"herdgate {name}"} | schema


def _plain(node, parts):
    """With references filled in, `null` among the types, and room for fields that are added later."""
    node = dict(node)
    if "$ref" in node:
        node = parts[node.pop("$ref")] | node
        del node["title"]
    if len(options := node.get("anyOf", ())) == 2 and {"type": "null"} in options:
        (other,) = [_plain(each, parts) for each in node.pop("anyOf") if each != {"type": "null"}]
        nullable = {"enum": [*other["enum"], None]} if "enum" in other else {"type": [other["type"], "null"]}
        return other | nullable | node
    if node.get("additionalProperties") is False:
        del node["additionalProperties"]
    for key in node.keys() & {"items", "additionalProperties"}:
        node[key] = _plain(node[key], parts)
    if "properties" in node:
        node["properties"] = {name: _plain(each, parts) for name, each in node["properties"].items()}
    return node


def _text(node, indent=""):
    """JSON with a line for each field."""
    line = json.dumps(node, ensure_ascii=False)
    if not isinstance(node, dict) or not any(isinstance(each, dict) for each in node.values()):
        return line
    lines = [f'{indent}  "{key}": {_text(value, indent + "  ")}' for key, value in node.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _fields(name, told):
    """Fields with one meaning share a line. `told` has the payload under which each field was first told."""
    rows = defaultdict(list)
    for field, schema in generate(name)["properties"].items():
        assert "description" in schema, f"the field `{field}` of `{name}` needs an about(...)"
        if name in PAYLOADS and (field, schema["description"]) in OF_EVERY_PAYLOAD:
            continue
        meaning = _meaning(schema)
        if (first := told.setdefault((field, meaning), name)) != name:
            meaning = f"As in [`{first}`](#{first})"
        nullable = "null" in schema.get("type", ()) or None in schema.get("enum", ())
        rows[meaning].append(f"`{field}`{'?' if nullable else ''}")
    return [f"{', '.join(fields)}: {meaning}." for meaning, fields in rows.items()]


def _meaning(schema):
    meaning = schema["description"].replace("alerts.md", "[alerts.md](alerts.md)")
    if (schema.get("minimum"), schema.get("maximum")) == (0, 1):
        meaning += ", 0 to 1"
    if len(choices := [each for each in schema.get("enum", ()) if each is not None]) > 1:
        meaning += f": {_listed(choices)}"
    if fields := schema.get("items", {}).get("properties"):
        meaning += f", each with {_listed(fields)}"
    elif fields := schema.get("properties"):
        meaning += f", with {_listed(fields)}"
    return meaning


def _listed(words):
    return ", ".join(f"`{word}`" for word in words)


def files():
    """By path, the text of each schema and generated page, as the structs would have them."""
    manual, told = MANUAL.read_text(), {}
    names = re.findall(r"^### `(\w+)`$", manual, re.MULTILINE)
    assert set(names) == STRUCTS.keys() - UNLISTED, "each payload needs a heading, with a list under it"
    for name in names:
        manual = settings_reference.with_list(manual, f"### `{name}`", _fields(name, told))
    schemas = {FOLDER / f"{name}.json": _text(generate(name)) + "\n" for name in STRUCTS}
    return schemas | {MANUAL: manual, settings_reference.MANUAL: settings_reference.manual()}


@cache
def _validator(name):
    return Draft202012Validator(json.loads((FOLDER / f"{name}.json").read_text()))


def name_of(topic):
    *_, parent, leaf = topic.split("/")
    if parent == "list" and "/gateway/" in topic:
        return "paddocks" if leaf == "paddocks" else "list"
    return "chunk" if parent == "chunk" and "/push/" in topic else leaf


def schema(topic):
    return _validator(name_of(topic)).schema


def validate(messages):
    """Check what `replay` or a subscriber gives, and return the names of the schemas that it used.

    The schemas let a consumer take fields that are added later. Here, each field must be in them.
    """
    names = set()
    for message in messages:
        if message["payload"] not in (None, b""):
            names.add(name := name_of(message["topic"]))
            _validator(name).validate(message["payload"])
            assert message["payload"].keys() <= _validator(name).schema["properties"].keys(), message
    return names


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
