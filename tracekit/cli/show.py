import sys
from typing import Any

import click

from tracekit.checks.registry import RUN_CHECKS
from tracekit.cli.options import content_option, format_option, id_option
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
from tracekit.cli.terminal import note, print_result, style_for
from tracekit.cli.usage import Choice, OpenChoice
from tracekit.errors import TracekitError
from tracekit.model import OUTCOMES
from tracekit.wording import suggestion

_TIMELINES = 20
_POSITIVE = click.IntRange(min=1)


@click.command(cls=SectionedCommand)
@reads_traces
@id_option
@click.option(
    "--against",
    metavar="RUN|passed",
    help="Compare the run of --id with this run. With `passed`, use the most similar passed run of the same task.",
)
@click.option("--outcome", "outcomes", multiple=True, type=Choice(OUTCOMES), help="Only runs with this outcome.")
@click.option(
    "--check",
    "checks",
    multiple=True,
    type=OpenChoice(list(RUN_CHECKS)),
    metavar="CHECK",
    help="Only runs with a finding of this check or named rule.",
)
@click.option("--state", "states", multiple=True, metavar="STATE", help="Only runs that visit this state or pattern.")
@click.option("--slowest", type=_POSITIVE, metavar="N", help="Only the N runs that took longest.")
@click.option(
    "--costliest",
    type=_POSITIVE,
    metavar="N",
    help="Only the N runs with the highest cost, or with the most tokens if no cost is known.",
)
@click.option("--dearest", "costliest", type=_POSITIVE, hidden=True)  # The released name.
@click.option(
    "--limit",
    type=_POSITIVE,
    metavar="N",
    help=f"Show at most N runs. Default: {_TIMELINES} for timelines, and all for other views.",
)
@click.option("--oneline", is_flag=True, help="Print one line for each run.")
@click.option("--board", is_flag=True, help="List the runs that are still open, with their state, owner and idle time.")
@content_option
@format_option("text", "json")
def show(
    request: CheckRequest,
    against: str | None,
    limit: int | None,
    oneline: bool,
    board: bool,
    content: bool,
    form: str,
    **filters: Any,
) -> None:
    """Show what each run did, step by step.

    \b
    Examples:
      tracekit show traces/ --rules loan --check illegal-transition --slowest 3
      tracekit show results.json --id 7 --against passed --content
    """
    if against is not None:
        run_id = filters.pop("run_id")
        if run_id is None or any([limit, oneline, board, *filters.values()]):
            raise TracekitError("--against compares two runs; name the first with --id, and add no filter or view")
        print_result(_compared(request, run_id, against, content, form))
        return
    machines = request.machines()
    known = [*RUN_CHECKS, *(name for rules in machines for each in rules.family for name in each.keys.rules)]
    for name in filters["checks"]:
        if name not in known:
            raise TracekitError(f"--check: cannot be `{name}`; {suggestion(name, known)}")
    is_brief = oneline or board
    cost, story = not is_brief or bool(filters["costliest"]), content and not is_brief
    results = request.check(machines=machines, scores=True, cost=cost, content=content, story=story)
    from tracekit.render import show as views
    from tracekit.results.selection import pick_runs

    picked, style = pick_runs(results, **filters), style_for(sys.stdout)
    plain = form == "text" and not (is_brief or filters["slowest"] or filters["costliest"])
    runs = picked.head(limit or (_TIMELINES if plain else len(picked)))
    note(results.reading_notes)
    if board:
        no_end = "the rules have no `final` state, so a run counts as open until its end is recorded"
        note([] if results.main.rules.final else [no_end])
        print_result(views.board(results, runs, None if form == "json" else style))
    elif form == "json":
        print_result(views.as_json(results, runs, content))
    elif oneline:
        print_result(views.one_line_each(results, runs, style))
    else:
        print_result(views.timelines(results, runs, style, whole=bool(filters["run_id"])))
    if len(runs) < len(picked):
        note([f"showing {len(runs):,} of {len(picked):,} runs; narrow them with a filter, or raise --limit"])


def _compared(request: CheckRequest, run_id: str, against: str, content: bool, form: str) -> str:
    results = request.check(content=content, scores=True)
    from tracekit.analyses.divergence import aligned_steps, closest_passed
    from tracekit.render.side_by_side import side_by_side, side_by_side_json
    from tracekit.results.selection import run_named

    note(results.reading_notes)
    run = run_named(results, run_id)
    other = closest_passed(results, run, content) if against == "passed" else run_named(results, against)
    if other == run:
        raise TracekitError(f"--id and --against both name run {run}; name two different runs")
    pairs = aligned_steps(results, run, other, content)
    if form == "json":
        return side_by_side_json(results, run, other, pairs, content)
    return side_by_side(results, run, other, pairs, content, style_for(sys.stdout))
