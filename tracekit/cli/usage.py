"""Errors in the command line, in the form of all other errors: the cause, and the fix."""

import re
from collections import Counter

import click

from tracekit.errors import TracekitError
from tracekit.wording import nearest, suggestion


class Choice(click.Choice[str]):
    def get_invalid_choice_message(self, value: str, ctx: click.Context | None) -> str:
        return f"cannot be `{value}`; {suggestion(value, self.choices)}"


class OpenChoice(Choice):
    """The choices are offered for completion. The command knows further ones, so it checks the value itself."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return value


def usage_error(error: click.UsageError, context: click.Context) -> TracekitError:
    context = error.ctx or context
    see = f"see `{context.command_path} --help`"
    if isinstance(error, click.NoSuchOption):
        close = nearest(error.option_name, error.possibilities or ())
        return TracekitError(f"unknown option `{error.option_name}`; {f'did you mean `{close}`?' if close else see}")
    if isinstance(error, click.MissingParameter) and error.param:
        example = re.search(r"tracekit .*", (context.command.help or "").partition("Example")[2])
        return TracekitError(f"{context.info_name} needs {_name(error.param)}, as in: {example and example[0]}")
    cause = error.message.rstrip(".")
    cause = f"{_name(error.param)}: {cause}" if isinstance(error, click.BadParameter) and error.param else cause
    return TracekitError(cause[:1].lower() + cause[1:] + ("" if "; " in cause else f"; {see}"))


def dropped_values(command: click.Command, parent: click.Context, arguments: list[str]) -> list[str]:
    """A note for each option that takes one value and was given several. Scripts rely on the last one winning."""
    # The parent has the names of the help option, which the command builds once and keeps.
    context = click.Context(command, parent, resilient_parsing=True, **command.context_settings)
    values, _, given = command.make_parser(context).parse_args(list(arguments))
    first = {each.name: each for each in reversed(command.params)}  # A renamed option has two flags for one value.
    return [
        f"{_name(option)} was given {times} times; only the last, `{values[option.name]}`, is used"
        for option, times in Counter(first.get(each.name, each) for each in given).items()
        if times > 1 and isinstance(option, click.Option) and option.name and not (option.multiple or option.is_flag)
    ]


def _name(parameter: click.Parameter) -> str:
    return parameter.opts[-1] if isinstance(parameter, click.Option) else parameter.opts[0].upper()
