import os

import click

from tracekit.cli.options import content_option, output_option
from tracekit.cli.overwrites import refuse_overwrites
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
from tracekit.cli.terminal import note, print_bytes
from tracekit.errors import TracekitError
from tracekit.saving import write_whole
from tracekit.wording import count, escape_ci_commands

_FORMS = {".parquet": "parquet", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_WITHOUT_CONTENT = "rules that read whole arguments, results or messages need --content, or the traces themselves"


@click.command(cls=SectionedCommand)
@reads_traces
@output_option("A .parquet, .csv or .jsonl file. Default: JSON Lines on stdout.")
@content_option
def convert(request: CheckRequest, output: str | None, content: bool) -> None:
    """Write the traces as one table of steps.

    If you pass --rules and --content, `tracekit lint` finds the same in the table as in the traces.

    \b
    Example:
      tracekit convert traces/ --rules loan -o steps.parquet
    """
    form = "jsonl" if output is None else _FORMS.get(os.path.splitext(output)[1].lower())
    if form is None:
        raise TracekitError(f"{output}: cannot tell the format from this name; end it in .parquet, .csv or .jsonl")
    refuse_overwrites(request, [output])
    machines = request.machines()
    if len(machines) > 1:
        raise TracekitError("a table holds the steps of one rule file; convert once for each --rules")
    results = request.check(machines=machines, cost=True, content=content, details=True)
    from tracekit.render.converted import converted

    note([*results.reading_notes, *([] if content else [_WITHOUT_CONTENT])])
    if output is None:
        print_bytes(escape_ci_commands(converted(results, form).decode()).encode())
    else:
        write_whole(output, converted(results, form))
        note([f"wrote {count(results.main.step_count, 'step')} of {count(len(results.main.runs), 'run')} to {output}"])
