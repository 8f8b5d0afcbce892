"""A rule file's named rules, as pages of the manual."""

import textwrap
from collections.abc import Iterator

from tracekit.checks.manual import Page
from tracekit.conditions.ast import variables
from tracekit.conditions.condition import Condition, Template
from tracekit.render.style import Style
from tracekit.rules.document import Name
from tracekit.rules.keys import NamedRule, RuleFile
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import Keys
from tracekit.wording import duration

_DURATIONS = ("within", "timeout", "max_silence")
_FIRST = ("for", "from", "if")


def named_rules(rules: Machine) -> Iterator[tuple[Name, NamedRule, RuleFile]]:
    return ((name, rule, each.keys) for each in rules.family for name, rule in each.keys.rules.items())


def rule_pages(rules: Machine) -> dict[str, Page]:
    return {
        str(name): Page(str(name), (), rule.message.text if rule.message else "; ".join(_lines(rule)), _lines(rule), "")
        for name, rule, _ in named_rules(rules)
    }


def rule_text(name: Name, rule: NamedRule, keys: RuleFile, style: Style) -> str:
    used = _names_used(rule, keys)
    sections = {
        f"{name}  ({name.place})": _lines(rule),
        "let": [f"{word}: {each.text}" for word, each in keys.let.items() if word in used],
        "remember": [f"{word}: {_written(each)}" for word, each in keys.remember.items() if word in used],
    }
    return "\n\n".join(
        "\n".join([style(title, "bold"), *(textwrap.indent(style(line), "  ") for line in lines)])
        for title, lines in sections.items()
        if lines
    )


def _lines(rule: NamedRule) -> list[str]:
    return ["for: every step"] * (not rule.states) + _entries(rule)


def _entries(keys: Keys) -> list[str]:
    ordered = sorted(keys.values.items(), key=lambda entry: entry[0] not in _FIRST)
    return [f"{key}: {_written(value, key)}" for key, value in ordered]


def _written(value: object, key: str = "") -> str:
    if isinstance(value, Condition | Template):
        return value.text
    if isinstance(value, Keys):
        return "{" + "; ".join(_entries(value)) + "}"
    if isinstance(value, tuple):
        return ", ".join(map(_written, value))
    if isinstance(value, bool):
        return str(value).lower()
    return duration(value / 1e6) if key in _DURATIONS and isinstance(value, int) else str(value)


def _names_used(rule: NamedRule, keys: RuleFile) -> set[str]:
    """The names of `let` and `remember` that it uses, directly or through another."""
    parts = {str(name): [each] for name, each in keys.let.items()}
    parts |= {str(name): list(each.find(Condition)) for name, each in keys.remember.items()}
    used, waiting = set[str](), list(rule.find(Condition))
    for condition in waiting:
        for name in {path.partition(".")[0] for path in variables(condition.written)} & (parts.keys() - used):
            used.add(name)
            waiting += parts[name]
    return used
