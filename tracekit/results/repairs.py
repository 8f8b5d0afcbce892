"""The smallest repair of each run that breaks the table, in words, and the run's fitness."""

from collections.abc import Sequence
from itertools import groupby

import polars as pl
from msgspec import Struct

from tracekit.batch.hints import BLAMES_ORDER
from tracekit.checks import (
    broken_chain,
    ignored_failure,
    illegal_start,
    illegal_transition,
    requires,
    unfinished_run,
    unknown_state,
)
from tracekit.frames import left_join
from tracekit.results.layer import Layer, Part
from tracekit.rules.alignment import Aligner, Edit, PathStep
from tracekit.rules.machine import Machine
from tracekit.steps.activities import NAME, after, before
from tracekit.wording import count, listing

_LONGEST_RUN = 5000
_BUDGET, _STEPS_FOR_A_NODE = 20_000, 100  # The search grows with the input, so it stays a small part of the work.
_IS_MISPLACED = pl.col("check").is_in(
    [each.CHECK.name for each in (illegal_start, illegal_transition, ignored_failure)]
)
_IS_UNKNOWN = pl.col("check") == unknown_state.CHECK.name
_IS_UNFINISHED = pl.col("check") == unfinished_run.CHECK.name
_IS_BROKEN_CHAIN = pl.col("check") == broken_chain.CHECK.name
_IS_OF_A_TABLE = _IS_MISPLACED | _IS_UNKNOWN | _IS_UNFINISHED
_END = 0
"""Stands for the end of a run, where a step's number is expected."""
_MARK = pl.Enum(["passed over", "unknown", "overlaps", "misplaced", "accepted"])
_WORDS = {"path": pl.UInt32, "place": pl.UInt32, "fault": pl.UInt32, "cause": pl.String}
_REPAIRS = {"path": pl.UInt32, "repair": pl.String, "fitness": pl.Float64}


class Repairs(Struct, frozen=True):
    findings: pl.DataFrame
    """The layer's, with `repair`, and with a `fault` that is the same for those of a run that one edit mends."""
    fitness: pl.DataFrame
    """The `run` and `fitness` of each run that breaks a table."""
    notes: list[str]


class _Change(Struct, frozen=True):
    fix: str
    cause: str
    mends: list[int]
    """The positions of the steps that come after another step once it is made."""


def judges_moves(rules: Machine) -> bool:
    """Whether a run without findings is known to follow a table."""
    return not rules.is_policy and rules.severity(illegal_transition.CHECK.name) != "off"


def repairs_of(layer: Layer) -> Repairs:
    rules, found = layer.rules, layer.findings
    is_inner = pl.col("message").str.contains(r" \(inside .*\)$") & bool(rules.inner)
    is_of_a_table = _IS_OF_A_TABLE | _leaves_owing(rules)
    is_own = is_of_a_table & ~is_inner & judges_moves(rules)
    broken = found.filter(is_of_a_table | _IS_BROKEN_CHAIN)
    broken = broken.select(pl.col("run").unique(), fitness=pl.lit(None, pl.Float64))
    if (own := found.filter(is_own)).is_empty():
        return Repairs(found.with_columns(repair=pl.lit(None, pl.String), fault=pl.lit(None, pl.UInt32)), broken, [])
    runs = pl.concat(_paths(part, own, rules) for part in layer.parts)
    key = ["state", "failed", "event", "mark", "must_finish"]
    # The shortest come first and ties go by name, so the layout does not decide which paths the budget reaches.
    runs = runs.sort(pl.col("state").list.len(), "run").with_row_index("path")
    runs = runs.with_columns(pl.col("path").first().over("key", "must_finish", "is_unclear"))
    paths = runs.filter(pl.col("path").is_first_distinct(), ~pl.col("is_unclear")).select("path", *key)
    repairs, words = _searched(paths.filter(pl.col("state").list.len() <= _LONGEST_RUN), layer)
    runs = left_join(runs, repairs, "path")

    rows = found.with_columns(place=pl.when(_IS_UNFINISHED).then(_END).otherwise("step").cast(pl.UInt32))
    rows = left_join(
        rows.with_columns(is_own=is_own), runs.select("run", "path", "repair", is_own=True), "run", "is_own"
    )
    rows = left_join(rows, words, "path", "place")
    reworded = pl.when("is_own", BLAMES_ORDER).then("cause")
    rows = rows.with_columns(help=pl.coalesce(reworded, "help")).select(*found.columns, "repair", "fault")
    notes = []
    if unclear := int(runs["is_unclear"].sum()):
        notes.append(f"no repair for {count(unclear, 'run')}: steps overlap or are missing at the fault")
    if left_out := runs["fitness"].null_count() - unclear:
        notes.append(f"no repair for {count(left_out, 'run')}: the search would take too long, or no edit mends it")
    return Repairs(rows, left_join(broken.select("run"), runs.select("run", "fitness"), "run"), notes)


def _leaves_owing(rules: Machine) -> pl.Expr:
    """Whether a finding is of a step that left an `all_of` too early. It shares its check with `requires`."""
    lacking, found = pl.col("rule").str.split(" requires: ").list.last().str.split("; "), pl.lit(False)
    for group in rules.joins:
        is_there = pl.col("rule_line").eq_missing(rules.groups[group].places["all_of"].line)
        found |= is_there & lacking.list.first().is_in(list(map(str, rules.owed(group))))
    return found & (pl.col("check") == requires.CHECK.name) & pl.col("rule_name").is_null()


def _paths(part: Part, own: pl.DataFrame, rules: Machine) -> pl.DataFrame:
    """A row for each run with findings. Its lists have an item for each step."""
    own = own.with_columns(pl.col("run").cast(part.runs.schema["run"]))
    ends = own.group_by("run").agg(unfinished=_IS_UNFINISHED.any())
    runs = part.runs.select("run", "outcome").join(ends, on="run")
    marks = own.filter(~_IS_UNFINISHED).select("run", "step", misplaced=~_IS_UNKNOWN).unique(["run", "step"])
    event = pl.col("event") if any(move.on for move in rules.all_moves) else pl.lit(None)
    every = part.steps.select(
        *("run", "step", "state", "from", "t0", "t1"),
        failed=(pl.col("status") == "error").fill_null(False),
        event=event.cast(NAME),
        declared=pl.col("transition_kind").is_not_null(),
    )
    steps = every.filter(pl.col("run").to_physical().is_in(runs["run"].to_physical().implode())).collect()
    steps = left_join(steps, marks, "run", "step")
    overlaps = (pl.col("t0") < before(pl.col("t1").cum_max().over("run"))).fill_null(False)
    judged = steps.filter("declared").with_columns(overlaps=overlaps)
    is_cut_off = pl.col("from").ne_missing(before(pl.col("state"))) & ~before(pl.col("overlaps")).fill_null(False)
    judged = judged.with_columns(
        unclear=pl.col("misplaced") & (pl.col("overlaps") | after(pl.col("overlaps")) | is_cut_off)
    )
    steps = left_join(steps, judged.select("run", "step", "overlaps", "unclear"), "run", "step")
    mark = (
        pl.when(~pl.col("declared"))
        .then(pl.when(pl.col("misplaced").is_null()).then(pl.lit("passed over")).otherwise(pl.lit("unknown")))
        .when("overlaps")
        .then(pl.lit("overlaps"))
        .when("misplaced")
        .then(pl.lit("misplaced"))
        .otherwise(pl.lit("accepted"))
    )
    steps = steps.with_columns(mark=mark.cast(_MARK))
    lists = ("state", "failed", "event", "mark")
    paths = steps.group_by("run").agg(*lists, is_unclear=pl.col("unclear").any())
    return left_join(runs, paths, "run").select(
        pl.col("run").cast(pl.String),
        pl.col(lists).fill_null([]),
        pl.struct(lists).hash().alias("key"),
        pl.col("is_unclear").fill_null(False),
        must_finish=pl.col("unfinished") | (pl.col("outcome") == "succeeded"),
    )


def _searched(paths: pl.DataFrame, layer: Layer) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each path's repair, and the fault at each place that it mends."""
    aligner, repairs, words = Aligner(layer.rules, _BUDGET + layer.step_count // _STEPS_FOR_A_NODE), [], []
    for number, states, failures, events, marks, must_finish in paths.iter_rows():
        if aligner.is_spent:
            break
        judged = [at for at, mark in enumerate(marks) if mark not in ("unknown", "passed over")]
        unknown = [at for at, mark in enumerate(marks) if mark == "unknown"]
        path = [
            PathStep(states[at], failures[at], events[at], marks[at] == "accepted", marks[at] == "overlaps")
            for at in judged
        ]
        if (edits := aligner.align(path, must_finish)) is None or not (edits or unknown):
            continue
        places = [*(at + 1 for at in judged), _END]
        changes = _changes(edits, path, places)
        fixes = [*(each.fix for each in changes), *(f"remove {states[at]} (step {at + 1})" for at in unknown)]
        size = len(path) + len(unknown) + sum(edit.kind == "skipped" for edit in edits)
        repairs.append((number, listing(fixes), 1 - (len(edits) + len(unknown)) / size))
        faults = {at: (fault, each.cause) for fault, each in reversed(list(enumerate(changes))) for at in each.mends}
        words += [(number, places[at], *fault) for at, fault in faults.items()]
    return pl.DataFrame(repairs, _REPAIRS, orient="row"), pl.DataFrame(words, _WORDS, orient="row")


def _changes(edits: Sequence[Edit], path: Sequence[PathStep], places: Sequence[int]) -> list[_Change]:
    """A step that is extra in one place and skipped in another did run, so it is told as moved."""

    def named(at: int) -> str:
        return f"{path[at].state} (step {places[at]})"

    def where(at: int) -> str:
        return f"before {named(at)}" if at < len(path) else "at the end"

    def next_kept(at: int) -> int:
        """The step that will follow one that is added here, once every edit is made."""
        while at in removed:
            at += 1
        return at + (at in swapped)

    swapped = {edit.at for edit in edits if edit.kind == "swapped"}
    removed = {edit.at for edit in edits if edit.kind == "extra"}
    extra, ran = sorted(removed), {step.state for step in path}
    # A step that failed, or came on an event, may not fit where a plain step of its state does.
    movable = [at for at in extra if not path[at].failed and path[at].event is None]
    placed: list[tuple[int, int | None, str]] = []
    for _, at, state in (edit for edit in edits if edit.kind == "skipped"):
        if (old := next((each for each in movable if path[each].state == state), None)) is not None:
            movable.remove(old)
            extra.remove(old)
        placed.append((at, old, state))
    changes: list[tuple[float, _Change]] = []
    for (at, old), together in groupby(placed, key=lambda each: each[:2]):
        states, following = [state for *_, state in together], next_kept(at)
        if old is not None:
            cause = f"{states[0]} ran too {'late' if old >= at else 'early'}"
            change = _Change(f"put {named(old)} {where(following)}", cause, [at, old, old + 1])
        else:
            names = listing(states, "and")
            cause = f"{names} {'was' if len(states) == 1 else 'were'} skipped"
            cause = cause if ran.isdisjoint(states) else f"{names} must succeed {where(following)}"
            change = _Change(f"add {names} {where(following)}", cause, [at])
        changes.append((following - 0.5, change))
    for at in swapped:
        cause = f"{path[at].state} and {path[at + 1].state} ran in the wrong order"
        changes.append((at, _Change(f"swap {named(at)} and {named(at + 1)}", cause, [at, at + 1, at + 2])))
    changes += [(at, _Change(f"remove {named(at)}", f"{named(at)} is extra", [at, at + 1])) for at in extra]
    return [change for _, change in sorted(changes, key=lambda each: each[0])]
