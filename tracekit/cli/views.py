"""The commands that show runs, draw them, compare them or convert them."""

import functools
import os
import sys
from dataclasses import replace
from typing import Any

import click

from tracekit.checks.registry import RUN_CHECKS
from tracekit.cli.options import (
    CheckRequest,
    Choice,
    by_option,
    content_option,
    format_option,
    id_option,
    min_share_option,
    output_option,
    reads_traces,
)
from tracekit.cli.terminal import note, print_result, style_for
from tracekit.errors import TracekitError
from tracekit.model import OUTCOMES
from tracekit.saving import write_whole
from tracekit.wording import count, escape_ci_commands

_TIMELINES = 20
_POSITIVE = click.IntRange(min=1)
_TABLE_FORMS = {".parquet": "parquet", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}


@click.command()
@reads_traces
@click.option(
    "--view",
    type=Choice(["states", "transitions", "paths", "failures", "outliers", "runs"]),
    help="One analysis. Default: states and transitions; for csv, states.",
)
@by_option
@format_option("text", "json", "csv")
def stats(request: CheckRequest, view: str | None, by: str | None, form: str) -> None:
    """Show where time and cost go, and where runs fail.

    \b
    Examples:
      tracekit stats traces/ --level tools
      tracekit stats traces/ --view failures --by model
    """
    results = request.check(cost=True, by=by)
    from tracekit.analyses.metrics import figure_notes
    from tracekit.render.stats import stats_output

    output = stats_output(results, view, by, form, style_for(sys.stdout))
    note(figure_notes(results))
    print_result(output)


@click.command()
@reads_traces
@id_option
@click.option("--outcome", "outcomes", multiple=True, type=Choice(OUTCOMES), help="Only runs that ended so.")
@click.option(
    "--check",
    "checks",
    multiple=True,
    type=Choice(list(RUN_CHECKS)),
    metavar="CHECK",
    help="Only runs with a finding of this check.",
)
@click.option("--state", "states", multiple=True, metavar="STATE", help="Only runs that visit this state or pattern.")
@click.option("--slowest", type=_POSITIVE, metavar="N", help="Only the N longest runs.")
@click.option("--dearest", type=_POSITIVE, metavar="N", help="Only the N runs with the highest cost, or most tokens.")
@click.option(
    "--limit", type=_POSITIVE, metavar="N", help=f"At most N runs. Default: {_TIMELINES} timelines, and all otherwise."
)
@click.option("--oneline", is_flag=True, help="One line for each run.")
@click.option("--board", is_flag=True, help="The runs still open, with their state, owner and silence.")
@content_option
@format_option("text", "json")
def show(
    request: CheckRequest, limit: int | None, oneline: bool, board: bool, content: bool, form: str, **filters: Any
) -> None:
    """Show what each run did, step by step.

    \b
    Example:
      tracekit show traces/ --rules loan --check illegal-transition --slowest 3
    """
    results = request.check(cost=not (oneline or board) or bool(filters["dearest"]), content=content)
    from tracekit.render import show as views
    from tracekit.results.selection import pick_runs

    picked, style = pick_runs(results, **filters), style_for(sys.stdout)
    plain = form == "text" and not (oneline or board or filters["slowest"] or filters["dearest"])
    runs = picked.head(limit or (_TIMELINES if plain else len(picked)))
    note(results.reading_notes)
    if board:
        note([] if results.main.rules.final else ["only rules with a final state can tell that a run is unfinished"])
        print_result(views.board(results, runs, None if form == "json" else style))
    elif form == "json":
        print_result(views.as_json(results, runs))
    elif oneline:
        print_result(views.one_line_each(results, runs, style))
    else:
        print_result(views.timelines(results, runs, style, whole=bool(filters["run_id"])))
    if len(runs) < len(picked):
        note([f"showing {len(runs):,} of {len(picked):,} runs; narrow them with a filter, or raise --limit"])


@click.command()
@functools.partial(reads_traces, required=False)
@output_option("A .svg, .png, .pdf, .dot or .mmd file. Default: Mermaid on stdout.")
@id_option
@min_share_option("0", "Leave out legal moves that a smaller share of runs took, such as 5% or 0.05.")
def diagram(request: CheckRequest, output: str | None, run_id: str | None, min_share: float) -> None:
    """Draw the rules, the runs, or the runs on the rules.

    \b
    Example:
      tracekit diagram traces/ --rules agent-loop -o runs.svg
    """
    from tracekit.api.diagram import Diagram, form_of
    from tracekit.render.diagram import build

    if output is not None:
        form_of(output)
    if request.traces:
        results = request.check()
        note(results.reading_notes)
        drawn = Diagram(build.of_runs(results, run=run_id, min_share=min_share))
    elif run_id is not None or min_share:
        raise TracekitError("--id and --min-share choose among runs; name the traces too")
    else:
        first, *others = request.machines()
        if first.is_blank:
            raise TracekitError("nothing to draw; name traces, or rules with --rules, or both")
        note([*first.notes, *(f"only the first rules are drawn, not {other.name}" for other in others)])
        drawn = Diagram(build.of_rules(first))
    note(drawn.notes)
    if output is None:
        print_result(drawn.mermaid().rstrip())
    else:
        drawn.save(output)


@click.command()
@reads_traces
@output_option("The HTML file to write.", required=True)
@by_option
@content_option
def report(request: CheckRequest, output: str | None, by: str | None, content: bool) -> None:
    """Write one HTML page that opens offline.

    It has the verdict, a diagram, the findings, the analyses and timelines.

    \b
    Example:
      tracekit report traces/ --rules agent-loop -o report.html
    """
    results = request.check(cost=True, content=content, by=by)
    from tracekit.render.report.page import report_html

    note(results.reading_notes)
    page = report_html(results, content, by)
    if output is None:
        click.echo(page.encode(errors="backslashreplace"), nl=False)
    else:
        write_whole(output, page)


class _DiffCommand(click.Command):
    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "OLD", "NEW"]


@click.command(cls=_DiffCommand)
@functools.partial(reads_traces, required=False)
@format_option("text", "markdown", "json")
@click.option("-o", "--output", metavar="FILE", help="Also draw the changes: a .svg, .png, .pdf, .dot or .mmd file.")
@click.option("--fail-on-regression", is_flag=True, help="Exit 1 on a real regression, and 2 if the runs cannot tell.")
def diff(request: CheckRequest, form: str, output: str | None, fail_on_regression: bool) -> None:
    """Show what changed between two sets of runs.

    It tells real changes from noise. OLD and NEW are each a file, a folder or a pattern in quotes.

    \b
    Example:
      tracekit diff before/ after/ --rules loan --fail-on-regression -o changes.svg
    """
    from tracekit.api.diagram import Diagram, form_of

    if output is not None:
        form_of(output)
    if len(request.traces) != 2:
        fix = "give each as one file, folder or pattern in quotes, as in: tracekit diff 'old/*.jsonl' new/"
        raise TracekitError(f"diff takes OLD and NEW, and got {count(len(request.traces), 'argument')}; {fix}")
    if request.traces == ("-", "-"):
        raise TracekitError("OLD and NEW are both stdin, which can be read only once; save one of them to a file")
    from tracekit.analyses.changes import compare
    from tracekit.analyses.side_counts import count_side
    from tracekit.execute.compare import both_sides
    from tracekit.render.diagram.compared import of_changes
    from tracekit.render.diff import diff_json, diff_markdown, diff_text

    old, new = both_sides(
        lambda traces, machines: replace(request, traces=(traces,)).check(machines=machines, cost=True),
        *request.traces,
        request.machines(),
    )
    changes = compare(count_side(old), count_side(new))
    notes = [f"{name}: {each}" for name, side in (("OLD", old), ("NEW", new)) for each in side.reading_notes]
    note(notes)
    if form == "text":
        print_result(diff_text(changes, style_for(sys.stdout)))
    else:
        print_result(diff_json(changes, notes) if form == "json" else diff_markdown(changes, notes))
    if output is not None:
        Diagram(of_changes(changes)).save(output)
    if fail_on_regression and changes.regressions:
        sys.exit(1)
    if fail_on_regression and changes.doubts:
        raise TracekitError(*changes.doubts)


@click.command()
@reads_traces
@format_option("text", "json")
def inspect(request: CheckRequest, form: str) -> None:
    """Say what is in the traces, and what was skipped. Run it first when a result surprises you.

    \b
    Example:
      tracekit inspect traces/monday.jsonl
    """
    from tracekit.render.inspection import inspection, inspection_text
    from tracekit.render.json_output import document
    from tracekit.rulefiles.derived import reading_only

    rules = request.machines()[0]
    found = inspection(request.check(machines=[reading_only(rules)], dialects=True), rules)
    print_result(document(**found) if form == "json" else inspection_text(found, style_for(sys.stdout)))


@click.command()
@reads_traces
@output_option("A .parquet, .csv or .jsonl file. Default: JSON Lines on stdout.")
@content_option
def convert(request: CheckRequest, output: str | None, content: bool) -> None:
    """Write any input as one table of steps. With rules, it keeps all that they need, and lints the same.

    \b
    Example:
      tracekit convert traces/ --rules loan -o steps.parquet
    """
    form = "jsonl" if output is None else _TABLE_FORMS.get(os.path.splitext(output)[1].lower())
    if form is None:
        raise TracekitError(f"{output}: cannot tell the format from this name; end it in .parquet, .csv or .jsonl")
    machines = request.machines()
    if len(machines) > 1:
        raise TracekitError("a table holds the steps of one rule file; convert once for each --rules")
    results = request.check(machines=machines, cost=True, content=content, details=True)
    from tracekit.render.converted import converted

    note(results.reading_notes)
    if output is None:
        click.echo(escape_ci_commands(converted(results, form).decode()).encode(), nl=False)
    else:
        write_whole(output, converted(results, form))
        note([f"wrote {count(results.main.step_count, 'step')} of {count(len(results.main.runs), 'run')} to {output}"])
