"""The `tracekit` command. A command's module imports what is heavy only when it runs."""

import atexit
import errno
import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from tracekit.cli.signals import exiting_on_signals
from tracekit.cli.terminal import flush_streams, note, print_error, standard_streams
from tracekit.cli.usage import dropped_values, usage_error
from tracekit.errors import TracekitError
from tracekit.wording import suggestion

# As on the help page. Each command is a function in the module of the same name.
COMMANDS_BY_TASK = {
    "Check runs": ("scan", "lint", "diff"),
    "Write rules": ("init", "learn", "check", "explain"),
    "Understand runs": ("show", "stats", "diagram", "report"),
    "Collect and prepare traces": ("run", "serve", "inspect", "convert"),
    "Guard a live agent": ("hook", "mcp", "prune"),
}
_COMMANDS = [name for names in COMMANDS_BY_TASK.values() for name in names]


def _cannot_write(error: OSError) -> TracekitError:
    return TracekitError(f"cannot write: {error.strerror}; check stdout and the temporary folder, and free some space")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"tracekit.cli.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for task, names in COMMANDS_BY_TASK.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(task):
                formatter.write_dl(
                    [(name.ljust(width), each.get_short_help_str(80)) for name, each in commands.items()]
                )

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[str | None, click.Command | None, Any]:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            raise TracekitError(f"unknown command `{args[0]}`; {suggestion(args[0], _COMMANDS)}")
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            note(dropped_values(command, ctx, rest))
        return name, command, rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except BrokenPipeError:
            raise
        except OSError as error:  # From --help or --version.
            print_error(_cannot_write(error))
            ctx.exit(2)
        except (click.NoSuchOption, click.BadOptionUsage) as error:
            print_error(usage_error(error, ctx))
            ctx.exit(2)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with exiting_on_signals():
                return super().invoke(ctx)
        except (TracekitError, click.UsageError) as error:
            print_error(error if isinstance(error, TracekitError) else usage_error(error, ctx))
            ctx.exit(2)
        except BrokenPipeError:
            # The reader has seen enough, as `head` does. The verdict was not delivered, so this is no pass.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except KeyboardInterrupt:
            ctx.exit(130)
        except (click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF):
                print_error(_cannot_write(error))
                ctx.exit(2)
            if os.environ.get("TRACEKIT_DEBUG"):
                raise
            # Python would exit with 1, which says that the runs were checked.
            cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            fix = "set TRACEKIT_DEBUG=1 to see where, and report it"
            print_error(TracekitError(f"tracekit itself failed ({cause}); {fix}"))
            ctx.exit(2)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="agent-tracekit", message="tracekit %(version)s")
def main() -> None:
    """Check AI-agent runs against the process that you declare.

    The exit status is 0 if the runs were checked and have no errors, 1 if errors were found, and 2 if tracekit could
    not check. For the options of a command, run `tracekit COMMAND --help`.

    \b
    Examples:
      tracekit scan traces/
      tracekit lint traces/ --rules agent-loop
    """


def start() -> None:
    """The command as a process of its own."""
    # Garbage collection during imports, and freeing every module at the end, would take a fifth of a short run.
    gc.set_threshold(1_000_000)
    status: list[int] = []
    atexit.register(_exit_at_once, status)  # The handlers that are registered later run before it.
    try:
        with standard_streams():
            main(prog_name="tracekit")
    except SystemExit as ending:
        status += [ending.code] if isinstance(ending.code, int) else []
        raise


def _exit_at_once(status: list[int]) -> None:
    if status:
        flush_streams()
        os._exit(status[0])
