"""Findings about actors, conditions and fields, on states and on moves."""

from functools import cache, partial

import polars as pl

from tracekit.batch.history import latest_before
from tracekit.batch.subjects import SUCCEEDED, Subjects, values
from tracekit.batch.verdicts import Judge
from tracekit.checks import budgets, data
from tracekit.conditions.names import reference
from tracekit.conditions.parse import Condition
from tracekit.frames import per_distinct
from tracekit.model import Place
from tracekit.rules.keys import Move, State
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import candidate_moves
from tracekit.steps.data import value_at

_NAMED = "named "  # The prefix of a column with the value of a name in a condition.


def judge_data(judge: Judge, subjects: Subjects) -> None:
    rules = judge.rules
    for name, entry in rules.having("when"):
        assert entry.when
        steps = _with_names(subjects.of(name).filter("enters"), subjects, rules, entry.when.names)
        _guard(judge, steps, entry.when, entry.places["when"])
    for name, entry in rules.having("by"):
        _actors(judge, subjects.of(name), entry)
    for name, entry in rules.having("independent_of"):
        _independence(judge, subjects, name, entry)
    for name, entry in rules.having("fields"):
        empty = (
            pl.when(value_at(path).str.strip_chars().fill_null("").is_in(data.EMPTY)).then(pl.lit(str(path)))
            for path in entry.fields
        )
        if entry.fields:
            judge.apply(
                data.missing_field.given(entry=entry),
                subjects.of(name),
                state="state",
                missing=pl.concat_list(empty).list.drop_nulls(),
            )
    if any(move.places.keys() - {"to"} for move in rules.all_moves):
        _moves(judge, subjects)


def _with_names(steps: pl.DataFrame, subjects: Subjects, rules: Machine, names: tuple[str, ...]) -> pl.DataFrame:
    for name in names:
        path, state, state_path = reference(name, rules.states)
        options = [] if path is None else [value_at(path)]
        if state and state_path:
            steps = latest_before(
                steps, subjects.among([state]).filter(SUCCEEDED), ["run"], theirs=value_at(state_path)
            )
            options.insert(0, pl.col("theirs"))
        steps = steps.with_columns(pl.coalesce(options).alias(_NAMED + name)).drop("theirs", strict=False)
    return steps


def _guard(judge: Judge, steps: pl.DataFrame, guard: Condition, place: Place) -> None:
    columns = [_NAMED + name for name in guard.names]
    steps = steps.with_columns(one=True)
    verdict = per_distinct(steps, lambda _, *row: guard.holds(*row), pl.Boolean, "one", *columns)
    steps = steps.with_columns(verdict=verdict).filter(pl.col("verdict").ne_missing(True))
    steps = steps.with_columns(values=pl.concat_list(columns) if columns else values(()))
    judge.apply(
        data.guard_failed.given(guard=guard, place=place), steps.drop_nulls("verdict"), state="state", values="values"
    )
    judge.lacking(steps.filter(pl.col("verdict").is_null()), "when", place, guard.names or ["value"])


def _actors(judge: Judge, steps: pl.DataFrame, rule: State | Move) -> None:
    if rule.by:
        judge.apply(data.wrong_actor.given(rule=rule), steps.drop_nulls("actor"), state="state", actor="actor")
        judge.lacking(steps.filter(pl.col("actor").is_null()), "by", rule.places["by"], ["actor"])


def _independence(judge: Judge, subjects: Subjects, name: str, entry: State) -> None:
    others = subjects.among(entry.independent_of)
    steps = subjects.of(name).join(others.select("run").unique(), on="run", maintain_order="left")
    nameless = pl.concat([steps, others.join(steps.select("run").unique(), on="run")], how="diagonal").filter(
        pl.col("actor").is_null()
    )
    judge.lacking(nameless.sort("position"), "independent_of", entry.places["independent_of"], ["actor"])
    theirs = others.group_by("run", "actor").agg(
        also_did=pl.col("state").first(), only=pl.when(pl.len() == 1).then(pl.col("position").first())
    )
    both = steps.join(theirs, on=["run", "actor"], maintain_order="left").filter(
        pl.col("only").ne_missing(pl.col("position"))
    )
    judge.apply(data.wrong_actor.given(rule=entry), both, state="state", actor="actor", also_did="also_did")


def _moves(judge: Judge, subjects: Subjects) -> None:
    """Find the move that each step came by, where that has terms, and hold the step to them."""
    rules, link = judge.rules, ("from", "from_failed", "state", "event")
    index = {move: position for position, move in enumerate(rules.all_moves)}
    behind = cache(partial(candidate_moves, rules))
    has_terms = per_distinct(
        subjects.steps, lambda *facts: any(len(move.places) > 1 for move in behind(*facts)), pl.Boolean, *link
    )
    names = tuple(dict.fromkeys(name for move in rules.all_moves if move.when for name in move.when.names))
    steps = _with_names(subjects.steps.filter(has_terms), subjects, rules, names)

    def chosen(
        source: str | None, failed: bool, state: str, event: str | None, actor: str | None, *row: str | None
    ) -> int | None:
        known = dict(zip(names, row, strict=True))
        moves = behind(source, failed, state, event)
        move = data.best_move(moves, event, actor, lambda guard: guard.holds(*map(known.get, guard.names)))
        return index[move] if move else None

    # Values are many, and have a say only where there is more than one move to choose from.
    has_choice = per_distinct(steps, lambda *facts: len(behind(*facts)) > 1, pl.Boolean, *link)
    deciding = steps.select(*link, "actor", *(pl.when(has_choice).then(_NAMED + name) for name in names))
    steps = steps.with_columns(move=per_distinct(deciding, chosen, pl.UInt32, *deciding.columns))
    for (position,), made in steps.group_by("move", maintain_order=True):
        move = rules.all_moves[int(position)]
        if move.to in rules.groups:  # Members that start together come by one move.
            made = made.join(subjects.of(move.to).select("position", "visit"), on="position", maintain_order="left")
            made = made.unique("visit", keep="first", maintain_order=True)
        if move.on:
            judge.lacking(made.filter(pl.col("event").is_null()), "on", move.places["on"], ["event"])
        _actors(judge, made, move)
        if move.when:
            _guard(judge, made, move.when, move.places["when"])
        if move.max is not None:
            beyond = made.filter(pl.int_range(pl.len()).over("run") == move.max)
            what = pl.format("{} -> {}", pl.col("from").cast(pl.String).fill_null("the start"), "state")
            judge.apply(budgets.visit_limit.given(limit=move.max, place=move.places["max"]), beyond, what=what)
