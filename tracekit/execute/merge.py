"""The outcomes of all partitions as one layer."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from tracekit.execute.errors import no_run_error, no_state_error
from tracekit.execute.partition import PartitionResult
from tracekit.execute.plan import KINDS, InputSummary, Plan
from tracekit.execute.spill import SpilledFrame
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.results.layer import Layer, Part
from tracekit.rules.machine import Machine
from tracekit.steps.levels import declared_among, scores
from tracekit.wording import listing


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
        raise no_run_error(shared, own, rules, summary.surveys)
    kind = min((each.kind for each in checked), key=KINDS.index)
    converted_at = min(filter(None, (outcome.converted_at for outcome in outcomes)), default=None)
    level = converted_at if kind == "steps" and converted_at else plan.levels[kind]
    visited = declared_among({state for each in checked for state in each.states}, rules)
    step_count = sum(each.step_count for each in checked)
    fits_some_level = any(score for survey in summary.surveys.values() for score in scores(survey, rules).values())
    if not visited and (not rules.is_policy or (fits_some_level and not step_count)):
        raise no_state_error(rules, level, summary.surveys)
    return Layer(
        rules=rules,
        level=level,
        parts=[Part(_lazy(each.steps), _lazy(each.other_moves), each.runs) for each in checked],
        findings=pl.concat([each.findings for each in checked]),
        step_count=step_count,
        unvisited=[state for state in rules.states if state not in visited] if rules.is_policy else [],
        unpriced=dict(sum((outcome.unpriced for outcome in outcomes), Counter())),
        diagnostics=own,
        surveys={kind: summary.surveys[kind], **summary.surveys},
    )


def _lazy(frame: pl.DataFrame | SpilledFrame) -> pl.LazyFrame:
    return frame.scan() if isinstance(frame, SpilledFrame) else frame.lazy()
