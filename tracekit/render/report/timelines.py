"""The steps of the chosen runs as JSON for the page's script, within a fixed number of bytes."""

import polars as pl

from tracekit.render.report.listing import LONGEST_NAME
from tracekit.results.layer import LABEL
from tracekit.results.results import Results
from tracekit.results.tables import findings_at_steps, step_table

_MAX_BYTES = 7_500_000
_LONGEST_TEXT = 2000
_FIRST_STEPS, _LAST_STEPS, _NEAR_FINDING = 100, 50, 2
_MAX_FINDINGS = 20


def timelines(results: Results, chosen: pl.DataFrame, findings: pl.DataFrame, content: bool) -> pl.DataFrame:
    """`run` and `json` for as many of the chosen runs as fit. The page lists only these."""
    findings = findings_at_steps(findings, chosen).with_columns(check=LABEL)
    shown = findings.filter(pl.int_range(pl.len()).over("run") < _MAX_FINDINGS)
    steps = step_table(results, chosen["run"], longest=_LONGEST_TEXT)
    steps = steps.with_columns(pl.col("state", "from").str.head(LONGEST_NAME))
    runs = chosen
    for part in (_steps(steps, shown, chosen, content), *_findings(findings, shown)):
        runs = runs.join(part, on="run", how="left", maintain_order="left")
    whole = pl.struct(
        *("run", "outcome", "steps", "retries", "errors", "tokens", "cost"),
        *("timeline", "findings", "found", "kinds", "checks"),
        ms="duration_ms",
        start=pl.col("start").dt.strftime("%Y-%m-%d %H:%M:%S UTC"),
    )
    # Inside a script element only `<` can begin markup.
    encoded = whole.struct.json_encode().str.replace_all("<", "\\u003c", literal=True)
    size = pl.col("json").str.len_bytes().cast(pl.Int64)
    fitting = runs.with_columns(json=encoded).filter(size <= _MAX_BYTES).filter(size.cum_sum() <= _MAX_BYTES)
    return fitting.sort("position").select("run", "json")


def _steps(steps: pl.DataFrame, findings: pl.DataFrame, runs: pl.DataFrame, content: bool) -> pl.DataFrame:
    offsets = pl.DataFrame({"offset": range(-_NEAR_FINDING, _NEAR_FINDING + 1)})
    near = findings.select("run", "step").join(offsets, how="cross")
    near = near.select("run", step=(pl.col("step") + pl.col("offset")).cast(steps["step"].dtype, strict=False))
    steps = steps.join(near.unique().with_columns(near=True), on=["run", "step"], how="left", maintain_order="left")
    steps = steps.join(runs.select("run", "steps", began="start"), on="run", maintain_order="left")
    kept = (pl.col("step") <= _FIRST_STEPS) | (pl.col("step") + _LAST_STEPS > pl.col("steps")) | pl.col("near")
    # The keys are short because there is one set of them for every step. `unpack` in run.js spells them out.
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
