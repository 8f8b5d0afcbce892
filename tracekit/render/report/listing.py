"""Which runs the page lists, and what the list knows of each."""

from collections.abc import Sequence

import polars as pl

from tracekit.analyses.paths import runs_with_paths
from tracekit.render.groups import KIND, FindingGroup
from tracekit.results.layer import LABEL, Part
from tracekit.results.results import Results

_MAX_RUNS = 5000
_MAX_STEPS = 1_000_000
_MAX_BYTES = 1_600_000
_MAX_FILTER_BYTES = 1_000_000
_EXAMPLES = 10
_FILTER_EXAMPLES = 300
_CLEAN_EXAMPLES = 100
_MAX_TAGS = 12
_LONGEST_PATH = 80


def filter_rows(filters: pl.DataFrame) -> pl.DataFrame:
    """Adds `json`, a `RunFilter` of filters.js. Where states are countless, the rarest filters do not fit."""
    encoded = filters.with_columns(json=_json(pl.struct("key", "value", "total")))
    turn = pl.int_range(pl.len()).over("key")
    return encoded.sort(turn, maintain_order=True).filter(_fits(_MAX_FILTER_BYTES))


def filter_examples(filters: pl.DataFrame) -> pl.Series:
    """A run for each of the first filters, so that a number seldom leads to an empty list."""
    first = filters.head(_FILTER_EXAMPLES)["runs"].cast(pl.List(pl.String))
    return first.list.eval(pl.element().min()).explode()


def list_rows(results: Results, runs: pl.DataFrame, faults: pl.DataFrame, filters: pl.DataFrame) -> pl.DataFrame:
    """`run`, `errors`, and as `json` a `ListedRun` of list.js, for as many of the runs as fit."""
    is_listed = pl.col("run").is_in(runs["run"].cast(results.main.runs.schema["run"]).implode())
    paths = results.main.each(lambda part: runs_with_paths(Part(*(each.filter(is_listed) for each in part))))  # type: ignore[arg-type]
    path = pl.col("path")
    cut = pl.when(path.str.len_chars() > _LONGEST_PATH).then(path.str.head(_LONGEST_PATH) + "…").otherwise(path)
    members = filters.select(run="runs").with_row_index("filters").explode("run").filter(is_listed)
    tone = pl.when(pl.col("accepted").is_not_null()).then(pl.lit("accepted")).otherwise("severity")
    tags = faults.join(runs, on="run", how="semi", maintain_order="left").select("run", label=LABEL, tone=tone)
    tags = tags.unique().sort(pl.col("tone") != "error", "label", "tone")
    for more in (
        paths.select("run", cut.alias("path")),
        members.group_by("run").agg("filters"),
        tags.group_by("run").agg(tags=pl.concat_list("label", "tone").head(_MAX_TAGS)),
    ):
        runs = runs.join(more.cast({"run": pl.String}), on="run", how="left", maintain_order="left")
    row = pl.struct(
        *("run", "outcome", "passed", "task", "steps", "tokens", "path", "filters", "tags"),
        short=pl.when(pl.col("short") != pl.col("run")).then("short"),
        cost=pl.col("cost").round(6),
        ms=pl.col("duration_ms").round(3),
    )
    # A null takes more room than most values, and list.js puts it back.
    encoded = _json(row).str.replace_all(r',"[a-z]+":null', "")
    fitting = runs.with_columns(json=encoded).filter(_fits(_MAX_BYTES))
    return fitting.sort("position").select("run", "errors", "json")


def _json(value: pl.Expr) -> pl.Expr:
    # Inside a script element only `<` can begin markup.
    return value.struct.json_encode().str.replace_all("<", "\\u003c", literal=True)


def _fits(most: int) -> pl.Expr:
    size = pl.col("json").str.len_bytes().cast(pl.Int64)
    return (size <= most) & (pl.when(size <= most).then(size).otherwise(0).cum_sum() <= most)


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
    failing = findings.filter(pl.col("accepted").is_null(), severity="error")
    doubtful = pl.col("run").is_in(findings["run"].drop_nulls().implode()) | (pl.col("outcome") == "failed")
    doubtful |= ~pl.col("passed").fill_null(True)
    is_open = pl.col("outcome") != "succeeded"
    urgent = pl.when(pl.col("run").is_in(failing["run"].implode())).then(0).when(pl.col("errors") > 0).then(1)
    priority = urgent.when(doubtful).then(2).when(is_open).then(3).otherwise(4)
    clean = pl.col("priority") == 4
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
