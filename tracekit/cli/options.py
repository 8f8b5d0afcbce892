"""Options that several commands share, so that one idea has one flag."""

from collections.abc import Callable
from typing import Any

import click

from tracekit.cli.usage import Choice

Command = Callable[..., Any]


def _share(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    from tracekit.rules.shapes import share_of

    try:
        return None if text is None else share_of(text)
    except ValueError:
        raise click.BadParameter(f"`{text}` is no share; write it as 5% or 0.05") from None


def format_option(*formats: str) -> Callable[[Command], Command]:
    return click.option(
        "--format", "form", type=Choice(formats), default=formats[0], help=f"The output format. Default: {formats[0]}."
    )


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


def min_share_option(default: str | None, about: str) -> Callable[[Command], Command]:
    return click.option("--min-share", metavar="SHARE", default=default, callback=_share, help=about)


content_option = click.option(
    "--content", is_flag=True, help="Include arguments, results and other data, which may be private."
)
by_option = click.option(
    "--by",
    metavar="FIELD",
    multiple=True,
    callback=lambda context, option, fields: tuple(dict.fromkeys(filter(None, fields))),
    help="Split the runs by a field, such as model, or by outcome, hour, day, week or month. Repeat it for several.",
)
id_option = click.option(
    "--id", "run_id", metavar="RUN", help="Only this run. The first characters of its id are enough."
)
baseline_option = click.option(
    "--baseline",
    metavar="FILE",
    type=click.Path(readable=False),
    help="Accept the known findings in this file, and fail only on new kinds.",
)
