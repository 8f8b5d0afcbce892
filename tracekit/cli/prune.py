import time

import click

from tracekit.cli.terminal import print_result
from tracekit.wording import count


def _age(context: click.Context, option: click.Parameter, text: str) -> int:
    from tracekit.rules.shapes import nanoseconds_in

    try:
        return nanoseconds_in(text)
    except ValueError:
        raise click.BadParameter(f"`{text}` is no age; write it with a unit, as 12h or 30d") from None


@click.command()
@click.argument("store", type=click.Path(readable=False))
@click.option(
    "--older-than",
    metavar="AGE",
    required=True,
    callback=_age,
    help="Delete runs with no activity for this long, such as 12h or 30d.",
)
def prune(store: str, older_than: int) -> None:
    """Delete old runs from a guard's store.

    STORE is the SQLite file of a guard, a hook or `tracekit mcp`. If a deleted run continues later, its earlier steps
    are forgotten.

    \b
    Example:
      tracekit prune runs.db --older-than 30d
    """
    from tracekit.store import Store

    deleted, left = Store(store).prune(time.time_ns() - older_than)
    print_result(f"Deleted {count(deleted, 'run')} from {store}, and kept {left:,}")
