"""Arguments and options that several commands share, so that one idea has one flag."""

import functools
import glob
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from tracekit.cli.terminal import progress_bar, restore_interrupt_handler
from tracekit.errors import NO_RULES, TracekitError
from tracekit.wording import suggestion

if TYPE_CHECKING:
    from tracekit.results.results import Results
    from tracekit.rules.machine import Machine

Command = Callable[..., Any]


class Choice(click.Choice[str]):
    def get_invalid_choice_message(self, value: str, ctx: click.Context | None) -> str:
        return f"cannot be `{value}`; {suggestion(value, self.choices)}"


def _share(context: click.Context, option: click.Parameter, text: str) -> float:
    from tracekit.rules.shapes import share_of

    try:
        return share_of(text)
    except ValueError:
        raise click.BadParameter(f"`{text}` is no share; write it as 5% or 0.05") from None


def format_option(*formats: str) -> Callable[[Command], Command]:
    return click.option("--format", "form", type=Choice(formats), default=formats[0], help=f"Default: {formats[0]}.")


def output_option(about: str, required: bool = False) -> Callable[[Command], Command]:
    """The command gets None for stdout, which `-` names too."""
    return click.option(
        "-o",
        "--output",
        metavar="FILE",
        type=click.Path(readable=False),
        required=required,
        callback=lambda context, option, path: None if path == "-" else path,
        help=about,
    )


def min_share_option(default: str, about: str) -> Callable[[Command], Command]:
    return click.option("--min-share", metavar="SHARE", default=default, callback=_share, help=about)


content_option = click.option(
    "--content", is_flag=True, help="Include arguments, results and other data, which may be private."
)
by_option = click.option(
    "--by", metavar="FIELD", help="Split the runs by a field, such as model, or by outcome, hour, day, week or month."
)
id_option = click.option("--id", "run_id", metavar="RUN", help="Only this run. The beginning of its id will do.")
baseline_option = click.option(
    "--baseline", metavar="FILE", type=click.Path(readable=False), help="Accept the kinds of finding in this file."
)


def bundled_names(context: click.Context, parameter: click.Parameter, prefix: str) -> list[str]:
    from tracekit.rulefiles.locate import bundled

    return [name for name in bundled() if name.startswith(prefix)]


def rule_sources(context: click.Context, parameter: click.Parameter, prefix: str) -> list[CompletionItem]:
    """What the shell offers at Tab: bundled names and files."""
    names = bundled_names(context, parameter, prefix)
    if not names:
        return [CompletionItem(prefix, type="file")]
    # Asked for files, click's bash script drops every other candidate, so here they are listed by name.
    paths = [path + os.sep if os.path.isdir(path) else path for path in sorted(glob.glob(glob.escape(prefix) + "*"))]
    return [CompletionItem(each) for each in dict.fromkeys([*names, *paths])]


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [each.partition("=") for text in given for each in (text.split(",") if text.count("=") > 1 else [text])]
    if not all(name and value for name, _, value in pairs):
        raise click.BadParameter(f"a name or a value is missing; write it as {option.metavar}")
    return {name.strip(): value.strip() for name, _, value in pairs}


# The metavar and the help of each option.
_TRACE_OPTIONS = {
    "level": (
        "LEVEL",
        "What a step is: tools, nodes, agents, loop, spans, events or attribute:KEY. "
        "Default: the level that shows most of the declared states.",
    ),
    "run": ("FIELD", "What makes a run: trace, conversation, or any field."),
    "ignore": ("PATTERN", "Leave out these steps, which are no part of the process."),
    "rename": ("OLD=NEW", "The state for a name in the trace."),
    "repeats": ("merge|keep", "With merge, a state logged twice in a row is one step."),
    "fields": ("FIELD=NAME", "Your own name for an event's run, state, time, ..."),
    "time_format": ("FORMAT", "How times are written, such as '%d/%m/%Y %H:%M'."),
    "error_when": ("CONDITION", "A step for which this holds has failed, though it is not marked."),
    "edge": ("TIME", "Runs within this time of the input's start or end may be cut, such as 5m."),
}
_EXECUTION_OPTIONS = {
    "since": ("TIME", "Only runs that began then or later: a time such as 2026-03-01T14:30, or an age such as 24h."),
    "until": ("TIME", "Only runs that began before then."),
    "memory": ("SIZE", "Beyond about this much, the input is checked in parts. Default: 1GB."),
    "spill": ("DIR", "A folder or s3:// address for those parts. Default: the temporary folder."),
    "engine": ("local|ray", "With ray, work on the cluster at RAY_ADDRESS, or else on a local one."),
}
# The options that may be repeated, and what parses their values.
_REPEATED = {"ignore": None, "rename": _pairs, "fields": _pairs}


def _option(name: str, metavar: str, about: str) -> click.Option:
    flag = "--" + name.replace("_", "-")
    return click.Option([flag], metavar=metavar, help=about, multiple=name in _REPEATED, callback=_REPEATED.get(name))


@dataclass(frozen=True)
class CheckRequest:
    traces: tuple[str, ...]
    rules: tuple[str, ...]
    trace: Mapping[str, object]
    execution: Mapping[str, str | None]
    """The period to check, and the resources to do it with."""

    def machines(self, required: bool = False) -> list["Machine"]:
        from tracekit.api.rules import machines_of

        machines = machines_of(self.rules or None, self.trace)
        if required and machines[0].is_blank:
            raise TracekitError(NO_RULES.format(flag="--rules "))
        return machines

    def check(self, *, machines: list["Machine"] | None = None, **needs: Any) -> "Results":
        """`needs` are what the output needs beyond the rules: the fields of `OutputNeeds`."""
        machines = machines or self.machines()
        from tracekit.execute.options import OutputNeeds, Period, Resources
        from tracekit.execute.pipeline import check
        from tracekit.read.inputs import Inputs

        period = Period.of(self.execution["since"], self.execution["until"])
        resources = Resources.of(self.execution["memory"], self.execution["spill"], self.execution["engine"])
        inputs = Inputs.of(self.traces)
        restore_interrupt_handler()
        with progress_bar(inputs.size) as progress:
            return check(inputs, machines, OutputNeeds(**needs), period, resources, progress)


def reads_traces(command: Command, *, required: bool = True, stored: bool = True) -> Command:
    """Add the traces, `--rules` and the `trace` keys, and pass them to the command as one `CheckRequest`.

    Traces that are not `stored` come over the network, so there is no argument for them, and no size to plan for.
    """

    @functools.wraps(command)
    def with_request(rules: tuple[str, ...], traces: tuple[str, ...] = (), **options: Any) -> Any:
        trace = {name: options.pop(name) for name in _TRACE_OPTIONS}
        execution = {name: options.pop(name, None) for name in _EXECUTION_OPTIONS}
        return command(CheckRequest(traces, rules, trace, execution), **options)

    paths = click.Argument(["traces"], nargs=-1, required=required, type=click.Path(allow_dash=True, readable=False))
    shared = [
        *[paths] * stored,
        click.Option(
            ["-r", "--rules"],
            multiple=True,
            metavar="FILE",
            type=click.Path(readable=False),
            shell_complete=rule_sources,
            help="A rule file, or a bundled one's name. Repeat it for several. Default: tracekit.yaml.",
        ),
    ]
    named = _TRACE_OPTIONS | (_EXECUTION_OPTIONS if stored else {})
    trace_options = [_option(name, *texts) for name, texts in named.items()]
    own = getattr(command, "__click_params__", [])
    with_request.__click_params__ = [*reversed(trace_options), *own, *reversed(shared)]  # type: ignore[attr-defined]
    return with_request
