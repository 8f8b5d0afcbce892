"""Which runs the page lists, and what the list knows of each."""

from collections.abc import Sequence

import polars as pl

from tracekit.render.groups import KIND, FindingGroup
from tracekit.results.results import Results
from tracekit.results.tables import step_table

LONGEST_NAME = 200
_MAX_MOVES = 1000
_MAX_RUNS = 5000
_MAX_STEPS = 1_000_000
_EXAMPLES = 10
_CLEAN_EXAMPLES = 100


def list_rows(results: Results, runs: pl.DataFrame) -> pl.Series:
    """Each run as JSON: a `ListedRun` of list.js."""
    steps = step_table(results, runs["run"]).with_columns(pl.col("state", "from").str.head(LONGEST_NAME))
    runs = runs.join(_visits(results, steps, runs), on="run", how="left").sort("position")
    row = pl.struct("run", "outcome", "passed", "steps", "tokens", "cost", "states", short="run", ms="duration_ms")
    return runs.select(row.struct.json_encode().str.replace_all("<", "\\u003c", literal=True)).to_series()


def _visits(results: Results, steps: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """What the filters look at. It comes from all steps, also those that the timeline leaves out."""
    joins = (
        results.main.other_moves.select(pl.col("run", "state", "from").cast(pl.String))
        .filter(pl.col("run").is_in(runs["run"].implode()))
        .with_columns(pl.col("state", "from").str.head(LONGEST_NAME))
        .sort("run", "from", "state")
        .collect()
    )
    visits = pl.concat([steps.select("run", "state", "from"), joins]).unique(maintain_order=True)
    return (
        visits.with_columns(move=pl.concat_list("from", "state"))
        .group_by("run")
        .agg(
            states=pl.col("state").unique(maintain_order=True).head(_MAX_MOVES),
            moves=pl.col("move").filter(pl.col("from").is_not_null()).head(_MAX_MOVES),
        )
    )


def with_kinds(findings: pl.DataFrame, groups: Sequence[FindingGroup]) -> pl.DataFrame:
    """Add `kind`, the position of each finding's group, or null if that group is not shown."""
    example = ("check", "rule_name", "severity", "message", "rule", "run", "step")
    positions = {tuple(getattr(group, name) for name in example): index for index, group in enumerate(groups)}
    numbered = findings.with_row_index().with_columns(first=pl.col("index").min().over(pl.struct(KIND)))
    firsts = numbered.filter(pl.col("index") == pl.col("first")).select("first", *example).rows()
    kinds = [(first, positions[tuple(key)]) for first, *key in firsts if tuple(key) in positions]
    known = pl.DataFrame(kinds, {"first": pl.UInt32, "kind": pl.UInt32}, orient="row")
    return numbered.join(known, on="first", how="left", maintain_order="left").drop("index", "first")


def choose(runs: pl.DataFrame, findings: pl.DataFrame, named: pl.Series) -> pl.DataFrame:
    """The runs to show, the most important first. `position` is their order on the page, the bad ones first.

    Examples of each finding and the runs that the page names come before the mass of bad runs, or one common fault
    would crowd out all the others. So do a few clean runs, to compare with.
    """
    examples = (
        findings.drop_nulls(["run", "kind"])
        .unique(["kind", "run"], maintain_order=True)
        .with_columns(nth=pl.int_range(pl.len()).over("kind"))
        .filter(pl.col("nth") < _EXAMPLES)
        .group_by("run")
        .agg(pl.col("nth").min())
    )
    doubtful = pl.col("run").is_in(findings["run"].drop_nulls().implode()) | (pl.col("outcome") == "failed")
    is_open = pl.col("outcome") != "succeeded"
    priority = pl.when(pl.col("errors") > 0).then(0).when(doubtful).then(1).when(is_open).then(2).otherwise(3)
    clean = pl.col("priority") == 3
    reserved = pl.col("run").is_in(named.implode()) | (clean & (clean.cum_sum() <= _CLEAN_EXAMPLES))
    return (
        runs.with_columns(priority=priority)
        .sort("priority", maintain_order=True)
        .with_row_index("position")
        .join(examples, on="run", how="left", maintain_order="left")
        .sort("nth", ~reserved, "position", nulls_last=True)
        .head(_MAX_RUNS)
        # All the steps of a chosen run come into memory, however few of them are shown.
        .filter(pl.col("steps").cum_sum() - pl.col("steps") < _MAX_STEPS)
    )
