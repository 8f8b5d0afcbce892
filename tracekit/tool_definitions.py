"""The definitions of the tools that a model is offered, as each provider spells them."""

import re
from typing import NamedTuple

from tracekit.values import Value, as_text, parsed

_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_WRAPPERS = ("function", "custom", "toolSpec")
_GROUPS = ("function_declarations", "functionDeclarations")
_LOADS_TOOLS = re.compile(r"(?i)tool_?search|(search|load)_?tools?$")


def schemas_of(definitions: object) -> dict[str, object]:
    """The JSON Schema of each tool's arguments, or `{}` if it has none. What has no name is left out."""
    return {name: schema for name, schema, _ in _tools(definitions) if name}


class Offer(NamedTuple):
    schemas: dict[str, str | None]
    """As JSON text."""
    is_whole: bool
    """The model can call only these. A provider's own tools and tool searches bring other names."""


def offer_of(definitions: object) -> Offer:
    tools = _tools(definitions)
    is_whole = bool(tools) and all(name and is_plain and not _LOADS_TOOLS.search(name) for name, _, is_plain in tools)
    return Offer({name: as_text(schema) for name, schema, _ in tools if name}, is_whole)


def _tools(definitions: object) -> list[tuple[str, Value, bool]]:
    listed = parsed(definitions)
    if isinstance(listed, dict):
        listed = listed.get("tools")
    found: list[tuple[str, Value, bool]] = []
    for each in map(parsed, listed if isinstance(listed, list) else ()):
        if not isinstance(each, dict):
            found.append(("", {}, False))
        elif group := next(filter(None, map(each.get, _GROUPS)), None):
            found += _tools(group)
        else:
            tool = next((inner for key in _WRAPPERS if isinstance(inner := each.get(key), dict)), each)
            name, schema = tool.get("name"), parsed(next(filter(None, map(tool.get, _SCHEMAS)), None))
            if isinstance(schema, dict) and schema.keys() == {"json"}:  # Bedrock wraps it.
                schema = schema["json"]
            is_plain = each.get("type") in (None, "function", "custom") and not each.get("defer_loading")
            found.append((name if isinstance(name, str) else "", schema if isinstance(schema, dict) else {}, is_plain))
    return found
