"""Inputs for which any verdict would be a false pass."""

from collections.abc import Mapping

from tracekit.errors import TracekitError
from tracekit.execute.options import OUTSIDE, TIMELESS
from tracekit.read.batches import Kind
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.inputs import state_advice
from tracekit.rules.machine import Machine
from tracekit.steps.levels import Survey, scores
from tracekit.wording import count, listing, nearest


def no_run_error(
    diagnostics: ReadDiagnostics, own: ReadDiagnostics, rules: Machine, surveys: Mapping[Kind, Survey]
) -> TracekitError:
    where = diagnostics.files[0] if len(diagnostics.files) == 1 else count(len(diagnostics.files), "file")
    skips = [*diagnostics.skips(), *own.skips()]
    where += f" ({listing(diagnostics.formats)})" if diagnostics.formats else ""
    lines = [f"no run was read from {where}" + (f"; skipped {listing(skips, 'and')}" if skips else "")]
    for file, line, cause in diagnostics.faults[:3]:
        lines.append(f"  {diagnostics.files[file]}{f':{line}' if line else ''}: {cause}")
    if own.skipped.keys() & {("run", OUTSIDE), ("run", TIMELESS)}:
        lines.append("  help: widen the period, or leave out --since and --until; a time with no zone is UTC")
    elif (field := rules.trace.fields.get("run") or rules.trace.run) and field != "trace" and own.skipped:
        lines.append(f"  help: check that the traces record `{field}`, or choose another field with --run")
    elif surveys:
        lines += _states_and_advice(rules, surveys)
    else:
        lines.append(f"  help: {state_advice(diagnostics)}")
    return TracekitError("\n".join(lines))


def no_state_error(rules: Machine, level: str, surveys: Mapping[Kind, Survey]) -> TracekitError:
    at_level = f" at level {level}" if rules.trace.level else ""
    lines = [
        f"no state of {rules.keys.place.file} appears in any run{at_level}",
        f"  declared: {listing(rules.states)}",
    ]
    return TracekitError("\n".join([*lines, *_states_and_advice(rules, surveys)]))


def _states_and_advice(rules: Machine, surveys: Mapping[Kind, Survey]) -> list[str]:
    seen = Survey()
    for each in surveys.values():
        seen.add(each)
    lines = [f"  seen with --level {level}: {listing(states)}" for level, states in seen.states.items()]
    fitting = [level for level, shown in scores(seen, rules).items() if shown]
    names = [name for level, states in seen.states.items() if level != "loop" for name in list(states)[:50]]
    close = next(((name, state) for name in names if (state := nearest(name, rules.states))), None)
    if fitting:
        return [*lines, f"  help: use --level {fitting[0]}"]
    if close:
        return [*lines, f"  help: use these names in the rules, or map them, as in --rename '{close[0]}={close[1]}'"]
    other = "--level attribute:KEY" if "spans" in surveys else "--fields state=NAME"
    return [*lines, f"  help: use these names in the rules, map them with --rename OLD=NEW, or try {other}"]
