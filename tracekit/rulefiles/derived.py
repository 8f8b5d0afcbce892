"""Rules that are made from others, or from nothing."""

from collections.abc import Mapping

from msgspec.structs import replace

from tracekit.model import Place
from tracekit.rulefiles.validate import find_mistakes
from tracekit.rules.document import Problems, from_python
from tracekit.rules.keys import Gate, RuleFile, Trace
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import Section


def reading_only(machine: Machine) -> Machine:
    """Rules that read traces as these do, at whatever level they show, and allow everything."""
    return Machine(RuleFile(trace=replace(machine.trace, level=None if machine.states else machine.trace.level)))


def without_gate(machine: Machine) -> Machine:
    """For judging runs one by one, where a share of them means nothing."""
    return Machine(replace(machine.keys, gate=Gate()), machine.inner, machine.notes)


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
            trace = replace(trace, places={**trace.places, name: place}, **{name: joined})
    if trace is machine.trace:
        return machine
    changed = Machine(replace(machine.keys, trace=trace), machine.inner, machine.notes)
    changed.files = machine.files
    find_mistakes(changed, problems)
    problems.raise_any()
    return changed
