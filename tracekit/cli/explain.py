import sys

import click

from tracekit.cli.terminal import paint_for, say


@click.command()
@click.argument("name", metavar="[CHECK]", required=False)
def explain(name: str | None) -> None:
    """Say what a check means, why it matters and what to do.

    Without CHECK, list them all.

    \b
    Example:
      tracekit explain illegal-transition
    """
    from tracekit.checks.manual import page, pages
    from tracekit.render.manual import index_text, page_text

    paint = paint_for(sys.stdout)
    say(index_text(pages().values(), paint) if name is None else page_text(page(name), paint))
