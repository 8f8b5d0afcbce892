"""The `tracekit` command. A command's module imports what is heavy only when it runs."""

import atexit
import gc
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

import click

from tracekit.cli.terminal import print_error
from tracekit.errors import TracekitError
from tracekit.wording import nearest, suggestion

# In the order of the help page. Each is a function in the module that is named here.
_COMMANDS = {
    "lint": "linting",
    **dict.fromkeys(("learn", "init", "check", "explain"), "rules"),
    **dict.fromkeys(("stats", "show", "diagram", "report", "diff", "inspect", "convert"), "views"),
    **dict.fromkeys(("serve", "run"), "linting"),
}


def _usage_error(error: click.UsageError, context: click.Context) -> TracekitError:
    """An error in the command line, in the form of all other errors: the cause, and the fix."""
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


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Exits normally on SIGTERM and SIGHUP. By default Python stops at once, and leaves its temporary files."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # Not under `nohup`.
        numbers.append(signal.SIGHUP)
    with ExitStack() as restore:
        for each in numbers:
            restore.callback(signal.signal, each, signal.signal(each, lambda number, _: sys.exit(128 + number)))
        yield


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _COMMANDS.get(cmd_name)
        return getattr(import_module(f"tracekit.cli.{module}"), cmd_name) if module else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[str | None, click.Command | None, Any]:
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            raise TracekitError(f"unknown command `{args[0]}`; {suggestion(args[0], _COMMANDS)}")
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except (click.NoSuchOption, click.BadOptionUsage) as error:
            print_error(_usage_error(error, ctx))
            ctx.exit(2)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _exiting_on_signals():
                return super().invoke(ctx)
        except (TracekitError, click.UsageError) as error:
            print_error(error if isinstance(error, TracekitError) else _usage_error(error, ctx))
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
            if os.environ.get("TRACEKIT_DEBUG"):
                raise
            # Python would exit with 1, which says that the runs were checked.
            cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            fix = "set TRACEKIT_DEBUG=1 to see where, and report it"
            print_error(TracekitError(f"tracekit itself failed ({cause}); {fix}"))
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="agent-tracekit", message="tracekit %(version)s")
def main() -> None:
    """Check AI-agent runs against the process that you declare.

    Exits 0 when runs were checked and have no errors, 1 when errors were found, and 2 when it could not check.

    \b
    Example:
      tracekit lint traces/ --rules agent-loop
    """


def start() -> None:
    """The command as a process of its own."""
    # Garbage collection, during imports and again at exit, would take a sixth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main(prog_name="tracekit")
