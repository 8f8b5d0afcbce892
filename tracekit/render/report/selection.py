"""Which runs get a timeline, when there are too many for one page."""

from collections.abc import Sequence

import polars as pl

from tracekit.render.groups import KIND, FindingGroup

_MAX_RUNS = 5000
_MAX_STEPS = 1_000_000
_EXAMPLES = 10
_CLEAN_EXAMPLES = 100


def with_kinds(findings: pl.DataFrame, groups: Sequence[FindingGroup]) -> pl.DataFrame:
    """Add `kind`, the position of each finding's group, or null if that group is not shown."""
    example = ("check", "severity", "message", "rule", "run", "step")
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
    priority = (
        pl.when(pl.col("errors") > 0)
        .then(0)
        .when(pl.col("run").is_in(findings["run"].drop_nulls().implode()) | (pl.col("outcome") == "failed"))
        .then(1)
        .when(pl.col("outcome") != "succeeded")
        .then(2)
        .otherwise(3)
    )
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
