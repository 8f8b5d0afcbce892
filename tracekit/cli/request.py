"""The arguments of every command that reads traces."""

import functools
import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click
from msgspec import Struct

from tracekit.cli.completion import rule_sources
from tracekit.cli.options import Command
from tracekit.cli.sections import SharedOption
from tracekit.cli.signals import restore_interrupt_handler
from tracekit.cli.terminal import note, progress_bar
from tracekit.errors import NO_RULES, TracekitError

if TYPE_CHECKING:
    from tracekit.read.io.sources import File
    from tracekit.results.results import Results
    from tracekit.rules.machine import Machine

_WITHOUT_RULES = (
    "\n  help: `tracekit scan TRACES` needs no rules, and `tracekit learn TRACES` drafts some from good runs"
)


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [each.partition("=") for text in given for each in (text.split(",") if text.count("=") > 1 else [text])]
    if not all(name and value for name, _, value in pairs):
        raise click.BadParameter(f"a name or a value is missing; write it as {option.metavar}")
    last = {name.strip(): value.strip() for name, _, value in pairs}
    for name in dict.fromkeys(name.strip() for name, _, value in pairs if last[name.strip()] != value.strip()):
        note([f"{option.opts[0]} takes one value for `{name}`; only the last, `{last[name]}`, is used"])
    return last


def _any_of(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> str | None:
    """To drop a condition would let the steps that it marks pass."""
    return " or ".join(f"({each})" for each in given) if given[1:] else next(iter(given), None)


# The metavar and the help of each option.
_STEP_OPTIONS = {
    "level": (
        "LEVEL",
        "What counts as a step: tools, nodes, agents, loop, spans, events or attribute:KEY. "
        "Default: the level that shows most of the states in the rules.",
    ),
    "run": ("FIELD", "What groups steps into one run: trace, conversation, or the name of a field."),
    "ignore": ("PATTERN", "Leave out the steps whose name matches. Repeat it for several."),
    "rename": ("OLD=NEW", "Treat steps named OLD as the state NEW. Both may contain *, as in 'Flow.*=*'."),
    "repeats": ("merge|keep", "With merge, a state that is logged twice in a row is one step. Default: keep."),
    "fields": ("FIELD=NAME", "What your events call one of tracekit's fields, as in run=ticket_id or state=stage."),
    "time_format": ("FORMAT", "How times are written, such as '%d/%m/%Y %H:%M'."),
    "error_when": (
        "CONDITION",
        "Treat a step as failed if this is true, even if the trace shows no error. Repeat it for several.",
    ),
    "ok_status": ("WORD", "A status in your events that means success. Repeat it for several."),
    "edge": (
        "TIME",
        "For an export of a time window: a run this close to its start or end may be incomplete. Such as 5m.",
    ),
}
_SCORE_OPTIONS = {
    "score": ("FIELD", "The field that holds a run's score: a number, true or false."),
    "task": ("FIELD", "The field that names the task that a run tried."),
    "pass_score": ("NUMBER", "A run passed if its score is true, or at least this number. Default: 1."),
}
_PERIOD_OPTIONS = {
    "since": ("TIME", "Only runs that began at or after this time, such as 2026-03-01T14:30. 24h means 24 hours ago."),
    "until": ("TIME", "Only runs that began before this time."),
}
_RESOURCE_OPTIONS = {
    "memory": ("SIZE", "The memory target for each process. A larger input is checked in parts. Default: 1GB."),
    "spill": ("DIR", "A folder or s3:// address to hold those parts. Default: the temporary folder."),
    "engine": ("local|ray", "With ray, use the Ray cluster at RAY_ADDRESS, or start a local one. Default: local."),
}
_TRACE_OPTIONS = _STEP_OPTIONS | _SCORE_OPTIONS
_EXECUTION_OPTIONS = _PERIOD_OPTIONS | _RESOURCE_OPTIONS
# The options that may be repeated, and what parses their values.
_REPEATED = {"ignore": None, "ok_status": None, "rename": _pairs, "fields": _pairs, "error_when": _any_of}

_MOST_TYPED = 3  # More files than this came from a pattern that the shell expanded.


def _option(section: str, name: str, metavar: str, about: str) -> SharedOption:
    flags = ["--" + name.replace("_", "-")]
    return SharedOption(
        flags, section, metavar=metavar, help=about, multiple=name in _REPEATED, callback=_REPEATED.get(name)
    )


class CheckRequest(Struct, frozen=True, dict=True):
    traces: tuple[str, ...]
    rules: tuple[str, ...]
    trace: Mapping[str, object]
    execution: Mapping[str, str | None]
    """The period to check, and the resources to do it with."""

    @functools.cached_property
    def files(self) -> list["File"]:
        from tracekit.read.io.sources import find_files

        return find_files(self.traces)

    def as_typed(self) -> str:
        """The traces and the flags that say how to read them, for another command line."""
        words = list(self.traces) if len(self.traces) <= _MOST_TYPED else ["TRACES"]
        for name, given in {**self.trace, **{key: self.execution[key] for key in ("since", "until")}}.items():
            pairs = [f"{key}={value}" for key, value in given.items()] if isinstance(given, dict) else None
            values = pairs if pairs is not None else given if isinstance(given, tuple) else [given] * bool(given)
            words += [word for value in values for word in ("--" + name.replace("_", "-"), str(value))]
        return shlex.join(words)

    def machines(self, required: bool = False) -> list["Machine"]:
        from tracekit.api.rules import machines_of

        machines = machines_of(self.rules or None, self.trace)
        if required and machines[0].is_blank:
            raise TracekitError(NO_RULES.format(flag="--rules ") + _WITHOUT_RULES)
        return machines

    def check(self, *, machines: list["Machine"] | None = None, **needs: Any) -> "Results":
        """`needs` are what the output needs beyond the rules: the fields of `OutputNeeds`."""
        machines = machines or self.machines()
        from tracekit.execute.options import OutputNeeds, Period, Resources
        from tracekit.execute.pipeline import check
        from tracekit.read.inputs import Inputs

        period = Period.of(self.execution["since"], self.execution["until"])
        resources = Resources.of(self.execution["memory"], self.execution["spill"], self.execution["engine"])
        inputs = Inputs(self.files)
        restore_interrupt_handler()
        with progress_bar(inputs.size) as progress:
            return check(inputs, machines, OutputNeeds(**needs), period, resources, progress)


def reads_traces(command: Command, *, required: bool = True, stored: bool = True, takes_rules: bool = True) -> Command:
    """Add the traces, `--rules` and the `trace` keys, and pass them to the command as one `CheckRequest`.

    Traces that are not `stored` come over the network, so there is no argument for them, and no size to plan for.
    """

    @functools.wraps(command)
    def with_request(rules: tuple[str, ...] = (), traces: tuple[str, ...] = (), **options: Any) -> Any:
        trace = {name: options.pop(name) for name in _TRACE_OPTIONS}
        execution = {name: options.pop(name, None) for name in _EXECUTION_OPTIONS}
        return command(CheckRequest(traces, rules, trace, execution), **options)

    paths = click.Argument(["traces"], nargs=-1, required=required, type=click.Path(allow_dash=True, readable=False))
    shared = [
        *[paths] * stored,
        SharedOption(
            ["-r", "--rules"],
            "Rules",
            multiple=True,
            metavar="FILE",
            type=click.Path(readable=False),
            shell_complete=rule_sources,
            help="A rule file, or the name of bundled rules. Repeat it for several. Default: tracekit.yaml.",
        ),
    ][: None if takes_rules else -1]
    sections = {"Reading traces": _STEP_OPTIONS, "Scores": _SCORE_OPTIONS}
    if stored:
        sections |= {"Time period": _PERIOD_OPTIONS, "Large inputs": _RESOURCE_OPTIONS}
    trace_options = [_option(title, name, *texts) for title, named in sections.items() for name, texts in named.items()]
    own = getattr(command, "__click_params__", [])
    with_request.__click_params__ = [*reversed(trace_options), *own, *reversed(shared)]  # type: ignore[attr-defined]
    return with_request
