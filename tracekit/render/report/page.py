"""The page: all its parts, put into the template."""

import base64
import hashlib
from importlib.resources import files

import jinja2
import polars as pl
from markupsafe import Markup

from tracekit import wording
from tracekit.analyses.metrics import figure_notes, group_totals
from tracekit.analyses.splits import unsplit
from tracekit.analyses.views import analyse, remarks
from tracekit.render.groups import grouped
from tracekit.render.lint_text import coverage_lines, rate_rows, verdict
from tracekit.render.report import figures
from tracekit.render.report.listing import LONGEST_NAME, choose, list_rows, with_kinds
from tracekit.render.report.picture import picture
from tracekit.render.report.timelines import timelines
from tracekit.render.style import short_id
from tracekit.results.results import Results
from tracekit.results.tables import board_table, run_table

# The scripts share one scope, and run in this order.
_SCRIPTS = (
    "wording",
    "dom",
    "address",
    "list",
    "zoom",
    "diagram",
    "run",
)
_STYLES = ("base", "diagram", "run")
_MAX_KINDS = 50
_LONGEST_TEXT = 600
_TOTALS = ("group", "runs", "steps", "retries", "tokens", "cost", "priced")


def report_html(results: Results, content: bool, by: str | None = None) -> str:
    """Steps show their data only with `content`. `by` names the field that split the runs."""
    runs = run_table(results)
    groups, kinds_left_out = grouped(results, _MAX_KINDS)
    findings = with_kinds(results.findings, groups)
    paths = figures.table(analyse(results, "paths"), "runs", most=12)
    states = analyse(results, "states")
    outliers = figures.table(figures.alternate_measures(analyse(results, "outliers")), most=15)
    board = figures.table(board_table(results), most=15)
    errors = figures.table(analyse(results, "errors"), "count", most=15)
    scored = {view: analyse(results, view) for view in ("trials", "contrast")}
    named = pl.Series(
        [*errors.column("example"), *paths.column("example"), *outliers.column("run"), *board.column("run")],
        dtype=pl.String,
    )
    chosen = choose(runs, findings, named)
    stories = timelines(results, chosen, findings, content)
    listed = chosen.join(stories, on="run", how="semi")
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
    environment.filters.update(
        counted=wording.count, percent=wording.percent, short_id=short_id, key=lambda name: name[:LONGEST_NAME]
    )
    return environment.get_template("report.html.jinja").render(
        title=wording.listing((layer.rules.name for layer in results.layers), "and") if checked else "Agent runs",
        verdict=verdict(results) if checked else None,
        summary=results.summary,
        files=wording.listing(results.diagnostics.files, most=3),
        rates=figures.rates(runs, checked),
        outcomes=figures.outcomes(runs),
        notes=figure_notes(results),
        alarms=results.alarms,
        gate_rates=rate_rows(results),
        coverage=coverage_lines(results),
        stale=results.stale,
        picture=picture(unsplit(results) if by else results),
        groups=groups,
        kinds_left_out=kinds_left_out,
        by=by,
        totals=figures.table(group_totals(results).select(_TOTALS), "runs") if by else None,
        states=figures.table(states, "total_ms" if states["total_ms"].count() else "visits"),
        moves=figures.table(analyse(results, "transitions"), "count"),
        paths=paths,
        matrices=figures.matrices(analyse(results, "failures")),
        outliers=outliers,
        errors=errors,
        scored={view: figures.table(frame, most=15) for view, frame in scored.items()},
        remarks={view: "; ".join(remarks(results, view, frame)) for view, frame in scored.items()},
        has_scores=runs["passed"].count() > 0,
        board=board,
        listed=set(listed["run"]),
        listed_bad=(listed["errors"] > 0).sum(),
        content=content,
        data=Markup(f"[{','.join(list_rows(results, listed))}]"),
        timelines=Markup(f"[{','.join(stories['json'])}]"),
        style=Markup("".join(_asset(f"style/{name}.css") for name in _STYLES)),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _readable(value: object) -> object:
    """Every text that the template prints comes through here, so no trace can hide characters or swell the page."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return wording.visible(wording.clipped(value, _LONGEST_TEXT))
    return value
