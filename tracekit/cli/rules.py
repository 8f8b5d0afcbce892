"""The commands that write, check and explain rules."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click

from tracekit.cli.options import (
    CheckRequest,
    bundled_names,
    format_option,
    min_share_option,
    output_option,
    reads_traces,
)
from tracekit.cli.terminal import note, print_result, style_for
from tracekit.errors import NO_RULES, TracekitError
from tracekit.render.style import table
from tracekit.saving import write_whole
from tracekit.wording import clipped, suggestion


@click.command()
@reads_traces
@output_option("A new file to write. Default: stdout.")
@click.option("--policy", is_flag=True, help="Learn prerequisites in place of a table, for a free-form agent.")
@min_share_option(
    "10%", "Rarer moves out of a state are written as comments. With 0, these runs all pass. Default: 10%."
)
def learn(request: CheckRequest, output: str | None, policy: bool, min_share: float) -> None:
    """Write a first rule file from what the runs did.

    Of rules that are already there, only the `trace` keys apply.

    \b
    Examples:
      tracekit learn traces/ -o tracekit.yaml
      tracekit learn logs/ --policy --min-share 0
    """
    from tracekit.api.learning import learn_rules
    from tracekit.api.rules import machines_of
    from tracekit.rulefiles.locate import DEFAULT_FILE

    if output and os.path.isfile(output) and os.path.getsize(output):
        raise TracekitError(f"{output} is already here; move or delete it first, or name another file with -o")
    with tempfile.TemporaryDirectory() as folder, _readable_twice(request, Path(folder)) as again:
        # With `> tracekit.yaml`, the shell has made an empty file by now.
        is_empty = not request.rules and os.path.isfile(DEFAULT_FILE) and not os.path.getsize(DEFAULT_FILE)
        trace = (machines_of([], request.trace) if is_empty else request.machines())[0].trace
        text, notes = learn_rules(lambda rules: again.check(machines=[rules]), trace, policy, min_share, Path(folder))
    if output:
        write_whole(output, text)
        rules = "" if output == DEFAULT_FILE else f" --rules {output}"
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


@click.command()
@click.argument("name", required=False, shell_complete=bundled_names)
@click.option("--schema", is_flag=True, help="Write tracekit.schema.json, so that an editor completes and checks keys.")
def init(name: str | None, schema: bool) -> None:
    """Copy bundled rules to tracekit.yaml, to start from.

    Without NAME, list them.

    \b
    Example:
      tracekit init agent-loop
    """
    from tracekit.rulefiles.locate import DEFAULT_FILE, bundled
    from tracekit.rulefiles.schema import SCHEMA_FILE, schema_text

    known = bundled()
    if name is not None:
        if name not in known:
            raise TracekitError(f"there are no bundled rules called `{clipped(name)}`; {suggestion(name, known)}")
        if os.path.lexists(DEFAULT_FILE):
            fix = f"move or delete it first, or add `extends: {name}` to it"
            raise TracekitError(f"{DEFAULT_FILE} is already here; {fix}")
        write_whole(DEFAULT_FILE, known[name].read_bytes())
        print_result(f"Wrote {DEFAULT_FILE}. Put in your own states, then run: tracekit lint TRACES")
    if schema:
        write_whole(SCHEMA_FILE, schema_text())
        print_result(f"Wrote {SCHEMA_FILE}. For your editor to use it, begin the rule file with this line:")
        print_result(f"# yaml-language-server: $schema={SCHEMA_FILE}")
    elif name is None:
        rows = [(each, _first_comment(path)) for each, path in known.items()]
        print_result("\n".join(table(style_for(sys.stdout), ("name", "holds"), rows, left=(0, 1))))
        note([f"`tracekit init NAME` copies one to {DEFAULT_FILE}"])


def _first_comment(path: Path) -> str:
    lines = path.read_text(encoding="utf-8").splitlines()
    return next((line.lstrip("# ") for line in lines if line.startswith("#")), "")


@click.command()
@click.argument("rules", nargs=-1, type=click.Path(readable=False))
@format_option("text", "json")
def check(rules: tuple[str, ...], form: str) -> None:
    """Find faults in the rules themselves, before any run exists.

    RULES are rule files, or bundled ones' names. Default: tracekit.yaml.

    \b
    Example:
      tracekit check loan.yaml
    """
    from tracekit.checks.soundness import faults_in
    from tracekit.render.rule_faults import faults_json, faults_text
    from tracekit.rulefiles.load import load_machine
    from tracekit.rulefiles.locate import configured

    machines = [load_machine(source) for source in rules or configured()]
    if not machines:
        raise TracekitError(NO_RULES.format(flag="a "))
    faults = faults_in(machines)
    note(dict.fromkeys(line for machine in machines for line in machine.notes))
    print_result(faults_json(faults) if form == "json" else faults_text(faults, machines, style_for(sys.stdout)))
    sys.exit(1 if any(fault.severity == "error" for fault in faults) else 0)


def _check_names(context: click.Context, argument: click.Parameter, prefix: str) -> list[str]:
    from tracekit.checks.manual import pages

    return [name for name in pages() if name.startswith(prefix)]


@click.command()
@click.argument("name", metavar="[CHECK]", required=False, shell_complete=_check_names)
def explain(name: str | None) -> None:
    """Say what a check means, why it matters and what to do.

    Without CHECK, list them all.

    \b
    Example:
      tracekit explain illegal-transition
    """
    from tracekit.checks.manual import page, pages
    from tracekit.render.manual import index_text, page_text

    style = style_for(sys.stdout)
    print_result(index_text(pages().values(), style) if name is None else page_text(page(name), style))
