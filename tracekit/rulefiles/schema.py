"""A JSON Schema for rule files, made from the keys and shapes that the parser uses."""

import json

from tracekit.checks.registry import CHECKS
from tracekit.model import LEVELS
from tracekit.rulefiles.load import FULL_FORM_KEYS
from tracekit.rules.keys import FORMAT_VERSION, SEVERITY, RuleFile, Trace
from tracekit.rules.shapes import Keys, Many, Scalar, Schema, Section, Shape, Table

SCHEMA_FILE = "tracekit.schema.json"

# The keys that convert their word with a function of their own.
_NARROWER: dict[tuple[type[Keys], str], Schema] = {
    (RuleFile, "version"): {"enum": [FORMAT_VERSION, str(FORMAT_VERSION)]},
    (RuleFile, "checks"): {
        "type": ["object", "null"],
        "properties": dict.fromkeys(CHECKS, SEVERITY.schema),
        "additionalProperties": SEVERITY.schema,
    },
    (Trace, "level"): {"anyOf": [{"enum": list(LEVELS)}, {"type": "string", "pattern": "^attribute:.+"}]},
}


def schema_text() -> str:
    full = Section(RuleFile)
    definitions: dict[str, Schema] = {}
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "tracekit rules",
        "description": "A process as a transition table, with rules for its states.",
        "type": "object",
        "minProperties": 1,
        # As in the parser: in a bare table no value is a mapping, and some key is not one of a full file.
        "if": {
            "additionalProperties": {"not": {"type": "object"}},
            "not": {"propertyNames": {"enum": FULL_FORM_KEYS}},
        },
        "then": _schema(full.fields["transitions"]["shape"], definitions),
        "else": _schema(full, definitions),
        # A named rule may stand in `checks` too, and may come from the file that this one extends.
        "anyOf": [
            {"required": ["rules"]},
            {"required": ["extends"]},
            {"properties": {"checks": {"propertyNames": {"enum": list(CHECKS)}}}},
        ],
        "definitions": definitions,
    }
    return json.dumps(schema, indent=2) + "\n"


def _schema(shape: Shape, definitions: dict[str, Schema]) -> Schema:
    if isinstance(shape, Scalar):
        return shape.schema
    if isinstance(shape, Many):
        item = _schema(shape.item, definitions)
        return {"anyOf": [{"type": ["array", "null"], "items": item}, item]}
    if isinstance(shape, Table):
        value = _schema(shape.value, definitions)
        if shape.keys:
            return {"type": ["object", "null"], **_only(dict.fromkeys(shape.keys, value))}
        return {"type": ["object", "null"], "additionalProperties": value}
    assert isinstance(shape, Section)
    definitions[shape.keys.__name__] = _section(shape, definitions)
    return {"$ref": f"#/definitions/{shape.keys.__name__}"}


def _section(section: Section, definitions: dict[str, Schema]) -> Schema:
    properties: dict[str, Schema] = {}
    for name, field in section.fields.items():
        value = _NARROWER.get((section.keys, name)) or _schema(field["shape"], definitions)
        # Draft 7 ignores whatever stands beside a $ref.
        properties[name] = {"description": field["about"], **({"allOf": [value]} if "$ref" in value else value)}
    if not section.short:
        return {"type": ["object", "null"], **_only(properties)}
    return {"anyOf": [properties[section.short], {"type": "object", "required": [section.short], **_only(properties)}]}


def _only(properties: dict[str, Schema]) -> Schema:
    return {"properties": properties, "additionalProperties": False}
