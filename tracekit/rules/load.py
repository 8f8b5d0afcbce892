"""From a path, a bundled name or a mapping to a checked `Machine`."""

import dataclasses
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path

from tracekit.errors import TracekitError
from tracekit.model import Place
from tracekit.rules.document import Name, Node, Problems, from_python, from_yaml, read_text
from tracekit.rules.keys import RuleFile, Trace
from tracekit.rules.machine import Machine
from tracekit.rules.patterns import fits, is_pattern
from tracekit.rules.shapes import Section
from tracekit.wording import listing, nearest, suggestion

RulesSource = str | os.PathLike[str] | Mapping[str, object]
DEFAULT_FILE = "tracekit.yaml"
_FILE = Section(RuleFile)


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


def load_machine(source: RulesSource) -> Machine:
    problems = Problems()
    if isinstance(source, Mapping):
        root = from_python(source, Place("rules"))
    else:
        path, shown = _find(os.fspath(source))
        root = from_yaml(read_text(path, shown), shown, problems)
    machine = Machine(_parse(root, problems))
    _check_names(machine, problems)
    problems.raise_any()
    return machine


def with_trace(machine: Machine, options: Mapping[str, object]) -> Machine:
    """The machine with `trace` keys given as flags or arguments. Lists and mappings add to the file's."""
    problems = Problems()
    given = {name: value for name, value in options.items() if value}
    if not given:
        return machine
    trace = machine.trace
    for name, value in given.items():
        parsed = Section(Trace).parse(from_python({name: value}, Place("--" + name.replace("_", "-"))), name, problems)
        problems.raise_any()
        trace = overlay(trace, parsed)
    return Machine(dataclasses.replace(machine.keys, trace=trace))


def overlay(base: Trace, over: Trace) -> Trace:
    changes = {}
    for name in over.places:
        old, new = getattr(base, name), getattr(over, name)
        changes[name] = old | new if isinstance(old, dict) else old + new if isinstance(old, tuple) else new
    return dataclasses.replace(base, places={**base.places, **over.places}, **changes)


def _find(name: str) -> tuple[Path, str]:
    if os.path.exists(name) and not os.path.isdir(name):
        return Path(name), name
    known = bundled()
    if name in known:
        return known[name], known[name].name
    close = nearest(Path(name).stem, known)
    fix = f"did you mean the bundled `{close}`?" if close else f"give a path, or one of {listing(known, 'or', 30)}"
    raise TracekitError(f"{name}: no such rule file; {fix}")


def _parse(root: Node, problems: Problems) -> RuleFile:
    if not isinstance(root.value, dict) or not root.value:
        problems.add(
            root.place, "no rules here; a rule file is a mapping, such as `{Idle: [Working], Working: [Done]}`"
        )
        problems.raise_any()
    assert isinstance(root.value, dict)
    nested = any(isinstance(node.value, dict) for node in root.value.values())
    if not nested and root.value.keys() - _FILE.fields.keys():
        root = Node({Name("transitions", root.place): root}, root.place)
    keys: RuleFile = _FILE.parse(root, "rules", problems)
    if keys.transitions is not None and not keys.transitions:
        problems.add(keys.places["transitions"], "`transitions` is empty; list the moves, or remove the key")
    return keys


def _check_names(machine: Machine, problems: Problems) -> None:
    if machine.is_policy:
        return
    for name in machine.mentions:
        if is_pattern(name) and any(fits(state, name) or is_pattern(state) for state in machine.states):
            continue
        if not machine.profile(name).declared:
            problems.add(name.place, f"`{name}` is not a state of the table; {suggestion(name, machine.states)}")
