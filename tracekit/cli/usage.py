"""Errors in the command line, in the form of all other errors: the cause, and the fix."""

import re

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


def _name(parameter: click.Parameter) -> str:
    return parameter.opts[-1] if isinstance(parameter, click.Option) else parameter.opts[0].upper()
