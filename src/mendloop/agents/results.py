"""Asking an agent for a result, and checking what it gave. No agent checks it for us."""

import json
import re
from typing import Any

import msgspec

from mendloop.agents.base import R

_SCHEMAS = ("items", "additionalProperties")


def schema(result: type, strict: bool = False) -> dict[str, Any]:
    """Return a JSON Schema without references. OpenAI's `strict` dialect requires every field and has no defaults."""
    root = msgspec.json.schema(result)

    def inline(node: dict[str, Any]) -> dict[str, Any]:
        named = root["$defs"][node["$ref"].rsplit("/", 1)[1]] if "$ref" in node else {}
        node = {key: value for key, value in (named | node).items() if key not in ("$ref", "$defs", "title")}
        node |= {key: inline(node[key]) for key in _SCHEMAS if isinstance(node.get(key), dict)}
        if "anyOf" in node:
            node["anyOf"] = [inline(option) for option in node["anyOf"]]
        if "enum" in node and all(isinstance(value, str) for value in node["enum"]):
            node["type"] = "string"
        if "properties" in node:
            node["properties"] = {name: inline(field) for name, field in node["properties"].items()}
            if strict:
                node |= {"required": list(node["properties"]), "additionalProperties": False}
        if strict:
            node.pop("default", None)
        return node

    return inline(root)


def instruction(result: type, how: str) -> str:
    return f"\n\n## How to answer\n\n{how} It must fit this JSON Schema:\n\n{json.dumps(schema(result))}\n"


def parse(answer: str, result: type[R]) -> R:
    """Parse the result at the end of `answer`, bare or in a code fence. Raise ValueError with the reason."""
    text = answer.rstrip().removesuffix("```").rstrip()
    starts = [0, *[match.end() - 1 for match in re.finditer(r"(?m)(?:^(?:```(?:json)?)?|: )\{", text)][-50:]]
    for start in starts:
        try:
            msgspec.json.decode(text[start:], type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError):
            continue
        try:
            return msgspec.json.decode(text[start:], type=result)
        except msgspec.DecodeError as error:
            raise ValueError(str(error)) from None
    raise ValueError("it is not a JSON object" if text else "there is none")
