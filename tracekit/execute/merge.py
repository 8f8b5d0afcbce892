"""The outcomes of all partitions as one layer."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from tracekit.conditions.names import SAID
from tracekit.errors import TracekitError
from tracekit.execute.options import OUTSIDE, TIMELESS
from tracekit.execute.partition import CheckedRuns, PartitionResult
from tracekit.execute.plan import KINDS, InputSummary, Plan
from tracekit.read.batches import Kind
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.inputs import EMPTY, state_advice
from tracekit.results.advice import unknown_paths
from tracekit.results.layer import Layer, Part
from tracekit.rules.machine import Machine
from tracekit.rules.paths import field_of
from tracekit.steps.levels import NAME_PARTS, Survey, declared_among, scores
from tracekit.wording import count, listing, nearest


def merged(
    outcomes: Sequence[PartitionResult],
    summary: InputSummary,
    plan: Plan,
    rules: Machine,
    own: ReadDiagnostics,
    shared: ReadDiagnostics,
) -> Layer:
    """Raises TracekitError where any verdict would be a false pass."""
    for outcome in outcomes:
        own.add(outcome.diagnostics)
    if (condition := rules.trace.error_when) and not any(outcome.judged_errors for outcome in outcomes):
        own.notes.append(f"`error_when` could not be judged: no step records {listing(condition.names, 'and')}")
    checked = [each for outcome in outcomes for each in outcome.checked if len(each.runs)]
    if not checked:
        raise _no_run_error(shared, own, rules, summary.surveys)
    kind = min((each.kind for each in checked), key=KINDS.index)
    converted_at = min(filter(None, (outcome.converted_at for outcome in outcomes)), default=None)
    level = converted_at if kind == "steps" and converted_at else plan.levels[kind]
    own.notes += _level_notes(checked, level, rules)
    level = "spans" if level == NAME_PARTS else level
    states = {state for each in checked for state in each.states}
    visited = declared_among(states, rules)
    step_count = sum(each.step_count for each in checked)
    fits_some_level = any(score for survey in summary.surveys.values() for score in scores(survey, rules).values())
    # A policy may name only what never happens. But then the calls that did happen must be in sight.
    is_blind = bool(rules.states) and not rules.trace.level and all(map(_hides_steps, summary.surveys.values()))
    if not visited and (not rules.is_policy or is_blind or (fits_some_level and not step_count)):
        raise _no_state_error(rules, level, summary.surveys)
    judged = sum((outcome.judged for outcome in outcomes), Counter[str]())
    paths = {path for outcome in outcomes for path in outcome.paths} | ({SAID} if own.spared_messages else set())
    return Layer(
        rules=rules,
        level=level,
        parts=[Part(each.steps.lazy(), each.other_moves.lazy(), each.runs) for each in checked],
        findings=pl.concat([each.findings for each in checked]),
        step_count=step_count,
        unvisited=[state for state in rules.states if state not in visited] if rules.is_policy else [],
        unpriced=dict(sum((outcome.unpriced for outcome in outcomes), Counter())),
        diagnostics=own,
        surveys={kind: summary.surveys[kind], **summary.surveys},
        judged={str(name): judged[name] for each in rules.family for name in each.keys.rules},
        known_paths=set(map(field_of, paths)),
        unknown_paths=unknown_paths(rules, paths, states),
        other_entities=sum((outcome.other_entities for outcome in outcomes), Counter()),
    )


def _hides_steps(survey: Survey) -> bool:
    return survey.has_unknown and survey.states.keys().isdisjoint(("events", "nodes", "tools"))


def _level_notes(checked: Sequence[CheckedRuns], main: str, rules: Machine) -> Iterator[str]:
    for level in sorted({each.level for each in checked if each.kind == "spans"}):
        runs = count(sum(len(each.runs) for each in checked if (each.kind, each.level) == ("spans", level)), "run")
        if level == NAME_PARTS:
            yield f"in {runs}, the states were found as parts of span names; to say so, use e.g. --rename 'Flow.*=*'"
        elif level == rules.trace.hinted_level:
            yield f"in {runs}, the states were found in an attribute; to say so, use --level {level}"
        elif level != main:
            yield f"in {runs}, the states were found at level {level}, and checked there"


def _no_run_error(
    diagnostics: ReadDiagnostics, own: ReadDiagnostics, rules: Machine, surveys: Mapping[Kind, Survey]
) -> TracekitError:
    where = diagnostics.files[0] if len(diagnostics.files) == 1 else count(len(diagnostics.files), "file")
    skips = [*diagnostics.skips(), *own.skips()]
    where += f" ({listing(diagnostics.formats)})" if diagnostics.formats else ""
    lines = [f"no run was read from {where}" + (f"; skipped {listing(skips, 'and')}" if skips else "")]
    faults = diagnostics.faults + diagnostics.missing_pages()
    for file, line, cause in faults[:3]:
        lines.append(f"  {diagnostics.files[file]}{f':{line}' if line else ''}: {cause}")
    if own.skipped.keys() & {("run", OUTSIDE), ("run", TIMELESS)}:
        lines.append("  help: widen the period, or leave out --since and --until; a time with no zone is UTC")
    elif (field := rules.trace.fields.get("run") or rules.trace.run) and field != "trace" and own.skipped:
        lines.append(f"  help: check that the traces record `{field}`, or choose another field with --run")
    elif faults:
        lines.append("  help: export it again in full, or mend these records")
    elif diagnostics.skipped.keys() == {("file", EMPTY)} and not surveys:
        lines.append("  help: check that the agent ran and was traced, and the project and period of an export")
    elif surveys:
        lines += _states_and_advice(rules, surveys)
    else:
        lines.append(f"  help: {state_advice(diagnostics)}")
    return TracekitError("\n".join(lines))


def _no_state_error(rules: Machine, level: str, surveys: Mapping[Kind, Survey]) -> TracekitError:
    at_level = f" at level {level}" if rules.trace.level else ""
    cause = f"no state of {rules.keys.place.file} appears in any run{at_level}"
    return TracekitError(
        "\n".join([cause, f"  declared: {listing(rules.states)}", *_states_and_advice(rules, surveys)])
    )


def _states_and_advice(rules: Machine, surveys: Mapping[Kind, Survey]) -> list[str]:
    seen = Survey()
    for each in surveys.values():
        seen.add(each)
    lines = [f"  seen with --level {level}: {listing(states)}" for level, states in seen.listed.items()]
    fitting = [level for level, shown in scores(seen, rules).items() if shown and level in seen.listed]
    names = [name for level, states in seen.states.items() if level != "loop" for name in list(states)[:50]]
    close = next(((name, state) for name in names if (state := nearest(name, rules.states))), None)
    if fitting:
        return [*lines, f"  help: use --level {fitting[0]}"]
    if close:
        return [*lines, f"  help: use these names in the rules, or map them, as in --rename '{close[0]}={close[1]}'"]
    other = "--level attribute:KEY" if "spans" in surveys else "--fields state=NAME"
    return [*lines, f"  help: use these names in the rules, map them with --rename OLD=NEW, or try {other}"]
