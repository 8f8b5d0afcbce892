"""From a path, a bundled name or a mapping to a checked `Machine`."""

import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from tracekit.errors import TracekitError
from tracekit.model import Place
from tracekit.rulefiles.importers import imported
from tracekit.rulefiles.locate import RuleFilePath
from tracekit.rulefiles.validate import find_mistakes, idle_keys
from tracekit.rules.document import Name, Node, Problems, from_python, from_yaml, read_text
from tracekit.rules.keys import RuleFile
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import Section
from tracekit.tool_definitions import schemas_of
from tracekit.values import as_text

RulesSource = str | os.PathLike[str] | Mapping[str, object]
_Source = RuleFilePath | Mapping[str, object]
_Chain = tuple[RuleFilePath, ...]
_KEYS = Section(RuleFile)
_DEEPEST = 16
# The other keys take only mappings. With a list, each is a state of a bare table.
FULL_FORM_KEYS = [name for name in _KEYS.fields if name not in ("remember", "let", "rules")]


def load_machine(source: RulesSource) -> Machine:
    loader = _Loader()
    machine = loader.machine(source if isinstance(source, Mapping) else RuleFilePath.find(os.fspath(source)), ())
    loader.problems.raise_any()
    machine.files = loader.files
    return machine


class _Loader:
    """Follows `extends` and `machine` from file to file. `within` are the files that led here."""

    def __init__(self) -> None:
        self.problems = Problems()
        self.files: list[RuleFilePath] = []
        self._folders: dict[str, str] = {}
        self._imported: set[str] = set()
        self._machines: dict[Path, Machine] = {}

    def machine(self, source: _Source, within: _Chain) -> Machine:
        if isinstance(source, RuleFilePath) and source.path in self._machines:
            return self._machines[source.path]
        root, notes, chain = self._document(source, within)
        keys: RuleFile = _KEYS.parse(root, "rules", self.problems)
        keys = replace(keys, imported=frozenset(self._imported))
        if keys.trace.tools:
            keys = replace(keys, trace=replace(keys.trace, offered=self._tools(keys.trace.tools)))
        inner = {}
        for name, entry in keys.states.items():
            if entry.machine and (file := self._linked(entry.machine, chain)):
                inner[str(name)] = self.machine(file, chain)
                notes += inner[name].notes
        machine = Machine(keys, inner, list(dict.fromkeys([*notes, *idle_keys(keys)])))
        find_mistakes(machine, self.problems)
        if isinstance(source, RuleFilePath):
            self._machines[source.path] = machine
        return machine

    def _document(self, source: _Source, within: _Chain) -> tuple[Node, list[str], _Chain]:
        """The file over all that it extends, the notes on them, and `within` with those files."""
        if isinstance(source, RuleFilePath):
            # Findings hold the name, so a byte of it that is not UTF-8 is spelled out.
            shown = os.fsencode(source.shown).decode(errors="backslashreplace")
            self._folders[shown] = os.path.dirname(source.shown)
            text = read_text(source.path, shown)
            parse = functools.cache(lambda: from_yaml(text, shown, self.problems))
            if drawn := imported(text, shown, parse):
                self._imported.add(shown)
            root, notes = drawn or (parse(), [])
            within += (source,)
            self.files.append(source)
        else:
            root, notes = from_python(source, Place("rules")), []
        keys = _full_form(root)
        base = keys.get(Name("extends", root.place))
        if base and isinstance(base.value, str):
            file = self._linked(Name(base.value, base.place), within)
            if file is None:
                self.problems.raise_any()  # Without the base, every name would seem a mistake.
            assert file is not None
            below, more, within = self._document(file, within)
            return _extended(below, Node(keys, root.place)), [*more, *notes], within
        return Node(keys, root.place), notes, within

    def _tools(self, name: Name) -> dict[str, str]:
        shown = os.path.normpath(os.path.join(self._folders.get(name.place.file, ""), name))
        self.files.append(RuleFilePath(Path(shown), shown))
        fix = "save the JSON list of `tools` that the model gets"
        try:
            schemas = schemas_of(json.loads(read_text(Path(shown), shown, "file of tools", 16 << 20)))
        except json.JSONDecodeError as error:
            raise TracekitError(f"{shown}:{error.lineno}: not valid JSON: {error.msg}; {fix}") from None
        if not schemas:
            self.problems.add(name.place, f"{shown} defines no tool with a name; {fix}")
        return {tool: str(as_text(schema)) for tool, schema in schemas.items()}

    def _linked(self, name: Name, within: _Chain) -> RuleFilePath | None:
        try:
            file = RuleFilePath.find(name, self._folders.get(name.place.file, ""), name.place)
        except TracekitError as error:
            self.problems.add(name.place, str(error).removeprefix(f"{name.place}: "))
            return None
        if any(file.path == each.path for each in within):
            circle = " -> ".join(each.shown for each in (*within, file))
            self.problems.add(name.place, f"the rule files go round in a circle, {circle}; remove one link")
        elif len(within) >= _DEEPEST:
            self.problems.add(name.place, f"rule files may link at most {_DEEPEST} deep; join some of them")
        else:
            return file
        return None


def _full_form(root: Node) -> dict[Name, Node]:
    """A bare table is short for a file with only `transitions`."""
    if not isinstance(root.value, dict) or not root.value:
        raise TracekitError(f"{root.place}: no rules here; a rule file is a mapping, such as `{{Idle: [Working]}}`")
    nested = any(isinstance(node.value, dict) for node in root.value.values())
    if not nested and root.value.keys() - FULL_FORM_KEYS:
        return {Name("transitions", root.place): root}
    return root.value


def _extended(base: Node, own: Node) -> Node:
    merged = _merged(Node({key: node for key, node in base.entries().items() if key != "name"}, base.place), own)
    states, inherited = merged.member("states"), base.member("states").entries()
    # The first `match` that holds names a step, so one of the base's would hide a rule that was added to it.
    first = {key: node for key, node in states.entries().items() if key not in inherited and "match" in node.entries()}
    if first:
        merged.entries()[Name("states", states.place)] = Node(first | states.entries(), states.place)
    return merged


def _merged(base: Node, over: Node) -> Node:
    """Mappings are joined key by key. Any other value, a list too, replaces the one below it."""
    if not isinstance(base.value, dict) or not isinstance(over.value, dict):
        return over
    own = {key: key for key in over.value}
    joined = {own.get(key, key): node for key, node in base.value.items()}
    joined |= {key: _merged(base.value[key], node) if key in base.value else node for key, node in over.value.items()}
    return Node(joined, over.place)
