"""docs/keys.md, from the definitions that the parser and the JSON Schema use."""

import re
from collections.abc import Mapping
from typing import Any

from markdown_parts import anchor, table, with_code

from tracekit.checks.requires import Prerequisite
from tracekit.rules import keys
from tracekit.rules.shapes import DURATION, TEMPLATE, Many, Scalar, Section, Shape, Table
from tracekit.wording import listing

_INTRODUCTION = """\
<!-- Made by `make docs` from tracekit/rules/keys.py and the keys in tracekit/checks. Edit those. -->
# Rule keys

This page lists every key of a rule file. [Rule files](rules.md) explains them with examples, and
[Conditions](conditions.md) describes the language of conditions and expressions.

Every key is optional, unless its section says otherwise. To have your editor complete and check the keys, run
`tracekit init --schema`. The types are written like this:

| Type | Examples |
| --- | --- |
| list of names | `[draft, review]`. A single value needs no brackets: `draft` |
| name: type | A mapping from names to values of that type, such as `{timeout: warning}` |
| condition | `args.amount <= 100` |
| expression | `orders[args.id]` |
| template | `"Order {args.id} is not pending"` |
| duration | `500ms`, `30s`, `5m`, `2h`, `1d` |
| share | `2%`, `0.02` |"""
_SHORT_TYPES = {DURATION: "duration", TEMPLATE: "template"}

# The heading of each kind of mapping, and where it is written.
_SECTIONS = {
    keys.RuleFile: ("Top level", "The keys of the file itself."),
    keys.Move: ("Move", "One entry in a state's list under `transitions`."),
    keys.State: ("State", "One entry under `states`. It also takes the keys under [Step rules](#step-rules)."),
    keys.NamedRule: ("Named rule", "One entry under `rules`. It also takes the keys under [Step rules](#step-rules)."),
    keys.StateRuleKeys: (
        "Step rules",
        "These keys can be written in a [state](#state) or a [named rule](#named-rule).",
    ),
    Prerequisite: ("Prerequisite", "One entry of `requires`."),
    keys.Related: ("Related step", "One entry of `followed_by` or `never_after`."),
    keys.Remember: ("Remember", "One entry under `remember`."),
    keys.Limits: ("Limits", "The keys under `limits`."),
    keys.Trace: (
        "Trace",
        "The keys under `trace`. Most are also [options of the commands](commands.md#shared-options).",
    ),
    keys.Gate: ("Gate", "The keys under `gate`."),
}


def keys_markdown() -> str:
    parts = [_INTRODUCTION]
    shorts = {each.keys: each.short for kind in _SECTIONS for each in _inner_sections(kind)}
    for kind, (heading, where) in _SECTIONS.items():
        shared = Section(keys.StateRuleKeys).fields if keys.StateRuleKeys in kind.__bases__ else {}
        fields = {name: field for name, field in Section(kind).fields.items() if name not in shared}
        if short := shorts.get(kind):
            where += f" `{short}` is required. The entry `NAME` is short for `{{{short}: NAME}}`."
        rows = [[f"`{name}`", _type(field["shape"]), _meaning(field)] for name, field in fields.items()]
        parts += [f"## {heading}", where, table(["Key", "Type", "Meaning"], rows)]
    return "\n\n".join(parts) + "\n"


def _inner_sections(kind: type) -> list[Section]:
    found = []
    for field in Section(kind).fields.values():
        shape = field["shape"]
        while isinstance(shape, Many | Table):
            shape = shape.item if isinstance(shape, Many) else shape.value
        found += [shape] if isinstance(shape, Section) else []
    return found


def _type(shape: Shape) -> str:
    if isinstance(shape, Scalar):
        words = shape.schema.get("enum", [None])
        if isinstance(words[0], str):
            return listing((f"`{word}`" for word in words), "or")
        return _SHORT_TYPES.get(shape) or re.sub(r"^an? |, such as .*", "", shape.expected)
    if isinstance(shape, Many):
        return f"list of {_type(shape.item)}s"
    if isinstance(shape, Table):
        return f"name: {_type(shape.value)}"
    heading = _SECTIONS[shape.keys][0]
    return f"[{heading.lower()}](#{anchor(heading)})"


def _meaning(field: Mapping[str, Any]) -> str:
    names = field["shape"].keys if isinstance(field["shape"], Table) else None
    allowed = f" The fields are {listing((f'`{name}`' for name in names), 'and', most=len(names))}." if names else ""
    return with_code(field["about"]) + allowed
