"""Steps and runs as users get them."""

from collections.abc import Sequence

import polars as pl

from tracekit.frames import json_object
from tracekit.model import MILLISECOND
from tracekit.results.repairs import judges_moves
from tracekit.results.results import RUN_ORDER, Results
from tracekit.rules.paths import field_of
from tracekit.steps.activities import DATA, USAGE, before, data_columns, run_code

RUN_MS = (pl.col("end") - pl.col("start")) / MILLISECOND
# Steps that overlap, directly or through another step, have the same number, unless one is inside the other.
WAVE = pl.coalesce("opens_wave", pl.col("t0") >= before(pl.col("t1").cum_max().over("run")), True).cum_sum()
_TIMES = pl.col("start", "end").cast(pl.Datetime("ns", "UTC"))


def run_table(results: Results) -> pl.DataFrame:
    """By their start, with a leading `group` if they were split. `errors` counts findings."""
    layer = results.main
    counts = layer.each(lambda part: part.steps.group_by("run").agg(steps=pl.len(), retries=pl.col("retried").count()))
    errors = results.errors.group_by("run").agg(errors=pl.len())
    runs = layer.runs.join(counts, on="run", how="left").sort(RUN_ORDER, nulls_last=True).cast({"run": pl.String})
    runs = runs.join(errors, on="run", how="left", maintain_order="left")
    runs = runs.join(results.repairs[0].fitness.with_columns(broken=True), on="run", how="left", maintain_order="left")
    return runs.select(
        pl.col("^group$"),
        "run",
        pl.col("outcome").cast(pl.String),
        pl.col("steps", "retries", "errors").fill_null(0),
        _TIMES,
        RUN_MS.alias("duration_ms"),
        *USAGE,
        pl.when("broken").then("fitness").otherwise(1.0 if judges_moves(layer.rules) else None).alias("fitness"),
        pl.col("score", "task", "passed"),
    )


def steps_of(results: Results, runs: pl.Series, layer: int = 0, longest: int | None = None) -> pl.DataFrame:
    """The steps of some runs, in their order, with the columns that checking left."""
    parts = results.layers[layer].parts
    ranks = runs.cast(parts[0].runs.schema["run"]).to_frame("run").with_row_index("rank")
    holding = [part for part in parts if part.runs["run"].is_in(ranks["run"].implode()).any()] or parts[:1]
    cut = [] if longest is None else [pl.selectors.starts_with(DATA).str.head(longest)]
    is_wanted = run_code.is_in(ranks["run"].to_physical().implode())  # It is quicker than the join.
    found = [part.steps.filter(is_wanted).with_columns(cut).join(ranks.lazy(), on="run").collect() for part in holding]
    return pl.concat(found, how="diagonal").sort("rank", "step")


def data_fields(steps: pl.DataFrame) -> dict[str, str]:
    """Each field of the steps' data, and its column."""
    fields = {field_of(name.removeprefix(DATA)): name for name in sorted(data_columns(steps), key=len, reverse=True)}
    return dict(sorted(fields.items()))


def step_table(
    results: Results,
    runs: pl.Series | None = None,
    layer: int = 0,
    also: Sequence[str] = (),
    longest: int | None = None,
) -> pl.DataFrame:
    """The steps of some runs, in their order, or of all. Steps of one `wave` ran at the same time.

    Each step's `data` is a copy of its values, so a caller that shows only their start says how many characters.
    """
    frame = steps_of(results, results.run_names if runs is None else runs, layer, longest)
    data = {field: pl.col(name) for field, name in data_fields(frame).items()}
    return frame.select(
        pl.col("run").cast(pl.String),
        "step",
        pl.col("state", "from", "status").cast(pl.String),
        _TIMES,
        (pl.col("duration") / MILLISECOND).alias("duration_ms"),
        (pl.col("wait") / MILLISECOND).alias("wait_ms"),
        pl.col("retried").is_not_null().alias("retry"),
        pl.col("event", "actor").cast(pl.String),
        *USAGE,
        data=json_object(data),
        file=results.file_names(frame["file"]),
        line="line",
        wave=WAVE,
    ).hstack(frame.select(also).get_columns())


def findings_at_steps(findings: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """Those of some runs, for a timeline. Other rules number their steps differently, so theirs have no step."""
    own = findings.join(runs, on="run", how="semi", maintain_order="left")
    return own.with_columns(step=pl.when(pl.col("layer") == 0).then("step"))


def board_table(results: Results, unended: bool = False) -> pl.DataFrame:
    """The open runs, the longest silent first. Silence lasts until the input's last time, not until now.

    `unended` adds, with no outcome, the runs that seem to have succeeded although no end is recorded.
    """
    layer = results.main
    runs = layer.runs.with_columns(
        silent_ms=(pl.coalesce(layer.input_end, pl.col("end").max()) - pl.col("end")) / MILLISECOND
    )
    is_unended = pl.lit(unended) & (pl.col("outcome") == "succeeded") & pl.col("run_status").is_null()
    runs = runs.filter(is_unended | pl.col("outcome").is_in(["unfinished", "paused"]))
    runs = runs.with_columns(outcome=pl.when(~is_unended).then("outcome"))
    acts = layer.steps.drop_nulls("actor").join(runs.lazy().select("run"), on="run", how="semi")
    owners = acts.group_by("run").agg(owner=pl.col("actor").sort_by("step").last()).collect()
    runs = runs.join(owners, on="run", how="left").rename({"last_state": "state"})
    board = runs.select(pl.col("run", "outcome", "state", "owner").cast(pl.String), "silent_ms")
    return board.sort("silent_ms", "run", descending=[True, False], nulls_last=True)


def finding_table(results: Results) -> pl.DataFrame:
    where, rule = ("run", "step", "from", "state"), ("rule", "rule_file", "rule_line")
    return results.findings.select(
        "check", "severity", *where, "message", "help", "file", "line", *rule, "accepted", "rule_name", "repair"
    )
