"""The arguments of every command that reads traces."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from tracekit.cli.completion import rule_sources
from tracekit.cli.terminal import progress_bar
from tracekit.errors import NO_RULES, TracekitError

if TYPE_CHECKING:
    from tracekit.batch.results import Results
    from tracekit.rules.machine import Machine

Command = Callable[..., Any]


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [each.partition("=") for text in given for each in (text.split(",") if text.count("=") > 1 else [text])]
    if not all(name and value for name, _, value in pairs):
        raise click.BadParameter(f"write it as {option.metavar}")
    return {name.strip(): value.strip() for name, _, value in pairs}


def share(context: click.Context, option: click.Parameter, text: str) -> float:
    from tracekit.rules.shapes import share_of

    try:
        return share_of(text)
    except ValueError:
        raise click.BadParameter(f"`{text}` is no share; write it as 5% or 0.05") from None


_TRACE_OPTIONS: dict[str, dict[str, Any]] = {
    "level": {
        "metavar": "LEVEL",
        "help": "What a step is: tools, nodes, agents, loop, spans, events or attribute:KEY. "
        "Default: the level that shows most of the declared states.",
    },
    "run": {"metavar": "FIELD", "help": "What makes a run: trace, conversation, or any field."},
    "ignore": {"metavar": "PATTERN", "multiple": True, "help": "Steps that are no part of the process."},
    "rename": {
        "metavar": "OLD=NEW",
        "multiple": True,
        "callback": _pairs,
        "help": "The state for a name in the trace.",
    },
    "repeats": {"metavar": "merge|keep", "help": "With merge, a state logged twice in a row is one step."},
    "fields": {
        "metavar": "FIELD=NAME",
        "multiple": True,
        "callback": _pairs,
        "help": "Your own name for an event's run, state, time, ...",
    },
    "time_format": {"metavar": "FORMAT", "help": "How times are written, such as '%d/%m/%Y %H:%M'."},
    "error_when": {"metavar": "CONDITION", "help": "A step for which this holds has failed, though it is not marked."},
    "edge": {"metavar": "TIME", "help": "Runs within this time of the input's start or end may be cut, such as 5m."},
}


@dataclass(frozen=True)
class Reading:
    traces: tuple[str, ...]
    rules: tuple[str, ...]
    trace: Mapping[str, object]

    def machines(self, required: bool = False) -> list["Machine"]:
        from tracekit.api.rules import machines_of

        machines = machines_of(self.rules or None, self.trace)
        if required and machines[0].is_blank:
            raise TracekitError(NO_RULES.format(flag="--rules "))
        return machines

    def check(self, *, needs_rules: bool = False, machines: list["Machine"] | None = None, **extras: Any) -> "Results":
        """`extras` are what the output needs beyond the rules: the fields of `Extras`."""
        machines = machines or self.machines(needs_rules)
        from tracekit.execute.intake import Extras
        from tracekit.execute.local import check
        from tracekit.read.inputs import Inputs

        inputs = Inputs(self.traces)
        with progress_bar(inputs.size) as progress:
            return check(inputs, machines, Extras(**extras), progress)


def reads_traces(command: Command, *, required: bool = True) -> Command:
    """Add the traces, `--rules` and the `trace` keys, and pass them to the command as one `Reading`."""

    @functools.wraps(command)
    def with_reading(traces: tuple[str, ...], rules: tuple[str, ...], **options: Any) -> Any:
        trace = {name: options.pop(name) for name in _TRACE_OPTIONS}
        return command(Reading(traces, rules, trace), **options)

    shared = [
        click.Argument(["traces"], nargs=-1, required=required, type=click.Path(allow_dash=True, readable=False)),
        click.Option(
            ["-r", "--rules"],
            multiple=True,
            metavar="FILE",
            type=click.Path(readable=False),
            shell_complete=rule_sources,
            help="A rule file, or a bundled one's name. Default: tracekit.yaml.",
        ),
    ]
    trace_options = [
        click.Option(["--" + name.replace("_", "-")], **settings) for name, settings in _TRACE_OPTIONS.items()
    ]
    own = getattr(command, "__click_params__", [])
    with_reading.__click_params__ = [*reversed(trace_options), *own, *reversed(shared)]  # type: ignore[attr-defined]
    return with_reading


def format_option(*formats: str) -> Callable[[Command], Command]:
    return click.option(
        "--format", "form", type=click.Choice(formats), default=formats[0], help=f"Default: {formats[0]}."
    )


content_option = click.option(
    "--content", is_flag=True, help="Include arguments, results and other data, which may be private."
)
