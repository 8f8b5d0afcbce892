import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from tracekit.cli.options import min_share_option, output_option
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
from tracekit.cli.terminal import note, print_result
from tracekit.errors import TracekitError

if TYPE_CHECKING:
    from tracekit.rules.keys import Trace


@click.command(cls=SectionedCommand)
@reads_traces
@output_option("A new file to write. Default: stdout.")
@click.option(
    "--policy", is_flag=True, help="Learn which steps must come before others, for an agent with no fixed order."
)
@min_share_option(
    "10%",
    "A move with a smaller share of the moves out of its state becomes a comment. With 0, all these runs pass. "
    "Default: 10%.",
)
def learn(request: CheckRequest, output: str | None, policy: bool, min_share: float) -> None:
    """Write a first rule file from what the runs did.

    If a rule file exists already, only its `trace` keys are used.

    \b
    Examples:
      tracekit learn traces/ -o tracekit.yaml
      tracekit learn logs/ --policy --min-share 0
    """
    from tracekit.api.learning import learn_rules
    from tracekit.read.inputs import Inputs
    from tracekit.saving import write_whole

    if output and os.path.isfile(output) and os.path.getsize(output):
        raise TracekitError(f"{output} is already here; move or delete it first, or name another file with -o")
    with tempfile.TemporaryDirectory() as folder, _readable_twice(request, Path(folder)) as again:
        trace = _trace_keys(request)
        text, notes = learn_rules(
            lambda rules: again.check(machines=[rules]), Inputs.of(again.traces), trace, policy, min_share, Path(folder)
        )
    if output:
        write_whole(output, text)
        rules = "" if output == "tracekit.yaml" else f" --rules {output}"
        print_result(f"Wrote {output}. Read it, then run: tracekit lint TRACES{rules}")
    else:
        print_result(text.removesuffix("\n"))
    note(notes)


@contextmanager
def _readable_twice(request: CheckRequest, folder: Path) -> Iterator[CheckRequest]:
    """The rules are tried on their own input, which a pipe gives only once."""
    traces: list[str] = []
    for name in request.traces:
        if name == "-" or Path(name).is_fifo():
            copy = folder / ("stdin" if name == "-" else f"pipe-{len(traces)}")
            with click.open_file(name, "rb") as source, copy.open("ab") as target:
                shutil.copyfileobj(source, target)
            traces.append(str(copy))
        else:
            traces.append(name)
    try:
        yield replace(request, traces=tuple(traces))
    except TracekitError as error:
        raise TracekitError(*(each.replace(f"{folder}{os.sep}", "") for each in error.args)) from None


def _trace_keys(request: CheckRequest) -> "Trace":
    from tracekit.api.rules import machines_of
    from tracekit.rulefiles.locate import DEFAULT_FILE

    # With `> tracekit.yaml`, the shell has made an empty file by now.
    if not request.rules and os.path.isfile(DEFAULT_FILE) and not os.path.getsize(DEFAULT_FILE):
        return machines_of([], request.trace)[0].trace
    return request.machines()[0].trace
