"""Which runs get a timeline, and those runs as JSON for the page's script, within a fixed number of bytes."""

from collections.abc import Sequence

import polars as pl

from tracekit.render.groups import KIND, FindingGroup
from tracekit.results.layer import LABEL
from tracekit.results.results import Results
from tracekit.results.tables import findings_at_steps, step_table

LONGEST_NAME = 200
_MAX_BYTES = 9_000_000
_LONGEST_TEXT = 2000
_FIRST_STEPS, _LAST_STEPS, _NEAR_FINDING = 100, 50, 2
_MAX_FINDINGS = 20
_MAX_MOVES = 1000
_MAX_RUNS = 5000
_MAX_STEPS = 1_000_000
_EXAMPLES = 10
_CLEAN_EXAMPLES = 100


def timelines(results: Results, chosen: pl.DataFrame, findings: pl.DataFrame, content: bool) -> pl.DataFrame:
    """`run`, `errors` and `json` for as many of the chosen runs as fit, in the order of the list."""
    findings = findings_at_steps(findings, chosen).with_columns(check=LABEL)
    shown = findings.filter(pl.int_range(pl.len()).over("run") < _MAX_FINDINGS)
    steps = step_table(results, chosen["run"], longest=_LONGEST_TEXT)
    steps = steps.with_columns(pl.col("state", "from").str.head(LONGEST_NAME))
    runs = chosen
    for part in (_steps(steps, shown, chosen, content), _visits(results, steps, chosen), *_findings(findings, shown)):
        runs = runs.join(part, on="run", how="left", maintain_order="left")
    whole = pl.struct(
        *("run", "outcome", "steps", "retries", "errors", "tokens", "cost"),
        *("timeline", "states", "moves", "findings", "found", "kinds", "checks"),
        ms="duration_ms",
        start=pl.col("start").dt.strftime("%Y-%m-%d %H:%M:%S UTC"),
    )
    # Inside a script element only `<` can begin markup.
    encoded = whole.struct.json_encode().str.replace_all("<", "\\u003c", literal=True)
    size = pl.col("json").str.len_bytes().cast(pl.Int64)
    fitting = runs.with_columns(json=encoded).filter(size <= _MAX_BYTES).filter(size.cum_sum() <= _MAX_BYTES)
    return fitting.sort("position").select("run", "errors", "json")


def _steps(steps: pl.DataFrame, findings: pl.DataFrame, runs: pl.DataFrame, content: bool) -> pl.DataFrame:
    offsets = pl.DataFrame({"offset": range(-_NEAR_FINDING, _NEAR_FINDING + 1)})
    near = findings.select("run", "step").join(offsets, how="cross")
    near = near.select("run", step=(pl.col("step") + pl.col("offset")).cast(steps["step"].dtype, strict=False))
    steps = steps.join(near.unique().with_columns(near=True), on=["run", "step"], how="left", maintain_order="left")
    steps = steps.join(runs.select("run", "steps", began="start"), on="run", maintain_order="left")
    kept = (pl.col("step") <= _FIRST_STEPS) | (pl.col("step") + _LAST_STEPS > pl.col("steps")) | pl.col("near")
    # The keys are short because there is one set of them for every step. `unpack` in report.js spells them out.
    step = pl.struct(
        [_clipped("data").alias("c")] if content else [],
        n="step",
        s="state",
        x=pl.when(pl.col("status") != "ok").then("status"),
        t=(pl.col("start") - pl.col("began")).dt.total_microseconds() / 1000,
        d=pl.col("duration_ms").round(3),
        r=pl.col("retry").cast(pl.UInt8),
        w="wave",
        a=pl.col("actor").str.head(LONGEST_NAME),
        k="tokens",
    )
    return steps.filter(kept).select("run", timeline=step).group_by("run").agg("timeline")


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


def _findings(findings: pl.DataFrame, shown: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    place = pl.concat_str("file", "line", separator=":", ignore_nulls=True)
    finding = pl.struct("step", "check", "severity", _clipped("message"), _clipped("help"), place=place)
    totals = findings.group_by("run").agg(
        found=pl.len(),
        kinds=pl.col("kind").drop_nulls().unique(maintain_order=True),
        checks=pl.col("check").unique(maintain_order=True),
    )
    return totals, shown.select("run", findings=finding).group_by("run").agg("findings")


def _clipped(name: str) -> pl.Expr:
    text = pl.col(name)
    return pl.when(text.str.len_chars() > _LONGEST_TEXT).then(text.str.head(_LONGEST_TEXT) + "...").otherwise(text)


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
