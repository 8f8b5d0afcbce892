"""The page: all its parts, put into the template."""

import base64
import hashlib
from importlib.resources import files
from urllib.parse import urlencode

import jinja2
import polars as pl
from markupsafe import Markup, escape

from tracekit import wording
from tracekit.analyses.metrics import figure_notes, group_totals
from tracekit.analyses.splits import unsplit
from tracekit.analyses.views import analyse, overview, remarks
from tracekit.render.formatting import fold_loops
from tracekit.render.groups import first_of_faults, grouped
from tracekit.render.lint_text import coverage_lines, rate_rows, verdict
from tracekit.render.report import figures
from tracekit.render.report.filters import pair, run_filters
from tracekit.render.report.ids import short_ids
from tracekit.render.report.listing import choose, filter_examples, filter_rows, list_rows, with_kinds
from tracekit.render.report.picture import picture
from tracekit.render.report.timelines import timelines
from tracekit.render.stats import in_no_step
from tracekit.results.results import Results
from tracekit.results.tables import board_table, run_table

# The scripts share one scope, and run in this order.
_SCRIPTS = (
    "wording",
    "dom",
    "address",
    "filters",
    "sorting",
    "list",
    "links",
    "zoom",
    "diagram",
    "story",
    "passage",
    "conversation",
    "comparison",
    "run",
)
_STYLES = ("base", "overview", "diagram", "run", "story")
_MAX_KINDS = 50
_MAX_PATHS = 12
_FEW = 15
_NAMED = (("errors", "example"), ("paths", "example"), ("outliers", "run"), ("board", "run"))
_LONGEST_TEXT = 600
_TOTALS = ("group", "runs", "steps", "retries", "tokens", "cost", "priced")


def report_html(results: Results, content: bool, by: str | None = None, show: str | None = None) -> str:
    """Steps show their data only with `content`. `by` names the field that split the runs.

    `show` is the command that prints runs of the same input, which the page names where it leaves something out.
    """
    runs = run_table(results)
    runs = runs.with_columns(short_ids(runs["run"]))
    groups, kinds_left_out = grouped(results, _MAX_KINDS, as_faults=True)
    faults = with_kinds(first_of_faults(results.findings), groups)
    scored = {view: analyse(results, view) for view in ("trials", "contrast")}
    tables = _tables(results, scored, by)
    paths = list(dict.fromkeys(tables["paths"].column("path")))
    all_filters = run_filters(results, runs, faults, paths, tables["contrast"].column("feature"))
    filters = filter_rows(all_filters)
    named = pl.Series([run for name, column in _NAMED for run in tables[name].column(column)], dtype=pl.String)
    chosen = choose(runs, faults, pl.concat([named, filter_examples(filters)]))
    listed = list_rows(results, chosen, faults, filters)
    stories = timelines(results, chosen.join(listed, on="run", how="semi", maintain_order="left"), content, show)
    listed = listed.join(stories.runs, on="run", how="semi", maintain_order="left")
    mentioned = runs.filter(pl.col("run").is_in([*named, *(group.run for group in groups)]))
    checked = not results.main.rules.is_blank
    script = "\n".join(['"use strict";', *(_asset(f"script/{name}.js") for name in _SCRIPTS)])
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_readable,
    )
    environment.filters.update(counted=wording.count, percent=wording.percent, address=_address)
    return environment.get_template("report.html.jinja").render(
        title=wording.listing((layer.rules.name for layer in results.layers), "and") if checked else "Agent runs",
        verdict=verdict(results) if checked else None,
        summary=results.summary,
        files=wording.listing(results.diagnostics.files, most=3),
        rates=figures.rates(runs),
        shares=figures.shares(all_filters),
        notes=figure_notes(results),
        alarms=results.alarms,
        gate_rates=rate_rows(results),
        coverage=coverage_lines(results),
        stale=results.stale,
        picture=picture(unsplit(results) if by else results),
        groups=groups,
        kinds_left_out=kinds_left_out,
        by=by,
        tables=tables,
        matrices=figures.matrices(analyse(results, "failures")),
        remarks={view: _remarks(results, view, frame) for view, frame in scored.items()},
        short=dict(mentioned.select("run", "short").rows()),
        pair=pair,
        listed=set(listed["run"]),
        listed_bad=(listed["errors"] > 0).sum(),
        content=content,
        data=Markup(f"[{','.join(listed['json'])}]"),
        filters=Markup(f"[{','.join(filters['json'])}]"),
        list_facts={
            "runs": len(runs),
            "allFilters": len(filters) == len(all_filters),
            "finding": [wording.clipped(f"{group.label}: {group.message}", 120) for group in groups],
            "path": [wording.clipped(" > ".join(fold_loops(path)), 120) for path in paths],
            "gate": [str(rate.name) for rate in results.gate.rates],
        },
        timelines=Markup(stories.json),
        style=Markup("".join(_asset(f"style/{name}.css") for name in _STYLES)),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _tables(results: Results, scored: dict[str, pl.DataFrame], by: str | None) -> dict[str, figures.ReportTable]:
    table = figures.table
    totals, views = overview(results, "states")
    states, paths = views["states"], analyse(results, "paths")
    shown_paths = list(dict.fromkeys(table(paths, "runs", _MAX_PATHS).column("path")))
    groups = group_totals(results) if by else pl.DataFrame(schema=_TOTALS)
    rest = [] if by else in_no_step(totals, states)
    for each in groups.rows(named=True):
        rest += [{**row, "group": each["group"]} for row in in_no_step(each, states.filter(group=each["group"]))]
    has_scores = results.main.runs["passed"].count() > 0
    return {
        "groups": table(groups.select(_TOTALS), "runs", queries=figures.of_group),
        "trials": table(scored["trials"], most=_FEW),
        "flaky": table(analyse(results, "flaky"), most=_FEW // 2, queries=figures.of_task),
        "contrast": table(scored["contrast"], most=_FEW, queries=lambda row: figures.of_feature(row, has_scores)),
        "errors": table(analyse(results, "errors"), "count", _FEW, figures.of_error),
        "states": table(
            states, "total_ms" if states["total_ms"].count() else "visits", queries=figures.of_state, last=rest[:_FEW]
        ),
        "moves": table(analyse(results, "transitions"), "count", queries=figures.of_move),
        "paths": table(paths, "runs", _MAX_PATHS, lambda row: figures.of_path(row, shown_paths)),
        "outliers": table(figures.alternate_measures(analyse(results, "outliers")), most=_FEW),
        "board": table(board_table(results), most=_FEW),
    }


def _remarks(results: Results, view: str, frame: pl.DataFrame) -> str:
    # The tasks that pass only sometimes have a table of their own.
    return "; ".join(line for line in remarks(results, view, frame) if not line.startswith("pass only sometimes"))


def _address(query: figures.Query) -> Markup:
    return escape("#" + urlencode(query, errors="replace"))


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _readable(value: object) -> object:
    """Every text that the template prints comes through here, so no trace can hide characters or swell the page."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return wording.visible(wording.clipped(value, _LONGEST_TEXT))
    return value
