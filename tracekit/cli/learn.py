import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tracekit.cli.reading import Reading, reads_traces, share
from tracekit.cli.terminal import note, say
from tracekit.errors import TracekitError
from tracekit.wording import count, listing

if TYPE_CHECKING:
    from tracekit.batch.results import Results
    from tracekit.rules.keys import Trace


@click.command()
@reads_traces
@click.option("-o", "--output", metavar="FILE", help="A new file to write. Default: stdout.")
@click.option("--policy", is_flag=True, help="Learn prerequisites in place of a table, for a free-form agent.")
@click.option(
    "--min-share",
    metavar="SHARE",
    default="10%",
    callback=share,
    help="Rarer moves out of a state are written as comments. With 0, these runs all pass. Default: 10%.",
)
def learn(reading: Reading, output: str | None, policy: bool, min_share: float) -> None:
    """Write a first rule file from what the runs did.

    Of rules that are already there, only the `trace` keys apply.

    \b
    Examples:
      tracekit learn traces/ -o tracekit.yaml
      tracekit learn logs/ --policy --min-share 0
    """
    from tracekit.saving import write_whole

    if output and os.path.isfile(output) and os.path.getsize(output):
        raise TracekitError(f"{output} is already here; move or delete it first, or name another file with -o")
    with tempfile.TemporaryDirectory() as folder, _readable_twice(reading, Path(folder)) as again:
        text, notes = _learnt(again, policy, min_share, Path(folder, "the learnt file"))
    if output and output != "-":
        write_whole(output, text)
        rules = "" if output == "tracekit.yaml" else f" --rules {output}"
        say(f"Wrote {output}. Read it, then run: tracekit lint TRACES{rules}")
    else:
        say(text.removesuffix("\n"))
    note(notes)


@contextmanager
def _readable_twice(reading: Reading, folder: Path) -> Iterator[Reading]:
    """The rules are tried on their own input, which a pipe gives only once."""
    traces: list[str] = []
    for name in reading.traces:
        if name == "-" or Path(name).is_fifo():
            copy = folder / ("stdin" if name == "-" else f"pipe-{len(traces)}")
            with click.open_file(name, "rb") as source, copy.open("ab") as target:
                shutil.copyfileobj(source, target)
            traces.append(str(copy))
        else:
            traces.append(name)
    try:
        yield replace(reading, traces=tuple(traces))
    except TracekitError as error:
        raise TracekitError(*(each.replace(f"{folder}{os.sep}", "") for each in error.args)) from None


def _learnt(reading: Reading, policy: bool, min_share: float, scratch: Path) -> tuple[str, list[str]]:
    from tracekit.analyses.learning.drafting import draft_of
    from tracekit.render.learned import learned_yaml
    from tracekit.rules.load import load_machine

    seen = _read_freely(reading, policy)
    draft, notes = draft_of(seen.main, policy, min_share), seen.reading_notes
    del seen
    scratch.write_text(learned_yaml(draft), encoding="utf-8")
    errors = reading.check(machines=[load_machine(scratch)]).errors
    found = dict(sorted(errors["check"].value_counts().rows()))
    if not min_share:
        # Some faults, such as a run with no step, can be allowed by no move.
        draft = replace(draft, warnings={**draft.warnings, **found})
    elif found:
        runs = errors["run"].drop_nulls().n_unique()
        kinds = listing(f"{number:,} {check}" for check, number in found.items())
        notes.append(f"these rules find errors in {runs:,} of {count(draft.runs, 'run')}: {kinds}")
        if runs * 2 >= draft.runs and not policy:
            notes.append("if the agent has no fixed order, try --policy; else a lower --min-share")
    if draft.warnings:
        notes.append(f"written as a warning, not an error: {listing(draft.warnings, 'and')}")
    return learned_yaml(draft), [each.replace(f"{scratch.parent}{os.sep}", "") for each in notes]


def _read_freely(reading: Reading, policy: bool) -> "Results":
    from tracekit.analyses.learning.drafting import overlaps
    from tracekit.rules.keys import RuleFile
    from tracekit.rules.load import load_machine
    from tracekit.rules.machine import Machine

    trace = _trace_keys(reading)
    seen = reading.check(machines=[Machine(RuleFile(trace=trace))])
    if policy or seen.main.level == "nodes" or not overlaps(seen.main):
        return seen
    # What overlaps may be nested, and a table sees only the outer steps. So read as a table that allows everything.
    anything = load_machine({"transitions": {"**": ["**"]}}).keys
    return reading.check(machines=[Machine(replace(anything, trace=replace(trace, level=seen.main.level)))])


def _trace_keys(reading: Reading) -> "Trace":
    from tracekit.rules.load import DEFAULT_FILE, no_rules, with_trace

    # With `> tracekit.yaml`, the shell has made an empty file by now.
    if not reading.rules and os.path.isfile(DEFAULT_FILE) and not os.path.getsize(DEFAULT_FILE):
        return with_trace(no_rules(), reading.trace).trace
    return reading.machines()[0].trace
