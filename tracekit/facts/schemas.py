"""Arguments held to a tool's JSON Schema, as providers write it. Importing this is slow."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from tracekit.conditions.search import regular_expression
from tracekit.wording import clipped

_TYPES = {"array", "boolean", "integer", "null", "number", "object", "string"}
_STANDARD = Draft202012Validator.VALIDATORS


def _type(validator: Any, types: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Gemini writes `STRING` and `nullable`, and some frameworks have types of their own, such as `any`."""
    named = [each.lower() for each in (types if isinstance(types, list) else [types])]
    if _TYPES.issuperset(named) and not (value is None and schema.get("nullable")):
        yield from _STANDARD["type"](validator, named, value, schema)


def _properties(validator: Any, properties: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, dict):
        value = {key: each for key, each in value.items() if each is not None or key in schema.get("required", ())}
    yield from _STANDARD["properties"](validator, properties, value, schema)


def _items(validator: Any, items: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    """A list of schemas is the older drafts' `prefixItems`."""
    yield from _STANDARD["prefixItems" if isinstance(items, list) else "items"](validator, items, value, schema)


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not regular_expression(pattern)(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {"type": _type, "properties": _properties, "items": _items, "pattern": _pattern}
)


@lru_cache(maxsize=256)
def _validator(schema: str) -> Any:
    own = {key: value for key, value in json.loads(schema).items() if key != "$schema"}
    return _Validator(own, registry=Registry())  # With an empty registry, no `$ref` is fetched.


def first_misfit(args: str, schema: str) -> str | None:
    """What is wrong, in words. Raises ValueError if the schema itself is."""
    try:
        value = json.loads(args or "{}")
    except (ValueError, RecursionError):
        return "arguments that are not JSON" if args.lstrip().startswith("{") else None
    if not isinstance(value, dict):
        return None  # Some frameworks record a tool's only argument bare.
    try:
        error = next(_validator(schema).iter_errors(value), None)
    except Exception as cause:  # A schema comes from the trace, and a broken one can raise anything.
        raise ValueError(clipped(str(cause))) from None
    if error is None:
        return None
    value = repr(error.instance)
    return f"args{error.json_path[1:]}: {error.message.replace(value, clipped(value), 1)}"
