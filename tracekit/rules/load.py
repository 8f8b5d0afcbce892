"""From a path, a bundled name or a mapping to a checked `Machine`."""

import dataclasses
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tracekit.errors import TracekitError
from tracekit.model import Place
from tracekit.rules.document import Name, Node, Problems, from_python, from_yaml, read_text
from tracekit.rules.importers import imported
from tracekit.rules.keys import Gate, RuleFile, Trace
from tracekit.rules.machine import Machine
from tracekit.rules.mistakes import find_mistakes, idle_keys
from tracekit.rules.shapes import Section
from tracekit.wording import listing, nearest

RulesSource = str | os.PathLike[str] | Mapping[str, object]
DEFAULT_FILE = "tracekit.yaml"
_KEYS = Section(RuleFile)
_DEEPEST = 16


def bundled() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    # The wheel carries the folder inside the package; a checkout has it beside.
    folder = package / "bundled" if (package / "bundled").is_dir() else package.parent / "rules"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def configured() -> list[str]:
    """The rule files of the project in the working folder, if it names any."""
    if Path(DEFAULT_FILE).is_file():
        return [DEFAULT_FILE]
    project = Path("pyproject.toml")
    if not project.is_file():
        return []
    import tomllib

    try:
        named = tomllib.loads(read_text(project, project.name)).get("tool", {}).get("tracekit", {}).get("rules", [])
    except (tomllib.TOMLDecodeError, AttributeError) as error:
        raise TracekitError(f"pyproject.toml: cannot read [tool.tracekit]: {error}; mend it, or pass --rules") from None
    names = named if isinstance(named, list) else [named]
    if not all(isinstance(name, str) for name in names):
        raise TracekitError('pyproject.toml: `rules` under [tool.tracekit] takes a path, as in rules = "rules.yaml"')
    return names


def no_rules() -> Machine:
    """A policy that allows everything, for looking at runs before there are rules."""
    return Machine(RuleFile())


def reading_only(machine: Machine) -> Machine:
    """Rules that read traces as these do, at whatever level they show, and allow everything."""
    return Machine(
        RuleFile(trace=dataclasses.replace(machine.trace, level=None if machine.states else machine.trace.level))
    )


def without_gate(machine: Machine) -> Machine:
    """For judging runs one by one, where a share of them means nothing."""
    return Machine(dataclasses.replace(machine.keys, gate=Gate()), machine.inner, machine.notes)


def load_machine(source: RulesSource) -> Machine:
    loader = _Loader()
    machine = loader.machine(source if isinstance(source, Mapping) else _File.find(os.fspath(source)), ())
    loader.problems.raise_any()
    return machine


def with_trace(machine: Machine, options: Mapping[str, object]) -> Machine:
    """The machine with `trace` keys given as flags or arguments. Lists and mappings add to the file's."""
    problems, trace = Problems(), machine.trace
    for name, value in options.items():
        if value:
            place = Place("--" + name.replace("_", "-"))
            given = Section(Trace).parse(from_python({name: value}, place), name, problems)
            problems.raise_any()
            old, new = getattr(trace, name), getattr(given, name)
            joined = old | new if isinstance(old, dict) else old + new if isinstance(old, tuple) else new
            trace = dataclasses.replace(trace, places={**trace.places, name: place}, **{name: joined})
    if trace is machine.trace:
        return machine
    machine = Machine(dataclasses.replace(machine.keys, trace=trace), machine.inner, machine.notes)
    find_mistakes(machine, problems)
    problems.raise_any()
    return machine


class _File(NamedTuple):
    path: Path
    shown: str

    @classmethod
    def find(cls, name: str, folder: str = "", at: Place | None = None) -> "_File":
        path = os.path.normpath(os.path.join(folder, name)) if folder else name
        if os.path.exists(path) and not os.path.isdir(path):
            return cls(Path(path).resolve(), path)
        known = bundled()
        if name in known:
            return cls(known[name], known[name].name)
        close = nearest(Path(name).stem, known)
        fix = f"did you mean the bundled `{close}`?" if close else f"give a path, or one of {listing(known, 'or', 30)}"
        raise TracekitError(f"{at}: no such rule file as {path}; {fix}" if at else f"{path}: no such rule file; {fix}")


class _Loader:
    """Follows `extends` and `machine` from file to file. `within` are the files that led here."""

    def __init__(self) -> None:
        self.problems = Problems()
        self._machines: dict[Path, Machine] = {}

    def machine(self, source: _File | Mapping[str, object], within: tuple[_File, ...]) -> Machine:
        if isinstance(source, _File) and source.path in self._machines:
            return self._machines[source.path]
        root, notes, chain = self._document(source, within)
        keys: RuleFile = _KEYS.parse(root, "rules", self.problems)
        inner = {}
        for name, entry in keys.states.items():
            if entry.machine and (file := self._linked(entry.machine, chain)):
                inner[str(name)] = self.machine(file, chain)
                notes += inner[name].notes
        machine = Machine(keys, inner, list(dict.fromkeys([*notes, *idle_keys(keys)])))
        find_mistakes(machine, self.problems)
        if isinstance(source, _File):
            self._machines[source.path] = machine
        return machine

    def _document(
        self, source: _File | Mapping[str, object], within: tuple[_File, ...]
    ) -> tuple[Node, list[str], tuple[_File, ...]]:
        """The file over all that it extends, the notes on them, and `within` with those files."""
        if isinstance(source, _File):
            text = read_text(source.path, source.shown)
            parse = functools.cache(lambda: from_yaml(text, source.shown, self.problems))
            root, notes = imported(text, source.shown, parse) or (parse(), [])
            within += (source,)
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
            assert isinstance(below.value, dict)
            unnamed = Node({key: node for key, node in below.value.items() if key != "name"}, below.place)
            return _own_matches_first(_merged(unnamed, Node(keys, root.place)), below), [*more, *notes], within
        return Node(keys, root.place), notes, within

    def _linked(self, name: Name, within: tuple[_File, ...]) -> _File | None:
        try:
            file = _File.find(name, os.path.dirname(name.place.file), name.place)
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
    if not nested and root.value.keys() - _KEYS.fields.keys():
        return {Name("transitions", root.place): root}
    return root.value


def _own_matches_first(merged: Node, base: Node) -> Node:
    """The first `match` that holds names a step, so one of the base's would hide a rule that was added to it."""
    states, inherited = _entries(merged).get("states"), _entries(_entries(base).get("states"))
    added = {name: node for name, node in _entries(states).items() if name not in inherited}
    if states is None or not (first := {name: node for name, node in added.items() if "match" in _entries(node)}):
        return merged
    ordered = Node(first | _entries(states), states.place)
    return Node({key: ordered if node is states else node for key, node in _entries(merged).items()}, merged.place)


def _entries(node: Node | None) -> dict[Any, Node]:
    return node.value if node is not None and isinstance(node.value, dict) else {}


def _merged(base: Node, over: Node) -> Node:
    """Mappings are joined key by key. Any other value, a list too, replaces the one below it."""
    if not isinstance(base.value, dict) or not isinstance(over.value, dict):
        return over
    own = {key: key for key in over.value}
    joined = {own.get(key, key): node for key, node in base.value.items()}
    joined |= {key: _merged(base.value[key], node) if key in base.value else node for key, node in over.value.items()}
    return Node(joined, over.place)
