"""The smallest repair of each run that breaks the table, in words, and the run's fitness."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tracekit.checks import illegal_start, illegal_transition, unfinished_run, unknown_state
from tracekit.frames import left_join
from tracekit.results.layer import Layer, Part
from tracekit.rules.alignment import Aligner, Edit, PathStep
from tracekit.rules.machine import Machine
from tracekit.steps.activities import after, before
from tracekit.wording import count, listing

_LONGEST_RUN = 5000
_BUDGET = 500_000
_IS_MISPLACED = pl.col("check").is_in([illegal_start.CHECK.name, illegal_transition.CHECK.name])
_IS_UNKNOWN = pl.col("check") == unknown_state.CHECK.name
_IS_UNFINISHED = pl.col("check") == unfinished_run.CHECK.name
_IS_OF_A_TABLE = _IS_MISPLACED | _IS_UNKNOWN | _IS_UNFINISHED
_SAYS_SKIPPED = _IS_MISPLACED & pl.col("help").str.contains(" (was|were) skipped$")
_END = 0
"""Stands for the end of a run, where a step's number is expected."""
_WORDS = {"path": pl.UInt32, "place": pl.UInt32, "fault": pl.UInt32, "cause": pl.String}
_REPAIRS = {"path": pl.UInt32, "repair": pl.String, "fitness": pl.Float64}


class Repairs(NamedTuple):
    findings: pl.DataFrame
    """The layer's, with `repair`, and with a `fault` that is the same for those of a run that one edit mends."""
    fitness: pl.DataFrame
    """The `run` and `fitness` of each run that breaks a table."""
    notes: list[str]


class _Change(NamedTuple):
    fix: str
    cause: str
    mends: list[int]
    """The positions of the steps that come after another step once it is made."""


def repairs_of(layer: Layer) -> Repairs:
    rules, found = layer.rules, layer.findings
    is_inner = pl.col("message").str.contains(r" \(inside .*\)$") & bool(rules.inner)
    is_own = _IS_OF_A_TABLE & ~is_inner & (not rules.is_policy)
    broken = found.filter(_IS_OF_A_TABLE).select(pl.col("run").unique(), fitness=pl.lit(None, pl.Float64))
    if (own := found.filter(is_own)).is_empty():
        return Repairs(found.with_columns(repair=pl.lit(None, pl.String), fault=pl.lit(None, pl.UInt32)), broken, [])
    runs = pl.concat(_paths(part, own, rules) for part in layer.parts)
    key = ["state", "failed", "event", "mark", "must_finish"]
    # The shortest come first and ties go by name, so the layout does not decide which paths the budget reaches.
    runs = runs.sort(pl.col("state").list.len(), "run").with_row_index("path")
    runs = runs.with_columns(pl.col("path").first().over("key", "must_finish", "is_unclear"))
    paths = runs.filter(pl.col("path").is_first_distinct(), ~pl.col("is_unclear")).select("path", *key)
    repairs, words = _searched(paths.filter(pl.col("state").list.len() <= _LONGEST_RUN), rules)
    runs = left_join(runs, repairs, "path")

    rows = found.with_columns(place=pl.when(_IS_UNFINISHED).then(_END).otherwise("step").cast(pl.UInt32))
    rows = left_join(
        rows.with_columns(is_own=is_own), runs.select("run", "path", "repair", is_own=True), "run", "is_own"
    )
    rows = left_join(rows, words, "path", "place")
    reworded = pl.when(pl.col("is_own") & _SAYS_SKIPPED).then(pl.coalesce("cause", _unexplained(rows, runs)))
    rows = rows.with_columns(help=pl.coalesce(reworded, "help")).select(*found.columns, "repair", "fault")
    notes = []
    if unclear := int(runs["is_unclear"].sum()):
        notes.append(f"no repair for {count(unclear, 'run')}: steps overlap or are missing at the fault")
    if left_out := runs["fitness"].null_count() - unclear:
        notes.append(f"no repair for {count(left_out, 'run')}: the search would take too long, or no edit mends it")
    return Repairs(rows, left_join(broken.select("run"), runs.select("run", "fitness"), "run"), notes)


def _paths(part: Part, own: pl.DataFrame, rules: Machine) -> pl.DataFrame:
    """A row for each run with findings. Its lists have an item for each step."""
    own = own.with_columns(pl.col("run").cast(part.runs.schema["run"]))
    ends = own.group_by("run").agg(unfinished=_IS_UNFINISHED.any())
    runs = part.runs.select("run", "outcome").join(ends, on="run")
    marks = own.filter(~_IS_UNFINISHED).select("run", "step", misplaced=_IS_MISPLACED).unique(["run", "step"])
    event = pl.col("event") if any(move.on for move in rules.all_moves) else pl.lit(None)
    every = part.steps.select(
        *("run", "step", "state", "from", "t0", "t1"),
        failed=(pl.col("status") == "error").fill_null(False),
        event=event.cast(pl.String),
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
    steps = steps.with_columns(pl.col("state").cast(pl.String), mark=mark)
    steps = steps.with_columns(key=pl.concat_str("state", "failed", "mark", "event", separator="\0", ignore_nulls=True))
    lists = ("state", "failed", "event", "mark")
    paths = steps.group_by("run").agg(*lists, pl.col("key").str.join("\0\0"), is_unclear=pl.col("unclear").any())
    return left_join(runs, paths, "run").select(
        pl.col("run").cast(pl.String),
        pl.col(lists).fill_null([]),
        "key",
        pl.col("is_unclear").fill_null(False),
        must_finish=pl.col("unfinished") | (pl.col("outcome") == "succeeded"),
    )


def _searched(paths: pl.DataFrame, rules: Machine) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each path's repair, and the fault at each place that it mends."""
    aligner, repairs, words = Aligner(rules, _BUDGET), [], []
    for number, states, failures, events, marks, must_finish in paths.iter_rows():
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
        while at < len(path) and Edit("extra", at, path[at].state) in edits:
            at += 1
        return f"before {named(at)}" if at < len(path) else "at the end"

    extra = [edit.at for edit in edits if edit.kind == "extra"]
    changes: list[tuple[int, _Change]] = []
    skipped: dict[int, list[str]] = {}
    for kind, at, state in edits:
        if kind == "swapped":
            cause = f"{state} and {path[at + 1].state} ran in the wrong order"
            changes.append((at, _Change(f"swap {named(at)} and {named(at + 1)}", cause, [at, at + 1, at + 2])))
        elif kind == "skipped" and (ran := [each for each in extra if path[each].state == state]):
            extra.remove(old := ran[0])
            fix = f"put {named(old)} {where(at)}"
            if at - old in (0, 1):
                fix = f"replace {named(old)} with a step of {state} that the table allows"
            cause = f"{state} ran too {'late' if old >= at else 'early'}"
            changes.append((min(at, old), _Change(fix, cause, [at, old, old + 1])))
        elif kind == "skipped":
            skipped.setdefault(at, []).append(state)
    for at, states in skipped.items():
        names = listing(states, "and")
        cause = f"{names} {'was' if len(states) == 1 else 'were'} skipped"
        changes.append((at, _Change(f"add {names} {where(at)}", cause, [at])))
    changes += [(at, _Change(f"remove {named(at)}", f"{named(at)} is extra", [at, at + 1])) for at in extra]
    return [change for _, change in sorted(changes, key=lambda each: each[0])]


def _unexplained(rows: pl.DataFrame, runs: pl.DataFrame) -> pl.Series:
    """Where no edit explains a finding, its `help` stays unless it calls a state skipped that the run has."""
    doubtful = rows.with_row_index("at").filter("is_own", _SAYS_SKIPPED, pl.col("cause").is_null())
    doubtful = left_join(doubtful.select("at", "run", "help"), runs.select("run", pl.col("state").list.unique()), "run")
    names = pl.col("help").str.replace(" (was|were) skipped$", "").str.replace_all(" and ", ", ").str.split(", ")
    doubtful = doubtful.select("at", ran=names.list.set_intersection("state")).filter(pl.col("ran").list.len() > 0)
    hints = doubtful.select(pl.col("ran").list.sort().list.join(", ") + " ran, but did not end just before this step")
    return rows["help"].clone().scatter(doubtful["at"], hints.to_series())
