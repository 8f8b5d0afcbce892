"""The `tracekit` command. A command's module imports what is heavy only when it runs."""

import os
import sys
from typing import Any

import click

from tracekit.cli.check import check
from tracekit.cli.convert import convert
from tracekit.cli.diagram import diagram
from tracekit.cli.explain import explain
from tracekit.cli.init import init
from tracekit.cli.inspect import inspect
from tracekit.cli.lint import lint
from tracekit.cli.report import report
from tracekit.cli.show import show
from tracekit.cli.stats import stats
from tracekit.cli.terminal import complain
from tracekit.errors import TracekitError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TracekitError as error:
            complain(error)
            ctx.exit(2)
        except BrokenPipeError:
            # The reader has seen enough, as `head` does. The verdict was not delivered, so this is no pass.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except KeyboardInterrupt:
            ctx.exit(130)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            if os.environ.get("TRACEKIT_DEBUG"):
                raise
            # Python would exit with 1, which says that the runs were checked.
            cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            fix = "set TRACEKIT_DEBUG=1 to see where, and report it"
            complain(TracekitError(f"tracekit itself failed ({cause}); {fix}"))
            ctx.exit(2)


@click.group(
    cls=_Commands,
    commands=[convert, inspect, lint, stats, show, diagram, report, check, explain, init],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="agent-tracekit", message="tracekit %(version)s")
def main() -> None:
    """Check AI-agent runs against the process that you declare.

    Exits 0 when runs were checked and have no errors, 1 when errors were found, and 2 when it could not check.

    \b
    Example:
      tracekit lint traces/ --rules agent-loop
    """
