import contextlib
import shlex
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

import click

from tracekit.cli.terminal import note, print_result
from tracekit.cli.usage import Choice, usage_error
from tracekit.errors import TracekitError

if TYPE_CHECKING:
    from tracekit.servers.hooks.hook import Hook
    from tracekit.servers.hooks.protocol import HookReply

_AGENTS = ("claude-code", "codex", "gemini", "cursor", "pi")
_BY_A_PERSON = {"--install", "--uninstall", "--settle"}


class _HookCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """An agent needs its reply even if the command line is wrong, or it could never stop."""
        given = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if not given or not _BY_A_PERSON.isdisjoint(given) or sys.stdin.isatty():
                raise
            mistake = usage_error(error, ctx)

        def fail(data: bytes) -> NoReturn:
            raise mistake

        return _answer(ctx, fail, next((each for each in given if each in _AGENTS), ""), "--observe" in given)


@click.command(cls=_HookCommand)
@click.argument("agent", metavar="AGENT", type=Choice(_AGENTS))
@click.option("-r", "--rules", metavar="RULES", multiple=True, help="A rule file, or the name of bundled rules.")
@click.option("--install", is_flag=True, help="Add the hook to the settings of the project in this folder.")
@click.option("--uninstall", is_flag=True, help="Remove the hook from those settings.")
@click.option("--observe", is_flag=True, help="Record the calls, but refuse none.")
@click.option("--store", metavar="FILE", help="The SQLite file that keeps the sessions. Default: ~/.tracekit/RULES.db.")
@click.option(
    "--settle",
    metavar="SESSION CALL succeeded|failed",
    type=(str, str, Choice(["succeeded", "failed"])),
    help="Record how a call ended, if the hook never saw its end.",
)
@click.pass_context
def hook(
    context: click.Context,
    agent: str,
    rules: tuple[str, ...],
    install: bool,
    uninstall: bool,
    observe: bool,
    store: str | None,
    settle: tuple[str, str, str] | None,
) -> None:
    """Enforce rules in a coding agent, as its hook.

    AGENT is claude-code, codex, gemini, cursor or pi. After --install, the agent runs this command for each event, such
    as a tool call. If tracekit itself fails, the call is denied with exit status 2.

    Each session is saved as a run in a store. Other commands read a store like any trace, as in
    `tracekit lint ~/.tracekit/coding-agent.db --rules coding-agent`.

    \b
    Examples:
      tracekit hook claude-code --rules coding-agent --install
      tracekit hook claude-code --uninstall
    """

    def made() -> "Hook":
        from tracekit.servers.hooks.agents import AGENTS
        from tracekit.servers.hooks.hook import Hook
        from tracekit.servers.hooks.rulesets import rule_set

        if len(rules) != 1:
            fix = "join several with `extends`" if rules else f"as in: tracekit hook {agent} --rules coding-agent"
            raise TracekitError(f"a hook needs exactly one --rules; {fix}")
        return Hook(AGENTS[agent], rule_set(rules[0]), store, observe)

    if install + uninstall + bool(settle) > 1:
        raise TracekitError("--install, --uninstall and --settle exclude each other; give one")
    if install or uninstall:
        _edit_settings(agent, made() if install else None)
    elif settle:
        made().settle(settle[0], settle[1], settle[2] == "succeeded")
        print_result(f"Recorded that {settle[1]} {settle[2]}")
    elif sys.stdin.isatty():
        raise TracekitError("the agent runs this command, with an event on stdin; add --install to set that up")
    else:
        _answer(context, lambda data: made().reply(data), agent, observe)


def _answer(context: click.Context, reply_to: Callable[[bytes], "HookReply"], agent: str, observes: bool) -> NoReturn:
    from tracekit.servers.hooks.agents import AGENTS
    from tracekit.servers.hooks.events import MOST_BYTES
    from tracekit.servers.hooks.failures import failure_reply

    data = b""
    try:
        data = sys.stdin.buffer.read(MOST_BYTES + 1)
        while len(data) > MOST_BYTES and sys.stdin.buffer.read(1 << 20):
            pass  # An agent that cannot write the whole event may take the hook as failed, and run the tool.
        reply = reply_to(data)
        if reply.stdout:
            print(reply.stdout, flush=True)
    except BaseException as error:
        reply = failure_reply(error, data, AGENTS.get(agent), observes)
        for text, stream in ((reply.stderr, sys.stderr), (reply.stdout, sys.stdout)):
            with contextlib.suppress(OSError):
                print(text, end="\n" * bool(text), file=stream, flush=True)
    context.exit(reply.code)


def _edit_settings(name: str, wanted: "Hook | None") -> None:
    from tracekit.servers.hooks.agents import AGENTS
    from tracekit.servers.hooks.settings import edit_settings

    agent = AGENTS[name]
    if wanted:
        wanted.try_store()
    diff = edit_settings(agent, wanted.command() if wanted else None)
    unchanged = f"{agent.settings.file} {'has this hook already' if wanted else 'has no hook of tracekit'}"
    print_result("\n".join(diff) or unchanged)
    if wanted:
        lint = shlex.join(["tracekit", "lint", wanted.store_path(), "--rules", wanted.rules.source])
        note([*wanted.rules.machine.notes, agent.settings.next_step, f"To check the sessions afterwards: {lint}"])
