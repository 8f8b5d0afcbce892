"""The states and moves of runs. Steps may not fit in memory, so they are only aggregated."""

from collections import Counter, defaultdict
from dataclasses import replace

import polars as pl

from tracekit.analyses.metrics import IS_ILLEGAL, state_figures
from tracekit.checks import ignored_failure, illegal_start, illegal_transition, max_visits, unknown_state
from tracekit.render.diagram.declared import Declared
from tracekit.render.diagram.model import DiagramMove, DiagramState, FaultCount, Mark
from tracekit.results.layer import LABEL, Layer, Part
from tracekit.wording import count, duration, listing

MOVE_CHECKS = [illegal_start.CHECK.name, illegal_transition.CHECK.name, ignored_failure.CHECK.name]
_STEPS_SHOWN = 4


def states_of(layer: Layer, declared: Declared, one_run: bool) -> list[DiagramState]:
    in_states = layer.findings.filter(~pl.col("check").is_in(MOVE_CHECKS))
    found = _counts(in_states.with_columns(check=LABEL), "state", "check")
    stopped = _counts(layer.runs.filter(pl.col("outcome") != "succeeded"), "last_state", "outcome")
    remarks: defaultdict[str | None, list[str]] = defaultdict(list)
    for (name, outcome), number in stopped.items():
        if found[name, f"{outcome}-run"] != number:  # Otherwise it repeats a finding.
            remarks[name].append(f"{'run' if one_run else count(number, 'run')} {outcome} here")
    for (name, check), number in found.items():
        words = "forbidden" if _is_forbidden(declared, name, check) else check
        remarks[name].append(f"! {words}" + (f" ({number:,})" if number > 1 else ""))
    blamed = {name for name, _ in found}
    runs, faults = _runs_by_state(layer), _faults(layer, declared, in_states, stopped)
    states = []
    for row in state_figures(layer, None).iter_rows(named=True):
        name = row["state"]
        state = declared.state(name)
        visits = count(row["visits"], "visit")
        time = "" if row["p50_ms"] is None else f"{'median ' if row['visits'] > 1 else ''}{duration(row['p50_ms'])}"
        visits += f", {time}" if time else ""
        problems = [count(row["errors"], "error")] if row["errors"] else []
        problems += [count(row["retries"], "retry", "retries")] if row["retries"] else []
        captions = [visits, ", ".join(problems), *remarks[name]]
        marks: list[Mark] = ["findings"] if name in blamed else []
        if not layer.rules.is_policy and not layer.rules.profile(name).declared:
            captions += [] if found[name, unknown_state.CHECK.name] else ["not declared"]
            marks.append("unknown")
        state = replace(state, runs=runs[name], visits=row["visits"], time=time, faults=tuple(faults[name]))
        states.append(replace(state, captions=tuple(filter(None, captions)), marks=(*state.marks, *marks)))
    return states


def _is_forbidden(declared: Declared, state: str | None, check: str | None) -> bool:
    return check == max_visits.CHECK.name and state is not None and declared.forbids(state)


def _runs_by_state(layer: Layer, *conditions: pl.Expr) -> dict[str | None, int]:
    def counted(part: Part) -> pl.LazyFrame:
        return part.steps.filter(True, *conditions).group_by("state").agg(runs=pl.col("run").n_unique())

    return dict(layer.each(counted).group_by(pl.col("state").cast(pl.String)).agg(pl.sum("runs")).iter_rows())


def _faults(
    layer: Layer, declared: Declared, findings: pl.DataFrame, stopped: Counter[tuple[str | None, str | None]]
) -> defaultdict[str | None, list[FaultCount]]:
    faults: defaultdict[str | None, list[FaultCount]] = defaultdict(list)
    for name, runs in _runs_by_state(layer, pl.col("status") == "error").items():
        faults[name].append(FaultCount("error", runs))
    found = _counts(findings.select("run", "state", check=LABEL).unique(), "state", "check")
    for (name, outcome), runs in stopped.items():
        if found[name, f"{outcome}-run"] != runs:
            faults[name].append(FaultCount("ending", runs, str(outcome)))
    for (name, check), runs in found.items():
        faults[name].append(
            FaultCount("forbidden" if _is_forbidden(declared, name, check) else "finding", runs, str(check))
        )
    return faults


def moves_of(layer: Layer, one_run: bool) -> dict[DiagramMove, float]:
    """Each move, the commonest first, and the share of runs that took it."""
    # An undeclared step is passed over, so it has no `from`. It is linked to the step before, to show where it was.
    passed_over = pl.col("transition_kind").is_null()
    before = pl.when(pl.col("step") > 1).then(pl.col("state").shift())
    columns = ["run", "step", "state", "transition_kind"]

    def counted(part: Part) -> pl.LazyFrame:
        steps = part.steps.select(*columns, pl.when(passed_over).then(before).otherwise("from").alias("from"))
        made = pl.concat([steps, part.other_moves.select(*columns, "from")], how="vertical_relaxed")
        return made.group_by("from", "state", unknown=passed_over).agg(
            count=pl.len(),
            runs=pl.col("run").n_unique(),
            not_allowed=IS_ILLEGAL.sum(),
            steps=pl.col("step").sort().head(_STEPS_SHOWN) if one_run else pl.lit(None),
        )

    figures = (
        layer.each(counted)
        .group_by(pl.col("from", "state").cast(pl.String), "unknown")
        .agg(pl.sum("count", "runs", "not_allowed"), pl.first("steps"))
        .sort("count", "from", "state", "unknown", descending=[True, False, False, False])
    )
    # What `lint` lets pass, such as a start that an export cut off, is not drawn as illegal either.
    illegal_moves = layer.findings.filter(pl.col("check").is_in(MOVE_CHECKS))
    found = _counts(illegal_moves, "from", "state")
    # A policy has no illegal moves, so its picture shows how runs came to the steps at fault.
    at_fault = layer.findings.drop_nulls("step").unique(["run", "step"])
    places = (at_fault if layer.rules.is_policy else at_fault.clear()).lazy().select("run", "step")
    steps_at_fault = (
        layer.steps.select(pl.col("run").cast(pl.String), "step", "from", "state")
        .join(places, on=["run", "step"])
        .collect()
    )
    blamed = _counts(steps_at_fault, "from", "state")
    illegal_runs, blamed_runs = (
        _counts(each.unique(["run", "from", "state"]), "from", "state") for each in (illegal_moves, steps_at_fault)
    )
    moves = {}
    for source, target, unknown, number, runs, not_allowed, numbers in figures.iter_rows():
        words = f"{number:,}"
        if one_run:
            more = f" and {number - len(numbers):,} more" if number > len(numbers) else ""
            words = f"{'step' if number == 1 else 'steps'} {listing(map(str, numbers))}{more}"
        marks: tuple[Mark, ...] = ("unknown",) if unknown else ()
        faults: tuple[FaultCount, ...] = ()
        if illegal := min(not_allowed, found[source, target]):
            words += " illegal" if illegal == number else f" ({illegal:,} illegal)"
            marks, faults = ("illegal",), (FaultCount("illegal", illegal_runs[source, target]),)
        elif faulty := min(number, blamed[source, target]):
            words += " at fault" if faulty == number else f" ({faulty:,} at fault)"
            marks, faults = ("findings",), (FaultCount("at fault", blamed_runs[source, target]),)
        moves[DiagramMove(source, target, (words,), marks, number, runs=runs, faults=faults)] = runs / len(layer.runs)
    ended = layer.runs.filter(pl.col("outcome") == "succeeded").drop_nulls("last_state")
    for (name, _), number in _counts(ended, "last_state", "outcome").items():
        captions = () if one_run else (f"{number:,}",)
        moves[DiagramMove(name, None, captions, count=number, runs=number)] = number / len(layer.runs)
    return moves


def _counts(frame: pl.DataFrame, *pair: str) -> Counter[tuple[str | None, str | None]]:
    rows = frame.group_by(pl.col(*pair).cast(pl.String)).len().sort(*pair).iter_rows()
    return Counter({(first, second): number for first, second, number in rows})
