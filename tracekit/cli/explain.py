import sys

import click

from tracekit.cli.terminal import print_result, style_for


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
