"""Reading and checking in this process."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from tracekit.batch.checked import Window, check_steps
from tracekit.batch.details import step_details
from tracekit.batch.results import Layer, Results
from tracekit.execute.ahead import ahead
from tracekit.execute.intake import Extras, Intake, wanted_by
from tracekit.execute.refusals import no_run, no_state
from tracekit.read.batches import Kind
from tracekit.read.inputs import Inputs
from tracekit.read.ledger import Ledger
from tracekit.rules.machine import Machine
from tracekit.steps.activities import only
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
    if {"spans", "events"} <= activities.keys():
        activities = _without_twins(activities, levels, shown, rules, intake.ledger)
    timed = any(each.trace.edge is not None or each.having("max_silence") for each in rules.family)
    times = [pl.concat([frame["start"], frame["end"]]) for frame in activities.values()] if timed else []
    window = Window(pl.concat(times).min(), pl.concat(times).max()) if times else Window(None, None)  # type: ignore[arg-type]
    parts, unpriced = [], Counter[str]()
    for kind, frame in activities.items():
        if kind != "steps" and (extras.cost or any(each.keys.limits.cost is not None for each in rules.family)):
            frame, missing = priced(frame)
            unpriced.update(missing)
        selected = select_steps(frame, kind, levels[kind], rules, intake.ledger)
        part = check_steps(selected, rules, window, intake.ledger)
        if extras.details:
            part = replace(part, steps=part.steps.hstack(step_details(selected, rules, pl.Series(ledger.files))))
        parts.append(replace(part, runs=run_groups(frame, part.runs, extras.by)) if extras.by else part)
    if not any(len(part.runs) for part in parts):
        raise no_run(ledger, intake.ledger, rules, surveys)
    kind = next(kind for kind, part in zip(activities, parts, strict=True) if len(part.runs))
    level = intake.converted_at if kind == "steps" and intake.converted_at else levels[kind]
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
        surveys={kind: surveys[kind]} | surveys,
    )


def _without_twins(
    activities: dict[Kind, pl.DataFrame],
    levels: Mapping[Kind, str],
    shown: Mapping[Kind, Mapping[str, int]],
    rules: Machine,
    ledger: Ledger,
) -> dict[Kind, pl.DataFrame]:
    """A trace may carry transition events beside its spans. It is checked by whichever suit the rules better."""
    in_spans, in_events = (shown[kind].get(levels[kind], 0) for kind in ("spans", "events"))
    by_events = in_events > in_spans or (in_events == in_spans and levels["spans"] == "spans")
    winner: Kind
    loser: Kind
    winner, loser = ("events", "spans") if by_events else ("spans", "events")
    runs = activities[loser]["run"]
    unfit = by_events and not in_spans and not rules.is_policy
    dropped = runs.is_not_null() if unfit else runs.is_in(activities[winner]["run"].unique().implode()).fill_null(False)
    ledger.skip(
        runs.filter(dropped).n_unique(), "run", f"of {loser}, since the {winner} beside them suit the rules better"
    )
    kept = activities | {loser: only(activities[loser], ~dropped)}
    return {kind: frame for kind, frame in kept.items() if len(frame)}
