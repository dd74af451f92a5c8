"""The JSON Schemas in docs/schemas, and which of them a topic has."""

import json
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator

FOLDER = Path(__file__).parents[2] / "docs" / "schemas"


@cache
def _validator(name):
    return Draft202012Validator(json.loads((FOLDER / f"{name}.json").read_text()))


def name_of(topic):
    *_, parent, leaf = topic.split("/")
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
