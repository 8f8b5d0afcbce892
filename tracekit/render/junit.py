"""Runs as JUnit test cases. The XML is written by Polars, so a run costs no Python."""

import polars as pl

from tracekit.results.layer import LABEL
from tracekit.results.results import Results
from tracekit.wording import listing, visible

_MAX_PER_CASE = 20
_LONGEST = 1_000
# XML has no way at all to write most control characters. A CI runner obeys `##[error]` anywhere in a line.
_VISIBLE = {chr(code): visible(chr(code)) for code in (*range(0xA0), *range(0x2028, 0x206A), 0xFFFE, 0xFFFF)}
_ESCAPES = {plain: escaped for plain, escaped in _VISIBLE.items() if plain != escaped}
_ESCAPES |= {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "##": "#&#35;"}
_FAILS = (pl.col("severity") == "error") & pl.col("accepted").is_null()


def lint_junit(results: Results) -> str:
    suite = _text(listing(dict.fromkeys(layer.rules.name for layer in results.layers), "and"))
    verdicts = _verdicts(results.findings.with_columns(check=LABEL))
    seconds = ((pl.col("end") - pl.col("start")) / 1e9).round(3)
    times = results.main.runs.select(pl.col("run").cast(pl.String), time=seconds)
    runs = results.run_names.to_frame("run").join(times, on="run", how="left", maintain_order="left")
    runs = runs.join(verdicts, on="run", how="left", maintain_order="left")
    unreadable = verdicts.filter(pl.col("run").is_null()).with_columns(run=pl.lit("unreadable records"))
    cases = pl.concat([runs, unreadable, *_gate(results)], how="diagonal_relaxed")
    totals = f'tests="{len(cases)}" failures="{cases["failure"].count()}" errors="0" time="{cases["time"].sum():.3f}"'
    notes = [f"warning[{each.name}]: {each.message}; {each.help}  ({each.place})" for each in results.advice]
    notes += [f"note: {note}" for note in results.notes]
    notes += [f"note: in the baseline, and no longer occurs: {entry}" for entry in results.stale]
    output = "\n".join(map(_text, notes))
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        f'<testsuites name="tracekit" {totals}>',
        f'  <testsuite name="{suite}" {totals} skipped="0">',
        cases.select(_case(suite).str.join("\n")).item(),
        *([f"    <system-out>{output}</system-out>"] if notes else []),
    ]
    return "\n".join([*lines, "  </testsuite>", "</testsuites>"])


def _gate(results: Results) -> list[pl.DataFrame]:
    """One case for the whole gate, there when it passes too, so that a CI server can keep its history."""
    alarms = [alarm for alarm in results.alarms if alarm not in results.advice]
    if not alarms and not any(layer.rules.keys.gate.places for layer in results.layers):
        return []
    rows = [(alarm.name, alarm.severity, alarm.message, alarm.help, *alarm.place) for alarm in alarms]
    columns = dict.fromkeys(["check", "severity", "message", "help", "file"], pl.String) | {"line": pl.UInt32}
    blank = dict.fromkeys(["run", "step", "accepted", "rule", "rule_file", "rule_line"], pl.lit(None, pl.String))
    verdict = _verdicts(pl.DataFrame(rows, columns, orient="row").with_columns(**blank))
    return [(verdict if rows else verdict.clear(1)).with_columns(run=pl.lit("gate"))]


def _verdicts(findings: pl.DataFrame) -> pl.DataFrame:
    """For each run with findings: its `failure` element, and as `output` those findings that fail nothing."""
    rule_place = pl.format("  ({}:{})", _escaped("rule_file"), "rule_line")
    words = pl.concat_str(
        pl.format("{}[{}]: {}", "severity", _escaped("check"), _escaped("message")),
        pl.format("\n  at {}", _escaped("file")),
        pl.format(":{}", "line"),
        pl.format(", step {}", "step"),
        pl.format("\n  rule: {}{}", _escaped("rule"), rule_place.fill_null("")),
        pl.format("\n  help: {}", _escaped("help")),
        pl.format("\n  accepted by the {}", "accepted"),
        ignore_nulls=True,
    )
    parts = (
        findings.lazy()
        .with_columns(fails=_FAILS)
        .with_columns(more=pl.len().over("run", "fails").cast(pl.Int64) - _MAX_PER_CASE)
        .filter(pl.int_range(pl.len()).over("run", "fails") < _MAX_PER_CASE)
        .with_columns(words=words)
        .group_by("run", "fails")
        .agg(pl.col("check", "message", "more").first(), "words")
    )
    more = pl.when(pl.col("more") > 0).then(pl.format("\n... and {} more; --format json lists them all", "more"))
    body = pl.col("words").list.join("\n") + more.otherwise(pl.lit(""))
    failure = pl.format('<failure type="{}" message="{}">{}</failure>', _escaped("check"), _escaped("message"), body)
    failures = parts.filter("fails").select("run", failure=failure)
    outputs = parts.filter(~pl.col("fails")).select("run", output=pl.format("<system-out>{}</system-out>", body))
    return failures.join(outputs, on="run", how="full", coalesce=True, nulls_equal=True).collect()


def _case(suite: str) -> pl.Expr:
    inside = pl.concat_str("failure", "output", ignore_nulls=True)
    return pl.concat_str(
        pl.lit(f'    <testcase classname="{suite}" name="'),
        _escaped("run"),
        pl.lit('"'),
        pl.format(' time="{}"', "time"),
        pl.when(inside == "").then(pl.lit("/>")).otherwise(pl.format(">{}</testcase>", inside)),
        ignore_nulls=True,
    )


def _escaped(column: str) -> pl.Expr:
    text = pl.col(column)
    short = pl.when(text.str.len_chars() > _LONGEST).then(text.str.head(_LONGEST - 3) + "...").otherwise(text)
    return short.str.replace_many(_ESCAPES)


def _text(text: str) -> str:
    return str(pl.Series([visible(text)]).str.replace_many(_ESCAPES).item())
