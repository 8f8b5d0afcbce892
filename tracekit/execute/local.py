"""Reading and checking in this process."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from tracekit.batch.checked import Window, check_steps
from tracekit.batch.results import Layer, Results
from tracekit.execute.ahead import ahead
from tracekit.execute.intake import Extras, Intake, wanted_by
from tracekit.execute.refusals import no_run, no_state
from tracekit.read.inputs import Inputs
from tracekit.read.ledger import Ledger
from tracekit.rules.machine import Machine
from tracekit.steps.levels import choose_level, declared_among, scores, survey
from tracekit.steps.prices import priced
from tracekit.steps.select import select_steps
from tracekit.steps.splits import run_groups


def check(
    inputs: Inputs, machines: Sequence[Machine], extras: Extras, progress: Callable[[int], None] | None = None
) -> Results:
    """Read the input once, for all the rules. `progress` is told of each further number of bytes read."""
    ledger = Ledger()
    intakes = [Intake(rules, extras, ledger) for rules in machines]
    for batch in ahead(inputs.read(wanted_by(machines, extras), ledger, progress)):
        for intake in intakes:
            intake.add(batch)
    return Results([_layer(intake, extras, ledger) for intake in intakes], ledger)


def _layer(intake: Intake, extras: Extras, ledger: Ledger) -> Layer:
    rules, activities = intake.rules, intake.activities()
    surveys = {kind: survey(frame, kind, rules) for kind, frame in activities.items()}
    levels = {kind: choose_level(seen, kind, rules) for kind, seen in surveys.items()}
    shown = {kind: scores(seen, rules) for kind, seen in surveys.items()}
    if len(levels) > 1 and not rules.is_policy and not any(shown["spans"].values()) and any(shown["events"].values()):
        intake.ledger.skip(
            activities.pop("spans")["run"].n_unique(), "trace", "with no declared state, beside events that have some"
        )
        del levels["spans"]
    timed = any(each.trace.edge is not None or each.having("max_silence") for each in rules.family)
    times = [pl.concat([frame["start"], frame["end"]]) for frame in activities.values()] if timed else []
    window = Window(pl.concat(times).min(), pl.concat(times).max()) if times else Window(None, None)  # type: ignore[arg-type]
    parts, unpriced = [], Counter[str]()
    for kind, frame in activities.items():
        if extras.cost or any(each.keys.limits.cost is not None for each in rules.family):
            frame, missing = priced(frame)
            unpriced.update(missing)
        part = check_steps(select_steps(frame, kind, levels[kind], rules, intake.ledger), rules, window, intake.ledger)
        parts.append(replace(part, runs=run_groups(frame, part.runs, extras.by)) if extras.by else part)
    if not any(len(part.runs) for part in parts):
        raise no_run(ledger, intake.ledger, rules, surveys)
    level = next(iter(levels.values()))
    visited = declared_among((state for part in parts for state in part.steps["state"].unique()), rules)
    elsewhere = any(score for each in shown.values() for score in each.values())
    if not visited and (not rules.is_policy or (elsewhere and not any(len(part.steps) for part in parts))):
        raise no_state(rules, level, surveys)
    return Layer(
        rules=rules,
        level=level,
        steps=pl.concat([part.steps.lazy() for part in parts], how="diagonal"),
        other_moves=pl.concat([part.other_moves.lazy() for part in parts], how="diagonal"),
        runs=pl.concat([part.runs for part in parts]),
        findings=pl.concat([part.findings for part in parts]),
        step_count=sum(len(part.steps) for part in parts),
        unvisited=[state for state in rules.states if state not in visited] if rules.is_policy else [],
        unpriced=dict(unpriced),
        ledger=intake.ledger,
    )
