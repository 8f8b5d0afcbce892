"""What `tracekit scan` prints: one screen about traces that have no rules yet."""

import shlex

import polars as pl

from tracekit.analyses.views import analyse, overview, remarks
from tracekit.checks.registry import optional_checks
from tracekit.render.json_output import document
from tracekit.render.stats import headline, state_table, totals_line, view_table
from tracekit.render.style import Style, table
from tracekit.results.results import Results
from tracekit.results.tables import finding_table
from tracekit.results.unchecked import idle_checks
from tracekit.wording import clipped, count, listing

_ROWS, _STATES = 3, 4
_WIDTH = 76


def scan_json(results: Results) -> str:
    totals, views = overview(results, "states")
    return document(
        summary=results.summary | {name: totals[name] for name in ("tokens", "cost")},
        findings=finding_table(results),
        errors=analyse(results, "errors"),
        **views,
        contrast=analyse(results, "contrast") if _scored(results) else [],
    )


def scan_text(results: Results, traces: str, style: Style) -> str:
    """`traces` are the arguments that name the same runs to another command."""
    totals, views = overview(results, "states")
    errors, states = analyse(results, "errors"), views["states"]
    parts = [
        [style(f"Read {totals_line(totals)}", "bold"), *map(style, _input_lines(results))],
        _checks(results, style),
    ]
    if len(errors):
        errors = errors.with_columns(pl.col("message").map_elements(lambda text: clipped(text, _WIDTH), pl.String))
        heading = "Commonest errors" + f" ({_ROWS} of {len(errors):,})" * (len(errors) > _ROWS)
        parts.append(
            [style(heading, "bold"), *view_table(errors.head(_ROWS), style, ["count", "state", "message"], (1, 2))]
        )
    if len(states):
        is_measured = states["total_ms"].count() or totals["tokens"]
        heading = "Where time and money go" if is_measured else "Commonest steps"
        heading += f" ({_STATES} of {len(states):,} states)" * (len(states) > _STATES)
        measures = pl.col("total_ms", "tokens", "cost")
        weight = pl.max_horizontal((measures / measures.sum()).fill_nan(0))
        shown = states.sort(weight, "visits", descending=True, nulls_last=True, maintain_order=True).head(_STATES)
        parts.append([style(heading, "bold"), *state_table(states, totals, style, shown)])
    if _scored(results):
        found = analyse(results, "contrast")
        rows = view_table(found.head(_ROWS), style, ["passed_share", "failed_share", "feature"], (2,))
        said = remarks(results, "contrast", found)[-1]
        parts.append([style("What sets failed runs apart", "bold"), *(rows if len(found) else ()), f"({said})"])
    parts.append([style("Next", "bold"), *map(style, _next_commands(results, traces))])
    return "\n\n".join("\n".join([head, *(f"  {line}" for line in lines)]) for head, *lines in parts)


def _scored(results: Results) -> int:
    return results.main.runs["passed"].count()


def _input_lines(results: Results) -> list[str]:
    layer, read = results.main, results.diagnostics
    kinds = listing([*read.formats, *sorted(layer.diagnostics.dialects)], most=5)
    lines = [line for part, line in headline(results).items() if part != "rules"]  # The checks follow.
    return [f"from:  {count(len(read.files), 'file')} ({kinds}), at level {layer.level}", *lines]


def _checks(results: Results, style: Style) -> list[str]:
    idle = [name for names in idle_checks(results.main).values() for name in names]
    ran = [check.name for check in optional_checks(results.main.rules) if check.name not in idle]
    if results.findings.is_empty():
        verdict = f"nothing found by {listing(ran, 'or')}" if ran else "none could run on these traces"
        return [style("Recommended checks", "bold") + ": " + style(verdict, "good" if ran else "warning")]
    kinds = results.findings.group_by("severity", "check", maintain_order=True).agg(
        pl.col("message").first(), runs=pl.col("run").drop_nulls().n_unique(), times=pl.len()
    )
    rows = [
        [f"{severity}[{check}]", count(runs, "run") if runs else count(times, "place"), _gist(message)]
        for severity, check, message, runs, times in kinds.sort("severity", -pl.col("runs").cast(int), "check").rows()
    ]
    bad, runs = results.errors["run"].drop_nulls().n_unique(), results.run_count
    verdict = style(f"errors in {bad:,} of {count(runs, 'run')}", "good" if results.passed else "error")
    return [style("Recommended checks", "bold") + f": {verdict}", *table(style, [""] * 3, rows, left=(0, 2))[1:]]


def _gist(message: str) -> str:
    """Without the words that repeat the check's name."""
    return clipped(message.partition(": ")[2] or message, _WIDTH)


def _next_commands(results: Results, traces: str) -> list[str]:
    commands = []
    if len(results.findings):
        commands += ["# each finding, with its place and what to do", f"tracekit lint {traces} --rules recommended"]
    failed = results.main.runs.filter(
        ~pl.col("passed"), pl.col("passed").any().over("task"), pl.col("task").is_not_null()
    )
    if len(failed):
        run = shlex.quote(min(failed["run"].cast(pl.String)))
        commands += ["# a failed run beside one that passed", f"tracekit show {traces} --id {run} --against passed"]
    elif results.main.step_count:
        commands += ["# draft rules for your own process", f"tracekit learn {traces} -o tracekit.yaml"]
    else:
        commands += ["# no step was found; see what else the traces hold", f"tracekit inspect {traces}"]
    return commands
